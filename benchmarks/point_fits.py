"""Throughput of maximum-likelihood fits: banditfit, SciPy with Numba, and cpm-toolbox."""

import math
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO

import numba
import numpy as np
import pandas as pd
from cpm.applications.reinforcement_learning import RLRW
from cpm.optimisation import FminBound, minimise
from scipy.optimize import minimize

from banditfit.data.trials import Floats, Integers, Trials
from banditfit.inference.point.multistart import find_global_optimum
from banditfit.inference.point.objective import make_bound_constraint
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.testbed import Testbed
from benchmarks.clock import measure_cpu_time

MODEL = load_model("delta").override(bounds={"beta": (0, 20)})
TRIAL_COUNT = 200
START_COUNT = 5
INITIAL_VALUE = 0.5  # cpm-toolbox's default for two arms


@numba.njit
def compute_nll_and_gradient(x: Floats, choices: Integers, rewards: Floats) -> tuple[float, Floats]:
    alpha, beta = x
    q = np.full(2, INITIAL_VALUE)
    dq_dalpha = np.zeros(2)
    total = 0.0
    gradient = np.zeros(2)
    for t in range(len(choices)):
        choice = choices[t]
        value_difference = q[1 - choice] - q[choice]
        odds = math.exp(beta * value_difference)
        total += math.log1p(odds)
        gradient[0] += odds / (1 + odds) * beta * (dq_dalpha[1 - choice] - dq_dalpha[choice])
        gradient[1] += odds / (1 + odds) * value_difference
        dq_dalpha[choice] += rewards[t] - q[choice] - alpha * dq_dalpha[choice]
        q[choice] += alpha * (rewards[t] - q[choice])
    return total, gradient


def _split_by_subject(trials: Trials) -> Iterator[tuple[Integers, Floats]]:
    return zip(
        trials.choice.reshape(-1, TRIAL_COUNT), trials.reward.reshape(-1, TRIAL_COUNT), strict=True
    )


def _fit_with_scipy(trials: Trials) -> Floats:
    starts = np.random.default_rng(0).uniform(*MODEL.bounds, (START_COUNT, 2))
    minima = []
    for data in _split_by_subject(trials):
        results = (
            minimize(
                compute_nll_and_gradient, start, data, "L-BFGS-B", jac=True, bounds=MODEL.bounds.T
            )
            for start in starts
        )
        minima.append(min(result.fun for result in results))
    return np.array(minima)


def _fit_with_cpm(trials: Trials) -> Floats:
    table = pd.DataFrame(
        {"ppt": trials.subject, "response": trials.choice, "observed": trials.choice}
    )
    table = table.assign(arm_0=1, arm_1=2, reward_0=trials.reward, reward_1=trials.reward)
    fit = FminBound(
        RLRW(table[table["ppt"] == 0], 2, [[0.5, 0, 1], [5, 0, 20]]),
        table.groupby("ppt"),
        initial_guess=np.random.default_rng(0).uniform(*MODEL.bounds, (START_COUNT, 2)),
        number_of_starts=START_COUNT,
        minimisation=minimise.LogLikelihood.bernoulli,
        ppt_identifier="ppt",
        hessian="finite_differences",  # the faster of its Hessian methods
        approx_grad=True,
    )
    with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
        fit.optimise(display=False)
    return np.array([result["fun"] for result in fit.fit])


def _fit_with_banditfit(trials: Trials) -> Floats:
    return find_global_optimum(Likelihood(MODEL, trials), make_bound_constraint(MODEL)).value


def _simulate_trials(subject_count: int) -> Trials:
    rng = np.random.default_rng(subject_count)
    design, payoffs = Testbed(trials=TRIAL_COUNT).draw_trials(subject_count, rng)
    truth = rng.uniform([0.1, 1], [0.9, 10], (subject_count, 2))
    return Likelihood(MODEL, replace(design, initial_value=INITIAL_VALUE)).simulate(
        truth, payoffs, rng
    )


def run_benchmark() -> Iterator[dict[str, str]]:
    baselines = {
        "SciPy over Numba, analytic gradient": _fit_with_scipy,
        "cpm-toolbox with Numba": _fit_with_cpm,
    }
    with configure_jax(1):
        for subject_count in (30, 3000):
            trials = _simulate_trials(subject_count)
            _fit_with_banditfit(trials)  # compile before timing
            seconds, values = measure_cpu_time(_fit_with_banditfit, trials)
            for name, fit_baseline in baselines.items():
                fit_baseline(_simulate_trials(2))  # compile before timing
                baseline_seconds, baseline_values = measure_cpu_time(fit_baseline, trials)
                differences = baseline_values - values
                better_count = (differences > 1e-5).sum()
                worse_count = (differences < -1e-5).sum()
                yield {
                    "Alternative, five starts": name,
                    "Subjects": f"{subject_count:,}",
                    "Its fits/s": f"{subject_count / baseline_seconds:,.0f}",
                    "Our fits/s": f"{subject_count / seconds:,.0f}",
                    "Ratio": f"{baseline_seconds / seconds:.1f}×",
                    "Ours better / worse (1e-5)": f"{better_count} / {worse_count}",
                }
