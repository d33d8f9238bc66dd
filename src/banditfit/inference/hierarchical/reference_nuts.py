"""The hierarchical model in plain NumPyro, sampled by NUTS: the Gibbs sampler's reference."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from banditfit.inference.hierarchical.guessing import GuessingRegression
from banditfit.inference.hierarchical.likelihoods import evaluate_draws
from banditfit.inference.hierarchical.regression import Regression
from banditfit.inference.mcmc.chains import Chains, SamplingInterrupted
from banditfit.inference.mcmc.nuts import Target, make_uniform_initializer, run_nuts
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.batched import BatchedLikelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.population import Populations, constrain
from banditfit.support.lanes import Tensor

NUTS_FORMS = ("centred", "noncentred")


def run_hierarchical_model(
    populations: Populations,
    form: str,
    data: tuple[BatchedLikelihood, Tensor, GuessingRegression | None],
) -> None:
    """`data` is the likelihood, the one-hot (groups, subjects) membership, and any guessing."""
    likelihood, membership, guessing = data
    with numpyro.plate("group", len(membership)):
        mu = jnp.stack(
            [numpyro.sample(f"{x.name}_mu", x.mu.build_numpyro_distribution()) for x in populations]
        )
        sigma = jnp.stack(
            [
                numpyro.sample(f"{x.name}_sigma", x.sigma.build_numpyro_distribution())
                for x in populations
            ]
        )
    means = mu @ membership
    sds = sigma @ membership
    if form == "centred":
        latent = numpyro.sample("subjects", dist.Normal(means, sds).to_event())
    else:
        z_scores = numpyro.sample("subjects", dist.Normal().expand(means.shape).to_event())
        latent = means + sds * z_scores
    theta = constrain(populations, latent)
    numpyro.deterministic("theta", theta)
    numpyro.deterministic("mu", mu)
    numpyro.deterministic("sigma", sigma)
    log_likelihoods = likelihood(theta)
    if guessing:
        improper = dist.ImproperUniform(dist.constraints.real_vector, (), (len(membership),))
        weights = numpyro.sample("guessing_weights", improper)
        numpyro.factor("guessing_prior", guessing.prior.log_prob(weights))
        log_likelihoods = guessing.marginalise_membership(weights, log_likelihoods)
    numpyro.factor("choices", numpyro.deterministic("log_likelihood", log_likelihoods.sum()))


def sample_by_nuts(
    likelihood: Likelihood,
    regression: Regression,
    form: str,
    config: SamplerConfig,
    rng: np.random.Generator,
) -> Chains:
    populations = regression.layout.populations
    group_count = len(regression.membership)
    shapes = {f"{x.name}_{role}": group_count for x in populations for role in ("mu", "sigma")}
    sites = ["theta", "mu", "sigma", "log_likelihood"]
    guessing = regression.guessing
    if guessing:
        shapes["guessing_weights"] = group_count
        sites.append("guessing_weights")
    initializer = make_uniform_initializer(subjects=(len(populations), len(likelihood)), **shapes)
    target = Target(run_hierarchical_model, (populations, form), tuple(sites))
    data = likelihood.batch_subjects(), regression.membership, guessing

    def draw_membership(chains: Chains) -> Chains:
        if not guessing:
            return chains
        log_floors = guessing.compute_log_floors(chains.draws["guessing_weights"])
        log_odds = log_floors - evaluate_draws(likelihood, chains.draws["theta"])
        is_guessing = log_odds > rng.logistic(size=log_odds.shape)
        return replace(chains, stats=chains.stats | {"is_guessing": is_guessing})

    try:
        return draw_membership(run_nuts(target, data, initializer, config, rng, "Sampling"))
    except SamplingInterrupted as interrupt:
        raise SamplingInterrupted(draw_membership(interrupt.result)) from None
