"""The centred update of the population, which holds the subjects' coefficients fixed.

It evaluates no likelihood, and mixes well when each subject has many trials.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from banditfit.inference.hierarchical.regression import Hyperparameters, Regression
from banditfit.support.lanes import Tensor, select_tree

_OVERRELAXATION = -0.9  # Adler's (1981) coefficient; 0 would be a plain Gibbs draw
_INNOVATION_SD = np.sqrt(1 - _OVERRELAXATION**2)
_RANDOM_WALK_STEPS = 2
_RANDOM_WALK_SCALE = 2.4


class CentredNoise(NamedTuple):
    weight_precisions: Tensor
    weight_normals: Tensor
    covariance_normals: Tensor
    exponential: Tensor  # the acceptance thresholds
    has_random_walk: Tensor  # whether random-walk steps follow the overrelaxed step


def draw_centred_noise(
    has_random_walk: np.ndarray,
    regression: Regression,
    hyperparameters: Hyperparameters,
    rng: np.random.Generator,
) -> CentredNoise:
    """Draw the noise of one update for each entry of `has_random_walk`."""
    weights, covariance_parameters = hyperparameters
    shape = (*has_random_walk.shape, 1 + _RANDOM_WALK_STEPS, *covariance_parameters.shape)
    return CentredNoise(
        regression.prior.draw_precision_noise(has_random_walk.shape, rng),
        rng.standard_normal((*has_random_walk.shape, len(weights))),
        rng.standard_normal(shape),
        rng.standard_exponential(shape),
        has_random_walk,
    )


def update_weights(
    regression: Regression,
    hyperparameters: Hyperparameters,
    coefficients: Array,
    noise: CentredNoise,
) -> Array:
    """Return an overrelaxed Gibbs draw of the weights from their Gaussian conditional."""
    weights = hyperparameters.weights
    cholesky = regression.compute_subject_cholesky(hyperparameters.covariance_parameters)
    # After whitening, this is a linear regression with unit error variance.
    design = cholesky.solve(regression.weight_targets.T[..., None] * regression.design[:, None])
    design = design.reshape(len(design), -1)
    prior_precisions = regression.prior.sample_precisions(weights, noise.weight_precisions)
    lower = jnp.linalg.cholesky(design @ design.T + jnp.diag(prior_precisions))
    gradient = design @ cholesky.solve(coefficients - regression.compute_means(weights)).ravel()
    gradient += (regression.prior.mean - weights) * prior_precisions
    step = (1 - _OVERRELAXATION) * solve_triangular(lower, gradient, lower=True)
    step += _INNOVATION_SD * noise.weight_normals
    return weights + solve_triangular(lower, step, lower=True, trans=1)


class _CovarianceConditional:
    """The conditional posterior of the covariance parameters, given the subjects' residuals.

    It factorises into a block for each parameter and group, and each block is accepted separately.
    Proposals are made on an unconstrained scale, on which the sds are logarithms.
    """

    def __init__(self, regression: Regression, residuals: Array, signed_parameters: Array) -> None:
        layout = regression.layout
        self._regression = regression
        self._group_sizes = regression.membership.sum(axis=1)
        self._scatter = (residuals[:, None] * residuals) @ regression.membership.T
        rows, columns = layout.pair_indices
        blocks = np.append(layout.parameter_indices, layout.parameter_indices[rows])
        self._same_block = (blocks[:, None] == blocks).astype(float)
        self._block_starts = layout.baseline_indices[blocks]
        self._is_sd = np.arange(len(blocks))[:, None] < layout.coefficient_count

        # A normal approximation, centred on the residuals' own sds and correlations.
        self._scale = (np.where(self._is_sd, 2, 1) * self._group_sizes + 1) ** -0.5
        norms = jnp.sqrt(jnp.diagonal(self._scatter).T)
        signs = jnp.sign(signed_parameters[rows] * signed_parameters[columns])
        correlations = self._scatter[rows, columns] / (norms[rows] * norms[columns]) * signs
        log_sds = jnp.log(norms / jnp.sqrt(self._group_sizes))
        self._centre = jnp.vstack([log_sds, jnp.arctanh(0.99 * correlations)])

    def compute_log_density(self, parameters: Array) -> Array:
        """Return, for each entry, the log density of its block on the unconstrained scale."""
        count = self._regression.layout.coefficient_count
        cholesky = self._regression.compute_group_cholesky(parameters)
        squares = jnp.diagonal(cholesky.solve(cholesky.solve(self._scatter).swapaxes(0, 1))).T
        log_jacobian = jnp.log(jnp.abs(parameters[:count]))
        log_determinant = self._group_sizes * jnp.log(jnp.abs(cholesky.bands[0]))
        log_priors = self._regression.compute_covariance_log_prior(parameters)
        terms = log_priors.at[:count].add(log_jacobian - log_determinant - squares / 2)
        return self._same_block @ terms

    def take_metropolis_step(
        self, current: tuple[Array, Array], is_overrelaxed: Array, normals: Array, thresholds: Array
    ) -> tuple[Array, Array]:
        """`current` and the result are the parameters and their log density."""
        parameters, log_density = current
        unconstrained = jnp.where(self._is_sd, jnp.log(jnp.abs(parameters)), parameters)
        z_scores = (unconstrained - self._centre) / self._scale
        walk_scale = _RANDOM_WALK_SCALE / np.sqrt(self._same_block.sum(axis=1))[:, None]
        new_z_scores = jnp.where(
            is_overrelaxed,
            _OVERRELAXATION * z_scores + _INNOVATION_SD * normals,
            z_scores + walk_scale * normals,
        )
        log_hastings_ratio = self._same_block @ (new_z_scores**2 - z_scores**2) / 2
        unconstrained = self._centre + self._scale * new_z_scores
        sds = jnp.sign(parameters) * jnp.exp(unconstrained)
        proposal = jnp.where(self._is_sd, sds, unconstrained)
        proposal_log_density = self.compute_log_density(proposal)
        log_ratio = proposal_log_density - log_density
        log_ratio += jnp.where(is_overrelaxed, log_hastings_ratio, 0.0)
        is_accepted = log_ratio > -thresholds[self._block_starts]
        return select_tree(is_accepted, (proposal, proposal_log_density), current)


def update_covariance(
    regression: Regression, parameters: Array, residuals: Array, noise: CentredNoise
) -> Array:
    """Apply an overrelaxed Metropolis step and, if `noise` says so, some random-walk steps."""
    conditional = _CovarianceConditional(regression, residuals, parameters)

    def take_step(index: Array, current: tuple[Array, Array]) -> tuple[Array, Array]:
        normals = noise.covariance_normals[index]
        return conditional.take_metropolis_step(
            current, index == 0, normals, noise.exponential[index]
        )

    step_count = 1 + _RANDOM_WALK_STEPS * noise.has_random_walk
    first = parameters, conditional.compute_log_density(parameters)
    return lax.fori_loop(0, step_count, take_step, first)[0]


def update_population_centred(
    regression: Regression,
    hyperparameters: Hyperparameters,
    coefficients: Array,
    noise: CentredNoise,
) -> Hyperparameters:
    weights = update_weights(regression, hyperparameters, coefficients, noise)
    residuals = coefficients - regression.compute_means(weights)
    parameters = hyperparameters.covariance_parameters
    return Hyperparameters(weights, update_covariance(regression, parameters, residuals, noise))
