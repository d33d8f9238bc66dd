"""A representation of probabilities and densities that defers the logarithm."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from banditfit.support.lanes import jnp, select_tree

if TYPE_CHECKING:
    from jax import Array

MIN_FACTOR = 1e-100
_MAX_DENSITY = 1e30
MIN_DENSITY = MIN_FACTOR * _MAX_DENSITY


class ScaledProbability(NamedTuple):
    """The probability or density `exp(exponent) * factor`.

    A kernel multiplies these and takes one logarithm at the end, which is cheaper than one for
    each trial. `factor` lies in [`MIN_FACTOR`, 1]. `exponent` is unbounded, so a density that
    exceeds 1 belongs there: see `from_log` and `from_density`.
    """

    exponent: Array
    factor: Array

    @classmethod
    def from_log(cls, log_value: Array) -> ScaledProbability:
        return cls(log_value, jnp.ones_like(log_value))

    @classmethod
    def from_factor(cls, factor: Array) -> ScaledProbability:
        return cls(jnp.zeros_like(factor), factor)

    @classmethod
    def from_density(cls, exponent: Array, density: Array) -> ScaledProbability:
        """Return `exp(exponent) * density` without a logarithm. `density` may exceed 1."""
        factor = jnp.clip(density * (1 / _MAX_DENSITY), MIN_FACTOR, 1.0)
        return cls(exponent + math.log(_MAX_DENSITY), factor)

    @property
    def value(self) -> Array:
        return jnp.exp(self.exponent) * self.factor

    @property
    def log(self) -> Array:
        return self.exponent + jnp.log(self.factor)

    def multiply_unscaled(self, other: ScaledProbability) -> ScaledProbability:
        """Return the product, whose factor may leave its range."""
        return ScaledProbability(self.exponent + other.exponent, self.factor * other.factor)

    def multiply_by(self, other: ScaledProbability) -> ScaledProbability:
        """Return the product, rescaled if its factor falls below `MIN_FACTOR`."""
        exponent, factor = self.multiply_unscaled(other)
        rescaled = ScaledProbability(exponent + jnp.log(MIN_FACTOR), factor * (1 / MIN_FACTOR))
        return select_tree(factor < MIN_FACTOR, rescaled, ScaledProbability(exponent, factor))
