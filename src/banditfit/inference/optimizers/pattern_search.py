"""Generalised pattern search, with a complete poll of the 2n coordinate directions."""

from dataclasses import dataclass
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_static

from banditfit.inference.optimizers.loop import Box, Objective, Progress


@register_static
@dataclass(frozen=True)
class PatternSearch:
    """The mesh starts at 1, doubles after a successful poll and halves after a failed one."""

    mesh_tolerance: float = 1e-14
    iterations_per_dimension: int = 100
    evaluations_per_dimension: int = 2000

    def get_max_iterations(self, dimension: int) -> int:
        return self.iterations_per_dimension * dimension

    def init(self, x: Array, box: Box) -> Array:
        """Return the poll directions as columns, scaled by the width of `box` where finite."""
        width = box.high - box.low
        scale = jnp.where(jnp.isfinite(width), width, 1.0)
        return scale[:, None] * np.hstack([np.eye(len(x)), -np.eye(len(x))])

    def step(
        self, objective: Objective, box: Box, progress: Progress, directions: Array
    ) -> tuple[Progress, Array]:
        """Poll all `directions` once, and return the new progress and the same directions."""
        x = progress.x[:, None]
        mesh = progress.step_size
        is_first = progress.evaluation_count == 0  # a mesh of 0 polls the start itself
        poll_points = x + mesh * directions
        is_feasible = reduce(
            jnp.logical_and, (poll_points >= box.low[:, None]) & (poll_points <= box.high[:, None])
        )
        # A lane whose point is out of bounds holds the current point instead, and is not counted.
        values = objective(jnp.where(is_feasible, poll_points, x))
        values = jnp.where(is_feasible & ~jnp.isnan(values), values, jnp.inf)
        best_index = jnp.argmin(values)
        has_improved = values[best_index] < progress.value

        mesh = jnp.where(is_first, 1.0, jnp.where(has_improved, 2 * mesh, mesh / 2))
        iteration_count = progress.iteration_count + ~is_first
        evaluation_count = progress.evaluation_count + jnp.where(is_first, 1, is_feasible.sum())
        is_at_limit = (iteration_count >= self.get_max_iterations(len(x))) | (
            evaluation_count >= self.evaluations_per_dimension * len(x)
        )
        progress = Progress(
            x=jnp.where(has_improved, poll_points[:, best_index], progress.x),
            value=jnp.minimum(values[best_index], progress.value),
            step_size=mesh,
            iteration_count=iteration_count,
            evaluation_count=evaluation_count,
            converged=mesh < self.mesh_tolerance,
            aborted=is_at_limit,
        )
        return progress, directions
