"""First-passage times of a diffusion with unit noise between two bounds.

`start` is the starting point as a fraction of `separation`, from the lower bound. Each series has
a form for small and for large scaled times u = time / separation² (Navarro & Fuss, 2009).
"""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Floats
from banditfit.models.observations.log_gradient import (
    ProbabilityWithGradient,
    derive_log_gradient,
    use_log_gradient,
)
from banditfit.models.observations.normal_tail import NORMAL_PEAK, compute_scaled_tail
from banditfit.models.observations.probability import ScaledProbability
from banditfit.models.observations.wald import compute_wald_density, transform_wald_noise
from banditfit.support.lanes import jax, jnp, select_tree

if TYPE_CHECKING:
    from jax import Array

# The scaled times at which each series changes form. Truncation errors stay below 1e-10.
_CENTRED_DENSITY_SWITCH = 1 / (2 * math.pi)
_DENSITY_SWITCH = 0.24
_SURVIVAL_SWITCH = 0.05
_SURVIVAL_ORDERS = np.arange(1.0, 13.0)
# The images of the starting point lie at offset + sign × start, in units of the separation.
_IMAGE_OFFSETS = np.array([0.0, 0.0, 2.0, 2.0, -2.0, -2.0])
_IMAGE_SIGNS = np.array([1.0, -1.0, 1.0, -1.0, 1.0, -1.0])


@use_log_gradient
def _compute_centred_density(
    time: Array, separation: Array, drift: Array
) -> ProbabilityWithGradient:
    """Return the density at the lower bound from a start of ½, where both forms are one cubic."""
    inverse_separation = 1 / separation
    inverse_time = 1 / time
    inverse_sd = jnp.sqrt(inverse_time)
    scaled_time = time * inverse_separation**2
    is_small = scaled_time < _CENTRED_DENSITY_SWITCH
    log_ratio = jnp.where(is_small, -(separation**2) * inverse_time, -4 * math.pi**2 * scaled_time)
    ratio = jnp.exp(log_ratio)
    total = 1 - 3 * ratio + 5 * ratio**3
    small_scale = NORMAL_PEAK / 2 * separation * inverse_sd * inverse_time
    scale = jnp.where(is_small, small_scale, math.pi * inverse_separation**2)
    exponent = log_ratio / 8 - drift * (separation + drift * time) / 2
    # This is the derivative of the log of the series with respect to the log of `scaled_time`.
    slope = log_ratio * (1 / 8 + (15 * ratio**3 - 3 * ratio) / total)
    slope = jnp.where(is_small, -1.5 - slope, slope)
    by_time = slope * inverse_time - drift**2 / 2
    by_separation = -2 * (1 + slope) * inverse_separation - drift / 2
    by_drift = -separation / 2 - drift * time
    return ScaledProbability(exponent, scale * total), (by_time, by_separation, by_drift)


@derive_log_gradient
def _compute_biased_density(
    time: Array, separation: Array, drift: Array, start: Array, sine: Array, cosine: Array
) -> ScaledProbability:
    """Return the density at the lower bound. `sine` and `cosine` are those of π·`start`."""
    inverse_square = separation**-2
    scaled_time = time * inverse_square
    distance = separation * start
    far = jnp.exp(-2 * (1 + start) / scaled_time)
    near = jnp.exp(-2 * (1 - start) / scaled_time)
    images = (start - 2) * near + (start + 2) * far + (start - 4) * near**3 * far
    first_image = compute_wald_density(time, distance, -drift)
    small = ScaledProbability(first_image.exponent, first_image.factor * (1 + images / start))
    decay = jnp.exp(-(math.pi**2) / 2 * scaled_time)
    modes = 1 + 4 * cosine * decay**3 + 3 * (4 * cosine**2 - 1) * decay**8
    modes += 16 * cosine * (2 * cosine**2 - 1) * decay**15
    large = ScaledProbability(
        -drift * (distance + drift * time / 2) - math.pi**2 / 2 * scaled_time,
        math.pi * inverse_square * sine * modes,
    )
    return select_tree(scaled_time < _DENSITY_SWITCH, small, large)


@derive_log_gradient
def _compute_early_survival(time: Array, drift: Array, start: Array) -> ScaledProbability:
    """Sum the normal mass between the bounds over the images, for a separation of 1."""
    shape = (-1, *[1] * time.ndim)
    signs = _IMAGE_SIGNS.reshape(shape)
    positions = _IMAGE_OFFSETS.reshape(shape) + signs * start
    centres = positions + drift * time - 0.5
    distances = jnp.where(centres > 0, centres, -centres)
    scores = jnp.stack([0.5 - distances, -0.5 - distances]) * jnp.sqrt(1 / time)
    log_weights = drift * (positions - start)
    log_kernels = log_weights - scores**2 / 2
    is_inside = scores[0] > 0  # the image's centre lies between the bounds
    log_sizes = jnp.where(is_inside, log_weights, log_kernels[0])
    exponent = jax.lax.stop_gradient(log_sizes.max(axis=0))
    near, far = jnp.exp(log_kernels - exponent) * compute_scaled_tail(scores)
    masses = jnp.where(is_inside, jnp.exp(log_sizes - exponent) - near, near) - far
    return ScaledProbability(exponent, (masses * signs).sum(axis=0))


def _compute_late_survival(
    orders: Floats, time: Array, drift: Array, start: Array
) -> ScaledProbability:
    """Sum the decaying modes of the given `orders`, for a separation of 1."""
    orders = orders.reshape(-1, *[1] * time.ndim)
    rates = (drift**2 + (math.pi * orders) ** 2) / 2
    log_weights = jnp.stack([-drift * start, drift * (1 - start)])
    log_scale = jax.lax.stop_gradient(jnp.maximum(log_weights[0], log_weights[1]))
    weights = jnp.exp(log_weights - log_scale)
    amplitudes = orders * jnp.sin(math.pi * orders * start) / rates
    amplitudes *= weights[0] - (-1) ** orders * weights[1]
    terms = amplitudes * jnp.exp((1 - orders**2) * math.pi**2 / 2 * time)
    return ScaledProbability(log_scale - rates[0] * time, math.pi * jnp.sum(terms, axis=0))


def _compute_lower_probability(scaled_drift: Array, start: Array | float) -> Array:
    """Return the probability of ending at the lower bound, given drift × separation."""
    rate = jnp.maximum(2 * jnp.abs(scaled_drift), 1e-100)
    with_drift = jnp.expm1(-rate * (1 - start)) / jnp.expm1(-rate)
    return with_drift * jnp.where(scaled_drift > 0, jnp.exp(-rate * start), 1.0)


class WienerProcess(NamedTuple):
    """A `DecisionProcess` whose upper bound is option 0, and whose lower bound is option 1."""

    separation: Array
    drift: Array
    start: Array | None  # None is ½, which has a faster series

    def _reflect_to_lower(self, option: Array | int) -> WienerProcess:
        """Return the process in which the bound of `option` is the lower one."""
        is_upper = option == 0
        start = None if self.start is None else jnp.where(is_upper, 1 - self.start, self.start)
        return WienerProcess(self.separation, jnp.where(is_upper, -self.drift, self.drift), start)

    def _get_start(self) -> Array:
        return jnp.asarray(0.5) if self.start is None else self.start

    def compute_density(self, time: Array, option: Array | int) -> ScaledProbability:
        separation, drift, start = self._reflect_to_lower(option)
        if start is None:
            return _compute_centred_density(time, separation, drift)
        # The angle is not reflected, so that XLA can hoist its sine and cosine out of the loop.
        angle = math.pi * self._get_start()
        cosine = jnp.where(option == 0, -1.0, 1.0) * jnp.cos(angle)
        return _compute_biased_density(time, separation, drift, start, jnp.sin(angle), cosine)

    def compute_survival(self, time: Array) -> ScaledProbability:
        start = self._get_start()
        scaled_time, drift, _ = jnp.broadcast_arrays(
            time / self.separation**2, self.drift * self.separation, start
        )
        is_early = scaled_time < _SURVIVAL_SWITCH
        # Each form gets a time within its own range, so that both have finite gradients.
        early_time = jnp.where(is_early, scaled_time, _SURVIVAL_SWITCH)
        late_time = jnp.where(is_early, _SURVIVAL_SWITCH, scaled_time)
        # The even modes vanish at a `start` of ½.
        orders = _SURVIVAL_ORDERS[::2] if self.start is None else _SURVIVAL_ORDERS
        late = derive_log_gradient(partial(_compute_late_survival, orders))(late_time, drift, start)
        # The early form is the slower one, and a deadline is rarely short enough to need it.
        return jax.lax.cond(
            is_early.any(),
            lambda: select_tree(is_early, _compute_early_survival(early_time, drift, start), late),
            lambda: late,
        )

    def compute_option_probabilities(self) -> Array:
        drift = self.drift * self.separation
        start = self._get_start()
        upper = _compute_lower_probability(-drift, 1 - start)
        return jnp.stack([upper, _compute_lower_probability(drift, start)])

    def sample(self, key: Array) -> tuple[Array, Array]:
        """Draw the bound, and then its time by rejection from the one-boundary distribution.

        Given the bound, the time does not depend on the sign of the drift. A proposal is accepted
        if its path missed the other bound, so a draw takes at most two proposals on average.
        """
        is_upper = jax.random.uniform(key) < self.compute_option_probabilities()[0, 0]
        option = jnp.where(is_upper, 0, 1)
        speed = jnp.abs(self.drift)
        process = self._reflect_to_lower(option)._replace(drift=-speed)
        distance = process.separation * process._get_start()

        def propose_time(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            attempt = state[0] + 1
            uniforms = jax.random.uniform(jax.random.fold_in(key, attempt), (3,), minval=1e-300)
            time = transform_wald_noise(uniforms, distance, speed)
            target = process.compute_density(time, 1)
            proposal = compute_wald_density(time, distance, speed)
            ratio = jnp.exp(target.exponent - proposal.exponent) * target.factor / proposal.factor
            return attempt, time[0], uniforms[2] > ratio[0]

        initial_state = (jnp.int32(0), jnp.zeros(()), jnp.array(True))
        return option, jax.lax.while_loop(lambda state: state[2], propose_time, initial_state)[1]
