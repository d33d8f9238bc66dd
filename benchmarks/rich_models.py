"""Throughput of MAP fits of published models on their tasks: banditfit, and SciPy with Numba.

SciPy's L-BFGS-B runs from five draws of the priors. The likelihood, the priors and their forward
differences are all compiled, so Python is entered once for each gradient.
"""

import math
from collections.abc import Callable, Iterator

import numba
import numpy as np
from scipy.optimize import minimize

from banditfit.data.trials import Floats, Trials
from banditfit.inference.point.fit import compute_point_estimates
from banditfit.inference.point.objective import compute_batched_prior_penalty, make_prior_constraint
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.agent import Agent
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.catalog import load_task
from benchmarks.clock import measure_cpu_time

SUBJECT_COUNT = 200
START_COUNT = 5
PRIOR_FAMILIES = ("beta", "gamma", "normal")

# Takes one subject's parameters, and rows of (context, choice, reward, state, choice2).
type NegativeLogLikelihood = Callable[[Floats, Floats], float]


@numba.njit
def _compute_softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@numba.njit
def compute_gonogo_nll(x: Floats, rows: Floats) -> float:
    alpha, rho, bias, pavlovian, xi = x
    q = np.zeros((4, 2))
    cue_values = np.zeros(4)
    total = 0.0
    for t in range(len(rows)):
        cue = int(rows[t, 0])
        choice = int(rows[t, 1])
        scaled_reward = rho * rows[t, 2]
        log_odds = q[cue, 0] - q[cue, 1] + bias + pavlovian * cue_values[cue]
        total -= math.log((1 - xi) / (1 + math.exp(log_odds if choice else -log_odds)) + xi / 2)
        cue_values[cue] += alpha * (scaled_reward - cue_values[cue])
        q[cue, choice] += alpha * (scaled_reward - q[cue, choice])
    return total


@numba.njit
def compute_igt_orl_nll(x: Floats, rows: Floats) -> float:
    reward_rate, loss_rate, k, frequency_weight, perseverance_weight = x
    value, frequency, perseverance, logits = np.zeros((4, 4))
    decay_factor = 3.0**-k
    total = 0.0
    for t in range(len(rows)):
        choice = int(rows[t, 1])
        outcome = rows[t, 2]
        for arm in range(4):
            logits[arm] = value[arm] + frequency_weight * frequency[arm]
            logits[arm] += perseverance_weight * perseverance[arm]
        max_logit = logits.max()
        chosen_rate = reward_rate if outcome >= 0 else loss_rate
        unchosen_rate = loss_rate if outcome >= 0 else reward_rate
        value[choice] += chosen_rate * (outcome - value[choice])
        perseverance[choice] = 1
        denominator = 0.0
        for arm in range(4):
            denominator += math.exp(logits[arm] - max_logit)
            if arm == choice:
                frequency[arm] += chosen_rate * (np.sign(outcome) - frequency[arm])
            else:
                frequency[arm] += unchosen_rate * (-np.sign(outcome) / 3 - frequency[arm])
            perseverance[arm] *= decay_factor
        total += max_logit + math.log(denominator) - logits[choice]
    return total


@numba.njit
def compute_two_step_nll(x: Floats, rows: Floats) -> float:
    alpha, alpha2, beta, beta2, w, trace, kappa = x
    q1 = np.zeros(2)
    q2 = np.zeros((2, 2))
    previous_sign = 0.0
    total = 0.0
    for t in range(len(rows)):
        choice = int(rows[t, 1])
        state = int(rows[t, 3])
        choice2 = int(rows[t, 4])
        model_based = 0.4 * (max(q2[0, 0], q2[0, 1]) - max(q2[1, 0], q2[1, 1]))
        log_odds = beta * (w * model_based + (1 - w) * (q1[0] - q1[1])) + kappa * previous_sign
        total += _compute_softplus(log_odds if choice else -log_odds)
        total += _compute_softplus(beta2 * (q2[state, 1 - choice2] - q2[state, choice2]))
        prediction_error = rows[t, 2] - q2[state, choice2]
        previous_sign = 1.0 - 2 * choice
        q1[choice] += alpha * (q2[state, choice2] - q1[choice] + trace * prediction_error)
        q2[state, choice2] += alpha2 * prediction_error
    return total


@numba.njit
def _compute_penalty(x: Floats, priors: Floats) -> float:
    """Return the negative log prior density of `x`, up to a constant.

    Each row of `priors` holds an index into `PRIOR_FAMILIES` and that family's two arguments.
    """
    total = 0.0
    for i in range(len(x)):
        family, a, b = priors[i]
        if family == 0:
            total -= (a - 1) * math.log(x[i]) + (b - 1) * math.log1p(-x[i])
        elif family == 1:
            total -= (a - 1) * math.log(x[i]) - x[i] / b
        else:
            total += ((x[i] - a) / b) ** 2 / 2
    return total


def _build_objective(
    compute_nll: NegativeLogLikelihood,
) -> Callable[[Floats, Floats, Floats], tuple[float, Floats]]:
    """Return a compiled function for the negative log posterior and its forward differences."""

    @numba.njit
    def compute_value_and_gradient(x: Floats, rows: Floats, priors: Floats) -> tuple[float, Floats]:
        value = compute_nll(x, rows) + _compute_penalty(x, priors)
        gradient = np.empty(len(x))
        for i in range(len(x)):
            perturbed = x.copy()
            perturbed[i] += 1e-8
            perturbed_value = compute_nll(perturbed, rows) + _compute_penalty(perturbed, priors)
            gradient[i] = (perturbed_value - value) / 1e-8
        return value, gradient

    return compute_value_and_gradient


def _fit_with_scipy(
    objective: Callable[..., object], model: Agent, trials: Trials, subject_count: int
) -> Floats:
    """Return the MAP estimates of the first `subject_count` subjects."""
    priors = [parameter.prior for parameter in model.parameters]
    prior_table = np.array(
        [[PRIOR_FAMILIES.index(prior.family), *prior.arguments] for prior in priors]
    )
    bounds = np.array([prior.support for prior in priors]) + np.array([1e-6, -1e-6])
    rng = np.random.default_rng(0)
    starts = np.transpose(
        [prior.compute_quantile(rng.normal(size=START_COUNT)) for prior in priors]
    )
    second_stage = (trials.columns.get(name, trials.choice) for name in ("state", "choice2"))
    rows = np.column_stack([trials.context, trials.choice, trials.reward, *second_stage])
    estimates = []
    for subject_rows in np.split(rows, len(trials.ids))[:subject_count]:
        arguments = (subject_rows, prior_table)
        results = (
            minimize(objective, start, arguments, "L-BFGS-B", jac=True, bounds=bounds)
            for start in starts
        )
        estimates.append(min(results, key=lambda result: result.fun).x)
    return np.array(estimates)


def _fit_with_banditfit(model: Agent, trials: Trials) -> Floats:
    """Return the MAP estimates. Unlike `_fit_with_scipy`, this also computes standard errors."""
    return compute_point_estimates(
        Likelihood(model, trials), make_prior_constraint(model, limit_to_support=True)
    ).value


def run_benchmark() -> Iterator[dict[str, str]]:
    nll_by_task = {
        "gonogo": compute_gonogo_nll,
        "iowa": compute_igt_orl_nll,
        "two_step": compute_two_step_nll,
    }
    with configure_jax(1):
        for task_name, compute_nll in nll_by_task.items():
            task = load_task(task_name)
            rng = np.random.default_rng(1)
            objective = _build_objective(compute_nll)
            model = load_model(task.model)
            trials = task.simulate(
                model, task.draw_typical_parameters(model, SUBJECT_COUNT, rng), rng
            )

            # Compile both before timing.
            _fit_with_banditfit(model, trials)
            _fit_with_scipy(objective, model, trials, 1)
            seconds, estimates = measure_cpu_time(_fit_with_banditfit, model, trials)
            scipy_seconds, scipy_estimates = measure_cpu_time(
                _fit_with_scipy, objective, model, trials, SUBJECT_COUNT
            )

            points = np.stack([estimates, scipy_estimates], axis=1)
            values = compute_batched_prior_penalty(model, points) - Likelihood(
                model, trials
            ).evaluate(points)
            differences = np.diff(values)[:, 0]
            better_count = (differences > 1e-5).sum()
            worse_count = (differences < -1e-5).sum()
            yield {
                "Model": f"`{model.name}`",
                "Subjects × trials": f"{SUBJECT_COUNT} × {task.trials}",
                "SciPy's fits/s": f"{SUBJECT_COUNT / scipy_seconds:,.0f}",
                "Our fits/s": f"{SUBJECT_COUNT / seconds:,.0f}",
                "Ratio": f"{scipy_seconds / seconds:.1f}×",
                "Ours better / worse (1e-5)": f"{better_count} / {worse_count}",
            }
