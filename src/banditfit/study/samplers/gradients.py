"""The chapter's advice on pre-processing and vectorising, measured on one gradient."""

import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from banditfit.likelihood.likelihood import Likelihood
from banditfit.study.samplers.course import MODEL, SUBJECT_COUNT, simulate_course_data

_CALL_COUNT = 200


def compute_baseline_log_likelihood(theta: Array, choice: Array, reward: Array) -> Array:
    """Return the two-armed delta rule's log likelihood, by an unoptimised scan over trials."""

    def step(values: Array, observed: Any) -> tuple[Array, Array]:
        arm, outcome = observed
        log_probability = jax.nn.log_softmax(theta[1] * values)[arm]
        return values.at[arm].add(theta[0] * (outcome - values[arm])), log_probability

    return jax.lax.scan(step, jnp.zeros(2), (choice, reward))[1].sum()


def _time_gradient(
    log_likelihood: Callable[[Array, Any], Array], theta: Array, data: Any
) -> tuple[float, Array]:
    """Return the seconds per gradient of `log_likelihood`, and the gradient."""
    compute_gradient = jax.grad(lambda theta, data: log_likelihood(theta, data).sum())

    # Each call depends on the previous one, as in a sampler, so that XLA can eliminate none.
    @jax.jit
    def repeat_gradient(theta: Array, data: Any) -> Array:
        return jax.lax.fori_loop(
            0, _CALL_COUNT, lambda _, last: compute_gradient(theta + 1e-300 * last, data), theta
        )

    gradient = repeat_gradient(theta, data)
    seconds = timeit.repeat(lambda: np.asarray(repeat_gradient(theta, data)), number=1)
    return min(seconds) / _CALL_COUNT, gradient


def measure_gradient_costs(seed: int) -> pd.DataFrame:
    """Return each implementation's time per gradient, and its largest difference from ours."""
    trials, truth = simulate_course_data(seed)
    arrays = trials.choice.reshape(SUBJECT_COUNT, -1), trials.reward.reshape(SUBJECT_COUNT, -1)
    theta = jnp.array(truth.T)
    timings = {
        "plain, one subject after another": _time_gradient(
            lambda theta, data: jax.lax.map(
                lambda subject: compute_baseline_log_likelihood(*subject), (theta.T, *data)
            ),
            theta,
            arrays,
        ),
        "plain, vectorised over subjects": _time_gradient(
            lambda theta, data: jax.vmap(compute_baseline_log_likelihood)(theta.T, *data),
            theta,
            arrays,
        ),
        "ours: pre-processed, vectorised, one forward pass": _time_gradient(
            lambda theta, batched_likelihood: batched_likelihood(theta),
            theta,
            Likelihood(MODEL, trials).batch_subjects(),
        ),
    }
    seconds, gradients = map(np.array, zip(*timings.values(), strict=True))
    return pd.DataFrame(
        {
            "likelihood": list(timings),
            "microseconds": seconds * 1e6,
            "times_ours": seconds / seconds[-1],
            "largest_difference": np.abs(gradients - gradients[-1]).max(axis=(1, 2)),
        }
    )
