"""Gaussian surrogates of subjects' likelihoods, and the conditional posteriors that they imply.

They shape the sampler's proposals, never its target. Subjects are on the last axis.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.regression import BandedCholesky
from banditfit.inference.importance import Mixture, Normal
from banditfit.support.lanes import Tensor, reduce_arms

# Unrolled code is faster than LAPACK, but for larger matrices it takes minutes to compile.
_MAX_UNROLLED_DIMENSION = 9


def _sum_unrolled(array: Array, axis: int) -> Array:
    return reduce_arms(jnp.add, jnp.moveaxis(array, axis, 0))


class GaussianConditional(NamedTuple):
    """The posterior of a subject's standardised deviation w: `upper` w - `offset` is N(0, I)."""

    upper: Tensor  # (..., coefficients, coefficients, subjects), upper triangular
    offset: Tensor
    log_determinant: Tensor  # of `upper`
    log_evidence: Tensor

    def whiten_deviations(self, deviations: Array) -> Array:
        return _sum_unrolled(self.upper * deviations, -2) - self.offset

    def unwhiten_scores(self, z_scores: Array) -> Array:
        return solve_upper(self.upper, z_scores + self.offset)


def solve_upper(upper: Array, right_side: Array) -> Array:
    """Return w with `upper` w = `right_side` in each lane, by back substitution."""
    if len(right_side) > _MAX_UNROLLED_DIMENSION:
        return solve_triangular(jnp.moveaxis(upper, -1, 0), right_side.T[..., None])[..., 0].T
    solution = []
    for row in reversed(range(len(right_side))):
        solution.append(right_side[row] / upper[row, row])
        right_side = right_side[:row] - upper[:row, row] * solution[-1]
    return jnp.stack(solution[::-1])


def _factorise_precision(precision: Array, right_side: Array) -> tuple[Array, Array, Array]:
    """Return U with Uᵀ U = `precision`, the x with Uᵀ x = `right_side`, and log det U."""
    count = right_side.shape[-2]
    if count > _MAX_UNROLLED_DIMENSION:
        lower = jnp.linalg.cholesky(jnp.moveaxis(precision, -1, -3), symmetrize_input=False)
        solution = solve_triangular(lower, right_side.mT[..., None], lower=True)[..., 0].mT
        log_determinant = jnp.log(jnp.diagonal(lower, 0, -2, -1)).sum(axis=-1)
        return jnp.moveaxis(lower.mT, -3, -1), solution, log_determinant

    # Cholesky elimination, with the right-hand side as an additional column.
    remainder = jnp.concatenate([precision, right_side[..., None, :]], axis=-2)
    rows = []
    determinant = jnp.ones(())
    for index in range(count):
        row = remainder[..., 0, :, :] / jnp.sqrt(remainder[..., 0, :1, :])
        remainder = remainder[..., 1:, 1:, :] - row[..., 1:-1, None, :] * row[..., None, 1:, :]
        rows.append(jnp.pad(row, [(0, 0)] * (row.ndim - 2) + [(index, 0), (0, 0)]))
        determinant *= row[..., 0, :]
    augmented = jnp.stack(rows, axis=-3)
    return augmented[..., :-1, :], augmented[..., -1, :], jnp.log(determinant)


class GaussianSurrogate(NamedTuple):
    """exp(log_scale + linear·x - x·precision·x / 2). Leading axes are a mixture's components."""

    precision: Tensor  # (..., coefficients, coefficients, subjects)
    linear: Tensor
    log_scale: Tensor

    def flatten_subjects(self, mask: Array | bool) -> GaussianSurrogate:
        """Return a copy that is constant for the subjects in `mask`."""
        return GaussianSurrogate(*(jnp.where(mask, 0.0, array) for array in self))

    def condition_on_prior(self, mean: Array, cholesky: BandedCholesky) -> GaussianConditional:
        """Return the posterior of w under the prior x = mean + cholesky w, with w ~ N(0, I)."""
        gradient = self.linear - _sum_unrolled(self.precision * mean, -2)
        log_value = self.log_scale + _sum_unrolled(mean * (self.linear + gradient), -2) / 2
        count = len(mean)
        half_product = cholesky.multiply_transposed(jnp.asarray(self.precision))
        precision = cholesky.multiply_transposed(half_product.swapaxes(-2, -3))
        precision += jnp.eye(count)[..., None]
        right_side = cholesky.multiply_transposed(gradient)
        upper, offset, log_determinant = _factorise_precision(precision, right_side)
        log_evidence = log_value + _sum_unrolled(offset**2, -2) / 2 - log_determinant
        return GaussianConditional(upper, offset, log_determinant, log_evidence)


def _make_surrogate(*arrays: Floats) -> GaussianSurrogate:
    """Each of `arrays` has the subjects on its first axis."""
    return GaussianSurrogate(*(np.ascontiguousarray(np.moveaxis(x, 0, -1)) for x in arrays))


def _build_precision(eigenvalues: Floats, eigenvectors: Floats, cholesky: Floats) -> Floats:
    """Return the precision that has this eigendecomposition after whitening by `cholesky`."""
    eigenvectors = np.linalg.solve(cholesky.mT, eigenvectors)
    return eigenvectors * eigenvalues[..., None, :] @ eigenvectors.mT


def divide_by_prior(posterior: Mixture, prior: Normal, log_evidence: Floats) -> GaussianSurrogate:
    """Return the sum of Gaussian likelihoods that gives `posterior` and `log_evidence`."""
    means, covariances = posterior.components
    cholesky = np.linalg.cholesky(prior.covariance)[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(cholesky.mT @ np.linalg.solve(covariances, cholesky))
    precision = _build_precision(np.maximum(eigenvalues - 1, 0), eigenvectors, cholesky)
    prior_precision = np.linalg.inv(prior.covariance)[:, None]
    posterior_linear = np.matvec(precision + prior_precision, means)
    log_determinant = np.log(np.maximum(eigenvalues, 1)).sum(axis=-1)
    prior_linear = np.matvec(prior_precision, prior.mean[:, None])
    squares = np.vecdot(posterior_linear, means) - np.vecdot(prior_linear, prior.mean[:, None])
    log_mass = (squares - log_determinant) / 2
    log_scale = log_evidence[:, None] + np.log(posterior.weights) - log_mass
    return _make_surrogate(precision, posterior_linear - prior_linear, log_scale)


def fit_to_gradients(
    points: Floats, gradients: Floats, prior: Normal, mask: np.ndarray | bool = True
) -> GaussianSurrogate:
    """Fit one Gaussian to log-likelihood gradients at (subjects, draws, coefficients) draws.

    Gradients measure the curvature across a curved ridge, which the draws' covariance does not.
    Only the draws in the (subjects, draws) `mask` are used.
    """
    cholesky = np.linalg.cholesky(prior.covariance)
    weights = np.broadcast_to(mask, points.shape[:2]).astype(float)
    weights /= weights.sum(axis=1, keepdims=True)
    mean_gradient = np.vecmat(weights, gradients)
    whitened = (gradients - mean_gradient[:, None]) @ cholesky
    variances, eigenvectors = np.linalg.eigh(whitened.mT * weights[:, None] @ whitened)
    # Under a Gaussian likelihood of precision λ, the gradient's variance is λ² / (1 + λ).
    variances = np.maximum(variances, 0)
    eigenvalues = (variances + np.sqrt(variances * (variances + 4))) / 2
    precision = _build_precision(eigenvalues, eigenvectors, cholesky)
    linear = mean_gradient + np.matvec(precision, np.vecmat(weights, points))
    return _make_surrogate(precision, linear, np.zeros(len(points)))
