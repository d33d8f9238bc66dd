"""A primal-dual log-barrier method with a BFGS Hessian. Without bounds it is plain BFGS."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_static

from banditfit.inference.optimizers.loop import Box, Objective, Progress
from banditfit.support.lanes import compute_values_and_gradients, select_tree
from banditfit.support.linalg import cholesky, solve_lower, solve_transposed

_FRACTION_TO_BOUNDARY = 0.995
_ARMIJO_COEFFICIENT = 1e-4
_ROUNDING_TOLERANCE = 10 * 2.0**-52
_MAX_DUAL_RATIO = 1e10  # between a dual variable and its value on the central path


class InteriorPointState(NamedTuple):
    """The state of one run. `duals` has a row for the lower bounds and a row for the upper."""

    gradient: Array
    hessian: Array
    duals: Array
    barrier: Array
    barrier_iterations: Array  # iterations since `barrier` last changed
    direction: Array
    step_length: Array  # the multiple of `direction` to try next


def _compute_slacks(x: Array, box: Box) -> Array:
    """Return the (2, dimensions) distances from `x` to the lower and the upper bounds."""
    return jnp.stack([x - box.low, box.high - x])


def _compute_merit(value: Array, slacks: Array, barrier: Array) -> Array:
    """Return the objective `value` plus the log barrier of the finite bounds."""
    return value - barrier * jnp.where(jnp.isinf(slacks), 0.0, jnp.log(slacks)).sum()


def _compute_merit_gradient(gradient: Array, slacks: Array, barrier: Array) -> Array:
    return gradient - barrier / slacks[0] + barrier / slacks[1]


def _update_hessian(hessian: Array, step: Array, gradient_change: Array) -> Array:
    """Return the BFGS update of `hessian`, or `hessian` itself if the update is not finite.

    Powell's damping keeps the result positive definite where the objective is not convex.
    """
    predicted_change = (hessian * step).sum(axis=1)
    predicted_curvature = (step * predicted_change).sum()
    observed_curvature = (step * gradient_change).sum()
    damping = jnp.where(
        observed_curvature >= 0.2 * predicted_curvature,
        1.0,
        0.8 * predicted_curvature / (predicted_curvature - observed_curvature),
    )
    damped_change = damping * gradient_change + (1 - damping) * predicted_change
    updated = (
        hessian
        - jnp.outer(predicted_change, predicted_change) / predicted_curvature
        + jnp.outer(damped_change, damped_change) / (step * damped_change).sum()
    )
    return jnp.where(jnp.isfinite(updated).all(), updated, hessian)


def _update_direction(state: InteriorPointState, slacks: Array) -> InteriorPointState:
    """Return `state` with the barrier problem's Newton direction and a feasible step length."""
    negative_gradient = -_compute_merit_gradient(state.gradient, slacks, state.barrier)
    barrier_curvature = (state.duals / slacks).sum(axis=0)
    factor = cholesky(state.hessian + jnp.diag(barrier_curvature))
    direction = solve_transposed(factor, solve_lower(factor, negative_gradient))
    # Rounding can make a nearly singular Hessian indefinite. It is then reset to the identity.
    is_finite = jnp.isfinite(direction).all()
    direction = jnp.where(is_finite, direction, negative_gradient / (1 + barrier_curvature))
    max_step_lengths = jnp.where(direction < 0, slacks[0], slacks[1]) / jnp.abs(direction)
    return state._replace(
        hessian=jnp.where(is_finite, state.hessian, jnp.eye(len(direction))),
        direction=direction,
        step_length=jnp.minimum(1.0, _FRACTION_TO_BOUNDARY * max_step_lengths.min()),
    )


def _accept_step(
    state: InteriorPointState, step: Array, gradient: Array, old_slacks: Array, new_slacks: Array
) -> InteriorPointState:
    """Return `state` with the gradient, Hessian and dual variables at the end of `step`."""
    duals = (state.barrier - state.duals * jnp.stack([step, -step])) / old_slacks
    central_duals = state.barrier / new_slacks
    return state._replace(
        gradient=gradient,
        hessian=_update_hessian(state.hessian, step, gradient - state.gradient),
        duals=jnp.clip(
            jnp.maximum(duals, (1 - _FRACTION_TO_BOUNDARY) * state.duals),
            central_duals / _MAX_DUAL_RATIO,
            central_duals * _MAX_DUAL_RATIO,
        ),
        barrier_iterations=state.barrier_iterations + 1,
    )


@register_static
@dataclass(frozen=True)
class InteriorPoint:
    """Each `step` tries one point, so a line search is several steps of one iteration.

    A gradient counts as n evaluations, as it would by forward differences.
    """

    tolerance: float = 1e-14
    initial_barrier: float = 0.1
    iteration_limit: int = 1000
    evaluation_limit: int = 3000

    def get_max_iterations(self, dimension: int) -> int:
        return self.iteration_limit

    def init(self, x: Array, box: Box) -> InteriorPointState:
        """Return the initial state at `x`. The barrier is 0 if `box` has no finite bound."""
        is_bounded = jnp.isfinite(jnp.stack(box)).any()
        barrier = jnp.where(is_bounded, self.initial_barrier, 0.0).astype(float)
        zeros = jnp.zeros_like(x)
        return InteriorPointState(
            gradient=zeros,
            hessian=jnp.eye(len(x)),
            duals=barrier / _compute_slacks(x, box),
            barrier=barrier,
            barrier_iterations=jnp.zeros((), int),
            direction=zeros,
            step_length=jnp.ones(()),
        )

    def step(
        self, objective: Objective, box: Box, progress: Progress, state: InteriorPointState
    ) -> tuple[Progress, InteriorPointState]:
        """Evaluate `objective` at one trial point, and return the new progress and state."""
        x = self.propose_point(box, progress, state)
        values, gradients = compute_values_and_gradients(objective, x[:, None])
        return self.update_state(box, progress, state, x, values[0], gradients[:, 0])

    def propose_point(self, box: Box, progress: Progress, state: InteriorPointState) -> Array:
        """Return the next trial point of the line search, strictly inside `box`."""
        x = progress.x + state.step_length * state.direction
        # A coordinate that rounding would put on its bound keeps its current value.
        return jnp.where((x > box.low) & (x < box.high), x, progress.x)

    def update_state(
        self,
        box: Box,
        progress: Progress,
        state: InteriorPointState,
        x: Array,
        value: Array,
        gradient: Array,
    ) -> tuple[Progress, InteriorPointState]:
        """Accept or reject the trial point `x`, given the objective's `value` and `gradient`."""
        is_first = progress.evaluation_count == 0
        step = x - progress.x
        old_slacks = _compute_slacks(progress.x, box)
        new_slacks = _compute_slacks(x, box)
        merit = _compute_merit(progress.value, old_slacks, state.barrier)
        merit_gradient = _compute_merit_gradient(state.gradient, old_slacks, state.barrier)
        derivative = (merit_gradient * step).sum()
        max_merit = merit + _ARMIJO_COEFFICIENT * derivative + _ROUNDING_TOLERANCE * jnp.abs(merit)
        is_finite = jnp.isfinite(value + gradient.sum())
        has_decreased = _compute_merit(value, new_slacks, state.barrier) <= max_merit
        is_accepted = is_finite & (is_first | has_decreased)
        is_stalled = ~is_first & (jnp.abs(step) <= self.tolerance * (1 + jnp.abs(x))).all()

        accepted_state = _accept_step(state, step, gradient, old_slacks, new_slacks)
        state, slacks = select_tree(is_accepted, (accepted_state, new_slacks), (state, old_slacks))
        state, converged = self._reduce_barrier(state, slacks, is_accepted, is_stalled)
        backtracked_state = state._replace(step_length=state.step_length / 2)
        state = select_tree(
            is_accepted | is_stalled, _update_direction(state, slacks), backtracked_state
        )

        has_iterated = is_accepted & ~is_first
        iteration_count = progress.iteration_count + has_iterated
        evaluation_count = progress.evaluation_count + 1 + is_accepted * len(x)
        is_at_limit = (iteration_count >= self.iteration_limit) | (
            evaluation_count >= self.evaluation_limit
        )
        progress = Progress(
            x=jnp.where(is_accepted, x, progress.x),
            value=jnp.where(is_accepted, value, progress.value),
            step_size=jnp.where(has_iterated, jnp.sqrt((step**2).sum()), progress.step_size),
            iteration_count=iteration_count,
            evaluation_count=evaluation_count,
            converged=converged,
            aborted=(is_first & ~is_accepted) | is_at_limit,
        )
        return progress, state

    def _reduce_barrier(
        self, state: InteriorPointState, slacks: Array, is_accepted: Array, is_stalled: Array
    ) -> tuple[InteriorPointState, Array]:
        """Reduce the barrier if its subproblem is solved. Return the state and a convergence flag.

        The divisor is 100 if the subproblem took fewer than 3 iterations, and otherwise 5.
        """
        stationarity = jnp.abs(state.gradient - state.duals[0] + state.duals[1]).max()
        residuals = jnp.abs(state.duals * slacks - state.barrier)
        complementarity = jnp.where(jnp.isinf(slacks), 0.0, residuals).max()
        kkt_error = jnp.maximum(stationarity, complementarity)
        is_within_tolerance = kkt_error <= jnp.maximum(state.barrier, self.tolerance)
        is_solved = is_stalled | (is_accepted & is_within_tolerance)
        reduced_state = state._replace(
            barrier=state.barrier / jnp.where(state.barrier_iterations < 3, 100, 5),
            barrier_iterations=jnp.zeros((), int),
        )
        converged = is_solved & (state.barrier <= self.tolerance)
        return select_tree(is_solved, reduced_state, state), converged
