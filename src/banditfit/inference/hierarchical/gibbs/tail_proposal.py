"""A proposal that rescales one outlying coefficient's distance from its posterior mean.

When a rate saturates, as a lapse rate does near 0, the likelihood is constant in its coefficient.
The posterior then has a long, thin tail along that axis, which other updates traverse slowly.
This one is a random walk on the log of the distance, so it crosses a tail in a few steps.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.inference.hierarchical.regression import BandedCholesky
from banditfit.support.lanes import Tensor, reduce_arms, sum_masked

_LOG_STEP_SCALE = 0.8
_MAX_LOG_STEP = 5.0


class TailProposal(NamedTuple):
    """The (coefficients, subjects) approximate posterior means and sds."""

    means: Tensor
    sds: Tensor

    def _compute_selection_probabilities(self, coefficients: Array) -> Array:
        scores = 1 + ((coefficients - self.means) / self.sds) ** 4
        return scores / reduce_arms(jnp.add, scores)

    def propose_deviations(
        self, mean: Array, cholesky: BandedCholesky, deviations: Array, uniform: Array, step: Array
    ) -> tuple[Array, Array]:
        """Return new `deviations` under the prior, and the log of the Hastings ratio.

        `uniform` selects each subject's coefficient, and `step` has a symmetric distribution.
        """
        coefficients = mean + cholesky.multiply(deviations)
        probabilities = self._compute_selection_probabilities(coefficients)
        count = len(coefficients)
        lower_ends = np.tri(count, k=-1) @ probabilities
        is_selected = jnp.arange(count)[:, None] == (lower_ends <= uniform).sum(axis=0) - 1

        log_factor = jnp.clip(_LOG_STEP_SCALE * step, -_MAX_LOG_STEP, _MAX_LOG_STEP)
        change = (coefficients - self.means) * (jnp.exp(log_factor) - 1) / cholesky.bands[0]
        proposal = deviations + jnp.where(is_selected, change, 0.0)
        reverse = self._compute_selection_probabilities(mean + cholesky.multiply(proposal))
        selection_ratio = sum_masked(is_selected, reverse / probabilities)
        return proposal, log_factor + jnp.log(selection_ratio)
