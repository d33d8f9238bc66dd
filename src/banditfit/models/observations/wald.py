"""A race of one-boundary diffusions with unit noise, whose finishing times are Wald distributed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.observations.log_gradient import ProbabilityWithGradient, use_log_gradient
from banditfit.models.observations.normal_tail import NORMAL_PEAK, compute_scaled_tail
from banditfit.models.observations.probability import MIN_FACTOR, ScaledProbability
from banditfit.support.lanes import jax, jnp, select_tree

if TYPE_CHECKING:
    from jax import Array

_LOG_TIME_LIMIT = 6.0  # the quadrature covers threshold² × exp(±limit)
_NODE_COUNT = 80


@use_log_gradient
def compute_wald_density(time: Array, threshold: Array, drift: Array) -> ProbabilityWithGradient:
    """Return the density of first reaching `threshold` at `time`, which must be positive."""
    inverse_time = 1 / time
    inverse_sd = jnp.sqrt(inverse_time)  # XLA does not vectorise `rsqrt` in float64
    overshoot = drift * time - threshold
    exponent = -(overshoot**2) * inverse_time / 2
    density = ScaledProbability(exponent, NORMAL_PEAK * threshold * inverse_sd * inverse_time)
    by_time = -(1.5 + exponent + drift * overshoot) * inverse_time
    by_threshold = 1 / threshold + overshoot * inverse_time
    return density, (by_time, by_threshold, -overshoot)


@use_log_gradient
def compute_wald_survival(time: Array, threshold: Array, drift: Array) -> ProbabilityWithGradient:
    """Return the probability of not reaching `threshold` by `time`, for a drift of either sign.

    It is Φ(−score) − exp(2·drift·threshold)·Φ(−image_score). Both terms share the factor
    exp(−score²/2), which is kept as an exponent where the result is small.
    """
    inverse_sd = jnp.sqrt(1 / time)
    score = (drift * time - threshold) * inverse_sd
    image_score = (drift * time + threshold) * inverse_sd
    is_late = score > 0
    log_kernel = -(score**2) / 2
    kernel = jnp.exp(jnp.where(is_late, 0.0, log_kernel))
    tail = kernel * compute_scaled_tail(score)
    image_tail = kernel * compute_scaled_tail(image_score)
    image_weight = jnp.exp(2 * jnp.minimum(drift, 0) * threshold)
    image_mass = jnp.where(image_score > 0, image_tail, image_weight - image_tail)
    factor = jnp.where(is_late, tail, 1 - tail) - image_mass
    survival = ScaledProbability(jnp.where(is_late, log_kernel, 0.0), factor)
    inverse_factor = 1 / jnp.maximum(factor, MIN_FACTOR)
    image_ratio = image_mass * inverse_factor
    kernel_ratio = NORMAL_PEAK * kernel * inverse_sd * inverse_factor
    by_time = -threshold * inverse_sd**2 * kernel_ratio
    by_threshold = 2 * (kernel_ratio - drift * image_ratio)
    return survival, (by_time, by_threshold, -2 * threshold * image_ratio)


def transform_wald_noise(uniforms: Array, threshold: Array, speed: Array) -> Array:
    """Return an exact Wald draw for the drift `speed` ≥ 0, from two uniform numbers.

    This is the method of Michael, Schucany & Haas (1976), in a form that is stable at 0.
    """
    chi_squared = jax.scipy.special.ndtri(uniforms[0] / 2) ** 2
    product = threshold * speed
    root = jnp.sqrt(chi_squared * (chi_squared + 4 * product))
    time = 2 * threshold**2 / (2 * product + chi_squared + root)
    is_smaller_root = uniforms[1] * (threshold + speed * time) <= threshold
    return jnp.where(is_smaller_root, time, threshold**2 / (speed**2 * time))


class WaldRace(NamedTuple):
    """A `DecisionProcess` with an accumulator for each option. The first to finish responds."""

    threshold: Array
    drifts: Sequence[Array]
    is_offered: Sequence[Array | bool]

    def _multiply_survivals(
        self, time: Array, drifts: Sequence[Array], is_offered: Sequence[Array | bool]
    ) -> ScaledProbability:
        certain = ScaledProbability.from_log(jnp.zeros(()))
        survivals = [
            select_tree(mask, compute_wald_survival(time, self.threshold, drift), certain)
            for drift, mask in zip(drifts, is_offered, strict=True)
        ]
        return reduce(ScaledProbability.multiply_unscaled, survivals)

    def compute_density(self, time: Array, option: Array | int) -> ScaledProbability:
        winner_drift = self.drifts[0]
        loser_drifts = []
        for index in range(1, len(self.drifts)):
            # The winner swaps with the first accumulator, so that only losers need a survival.
            loser_drifts.append(jnp.where(option == index, self.drifts[0], self.drifts[index]))
            winner_drift = jnp.where(option == index, self.drifts[index], winner_drift)
        survival = self._multiply_survivals(time, loser_drifts, self.is_offered[1:])
        return compute_wald_density(time, self.threshold, winner_drift).multiply_unscaled(survival)

    def compute_survival(self, time: Array) -> ScaledProbability:
        return self._multiply_survivals(time, self.drifts, self.is_offered)

    def compute_option_probabilities(self) -> Array:
        log_times = jnp.linspace(-_LOG_TIME_LIMIT, _LOG_TIME_LIMIT, _NODE_COUNT)[:, None]
        time = self.threshold**2 * jnp.exp(log_times)
        masses = jnp.stack(
            [
                mask * (time * self.compute_density(time, option).value).sum(axis=0)
                for option, mask in enumerate(self.is_offered)
            ]
        )
        return masses / masses.sum(axis=0)

    def sample(self, key: Array) -> tuple[Array, Array]:
        drift = jnp.stack(self.drifts)
        uniforms = jax.random.uniform(key, (3, *drift.shape), minval=1e-300)
        times = transform_wald_noise(uniforms, self.threshold, jnp.abs(drift))
        # Against a negative drift the time is that of the opposite drift, if it finishes at all.
        finishes = uniforms[2] < jnp.exp(2 * drift * self.threshold)
        finishes &= jnp.array(self.is_offered)[:, None]
        times = jnp.where(finishes, times, jnp.inf)[:, 0]
        return jnp.argmin(times), jnp.min(times)
