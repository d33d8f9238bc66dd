"""Global optimisation: screen the parameter space, then search locally in each basin."""

from functools import cache
from typing import NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Integers
from banditfit.inference.optimizers.loop import Solution
from banditfit.inference.point.local_search import compute_search_scales, run_local_searches
from banditfit.inference.point.objective import (
    Constraint,
    compute_batched_prior_penalty,
    make_bound_constraint,
)
from banditfit.likelihood.likelihood import Likelihood, split_subjects
from banditfit.models.agent import Agent

_BOUNDARY_MARGIN = 1e-4  # of the unit cube
_CANDIDATE_COUNT = 128  # start points are selected from this many best screening points
_MAX_PRIOR_SCORE = 2.5


class _SearchConfig(NamedTuple):
    max_point_count: int  # of the screening design
    max_neighbour_count: int  # a point that is lower than this many neighbours marks a basin
    required_agreement: int  # runs that reach the best optimum, minus runs that end elsewhere


_MAP_CONFIG = _SearchConfig(1024, 16, 6)
_MLE_CONFIG = _SearchConfig(2048, 8, 8)  # a likelihood alone has plateaus and boundary optima


def generate_low_discrepancy_points(count: int, dimension: int) -> Floats:
    """Return `count` points of the generalised golden-ratio sequence in the unit cube."""
    polynomial = [1, *[0] * (dimension - 1), -1, -1]  # x^(dimension + 1) - x - 1
    ratio = float(np.roots(polynomial).real.max())
    strides: Floats = ratio ** -np.arange(1.0, dimension + 1)
    return (0.5 + np.arange(count)[:, None] * strides) % 1


@cache
def _build_screening_design(dimension: int, config: _SearchConfig) -> tuple[Floats, Integers]:
    """Return points in the unit cube, and the indices of each point's nearest neighbours.

    Some points are clipped to the faces of the cube, where many optima lie.
    """
    points = generate_low_discrepancy_points(
        min(96 * 2**dimension, config.max_point_count), dimension
    )
    points = np.unique(np.clip(1.2 * points - 0.1, _BOUNDARY_MARGIN, 1 - _BOUNDARY_MARGIN), axis=0)
    squared_norms = (points**2).sum(axis=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * points @ points.T
    neighbour_count = min(2 * 2**dimension, config.max_neighbour_count)
    nearest_first = np.argpartition(squared_distances, neighbour_count, axis=1)
    return points, nearest_first[:, : neighbour_count + 1]


def _map_to_parameters(model: Agent, constraint: Constraint, unit_points: Floats) -> Floats:
    """Map `unit_points` to the box, or for MAP with over 3 parameters to the priors' bulk."""
    if constraint.penalised and len(model.names) > 3:
        scores = _MAX_PRIOR_SCORE * (2 * unit_points.T - 1)
        return np.column_stack(
            [
                parameter.prior.compute_quantile(scores[i])
                for i, parameter in enumerate(model.parameters)
            ]
        )
    box = np.asarray(constraint.box)
    low, high = np.where(np.isfinite(box), box, model.bounds)
    # A prior's support can begin above the model bound that replaced its infinite upper limit.
    high = np.where(high > low, high, low + np.ptp(model.bounds, axis=0))
    scales = compute_search_scales(model)
    low, high = np.arcsinh([low, high] / scales)
    return scales * np.sinh(low + unit_points * (high - low))


def _get_max_start_count(dimension: int) -> int:
    return max(2 * dimension**2, 8)


def _select_start_points(
    likelihood: Likelihood, constraint: Constraint, config: _SearchConfig
) -> tuple[Floats, Integers]:
    """Return each subject's start points, with basin minima first, and its number of basins."""
    model = likelihood.model
    dimension = len(model.names)
    unit_points, neighbours = _build_screening_design(dimension, config)
    points = _map_to_parameters(model, constraint, unit_points)
    penalties = compute_batched_prior_penalty(model, points) if constraint.penalised else 0.0
    starts = []
    basin_counts = []
    for subject_indices in split_subjects(np.arange(len(likelihood)), 2 * len(points)):
        batch = likelihood.select_subjects(subject_indices)
        values = penalties - batch.evaluate(np.broadcast_to(points, (len(batch), *points.shape)))
        values = np.where(np.isnan(values), np.inf, values)
        rows = np.arange(len(batch))[:, None]
        candidates = np.argsort(values, axis=1)[:, :_CANDIDATE_COUNT]
        comparisons = [
            values[rows, candidates] <= values[rows, neighbour[candidates]]
            for neighbour in neighbours.T
        ]
        is_minimum = np.all(comparisons, axis=0)
        order = np.argsort(~is_minimum, axis=1, kind="stable")[:, : _get_max_start_count(dimension)]
        starts.append(points[candidates[rows, order]])
        basin_counts.append(is_minimum.sum(axis=1))
    return np.concatenate(starts), np.concatenate(basin_counts)


def compile_search(likelihood: Likelihood) -> None:
    """JIT-compile the local search for `likelihood` by calling it with no runs required."""
    dimension = len(likelihood.model.names)
    starts = np.ones((1, _get_max_start_count(dimension), dimension))
    basin_counts = np.zeros(1, int)
    required_agreement = 0
    shared_arguments = (make_bound_constraint(likelihood.model), required_agreement)
    first_subject = likelihood.select_subjects(np.zeros(1, int))
    first_subject.map_subjects(run_local_searches, shared_arguments, (starts, basin_counts))


def find_global_optimum(likelihood: Likelihood, constraint: Constraint) -> Solution:
    """Return each subject's best solution under `constraint`. The search is deterministic."""
    config = _MAP_CONFIG if constraint.penalised else _MLE_CONFIG
    subject_arguments = _select_start_points(likelihood, constraint, config)
    shared_arguments = (constraint, config.required_agreement)
    return likelihood.map_subjects(
        run_local_searches, shared_arguments, subject_arguments, "Optimising"
    )
