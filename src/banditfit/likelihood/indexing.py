"""Array reads and writes inside loops over trials, in forms that keep each loop one XLA kernel.

XLA's CPU backend compiles a whole loop to one kernel, unless two independent operations in its
body each touch 256 KiB or more. Then it dispatches every operation of every iteration to its
thread pool, which is 3 to 10 times slower. The whole array counts, even if only one row is read.

So the `*_serially` functions give each large array one operation, and make each operation depend
on the previous one. No result changes. `tests/test_kernel_fusion.py` checks the effect.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def read_row(array: Array, index: ArrayLike) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def write_rows(array: Array, rows: Array, start: ArrayLike) -> Array:
    """The barrier stops XLA from fusing the write into later reads, which would copy `array`."""
    updated = lax.dynamic_update_slice_in_dim(array, rows, start, 0, allow_negative_indices=False)
    return lax.optimization_barrier(updated)


def gather_rows(array: Array, indices: Array) -> Array:
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _add_dependency(index: Array, array: Array) -> Array:
    """Return `index` unchanged, through an expression that XLA sees as depending on `array`.

    A single bit shifted right is 0. XLA does not simplify that, but LLVM does, so it is free.
    """
    bit = (array[(0,) * array.ndim] != 0).astype(jnp.int32)
    return index + (bit >> 1)


def read_serially[Tree](arrays: Tree, index: Array) -> tuple[Tree, Array]:
    """Return row `index` of each of `arrays`, and the `index` to use for the next access."""
    leaves, structure = jax.tree.flatten(arrays)
    rows = []
    for leaf in leaves:
        # Without the barrier, XLA would fuse the read into each operation that uses the row.
        rows.append(lax.optimization_barrier(read_row(leaf, index)))
        index = _add_dependency(index, rows[-1])
    return jax.tree.unflatten(structure, rows), index


def write_serially[Tree](arrays: Tree, rows: Tree, index: Array) -> Tree:
    """Return `arrays` with `rows` at `index`, which comes from the last `read_serially`."""
    leaves, structure = jax.tree.flatten(arrays)
    updated = []
    for leaf, row in zip(leaves, jax.tree.leaves(rows), strict=True):
        updated.append(write_rows(leaf, row[None], index))
        index = _add_dependency(index, updated[-1])
    return jax.tree.unflatten(structure, updated)


def scan_serially[Carry, Result](
    step: Callable[[Carry, Any], tuple[Carry, Result]], carry: Carry, inputs: Any
) -> Result:
    """Return the stacked results of `step` over the rows of `inputs`, as `lax.scan` does."""
    compiled_step = jax.jit(step)  # so that it is traced once, for the shapes and for the loop
    row_count = len(jax.tree.leaves(inputs)[0])
    shapes = compiled_step.eval_shape(carry, jax.tree.map(lambda x: x[0], inputs))[1]

    def run_row(index: Array, state: tuple[Carry, Result]) -> tuple[Carry, Result]:
        carry, results = state
        row, index = read_serially(inputs, index)
        carry, result = compiled_step(carry, row)
        return carry, write_serially(results, result, index)

    results = jax.tree.map(lambda leaf: jnp.zeros((row_count, *leaf.shape), leaf.dtype), shapes)
    return lax.fori_loop(0, row_count, run_row, (carry, results))[1]
