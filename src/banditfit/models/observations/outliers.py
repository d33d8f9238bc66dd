"""The mixture of a decision process with outliers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from banditfit.models.observations.log_gradient import ProbabilityWithGradient, use_log_gradient
from banditfit.models.observations.probability import MIN_DENSITY, ScaledProbability
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array


@use_log_gradient
def mix_outliers(
    exponent: Array, factor: Array, outlier_density: Array, rate: Array
) -> ProbabilityWithGradient:
    """Mix the density exp(`exponent`)·`factor` with `outlier_density`, whose weight is `rate`.

    The result's factor is in the range that a kernel needs.
    """
    scale = jnp.exp(exponent)
    # Without the barrier, XLA recomputes the mixture in each consumer.
    mixture = jax.lax.optimization_barrier((1 - rate) * scale * factor + rate * outlier_density)
    # With no outliers the mixture can underflow, while `exponent` and `factor` stay exact.
    is_representable = mixture > MIN_DENSITY
    scale = jnp.where(is_representable, scale, 1.0)
    total = jnp.where(is_representable, mixture, (1 - rate) * factor)
    result = ScaledProbability.from_density(jnp.where(is_representable, 0.0, exponent), total)
    # `from_density` clips a `total` below `MIN_DENSITY`, which leaves only `exponent` with a slope.
    inverse_total = jnp.where(total > MIN_DENSITY, 1.0, 0.0) / jnp.maximum(total, MIN_DENSITY)
    by_factor = (1 - rate) * scale * inverse_total
    by_exponent = jnp.where(is_representable, by_factor * factor, 1.0)
    by_outlier_density = jnp.where(is_representable, rate * inverse_total, 0.0)
    by_rate = (jnp.where(is_representable, outlier_density, 0.0) - scale * factor) * inverse_total
    return result, (by_exponent, by_factor, by_outlier_density, by_rate)
