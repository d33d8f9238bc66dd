"""Sampling efficiency for `delta` with hBayesDM's priors: banditfit, NumPyro and Stan."""

import logging
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanModel
from numpyro.infer import MCMC, NUTS

from banditfit.data.trials import Floats, Trials
from banditfit.inference.hierarchical.fit import fit_hierarchy
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.models.population import build_populations
from banditfit.study.samplers.gradients import compute_baseline_log_likelihood
from banditfit.support.runtime import configure_jax
from banditfit.tasks.testbed import Testbed
from benchmarks.clock import measure_cpu_time

MODEL = load_model("delta")
POPULATIONS = build_populations(
    MODEL,
    {"alpha_sigma": "halfnormal(0.2)", "beta_sigma": "halfnormal(0.2)"},
    {"alpha": (0, 1), "beta": (0, 5)},
    "phi_approx",
)
# Run lengths for all three samplers, by (subject count, trial count). The large case uses few
# draws, so that Stan finishes in minutes.
CASES = {
    (20, 100): SamplerConfig(chains=4, warmup=1000, draws=1000, retries=0),
    (200, 300): SamplerConfig(chains=2, warmup=150, draws=250, retries=0),
}


class SamplerResult(NamedTuple):
    compile_seconds: float
    sampling_seconds: float
    draws: Floats  # (chains, draws, variables)


def _concatenate_sites(*sites: Floats) -> Floats:
    """Flatten and join the sites into an array of shape (chains, draws, variables)."""
    return np.concatenate([np.reshape(site, (*site.shape[:2], -1)) for site in sites], axis=2)


def _reshape_by_subject(trials: Trials) -> tuple[Floats, Floats]:
    """Return the choices and rewards, each with shape (subjects, trials)."""
    return trials.choice.reshape(len(trials.ids), -1), trials.reward.reshape(len(trials.ids), -1)


def _sample_with_banditfit(trials: Trials, sampler: SamplerConfig) -> SamplerResult:
    def sample_posterior() -> Floats:
        draws = fit_hierarchy(
            Likelihood(MODEL, trials), POPULATIONS, np.random.default_rng(0), sampler=sampler
        ).chains.draws
        return _concatenate_sites(draws["mu"], draws["sigma"], draws["theta"])

    cold_seconds, _ = measure_cpu_time(sample_posterior)
    warm_seconds, draws = measure_cpu_time(sample_posterior)
    return SamplerResult(cold_seconds - warm_seconds, warm_seconds, draws)


def _numpyro_model(choice: Floats, reward: Floats) -> None:
    mu = numpyro.sample("mu", dist.Normal(jnp.zeros(2)))
    sigma = numpyro.sample("sigma", dist.HalfNormal(jnp.full(2, 0.2)))
    z = numpyro.sample("z", dist.Normal(jnp.zeros((2, len(choice)))))
    latent = mu[:, None] + sigma[:, None] * z
    theta = numpyro.deterministic(
        "theta", jnp.stack([p.constrain(x) for p, x in zip(POPULATIONS, latent, strict=True)])
    )
    numpyro.factor(
        "choices", jax.vmap(compute_baseline_log_likelihood)(theta.T, choice, reward).sum()
    )


def _sample_with_numpyro(trials: Trials, sampler: SamplerConfig) -> SamplerResult:
    def run_chain(key: jax.Array, *data: Floats) -> dict[str, Floats]:
        mcmc = MCMC(
            NUTS(_numpyro_model),
            num_warmup=sampler.warmup,
            num_samples=sampler.draws,
            progress_bar=False,
        )
        mcmc.run(key, *data)
        return mcmc.get_samples()

    keys = jax.random.split(jax.random.key(0), sampler.chains)
    data = _reshape_by_subject(trials)
    compile_seconds, compiled = measure_cpu_time(
        lambda: jax.jit(run_chain).lower(keys[0], *data).compile()
    )
    seconds, chains = measure_cpu_time(
        lambda: jax.block_until_ready([compiled(key, *data) for key in keys])
    )
    sites = [np.stack([chain[name] for chain in chains]) for name in ("mu", "sigma", "theta")]
    return SamplerResult(compile_seconds, seconds, _concatenate_sites(*sites))


def _compile_stan_model(source_path: str) -> CmdStanModel:
    return CmdStanModel(
        stan_file=source_path,
        stanc_options={"O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True},
    )


def _sample_with_stan(
    compile_seconds: float, model: CmdStanModel, trials: Trials, sampler: SamplerConfig
) -> SamplerResult:
    choice, reward = _reshape_by_subject(trials)
    data = {"N": len(choice), "T": choice.shape[1], "choice": choice.T, "reward": reward.T}
    run_lengths = {
        "chains": sampler.chains,
        "iter_warmup": sampler.warmup,
        "iter_sampling": sampler.draws,
    }
    seconds, fit = measure_cpu_time(
        partial(model.sample, data, seed=1, show_progress=False, **run_lengths)
    )
    sites = [
        fit.stan_variable(name).reshape(sampler.chains, sampler.draws, -1)
        for name in ("mu", "sigma", "alpha", "beta")
    ]
    return SamplerResult(compile_seconds, seconds, _concatenate_sites(*sites))


def _simulate_trials(subject_count: int, trial_count: int) -> Trials:
    rng = np.random.default_rng(0)
    truth = np.column_stack(
        [
            population.constrain(rng.normal(mu, 0.2, subject_count))
            for population, mu in zip(POPULATIONS, (-0.4, -1), strict=True)
        ]
    )
    design, payoffs = Testbed(trials=trial_count).draw_trials(subject_count, rng)
    return Likelihood(MODEL, design).simulate(truth, 2 * payoffs - 1, rng)


def _compute_min_ess(draws: Floats) -> float:
    return array_stats.ess(np.moveaxis(draws, 2, 0), method="bulk").min()


def _format_row(result: SamplerResult, reference: SamplerResult) -> dict[str, str]:
    """Compare the efficiency and posterior means of `result` with banditfit's, `reference`."""
    seconds = result.sampling_seconds
    min_ess = _compute_min_ess(result.draws)
    reference_ess_rate = _compute_min_ess(reference.draws) / reference.sampling_seconds
    pooled_draws = np.concatenate(result.draws)
    reference_means = np.concatenate(reference.draws).mean(0)
    standardised_differences = np.abs(pooled_draws.mean(0) - reference_means) / pooled_draws.std(0)
    return {
        "Compiling (s)": f"{result.compile_seconds:.0f}",
        "Sampling (s)": f"{seconds:.1f}",
        "Smallest ESS": f"{min_ess:,.0f}",
        "ESS/s": f"{min_ess / seconds:,.2f}",
        "Ours is": f"{reference_ess_rate * seconds / min_ess:.1f}×",
        "Largest gap in means (sd)": f"{standardised_differences.max():.2f}",
    }


def run_benchmark() -> Iterator[dict[str, str]]:
    logging.getLogger("cmdstanpy").disabled = True
    jax.config.update("jax_enable_compilation_cache", False)
    with TemporaryDirectory() as build_directory, configure_jax(1):
        source_path = shutil.copy(Path(__file__).with_name("vectorised.stan"), build_directory)
        stan_compile_seconds, stan_model = measure_cpu_time(_compile_stan_model, source_path)
        samplers = {
            "banditfit": _sample_with_banditfit,  # first, because it is the reference
            "Plain NumPyro": _sample_with_numpyro,
            "Vectorised Stan": partial(_sample_with_stan, stan_compile_seconds, stan_model),
        }
        for (subject_count, trial_count), sampler in CASES.items():
            trials = _simulate_trials(subject_count, trial_count)
            reference = None
            for name, sample_posterior in samplers.items():
                result = sample_posterior(trials, sampler)
                if reference is None:
                    reference = result
                yield {
                    "Subjects × trials": f"{subject_count} × {trial_count}",
                    "Sampler": name,
                    **_format_row(result, reference),
                }
