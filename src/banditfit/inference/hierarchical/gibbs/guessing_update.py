"""The update of the guessing class: its regression weights, and then each subject's membership."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from banditfit.inference.hierarchical.guessing import GuessingRegression
from banditfit.support.lanes import Tensor, select_tree

_STEPS_PER_WEIGHT = 6
_RANDOM_WALK_SCALE = 2.4


class GuessingNoise(NamedTuple):
    normals: Tensor  # (..., steps, weights)
    exponential: Tensor  # (..., steps), the acceptance thresholds
    logistic: Tensor  # (..., subjects), the membership thresholds


def draw_guessing_noise(
    iteration_count: int, guessing: GuessingRegression, rng: np.random.Generator
) -> GuessingNoise:
    weight_count, subject_count = guessing.design.shape
    shape = iteration_count, _STEPS_PER_WEIGHT * weight_count
    return GuessingNoise(
        rng.standard_normal((*shape, weight_count)),
        rng.standard_exponential(shape),
        rng.logistic(size=(iteration_count, subject_count)),
    )


def update_guessing(
    guessing: GuessingRegression, weights: Array, log_likelihoods: Array, noise: GuessingNoise
) -> tuple[Array, Array]:
    """Return new weights and the mask of the guessers, given the model's `log_likelihoods`.

    The weights take random-walk Metropolis steps, with membership summed out.
    """
    log_likelihoods = jnp.fmax(log_likelihoods, -jnp.inf)
    # The steps' shape is computed at the prior mean, so that the proposal is symmetric.
    probabilities = jax.nn.sigmoid(
        guessing.compute_log_floors(guessing.prior.mean) - log_likelihoods
    )
    information = guessing.design * probabilities * (1 - probabilities.mean()) @ guessing.design.T
    lower = jnp.linalg.cholesky(information + jnp.diag(guessing.prior.scale**-2))
    steps = solve_triangular(lower, noise.normals.T, lower=True, trans=1).T
    steps *= _RANDOM_WALK_SCALE / np.sqrt(len(weights))

    def compute_log_density(weights: Array) -> Array:
        log_likelihood = guessing.marginalise_membership(weights, log_likelihoods).sum()
        return log_likelihood + guessing.prior.log_prob(weights)

    def take_step(
        current: tuple[Array, Array], inputs: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], None]:
        step, threshold = inputs
        proposal = current[0] + step
        log_density = compute_log_density(proposal)
        is_accepted = log_density - current[1] > -threshold
        return select_tree(is_accepted, (proposal, log_density), current), None

    first = weights, compute_log_density(weights)
    (weights, _), _ = lax.scan(take_step, first, (steps, noise.exponential))
    return weights, guessing.compute_log_floors(weights) - log_likelihoods > noise.logistic
