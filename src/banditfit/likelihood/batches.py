"""Mapping a compiled function of one subject over all subjects."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from banditfit.support.progress import track_progress
from banditfit.support.runtime import WIDE_VECTORS, convert_to_numpy, map_in_parallel

type PyTree = Any


@partial(jax.jit, static_argnums=(0, 1), compiler_options=WIDE_VECTORS)
def _run_batch(
    function: Callable[..., PyTree],
    static_args: tuple[object, ...],
    shared_args: PyTree,
    subject_args: PyTree,
    subject_count: Array,
) -> PyTree:
    """Evaluate the first `subject_count` rows of `subject_args`. The other results are 0."""

    @jax.jit  # so that it is traced once, for both the result shapes and the loop
    def run_subject(shared_args: PyTree, subject_args: PyTree) -> PyTree:
        return function(*static_args, *shared_args, *subject_args)

    def store_result(index: Array, results: PyTree) -> PyTree:
        result = run_subject(shared_args, jax.tree.map(lambda x: x[index], subject_args))
        return jax.tree.map(
            lambda stack, leaf: lax.dynamic_update_index_in_dim(stack, leaf, index, 0),
            results,
            result,
        )

    shapes = run_subject.eval_shape(shared_args, jax.tree.map(lambda x: x[0], subject_args))
    batch_size = len(subject_args[0])
    results = jax.tree.map(lambda leaf: jnp.zeros((batch_size, *leaf.shape), leaf.dtype), shapes)
    return lax.fori_loop(0, subject_count, store_result, results)


def map_subjects(
    function: Callable[..., PyTree],
    static_args: tuple[object, ...],
    shared_args: tuple[PyTree, ...],
    subject_args: tuple[np.ndarray, ...],
    label: str | None = None,
    batch_size: int = 32,
) -> PyTree:
    """Return `function(*static_args, *shared_args, *subject_args[i])` for each i, stacked.

    Within a compiled batch the subjects run sequentially, so none waits for a slower one, and no
    subject's result depends on the others. `label` names the progress bar.
    """
    total_count = len(subject_args[0])

    def run_batch(start: int) -> PyTree:
        count = min(batch_size, total_count - start)
        indices = np.minimum(np.arange(start, start + batch_size), total_count - 1)
        batch_args = tuple(argument[indices] for argument in subject_args)
        results = _run_batch(function, static_args, shared_args, batch_args, count)
        return jax.tree.map(lambda leaf: leaf[:count], convert_to_numpy(results))

    starts = range(0, total_count, batch_size)
    batches = list(track_progress(map_in_parallel(run_batch, starts), label, len(starts)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *batches)
