"""The softplus function in a form that XLA can vectorise: its `log1p` is a scalar library call."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array

_TERM_COUNT = 16  # the relative truncation error is then below 2e-17


@cache  # built on first use, because a dry run must not import JAX
def _build_softplus() -> Callable[[Array], Array]:
    @jax.custom_jvp
    def evaluate_softplus(x: Array) -> Array:
        # log(1 + odds) = 2·artanh(ratio), whose series converges quickly because ratio ≤ ⅓.
        odds = jnp.exp(-jnp.abs(x))
        ratio = odds / (2 + odds)
        total = jnp.zeros_like(ratio)
        for index in reversed(range(_TERM_COUNT)):
            total = total * ratio**2 + 1 / (2 * index + 1)
        return jnp.maximum(x, 0) + 2 * ratio * total

    evaluate_softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))
    return evaluate_softplus


def compute_softplus(x: Array) -> Array:
    """Return log(1 + exp(`x`))."""
    return _build_softplus()(x)
