"""The normal distribution's scaled tail, as one polynomial that XLA can vectorise.

JAX's `erfcx` evaluates several branches, and makes the gradient of a race many times slower.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from banditfit.data.trials import Floats
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array

NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)  # the standard normal density at 0
_CENTRE = 5.0  # (x − centre)/(x + centre) maps the positive numbers to (−1, 1)
_DEGREE = 22  # the relative error is then below 1e-13


def _fit_coefficients() -> Floats:
    """Return the polynomial, constant first, that interpolates (x + centre) × the scaled tail."""
    from scipy.special import erfcx

    def compute_target(ratio: Floats) -> Floats:
        x = _CENTRE * (1 + ratio) / (1 - ratio)
        return (x + _CENTRE) * erfcx(x / math.sqrt(2)) / 2

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(compute_target, _DEGREE))


@cache  # built on first use, because a dry run must not import JAX
def _build_scaled_tail() -> Callable[[Array], Array]:
    coefficients = _fit_coefficients().tolist()

    @jax.custom_jvp
    def evaluate_tail(x: Array) -> Array:
        ratio = (x - _CENTRE) / (x + _CENTRE)
        total = coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):
            total = total * ratio + coefficient
        # Ending in a division stops XLA from repeating the polynomial in each of its consumers.
        return total / (x + _CENTRE)

    evaluate_tail.defjvps(lambda tangent, tail, x: tangent * (x * tail - NORMAL_PEAK))
    return evaluate_tail


def compute_scaled_tail(score: Array) -> Array:
    """Return Φ(−|score|)·exp(score²/2), where Φ is the normal distribution function."""
    return _build_scaled_tail()(jnp.where(score > 0, score, -score))
