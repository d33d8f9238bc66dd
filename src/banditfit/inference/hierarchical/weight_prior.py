"""The prior of a regression's weights: independent normal or Student's t distributions."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.data.trials import Floats
from banditfit.models.priors import Prior
from banditfit.support.lanes import Tensor

_NORMAL_DEGREES_OF_FREEDOM = 1e18  # at which Student's t is normal to float64's precision


class WeightPrior(NamedTuple):
    mean: Tensor  # (weights,)
    scale: Tensor
    degrees_of_freedom: Tensor

    def _compute_scaled_squares(self, weights: Array) -> Array:
        return ((weights - self.mean) / self.scale) ** 2 / self.degrees_of_freedom

    def log_prob(self, weights: Array) -> Array:
        """Return the joint log density, up to a constant."""
        log_kernels = jnp.log1p(self._compute_scaled_squares(weights))
        return -((self.degrees_of_freedom + 1) / 2 * log_kernels).sum()

    def draw_precision_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Return the random numbers for `sample_precisions`."""
        degrees_of_freedom = np.asarray(self.degrees_of_freedom)
        return rng.chisquare(degrees_of_freedom + 1, (*shape, len(self.mean))) / degrees_of_freedom

    def sample_precisions(self, weights: Array, noise: Array) -> Array:
        """Student's t is a scale mixture of normals. Return their precisions, given `weights`."""
        return noise / (1 + self._compute_scaled_squares(weights)) / self.scale**2


def build_weight_prior(priors: Sequence[Prior]) -> WeightPrior:
    """Each of `priors` is a normal or Student's t distribution."""
    return WeightPrior(
        np.array([prior.location for prior in priors]),
        np.array([prior.scale for prior in priors]),
        np.minimum([prior.degrees_of_freedom for prior in priors], _NORMAL_DEGREES_OF_FREEDOM),
    )
