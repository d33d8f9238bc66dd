"""Prior sensitivity by power scaling (Kallioinen et al., 2024), computed by ArviZ."""

import numpy as np

from banditfit.data.trials import Floats
from banditfit.inference.estimates import INTERVAL_QUANTILES
from banditfit.inference.importance import normalise_log_weights
from banditfit.inference.mcmc.diagnostics import arviz_lock

MAX_SENSITIVITY = 0.05  # ArviZ's threshold
_LOCAL_POWERS = (0.99, 1.01)  # for the derivative
_ALTERNATIVE_POWERS = (0.5, 2.0)  # for a normal prior, twice and half the variance
_TAIL_PROBABILITY = 0.05


def _excludes_zero(draws: Floats, weights: Floats) -> bool:
    mass_below_zero = (weights * (draws < 0)).sum()
    return not INTERVAL_QUANTILES[0] <= mass_below_zero <= INTERVAL_QUANTILES[1]


class PowerScaling:
    """Reweights (chains, draws) to the posterior under a power of the prior `log_prior`."""

    def __init__(self, log_prior: Floats) -> None:
        from arviz_stats.base import array_stats

        self._weights = {1.0: np.full(log_prior.shape, 1 / log_prior.size)}
        for power in (*_LOCAL_POWERS, *_ALTERNATIVE_POWERS):
            with arviz_lock:
                log_weights, _ = array_stats.power_scale_lw(
                    log_prior.ravel(), power, prob=_TAIL_PROBABILITY
                )
            self._weights[power] = normalise_log_weights(log_weights).reshape(log_prior.shape)

    def compute_sensitivity(self, draws: Floats) -> float:
        """Return the Jensen-Shannon distance by which a doubling of the power moves `draws`."""
        from arviz_stats.base import array_stats

        lower_weights, upper_weights = (self._weights[power] for power in _LOCAL_POWERS)
        return float(
            array_stats.power_scale_sense(draws, lower_weights, upper_weights, *_LOCAL_POWERS)
        )

    def changes_conclusion(self, draws: Floats) -> bool:
        """Return whether the 95% interval excludes 0 under some powers, and not under others."""
        powers = (1.0, *_ALTERNATIVE_POWERS)
        return len({_excludes_zero(draws, self._weights[power]) for power in powers}) > 1
