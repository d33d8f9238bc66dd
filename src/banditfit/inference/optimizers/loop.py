"""The optimiser interface, the iteration loop and the restart rule."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array, lax

from banditfit.support.lanes import select_tree

type Objective = Callable[[Array], Array]
"""Takes points as columns, and returns a value for each: +inf or NaN where it is undefined."""

_MIN_IMPROVEMENT = 1e-8


class Box(NamedTuple):
    """Bounds on each coordinate, infinite where there are none."""

    low: Array
    high: Array


class Progress(NamedTuple):
    """The part of a run's state that is common to all optimisers."""

    x: Array
    value: Array
    step_size: Array
    iteration_count: Array
    evaluation_count: Array
    converged: Array
    aborted: Array  # a limit was reached, or the objective is undefined at the start point

    @staticmethod
    def from_start(x: Array) -> Progress:
        """Return the progress at `x`. Only `step` evaluates the objective, to compile it once."""
        zero = jnp.zeros((), int)
        false = jnp.zeros((), bool)
        return Progress(x, jnp.array(jnp.inf), jnp.zeros(()), zero, zero, false, false)


class Optimizer[State = Any](Protocol):
    """An iterative minimiser whose algorithm-specific state has the type `State`."""

    def get_max_iterations(self, dimension: int) -> int: ...

    def init(self, x: Array, box: Box) -> State: ...

    def step(
        self, objective: Objective, box: Box, progress: Progress, state: State
    ) -> tuple[Progress, State]: ...


class Solution(NamedTuple):
    """The best run. `evaluation_count` is the total over all `start_count` runs.

    The fields are JAX arrays in compiled code, and NumPy arrays after `Likelihood.map_subjects`.
    """

    x: Any
    value: Any
    converged: Any
    evaluation_count: Any
    start_count: Any
    trace: Any  # (iterations, 2): cumulative evaluations and step size, padded with NaN


def minimize[State](
    optimizer: Optimizer[State],
    objective: Objective,
    start: Array,
    box: Box,
    record_trace: bool = False,
) -> Solution:
    """Minimise `objective` within `box` from `start`. `record_trace` logs each iteration."""

    def run_step(carry: tuple[Progress, State, Array]) -> tuple[Progress, State, Array]:
        progress, state, trace = carry
        progress, state = optimizer.step(objective, box, progress, state)
        if record_trace:
            entry = jnp.stack([progress.evaluation_count, progress.step_size])
            trace = lax.dynamic_update_index_in_dim(trace, entry, progress.iteration_count, 0)
        return progress, state, trace

    def is_running(carry: tuple[Progress, State, Array]) -> Array:
        progress = carry[0]
        return ~(progress.converged | progress.aborted)

    trace = _allocate_trace(optimizer, len(start), record_trace)
    initial_carry = (Progress.from_start(start), optimizer.init(start, box), trace)
    progress, _, trace = lax.while_loop(is_running, run_step, initial_carry)
    return Solution(
        progress.x, progress.value, progress.converged, progress.evaluation_count, 1, trace
    )


def _allocate_trace(optimizer: Optimizer, dimension: int, record_trace: bool) -> Array:
    """Return a NaN-filled trace buffer, which has no rows unless `record_trace` is true."""
    row_count = optimizer.get_max_iterations(dimension) + 1 if record_trace else 0
    return jnp.full((row_count, 2), jnp.nan, float)


def minimize_with_restarts(
    optimizer: Optimizer,
    objective: Objective,
    starts: Array,
    box: Box,
    record_trace: bool = False,
) -> Solution:
    """Minimise from each row of `starts` until a run does not improve, and return the best run."""

    def run_next_start(carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
        best, _ = carry
        run = minimize(optimizer, objective, starts[best.start_count], box, record_trace)
        new_best = select_tree(run.value < best.value, run, best)
        new_best = new_best._replace(
            evaluation_count=best.evaluation_count + run.evaluation_count,
            start_count=best.start_count + 1,
        )
        has_improved = best.value - run.value > _MIN_IMPROVEMENT
        return new_best, has_improved | jnp.isinf(new_best.value)

    def should_restart(carry: tuple[Solution, Array]) -> Array:
        best, is_improving = carry
        return is_improving & (best.start_count < len(starts))

    trace = _allocate_trace(optimizer, starts.shape[1], record_trace)
    initial_best = Solution(starts[0], jnp.array(jnp.inf), False, 0, 0, trace)
    best, _ = lax.while_loop(should_restart, run_next_start, (initial_best, jnp.array(True)))
    return best
