"""Throughput of the paper's pattern search: banditfit, scalar Numba, and a Python loop."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numba
import numpy as np

from banditfit.data.trials import Floats, Trials
from banditfit.inference.options import Options
from banditfit.inference.point.restarts import fit_with_restarts
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.testbed import Testbed
from benchmarks.clock import measure_cpu_time

MODEL = Options(priors="paper").configure_model(load_model("delta"))
LOWER, UPPER = MODEL.bounds
_LOG_NORMALISER = 2 * math.lgamma(1.1) - math.lgamma(2.2) + math.lgamma(5)

type Cells = list[tuple[Trials, Floats]]  # each cell's trials and start points


@numba.njit
def compute_nll_numba(alpha: float, beta: float, data: Any) -> float:
    """Return the negative log likelihood. Like banditfit, caches exp(βQ): one `exp` per trial."""
    contexts, choices, rewards, arm_count = data
    q = np.zeros((contexts.max() + 1, arm_count))
    weights = np.ones_like(q)
    total = 0.0
    for t in range(len(choices)):
        context = contexts[t]
        choice = choices[t]
        denominator = 0.0
        for arm in range(arm_count):
            denominator += weights[context, arm]
        total += math.log(denominator) - beta * q[context, choice]
        q[context, choice] += alpha * (rewards[t] - q[context, choice])
        weights[context, choice] = math.exp(beta * q[context, choice])
    return total


def compute_nll_numpy(alpha: float, beta: float, data: Any) -> float:
    contexts, choices, rewards, arm_count = data
    q = np.zeros((contexts.max() + 1, arm_count))
    total = 0.0
    for context, choice, reward in zip(contexts, choices, rewards, strict=True):
        total += np.log(np.exp(beta * q[context]).sum()) - beta * q[context, choice]
        q[context, choice] += alpha * (reward - q[context, choice])
    return total


def build_pattern_search(
    compute_nll: Callable[..., float], jit: Callable[[Any], Any]
) -> Callable[..., float]:
    """Return a function that minimises `compute_nll` for one subject, compiled with `jit`.

    Its mesh, scaling, iteration limit and restart rule match banditfit's.
    """

    @jit
    def compute_objective(alpha: float, beta: float, data: Any, use_prior: bool) -> float:
        if not use_prior:
            if LOWER[0] <= alpha <= UPPER[0] and LOWER[1] <= beta <= UPPER[1]:
                return compute_nll(alpha, beta, data)
            return np.inf
        if not (0 < alpha < 1 and beta > 0):
            return np.inf
        nll = compute_nll(alpha, beta, data)
        return (
            nll - 0.1 * math.log(alpha * (1 - alpha)) - 4 * math.log(beta) + beta + _LOG_NORMALISER
        )

    @jit
    def fit_subject(data: Any, use_prior: bool, starts: Floats) -> float:
        best_value = np.inf
        beta_scale = 1.0 if use_prior else UPPER[1] - LOWER[1]
        for start in starts:
            alpha = start[0]
            beta = start[1]
            mesh = 1.0
            value = compute_objective(alpha, beta, data, use_prior)
            for _ in range(200):
                previous_value = value
                for poll_alpha, poll_beta in (
                    (alpha + mesh, beta),
                    (alpha, beta + mesh * beta_scale),
                    (alpha - mesh, beta),
                    (alpha, beta - mesh * beta_scale),
                ):
                    poll_value = compute_objective(poll_alpha, poll_beta, data, use_prior)
                    if poll_value < value:
                        alpha = poll_alpha
                        beta = poll_beta
                        value = poll_value
                mesh *= 2.0 if value < previous_value else 0.5
                if mesh < 1e-14:
                    break
            if best_value - value <= 1e-8:
                return min(best_value, value)
            best_value = value
        return best_value

    return fit_subject


def _fit_with_banditfit(cells: Cells, subject_count: int) -> Floats:
    """Return the minimised objectives, ordered by cell, constraint and subject."""
    values = []
    for trials, starts in cells:
        likelihood = Likelihood(MODEL, trials).select_subjects(np.s_[:subject_count])
        for constraint in ("bound", "smooth"):
            result = fit_with_restarts(
                likelihood, "pattern_search", constraint, starts[:subject_count]
            )
            values.append(result.value)
    return np.concatenate(values)


def _fit_with_baseline(
    fit_subject: Callable[..., float], cells: Cells, subject_count: int
) -> Floats:
    """Return the minimised objectives, in the order of `_fit_with_banditfit`."""
    values = []
    for (trials, starts), use_prior, subject in product(cells, (False, True), range(subject_count)):
        mask = trials.subject == subject
        data = trials.context[mask], trials.choice[mask], trials.reward[mask], trials.arms
        values.append(fit_subject(data, use_prior, starts[subject]))
    return np.array(values)


def _simulate_cells() -> Cells:
    rng = np.random.default_rng(0)
    lower = [0.1, LOWER[1]]
    upper = [0.9, UPPER[1]]
    cells = []
    for levels in product([2, 4, 10], [1, 2, 5, 10], [20, 100, 200]):
        trials = Testbed(*levels).simulate(MODEL, rng.uniform(lower, upper, (30, 2)), rng)
        starts = rng.uniform(lower, upper, (30, 101, 2))
        cells.append((trials, starts))
    return cells


def run_benchmark() -> Iterator[dict[str, str]]:
    all_cells = _simulate_cells()
    numba_search = build_pattern_search(compute_nll_numba, numba.njit)
    python_search = build_pattern_search(compute_nll_numpy, lambda function: function)
    baselines = {
        "Scalar Numba": (numba_search, all_cells, 30),
        "Python loop over NumPy": (python_search, all_cells[::7], 3),
    }
    with configure_jax(1):
        # Compile both before timing.
        _fit_with_banditfit(all_cells, 1)
        _fit_with_baseline(numba_search, all_cells, 1)
        for name, (fit_subject, cells, subject_count) in baselines.items():
            seconds, values = measure_cpu_time(_fit_with_banditfit, cells, subject_count)
            baseline_seconds, baseline_values = measure_cpu_time(
                _fit_with_baseline, fit_subject, cells, subject_count
            )
            yield {
                "Alternative": name,
                "Fits": f"{len(values):,}",
                "Its fits/s": f"{len(values) / baseline_seconds:,.1f}",
                "Our fits/s": f"{len(values) / seconds:,.0f}",
                "Ratio": f"{baseline_seconds / seconds:,.1f}×",
                "Same objective (1e-6)": f"{np.mean(np.abs(values - baseline_values) < 1e-6):.1%}",
            }
