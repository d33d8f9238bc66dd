"""Vectorised local searches from one subject's start points, until enough runs agree."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from banditfit.data.trials import Floats
from banditfit.inference.optimizers.interior_point import InteriorPoint, InteriorPointState
from banditfit.inference.optimizers.loop import Box, Progress, Solution
from banditfit.inference.point.objective import Constraint, compute_prior_penalty
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.models.agent import Agent
from banditfit.support.lanes import compute_values_and_gradients, select_tree

# A large initial barrier would move a start point out of the basin that it was selected for.
# An iteration counts one evaluation for each parameter, so nine parameters need this limit.
_OPTIMIZER = InteriorPoint(tolerance=1e-10, initial_barrier=1e-4, evaluation_limit=10_000)
_VALUE_TOLERANCE = 1e-3  # nats; two runs whose values differ by less have the same optimum
_MERGE_RADIUS = 0.1  # in nats and log units; a run this close to the best would converge to it
_COORDINATE_SCALE = 2.0  # makes the curvature in search coordinates of order 1
_MIN_VECTORISED_DIMENSION = 6  # with fewer parameters, runs agree too early to fill the lanes
_LANE_COUNT = 16  # this many adjoint gradients cost about as much as one forward-mode gradient

type _Runs = tuple[Progress, InteriorPointState]  # one run per lane, on the first axis


class _SearchState(NamedTuple):
    runs: _Runs
    is_running: Array  # (lanes,)
    started_count: Array
    best: Solution  # among the finished runs
    agreement: Array  # finished runs that reached `best`, minus those that ended elsewhere


def compute_search_scales(model: Agent) -> Floats:
    """Return each parameter's `scale` in the search coordinate arcsinh(θ / scale).

    The coordinate is nearly logarithmic, because small learning rates and inverse temperatures
    trade off multiplicatively.
    """
    is_signed = np.array([parameter.support[0] < 0 for parameter in model.parameters])
    return np.abs(model.bounds).max(axis=0) / np.where(is_signed, 20, 200)


def _select_by_lane[Tree](lane_mask: Array, if_true: Tree, if_false: Tree) -> Tree:
    return jax.vmap(select_tree)(lane_mask, if_true, if_false)


def _evaluate_objective(
    likelihood: SubjectLikelihood, constraint: Constraint, scales: Floats, x: Array
) -> tuple[Array, Array]:
    """Return the objective's values and gradients at `x` (lanes, dimensions), in search space."""
    theta = jnp.sinh(x / _COORDINATE_SCALE) * scales
    log_likelihoods, likelihood_gradients = likelihood.compute_values_and_gradients(theta.T)
    penalties, penalty_gradients = compute_values_and_gradients(
        partial(compute_prior_penalty, likelihood.model), theta.T
    )
    penalties = jnp.where(constraint.penalised, penalties, 0.0)
    penalty_gradients = jnp.where(constraint.penalised, penalty_gradients, 0.0)
    values = penalties - log_likelihoods
    gradients = (penalty_gradients - likelihood_gradients).T
    return values, gradients * scales * jnp.cosh(x / _COORDINATE_SCALE) / _COORDINATE_SCALE


def _collect_finished_run(search: _SearchState) -> tuple[_SearchState, Array, Array]:
    """Record at most one finished run in `search.best` and `search.agreement`.

    Return the new state, the index of that run's lane, and whether any run has finished.
    """
    progress, state = search.runs
    best = search.best
    value_gap = progress.value - best.value
    distance = jnp.abs(progress.x - best.x).max(1) / _COORDINATE_SCALE
    is_near_best = (value_gap >= 0) & (jnp.maximum(value_gap, distance) < _MERGE_RADIUS)
    is_dominated = (state.barrier < _OPTIMIZER.initial_barrier) & (value_gap > _VALUE_TOLERANCE)
    has_stopped = progress.converged | progress.aborted
    is_finished = search.is_running & (has_stopped | is_near_best | is_dominated)

    lane = jnp.argmax(is_finished)
    any_finished = is_finished.any()
    is_same_optimum = is_near_best[lane] | (abs(value_gap[lane]) < _VALUE_TOLERANCE)
    is_better = any_finished & (progress.value[lane] < best.value)
    agreement = jnp.select(
        [is_same_optimum, is_better],
        [search.agreement + 1, 1 - best.start_count],
        search.agreement - 1,
    )
    agreement = jnp.where(any_finished, agreement, search.agreement)
    candidate = best._replace(
        x=progress.x[lane], value=progress.value[lane], converged=progress.converged[lane]
    )
    best = select_tree(is_better, candidate, best)._replace(
        evaluation_count=best.evaluation_count + any_finished * progress.evaluation_count[lane],
        start_count=best.start_count + any_finished,
    )
    return search._replace(best=best, agreement=agreement), lane, any_finished


def run_local_searches(
    likelihood: SubjectLikelihood,
    constraint: Constraint,
    required_agreement: Array,
    starts: Array,
    basin_count: Array,
) -> Solution:
    """Return the best solution of local searches from the rows of `starts`.

    The first `basin_count` rows are always used, and further rows until the agreement among the
    finished runs reaches `required_agreement`.
    """
    scales = compute_search_scales(likelihood.model)
    is_vectorised = (
        likelihood.rows.adjoint_buffer_length and len(scales) >= _MIN_VECTORISED_DIMENSION
    )
    lane_count = _LANE_COUNT if is_vectorised else 1

    def to_search_space(theta: Array) -> Array:
        return _COORDINATE_SCALE * jnp.arcsinh(theta / scales)

    starts = to_search_space(starts)
    box = Box(to_search_space(constraint.box.low), to_search_space(constraint.box.high))

    @jax.vmap
    def initialise_runs(start: Array) -> _Runs:
        return Progress.from_start(start), _OPTIMIZER.init(start, box)

    def needs_more_runs(started_count: Array, agreement: Array) -> Array:
        is_incomplete = (agreement < required_agreement) | (started_count < basin_count)
        return is_incomplete & (started_count < len(starts))

    def advance_runs(runs: _Runs) -> _Runs:
        progress, state = runs
        x = jax.vmap(partial(_OPTIMIZER.propose_point, box))(progress, state)
        values, gradients = _evaluate_objective(likelihood, constraint, scales, x)
        update_states = jax.vmap(partial(_OPTIMIZER.update_state, box))
        updated_runs = update_states(progress, state, x, values, gradients)
        return _select_by_lane(progress.converged | progress.aborted, runs, updated_runs)

    def run_step(search: _SearchState) -> _SearchState:
        search = search._replace(runs=advance_runs(search.runs))
        search, lane, any_finished = _collect_finished_run(search)
        # The lane of the finished run is reused for the next start point.
        is_free = any_finished & (jnp.arange(lane_count) == lane)
        should_start = needs_more_runs(search.started_count, search.agreement)
        next_start = jnp.broadcast_to(starts[search.started_count], (lane_count, len(scales)))
        return search._replace(
            runs=_select_by_lane(is_free, initialise_runs(next_start), search.runs),
            is_running=search.is_running & (should_start | ~is_free),
            started_count=search.started_count + (any_finished & should_start),
        )

    zero = jnp.zeros((), int)
    initial_search = _SearchState(
        runs=initialise_runs(starts[:lane_count]),
        is_running=jnp.full(lane_count, needs_more_runs(zero, zero)),
        started_count=zero + lane_count,
        best=Solution(starts[0], jnp.array(jnp.inf), False, zero, zero, jnp.zeros((0, 2))),
        agreement=zero,
    )
    best = lax.while_loop(lambda search: search.is_running.any(), run_step, initial_search).best
    theta = scales * jnp.sinh(best.x / _COORDINATE_SCALE)
    return best._replace(x=jnp.clip(theta, *constraint.box))
