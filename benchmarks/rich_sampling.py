"""Sampling efficiency on public data: banditfit, and each peer until convergence or timeout."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import psutil

import banditfit
from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.fit import fit_hierarchy
from banditfit.inference.mcmc.diagnostics import Diagnostics, compute_rhat_and_ess
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.support.runtime import configure_jax
from benchmarks.clock import measure_cpu_time
from benchmarks.peers.posterior import Posterior
from benchmarks.peers.samplers import PEERS, WARMUP_DRAWS, ChainReader

TIMEOUT_CPU_SECONDS = 1200
PEER_CHAIN_COUNT = 2  # fewer than banditfit's four, which reduces a peer's warm-up cost
_MIN_DRAWS_FOR_ESS = 20
_MIN_POLL_INTERVAL_SECONDS = 1


class Study(NamedTuple):
    file: str
    model: str
    options: dict[str, str]
    centred: bool = False  # the better parameterisation for NUTS with many trials per subject


class SamplerRun(NamedTuple):
    seconds: float  # CPU time, including the warm-up
    warmup_seconds: float
    draws: Floats  # (chains, draws, variables), excluding the warm-up


STUDIES = {
    "Guitart-Masip": Study("guitartmasip2012.csv.gz", "gonogo", {}),
    "Nussenbaum": Study("nussenbaum2020.csv.gz", "two_step", {}),
    "Dezfouli, groups": Study(
        "dezfouli2019.csv.gz",
        "delta+perseveration",
        {"choice": "key", "block": "trial", "context": "none", "group": "diag"},
        centred=True,
    ),
}


def _get_background_cpu_seconds() -> float:
    """Return the CPU time of all threads but the calling one, and of running child processes."""
    child_seconds = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return time.process_time() - time.thread_time() + child_seconds


def _wait_for_convergence(read_chains: ChainReader, posterior: Posterior) -> SamplerRun:
    """Poll a running sampler until it converges or has used `TIMEOUT_CPU_SECONDS`."""
    start_seconds = _get_background_cpu_seconds()
    seconds = 0.0
    warmup_seconds = 0.0
    checked_draw_count = 0
    constrain_point = jax.jit(posterior.constrain_point)
    while seconds < TIMEOUT_CPU_SECONDS:
        time.sleep(_MIN_POLL_INTERVAL_SECONDS + seconds / 50)
        seconds = _get_background_cpu_seconds() - start_seconds
        chains = read_chains()
        draw_count = max(min(map(len, chains)) - WARMUP_DRAWS, 0)
        if checked_draw_count == 0:
            warmup_seconds = seconds
        if draw_count > 1.1 * checked_draw_count or seconds >= TIMEOUT_CPU_SECONDS:
            chains = [chain[WARMUP_DRAWS : WARMUP_DRAWS + draw_count] for chain in chains]
            draws = np.array([[constrain_point(point) for point in chain] for chain in chains])
            checked_draw_count = draw_count
            if draw_count >= _MIN_DRAWS_FOR_ESS and _has_converged(compute_rhat_and_ess(draws)):
                break
    return SamplerRun(seconds, warmup_seconds, draws)


def _has_converged(statistics: Floats) -> bool:
    """Check R-hat and ESS only: the thresholds on divergences, BFMI and tree depth are skipped."""
    rhat, bulk_ess, tail_ess = statistics
    return Diagnostics(
        0, rhat.max(), bulk_ess.min(), tail_ess.min(), min_bfmi=1, saturated=0
    ).passed


def _format_row(
    run: SamplerRun, reference_ess_rate: float, reference_draws: Floats
) -> dict[str, str]:
    """Compare `run` with banditfit's ESS per second and pooled draws of the hyperparameters."""
    row = {"CPU s": f"{run.seconds:,.0f}"}
    if run.draws.shape[1] < _MIN_DRAWS_FOR_ESS:
        return row | {"Converged": "no: still warming up"}
    statistics = compute_rhat_and_ess(run.draws)
    rhat, bulk_ess, _ = statistics
    min_ess = bulk_ess.min()
    hyperparameter_draws = np.concatenate(run.draws)[:, : reference_draws.shape[1]]
    mean_differences = np.abs(hyperparameter_draws.mean(0) - reference_draws.mean(0))
    standardised_differences = mean_differences / reference_draws.std(0)
    sampling_seconds = run.seconds - run.warmup_seconds
    return row | {
        "Converged": "yes" if _has_converged(statistics) else f"no: R-hat {rhat.max():.2f}",
        "Smallest ESS": f"{min_ess:,.0f}",
        "Ours is": f"{reference_ess_rate * run.seconds / min_ess:,.1f}×",
        "Without its warm-up": f"{reference_ess_rate * sampling_seconds / min_ess:,.1f}×",
        "Largest gap (sd)": f"{standardised_differences.max():.2f}",
    }


def compare_samplers(study: Study) -> Iterator[dict[str, str]]:
    """Yield a table row for banditfit, then one for each peer."""
    logging.getLogger("cmdstanpy").disabled = True
    jax.config.update("jax_enable_x64", True)  # globally, to include the peers' threads
    path = Path(os.environ["BANDITFIT_REFERENCE"], "data", study.file)
    with configure_jax(1):
        # A short fit compiles the kernels before timing.
        short_run = {"warmup": 20, "draws": 10, "retries": 0, "chains": 2}
        with warnings.catch_warnings(action="ignore"):
            fit = banditfit.fit(
                path, model=study.model, verbose=False, **study.options, **short_run
            )
        likelihood = fit.estimator.likelihood
        groups = fit.estimator.groups
        populations = fit.estimator.hierarchy.populations
        rng = np.random.default_rng(1)
        seconds, hierarchy = measure_cpu_time(
            fit_hierarchy, likelihood, populations, rng, groups, "adaptive", SamplerConfig()
        )
    sites = [hierarchy.chains.draws[name] for name in ("mu", "sigma", "theta")]
    flat_sites = [site.reshape(*site.shape[:2], -1) for site in sites]
    draws = np.concatenate(flat_sites, axis=2)
    ess_rate = compute_rhat_and_ess(draws)[1].min() / seconds
    hyperparameter_draws = np.concatenate(np.concatenate(flat_sites[:2], axis=2))
    run = SamplerRun(seconds, 0, draws)
    yield {"Sampler": "banditfit", **_format_row(run, ess_rate, hyperparameter_draws)}

    group_indices = hierarchy.regression.membership.argmax(axis=0)
    posterior = Posterior(study.model, populations, likelihood.trials, group_indices, study.centred)
    theta = sites[2][0, -1]
    np.testing.assert_allclose(
        jax.jit(posterior.compute_log_likelihood)(theta),
        likelihood.evaluate(theta.T[:, None]).sum(),
        rtol=1e-10,
    )
    # The peers start from banditfit's last draws, which are already in the typical set.
    last_draws = [[site[chain, -1] for site in sites] for chain in range(PEER_CHAIN_COUNT)]
    starts = np.array([posterior.unconstrain_point(*draw) for draw in last_draws])
    for name, start_sampler in PEERS.items():
        with start_sampler(posterior, starts) as read_chains:
            run = _wait_for_convergence(read_chains, posterior)
        yield {"Sampler": name, **_format_row(run, ess_rate, hyperparameter_draws)}


def run_benchmark() -> Iterator[dict[str, str]]:
    for name, study in STUDIES.items():
        for row in compare_samplers(study):
            yield {"Data": name, **row}
