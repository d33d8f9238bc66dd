"""The chapter's two problems, each sampled three ways, with Stan's run lengths and no retries."""

import time
from dataclasses import asdict, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer.reparam import LocScaleReparam

from banditfit.inference.hierarchical.fit import fit_hierarchy
from banditfit.inference.mcmc.chains import Chains
from banditfit.inference.mcmc.nuts import Target, make_uniform_initializer, run_nuts
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.batched import BatchedLikelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.population import build_populations
from banditfit.study.cell import create_rng
from banditfit.study.samplers.course import MODEL, RANGES, SUBJECT_COUNT, simulate_course_data

STAN_SAMPLER = SamplerConfig(warmup=1000, draws=1000, retries=0)
TUNED_SAMPLER = replace(STAN_SAMPLER, target_accept=0.999, max_tree_depth=20)
# All three learning models use this sampler, so that only the model differs.
LEARNING_SAMPLER = replace(STAN_SAMPLER, target_accept=0.95)


def _funnel_model(_: None) -> None:
    y = numpyro.sample("y", dist.Normal(0, 3))
    numpyro.sample("x", dist.Normal(jnp.zeros(9), jnp.exp(y / 2)).to_event())


_noncentred_funnel_model = numpyro.handlers.reparam(
    _funnel_model, {name: LocScaleReparam(0) for name in "yx"}
)


def sample_funnel(variant: str, rng: np.random.Generator) -> Chains:
    if variant == "noncentred":
        model = _noncentred_funnel_model
        initializer = make_uniform_initializer(y_decentered=(), x_decentered=9)
    else:
        model = _funnel_model
        initializer = make_uniform_initializer(y=(), x=9)
    sampler = TUNED_SAMPLER if variant == "tuned" else STAN_SAMPLER
    return run_nuts(Target(model, reported=("y", "x")), None, initializer, sampler, rng)


def _individual_model(batched_likelihood: BatchedLikelihood) -> None:
    """The NumPyro model with no pooling: every subject has the same fixed priors."""
    with numpyro.plate("subject", len(batched_likelihood.spans)):
        theta = [
            numpyro.sample(parameter.name, parameter.prior.build_numpyro_distribution())
            for parameter in MODEL.parameters
        ]
    numpyro.factor("choices", batched_likelihood(jnp.stack(theta)).sum())


def _centred_model(batched_likelihood: BatchedLikelihood) -> None:
    """The course's first model: normal densities truncated at the bounds, and not renormalised."""
    theta = []
    for name, (low, high) in RANGES.items():
        mu = numpyro.sample(f"{name}_mu", dist.Uniform(low, high))
        sigma = numpyro.sample(f"{name}_sigma", dist.HalfCauchy(high))
        with numpyro.plate("subject", len(batched_likelihood.spans)):
            theta.append(numpyro.sample(name, dist.Uniform(low, high)))
            numpyro.factor(f"{name}_population", dist.Normal(mu, sigma).log_prob(theta[-1]))
    numpyro.factor("choices", batched_likelihood(jnp.stack(theta)).sum())


def sample_learning_model(variant: str, seed: int, rng: np.random.Generator) -> Chains:
    likelihood = Likelihood(MODEL, simulate_course_data(seed)[0])
    if variant == "noncentred":
        hyperpriors = {f"{name}_sigma": "halfcauchy(3)" for name in RANGES}
        populations = build_populations(MODEL, hyperpriors, RANGES, "phi_approx")
        fit = fit_hierarchy(likelihood, populations, rng, form=variant, sampler=LEARNING_SAMPLER)
        theta = np.moveaxis(fit.chains.draws["theta"], 2, 0)
        return replace(fit.chains, draws=dict(zip(RANGES, theta, strict=True)))
    shapes: dict[str, Any] = dict.fromkeys(RANGES, SUBJECT_COUNT)
    if variant == "centred":
        shapes |= {f"{name}_{site}": () for name in RANGES for site in ("mu", "sigma")}
    model = _centred_model if variant == "centred" else _individual_model
    target = Target(model, (), tuple(shapes))
    initializer = make_uniform_initializer(**shapes)
    return run_nuts(target, likelihood.batch_subjects(), initializer, LEARNING_SAMPLER, rng)


def _list_draw_columns(chains: Chains) -> dict[str, np.ndarray]:
    """Return a column per scalar of `chains`, with a row per chain and draw."""
    chain, draw = np.indices(chains.stats["diverging"].shape).reshape(2, -1)
    columns = {"chain": chain, "draw": draw, "diverging": chains.stats["diverging"].ravel()}
    for name, values in chains.draws.items():
        for index, column in enumerate(values.reshape(len(chain), -1).T):
            columns[f"{name}[{index + 1}]" if values.ndim > 2 else name] = column
    return columns


def run_sampler(problem: str, variant: str, seed: int) -> dict[str, pd.DataFrame]:
    """Return the `draws`, and one row of `diagnostics`, whose `seconds` include compilation."""
    rng = create_rng(seed, problem, variant)
    start_time = time.perf_counter()
    if problem == "funnel":
        chains = sample_funnel(variant, rng)
    else:
        chains = sample_learning_model(variant, seed, rng)
    seconds = time.perf_counter() - start_time
    diagnostics = chains.diagnostics
    labels = {"problem": problem, "variant": variant}
    leading_columns = ("divergences", "max_rhat", "min_ess", "min_bfmi")
    row = labels | {name: getattr(diagnostics, name) for name in leading_columns}
    row |= {"gradients": chains.gradients, "seconds": seconds} | asdict(diagnostics)
    row["ess_per_gradient"] = diagnostics.min_ess / chains.gradients
    row["passed"] = diagnostics.passed
    draws = pd.DataFrame(labels | _list_draw_columns(chains))
    return {"draws": draws, "diagnostics": pd.DataFrame([row])}
