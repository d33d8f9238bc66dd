"""JAX helpers for arrays whose last axis holds independent lanes."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any


class _LazyModule:
    """A module that is imported on first use, so that a dry run can read a model without JAX."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    from jax import Array
else:
    jax = _LazyModule("jax")
    jnp = _LazyModule("jax.numpy")

_MAX_UNROLLED_LENGTH = 12

type Tensor = Any
"""A NumPy array outside compiled code, and a JAX array inside it."""


def select_tree[Tree](condition: Any, if_true: Tree, if_false: Tree) -> Tree:
    """Apply `jnp.where` to each pair of leaves of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def compute_values_and_gradients(
    function: Callable[[Array], Array], theta: Array
) -> tuple[Array, Array]:
    """Return `function` at each column of `theta`, and its gradients, in forward mode."""

    def compute_jvp(direction: Array) -> Any:
        return jax.jvp(function, (theta,), (jnp.broadcast_to(direction[:, None], theta.shape),))

    return jax.vmap(compute_jvp, out_axes=(None, 0))(jnp.eye(len(theta)))


def reduce_arms(combine: Callable[[Array, Array], Array], array: Array) -> Array:
    """Reduce axis 0 with `jnp.add` or `jnp.maximum`. A short axis is unrolled, to vectorise."""
    if len(array) <= _MAX_UNROLLED_LENGTH:
        # Iterating over the array would unstack it, whose gradient takes XLA twice as long.
        return reduce(combine, [array[arm] for arm in range(len(array))])
    return array.sum(axis=0) if combine is jnp.add else array.max(axis=0)


def sum_masked(mask: Array, array: Array) -> Array:
    """Return the sum over axis 0 of the entries of `array` where `mask` is true."""
    return reduce_arms(jnp.add, jnp.where(mask, array, 0.0))


def one_hot(index: Array | int, count: int) -> Array:
    """Return the (count, lanes) one-hot mask of `index`."""
    return jnp.arange(count, dtype=jnp.int32)[:, None] == index


def softmax(logits: Array) -> Array:
    """Return the softmax over axis 0."""
    weights = jnp.exp(logits - jax.lax.stop_gradient(reduce_arms(jnp.maximum, logits)))
    return weights * (1 / reduce_arms(jnp.add, weights))
