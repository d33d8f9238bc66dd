"""Adaptive importance sampling of many low-dimensional posteriors (Cappé et al. 2008).

Each subject has a Gaussian prior, and a proposal that is a mixture of t distributions. One
defensive component has the prior's location and scale: it bounds the weights, and covers modes
that the other components miss. The first axis of every array indexes subjects.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import lgamma, log, pi
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, ndtri

from banditfit.data.trials import Floats, Integers
from banditfit.inference.compass_search import run_compass_search
from banditfit.support.runtime import map_in_parallel

COMPONENT_COUNT = 6
T_DEGREES_OF_FREEDOM = 4  # degrees of freedom of the t distributions
T_SCALE = 0.9  # the t scale as a fraction of the fitted sd; the heavy tails add variance
PRIOR_COMPONENT_WEIGHT = 0.08  # mixture weight of the defensive component
_MIN_COMPONENT_WEIGHT = 0.03
_MIN_RELATIVE_ESS = 0.15  # each round's weights are tempered until they reach this
_MAX_BATCH_ELEMENTS = 1_000_000
_FINAL_ROUND_COUNT = 4  # adaptation rounds after the mode search
_SEARCH_COUNT = 32
_SEARCH_START_SD = 1.3  # as a multiple of the prior sd
_MAX_NEW_MODES = 2
_MISSED_MODE_LOG_WEIGHT = 1.5  # threshold on a mode's log importance weight; the mean weight is 1

type LogLikelihood = Callable[[Floats], Floats]
"""Maps points (subjects, points, dimensions) to log-likelihoods (subjects, points)."""


class Normal(NamedTuple):
    """A batch of multivariate normal distributions."""

    mean: Floats  # (..., dimensions)
    covariance: Floats

    def compute_log_density_coefficients(self) -> Floats:
        """Return the coefficients of `compute_quadratic_terms` in the log density."""
        precision = np.linalg.inv(self.covariance)
        linear = np.matvec(precision, self.mean)
        log_determinant = np.linalg.slogdet(2 * pi * self.covariance)[1]
        rows, columns = np.triu_indices(self.mean.shape[-1])
        constant = -(np.vecdot(linear, self.mean) + log_determinant) / 2
        quadratic = -precision[..., rows, columns] / np.where(rows == columns, 2, 1)
        return np.concatenate([constant[..., None], linear, quadratic], axis=-1)


class Mixture(NamedTuple):
    """One Gaussian mixture per subject."""

    weights: Floats  # (subjects, components)
    components: Normal

    def compute_mixture_moments(self) -> Normal:
        """Return the mean and covariance of each subject's mixture."""
        means, covariances = self.components
        mean = np.vecmat(self.weights, means)
        second_moments = covariances + _compute_outer_products(means - mean[:, None])
        return Normal(mean, np.einsum("sk,skij->sij", self.weights, second_moments))


class ImportanceSample(NamedTuple):
    """Draws from each subject's proposal."""

    points: Floats  # (subjects, points, dimensions)
    log_ratios: Floats  # the log-likelihood minus the proposal's log density

    def compute_log_weights(self, prior: Normal) -> Floats:
        """Return the unnormalised log importance weights under `prior`."""
        return self.log_ratios + _map_subject_batches(_compute_log_density, self.points, prior)


def _compute_outer_products(vectors: Floats) -> Floats:
    return vectors[..., None] * vectors[..., None, :]


def compute_quadratic_terms(points: Floats) -> Floats:
    """Return the monomials of `points` up to degree 2, with shape (subjects, terms, points).

    One matrix product with them gives Gaussian log densities, or weighted moments.
    """
    x = np.ascontiguousarray(points.mT)
    products = (x[:, i, None] * x[:, i:] for i in range(x.shape[1]))
    return np.concatenate([np.ones_like(x[:, :1]), x, *products], axis=1)


def _compute_log_density(points: Floats, normal: Normal) -> Floats:
    return np.vecmat(normal.compute_log_density_coefficients(), compute_quadratic_terms(points))


def _map_subject_batches[Result](
    function: Callable[..., Result], points: Floats, *arguments: object
) -> Result:
    """Return `function(points, *arguments)`, computed in batches that fit the CPU cache."""
    subject_count, point_count, dimension = points.shape
    batch_size = max(_MAX_BATCH_ELEMENTS // (point_count * (dimension + 2) ** 2), 1)

    def run_batch(start: int) -> Result:
        batch = jax.tree.map(lambda leaf: leaf[start : start + batch_size], (points, *arguments))
        return function(*batch)

    results = list(map_in_parallel(run_batch, range(0, subject_count, batch_size)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)


def normalise_log_weights(log_weights: Floats, axis: int = -1) -> Floats:
    """Return the exponentials of `log_weights`, scaled to sum to 1 along `axis`."""
    weights = np.exp(log_weights - log_weights.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def compute_importance_ess(weights: Floats) -> Floats:
    """Return the effective sample size of normalised `weights`, along the last axis."""
    return 1 / np.vecdot(weights, weights)


def _build_proposal(mixture: Mixture, prior: Normal) -> Mixture:
    """Return the weights, locations and scale matrices of the t components; `prior` is the last."""
    means, covariances = mixture.components
    weights = (1 - PRIOR_COMPONENT_WEIGHT) * mixture.weights
    return Mixture(
        np.column_stack([weights, np.full(len(weights), PRIOR_COMPONENT_WEIGHT)]),
        Normal(
            np.concatenate([means, prior.mean[:, None]], axis=1),
            np.concatenate([T_SCALE**2 * covariances, prior.covariance[:, None]], axis=1),
        ),
    )


def _compute_proposal_log_density(points: Floats, mixture: Mixture, prior: Normal) -> Floats:
    weights, components = _build_proposal(mixture, prior)
    dimension = points.shape[2]
    log_scales = np.linalg.slogdet(components.covariance)[1][..., None] / 2
    normal_log_density = components.compute_log_density_coefficients() @ compute_quadratic_terms(
        points
    )
    squared_distances = np.maximum(
        -2 * (normal_log_density + log_scales) - dimension * log(2 * pi), 0
    )
    scaled_weights = weights[..., None] * np.exp(-log_scales)
    kernels = (1 + squared_distances / T_DEGREES_OF_FREEDOM) ** (
        -(T_DEGREES_OF_FREEDOM + dimension) / 2
    )
    log_gamma_ratio = lgamma((T_DEGREES_OF_FREEDOM + dimension) / 2) - lgamma(
        T_DEGREES_OF_FREEDOM / 2
    )
    log_constant = log_gamma_ratio - dimension / 2 * log(T_DEGREES_OF_FREEDOM * pi)
    return np.log((scaled_weights * kernels).sum(axis=1)) + log_constant


def _transform_uniforms(uniforms: Floats, mixture: Mixture, prior: Normal) -> tuple[Floats, Floats]:
    """Transform `uniforms` into draws from the proposal. Return them and their log densities."""
    weights, (means, scale_matrices) = _build_proposal(mixture, prior)
    factors = np.linalg.cholesky(scale_matrices)
    dimension = means.shape[2]
    component_indices = (uniforms[..., :1] > weights.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    chi_squared = -2 * np.log(uniforms[..., 1 + dimension :].prod(axis=2))
    noise = (
        ndtri(uniforms[..., 1 : 1 + dimension])
        * np.sqrt(T_DEGREES_OF_FREEDOM / chi_squared)[..., None]
    )
    points = np.empty_like(noise)
    for index in range(weights.shape[1]):
        component_points = means[:, index, None] + noise @ factors[:, index].mT
        np.copyto(points, component_points, where=component_indices[..., None] == index)
    return points, _compute_proposal_log_density(points, mixture, prior)


def _replace_non_finite(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=-1e300, neginf=-1e300)


def draw_importance_sample(
    log_likelihood: LogLikelihood,
    mixture: Mixture,
    prior: Normal,
    count: int,
    rng: np.random.Generator,
) -> ImportanceSample:
    """Return `count` proposal draws per subject, from a Sobol sequence with random shifts."""
    from scipy.stats import qmc  # slow to import

    subject_count, dimension = prior.mean.shape
    sobol = qmc.Sobol(1 + dimension + T_DEGREES_OF_FREEDOM // 2, rng=rng)
    sequence = sobol.random_base2((count - 1).bit_length())[:count]
    shifts = rng.random((subject_count, 1, sequence.shape[1]))

    def draw_batch(
        _: Floats, shifts: Floats, mixture: Mixture, prior: Normal
    ) -> tuple[Floats, Floats]:
        shifted = sequence + shifts
        uniforms = np.where(shifted >= 1, shifted - 1, shifted).clip(1e-15)
        return _transform_uniforms(uniforms, mixture, prior)

    # Only the shape of this array is used, to set the batch size.
    placeholder = np.broadcast_to(0.0, (subject_count, count, dimension))
    points, log_proposal = _map_subject_batches(draw_batch, placeholder, shifts, mixture, prior)
    return ImportanceSample(points, _replace_non_finite(log_likelihood(points)) - log_proposal)


def _temper_weights(log_weights: Floats, min_ess: float) -> Floats:
    """Return normalised weights, raised to about the highest power whose ESS is `min_ess`."""
    weights = normalise_log_weights(log_weights)
    low_ess_indices = np.arange(len(log_weights))
    for power in 0.6 ** np.arange(1, 30):
        low_ess_indices = low_ess_indices[
            compute_importance_ess(weights[low_ess_indices]) < min_ess
        ]
        if not len(low_ess_indices):
            break
        weights[low_ess_indices] = normalise_log_weights(power * log_weights[low_ess_indices])
    return weights


def _refit_mixture(
    points: Floats,
    log_ratios: Floats,
    mixture: Mixture,
    prior: Normal,
    min_ess: float,
    step_count: int,
) -> Mixture:
    """Return `mixture` after `step_count` EM steps on `points`, with tempered weights."""
    terms = compute_quadratic_terms(points)
    weights = _temper_weights(
        log_ratios + np.vecmat(prior.compute_log_density_coefficients(), terms), min_ess
    )
    for _ in range(step_count):
        mixture = _run_em_step(terms, weights, mixture)
    return mixture


def _compute_responsibilities(terms: Floats, mixture: Mixture) -> Floats:
    """Return each component's probability at each point, as (subjects, components, points)."""
    log_joint = (
        mixture.components.compute_log_density_coefficients() @ terms
        + np.log(mixture.weights)[..., None]
    )
    return normalise_log_weights(log_joint, axis=1)


def _run_em_step(terms: Floats, weights: Floats, mixture: Mixture) -> Mixture:
    """Return `mixture` after one weighted EM step.

    Each covariance is shrunk towards its previous value, so that no component collapses.
    """
    previous = mixture.components
    dimension = previous.mean.shape[2]
    point_weights = _compute_responsibilities(terms, mixture) * weights[:, None]
    sums = point_weights @ terms.mT
    masses = sums[..., 0]
    component_ess = (masses**2 + 1e-30) / (np.vecdot(point_weights, point_weights) + 1e-30)
    # A component with negligible mass is reinitialised from all the points.
    sums = np.where(sums[..., :1] < 1e-3, sums.sum(axis=1, keepdims=True), sums)
    mean = sums[..., 1 : 1 + dimension] / sums[..., :1]
    upper_triangle = sums[..., 1 + dimension :] / sums[..., :1]
    rows, columns = np.triu_indices(dimension)
    second_moments = np.empty_like(previous.covariance)
    second_moments[..., rows, columns] = upper_triangle
    second_moments[..., columns, rows] = upper_triangle
    sample_covariance = second_moments - _compute_outer_products(mean)
    shrinkage = ((dimension + 2) / (dimension + 2 + component_ess))[..., None, None]
    covariance = shrinkage * previous.covariance + (1 - shrinkage) * sample_covariance
    free_weight = 1 - COMPONENT_COUNT * _MIN_COMPONENT_WEIGHT
    return Mixture(_MIN_COMPONENT_WEIGHT + free_weight * masses, Normal(mean, covariance))


def initialise_mixture(prior: Normal, rng: np.random.Generator) -> Mixture:
    """Return an initial mixture, with means one sd from that of `prior` to break EM's symmetry."""
    subject_count, dimension = prior.mean.shape
    directions = rng.normal(size=(subject_count, COMPONENT_COUNT // 2, dimension))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    offsets = np.hstack([directions, -directions]) @ np.linalg.cholesky(prior.covariance).mT
    covariances = np.repeat(prior.covariance[:, None], COMPONENT_COUNT, axis=1)
    weights = np.full((subject_count, COMPONENT_COUNT), 1 / COMPONENT_COUNT)
    return Mixture(weights, Normal(prior.mean[:, None] + offsets, covariances))


def _search_modes(
    log_likelihood: LogLikelihood, prior: Normal, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return local posterior modes from random starts, and their unnormalised log densities."""
    subject_count, dimension = prior.mean.shape
    factor = np.linalg.cholesky(prior.covariance)

    def to_points(scores: Floats) -> Floats:
        return prior.mean[:, None] + scores @ factor.mT

    def compute_log_posterior(scores: Floats) -> Floats:
        points = to_points(scores)
        return _replace_non_finite(log_likelihood(points)) + _compute_log_density(points, prior)

    starts = _SEARCH_START_SD * rng.normal(size=(subject_count, _SEARCH_COUNT, dimension))
    scores, log_densities = run_compass_search(compute_log_posterior, starts)
    return to_points(scores), log_densities


def _add_missed_modes(
    log_likelihood: LogLikelihood,
    mixture: Mixture,
    prior: Normal,
    sample: ImportanceSample,
    rng: np.random.Generator,
) -> Mixture:
    """Return `mixture` with its most redundant components moved to poorly covered modes.

    A local search finds small, distant modes that the draws in `sample` rarely reach.
    """
    modes, log_densities = _search_modes(log_likelihood, prior, rng)
    point_count = sample.points.shape[1]
    log_densities -= logsumexp(
        sample.compute_log_weights(prior), axis=1, b=1 / point_count, keepdims=True
    )
    mixture = jax.tree.map(np.array, mixture)  # a copy, which is modified in place below
    weights, (means, covariances) = mixture
    mean_covariance = np.einsum("sk,skij->sij", weights, covariances)
    for _ in range(_MAX_NEW_MODES):
        log_weights = log_densities - _compute_proposal_log_density(modes, mixture, prior)
        subject_indices = np.flatnonzero(log_weights.max(axis=1) > _MISSED_MODE_LOG_WEIGHT)
        # The component with the lowest weight is often the only one on a small mode, so the one
        # with the lowest responsibility at its own mean is replaced instead.
        responsibilities = _compute_responsibilities(compute_quadratic_terms(means), mixture)
        self_responsibilities = np.diagonal(responsibilities, axis1=1, axis2=2)
        replaced = (subject_indices, self_responsibilities[subject_indices].argmin(axis=1))
        means[replaced] = modes[subject_indices, log_weights[subject_indices].argmax(axis=1)]
        covariances[replaced] = mean_covariance[subject_indices]
        weights[replaced] = 1 / COMPONENT_COUNT
        weights /= weights.sum(axis=1, keepdims=True)
    return mixture


def get_initial_round_count(dimension: int) -> int:
    """Return the number of adaptation rounds for a mixture that starts at the prior."""
    return min(2 * dimension, 10)


def _concatenate_samples(samples: Sequence[ImportanceSample]) -> ImportanceSample:
    points = np.hstack([sample.points for sample in samples])
    log_ratios = np.hstack([sample.log_ratios for sample in samples])
    return ImportanceSample(points, log_ratios)


def adapt_mixture(
    log_likelihood: LogLikelihood,
    mixture: Mixture,
    prior: Normal,
    round_count: int,
    rng: np.random.Generator,
    update_prior: Callable[[Normal], Normal] | None = None,
    count: int | None = None,
) -> tuple[Mixture, Normal]:
    """Fit `mixture` to the posterior, and return it with the final prior.

    `round_count` rounds of `count` draws each are followed by a mode search and the final rounds.
    `update_prior`, if given, maps the posterior's moments to the next round's prior.
    """
    count = count or 128 * min(prior.mean.shape[1], 4)
    total_round_count = round_count + _FINAL_ROUND_COUNT
    samples: list[ImportanceSample] = []
    for round_index in range(total_round_count):
        if update_prior and round_index > 1:
            prior = update_prior(mixture.compute_mixture_moments())
        if round_index == round_count:
            mixture = _add_missed_modes(log_likelihood, mixture, prior, samples[-1], rng)
        samples.append(draw_importance_sample(log_likelihood, mixture, prior, count, rng))
        # The last round also reuses the draws of the three rounds before it.
        is_last = round_index == total_round_count - 1
        sample = _concatenate_samples(samples[-4:]) if is_last else samples[-1]
        step_count = 6 if is_last else 2
        refit = partial(_refit_mixture, min_ess=_MIN_RELATIVE_ESS * count, step_count=step_count)
        mixture = _map_subject_batches(refit, sample.points, sample.log_ratios, mixture, prior)
        del samples[:-3]
    return mixture, prior


def take_subject_rows[Tree](tree: Tree, subject_indices: Integers) -> Tree:
    """Return `tree` with only the rows `subject_indices` of each array."""
    return jax.tree.map(lambda leaf: leaf[subject_indices], tree)


def assign_subject_mixtures(
    mixture: Mixture, subject_indices: Integers, replacement: Mixture
) -> None:
    """Overwrite the rows `subject_indices` of `mixture` with `replacement`, in place."""
    for target, source in zip(jax.tree.leaves(mixture), jax.tree.leaves(replacement), strict=True):
        target[subject_indices] = source
