"""Per-subject posteriors of one or two parameters, by quadrature on an adaptive grid.

The grid is uniform in the priors' normal scores. There the prior is N(0, I) and the posterior
decays smoothly in every direction, so an unweighted sum converges exponentially.
"""

import numpy as np
from scipy.interpolate import CubicSpline

from banditfit.data.trials import Floats, Integers
from banditfit.inference.estimates import INTERVAL_QUANTILES, Estimates
from banditfit.inference.point.multistart import find_global_optimum
from banditfit.inference.point.objective import make_prior_constraint
from banditfit.likelihood.likelihood import Likelihood, split_subjects, sum_on_grid
from banditfit.models.agent import Agent
from banditfit.models.priors import MAX_Z_SCORE
from banditfit.support.progress import track_progress

_LOG_DENSITY_CUTOFF = 16.0  # nats below the maximum, beyond which the density is negligible
_INITIAL_HALF_WIDTH = 6.5  # normal scores
_MAX_BOX_ITERATIONS = 30
_COARSE_GRID_SIZE = 24
_FINE_GRID_SIZES = (49, 97, 193, 385, 769)
_TOLERANCE = 0.02  # posterior sds, between the moments on a grid and on its half-resolution subgrid


def _evaluate_grid(likelihood: Likelihood, box: Floats, grid_size: int) -> tuple[Floats, Floats]:
    """Return axes (subjects, parameters, grid_size) over `box`, and log densities on their product.

    Each subject's maximum log density is 0.
    """
    scores = np.linspace(box[0], box[1], grid_size, axis=-1)
    priors = [parameter.prior for parameter in likelihood.model.parameters]
    axes = np.stack(
        [prior.compute_quantile(scores[:, i]) for i, prior in enumerate(priors)], axis=1
    )
    log_density = likelihood.evaluate_grid(axes) - sum_on_grid(scores**2 / 2)
    log_density = np.where(np.isnan(log_density), -np.inf, log_density)
    maximum = log_density.max(axis=tuple(range(1, log_density.ndim)), keepdims=True)
    return axes, log_density - maximum


def _reduce_to_marginals(operation: np.ufunc, grid: Floats) -> Floats:
    """Reduce `grid` over all parameters but one, and return (subjects, parameters, grid size)."""
    parameter_axes = set(range(1, grid.ndim))
    marginals = [
        operation.reduce(grid, tuple(parameter_axes - {i})) for i in sorted(parameter_axes)
    ]
    return np.stack(marginals, axis=1)


def _find_integration_box(likelihood: Likelihood, mode_scores: Floats) -> tuple[Floats, Integers]:
    """Return a (2, subjects, parameters) box of normal scores that contains the posterior mass.

    Also return the indices of the subjects whose box did not converge.
    """
    low = np.minimum(mode_scores - 1, -_INITIAL_HALF_WIDTH)
    high = np.maximum(mode_scores + 1, _INITIAL_HALF_WIDTH)
    box = np.stack([low, high])
    active = np.arange(len(mode_scores))
    for _ in range(_MAX_BOX_ITERATIONS):
        old_box = np.clip(box[:, active], -MAX_Z_SCORE, MAX_Z_SCORE)
        _, log_density = _evaluate_grid(
            likelihood.select_subjects(active), old_box, _COARSE_GRID_SIZE
        )
        has_mass = _reduce_to_marginals(np.maximum, log_density) > -_LOG_DENSITY_CUTOFF
        # Grid steps from each end of the box to the first point above the cutoff.
        margins = np.stack([has_mass.argmax(axis=2), has_mass[..., ::-1].argmax(axis=2)])
        step = (old_box[1] - old_box[0]) / (_COARSE_GRID_SIZE - 1)
        inset = np.where(margins == 0, -_COARSE_GRID_SIZE / 4, np.maximum(margins - 1.5, 0)) * step
        new_box = np.stack([old_box[0] + inset[0], old_box[1] - inset[1]])
        # A coarse grid can miss a narrow mode, so the box always contains the global mode.
        new_box[0] = np.minimum(new_box[0], mode_scores[active] - step)
        new_box[1] = np.maximum(new_box[1], mode_scores[active] + step)
        box[:, active] = new_box
        has_shrunk = new_box[1] - new_box[0] < 0.6 * (old_box[1] - old_box[0])
        has_grown = (margins == 0).any(axis=0)
        active = active[(has_shrunk | has_grown).any(axis=1)]
        if not len(active):
            break
    return np.clip(box, -MAX_Z_SCORE, MAX_Z_SCORE), active


def _compute_moments(axes: Floats, marginals: Floats) -> Floats:
    """Return the stacked means and sds of the unnormalised `marginals` on `axes`."""
    weights = marginals / marginals.sum(axis=2, keepdims=True)
    mean = (weights * axes).sum(axis=2)
    variance = (weights * (axes - mean[..., None]) ** 2).sum(axis=2)
    return np.stack([mean, np.sqrt(variance)])


def _compute_intervals(model: Agent, box: Floats, marginals: Floats) -> Floats:
    """Return (2, subjects, parameters) interval limits, from cubic splines through `marginals`."""
    grid_size = marginals.shape[2]
    fractions = np.linspace(0, 1, 16 * grid_size)
    spline = CubicSpline(np.linspace(0, 1, grid_size), marginals, axis=2)
    cumulative_masses = spline.antiderivative()(fractions)

    def invert_cdf(cumulative_mass: Floats) -> Floats:
        return np.interp(INTERVAL_QUANTILES, cumulative_mass / cumulative_mass[-1], fractions)

    limit_fractions = np.apply_along_axis(invert_cdf, 2, cumulative_masses)
    scores = box[0] + np.moveaxis(limit_fractions, 2, 0) * (box[1] - box[0])
    priors = [parameter.prior for parameter in model.parameters]
    return np.stack(
        [prior.compute_quantile(scores[..., i]) for i, prior in enumerate(priors)], axis=2
    )


def _integrate_posterior(
    likelihood: Likelihood, box: Floats, grid_size: int
) -> tuple[Floats, np.ndarray]:
    """Return the stacked mean, sd and interval limits, and a mask of inaccurate subjects.

    A subject is inaccurate if halving the resolution changes a moment by more than `_TOLERANCE`.
    """
    axes, log_density = _evaluate_grid(likelihood, box, grid_size)
    weights = np.exp(log_density)
    marginals = _reduce_to_marginals(np.add, weights)
    moments = _compute_moments(axes, marginals)
    subgrid_slices = [slice(None, None, 2)] * (weights.ndim - 1)
    subgrid_marginals = _reduce_to_marginals(np.add, weights[:, *subgrid_slices])
    subgrid_moments = _compute_moments(axes[..., ::2], subgrid_marginals)
    is_accurate = (np.abs(moments - subgrid_moments) <= _TOLERANCE * moments[1]).all(axis=(0, 2))
    intervals = _compute_intervals(likelihood.model, box, np.nan_to_num(marginals))
    return np.concatenate([moments, intervals]), ~is_accurate


def _find_mode_scores(likelihood: Likelihood) -> Floats:
    """Return each subject's posterior mode in the priors' normal scores."""
    priors = [parameter.prior for parameter in likelihood.model.parameters]
    mode = find_global_optimum(
        likelihood, make_prior_constraint(likelihood.model, limit_to_support=True)
    ).x
    scores = np.column_stack(
        [prior.compute_z_score(values) for prior, values in zip(priors, mode.T, strict=True)]
    )
    # A mode on the boundary of a flat prior has an infinite score, and little mass near it.
    support = np.array([prior.support for prior in priors]).T
    is_on_boundary = np.isclose(mode, support[:, None], rtol=0, atol=1e-6).any(axis=0)
    scores = np.where(is_on_boundary, 3 * np.sign(scores), scores)
    return np.clip(scores, -MAX_Z_SCORE, MAX_Z_SCORE)


def integrate_subject_posteriors(likelihood: Likelihood) -> Estimates:
    """Return posterior means, sds and equal-tailed intervals under the model's priors."""
    mode_scores = _find_mode_scores(likelihood)
    subject_count, dimension = mode_scores.shape
    summaries = np.empty((4, subject_count, dimension))
    unconverged = np.zeros(subject_count, bool)
    batches = split_subjects(np.arange(subject_count), _FINE_GRID_SIZES[0] ** dimension)
    for batch in track_progress(batches, "Integrating", len(batches)):
        box, unconverged_box_indices = _find_integration_box(
            likelihood.select_subjects(batch), mode_scores[batch]
        )
        is_inaccurate = np.ones(len(batch), bool)
        for grid_size in _FINE_GRID_SIZES:
            for indices in split_subjects(np.flatnonzero(is_inaccurate), grid_size**dimension):
                subject_indices = batch[indices]
                summaries[:, subject_indices], is_inaccurate[indices] = _integrate_posterior(
                    likelihood.select_subjects(subject_indices), box[:, indices], grid_size
                )
        is_inaccurate[unconverged_box_indices] = True
        unconverged[batch] = is_inaccurate
    mean, sd, low, high = summaries
    return Estimates(mean, sd, low, high, unconverged)
