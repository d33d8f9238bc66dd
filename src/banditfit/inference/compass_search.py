"""Vectorised compass search for local maxima, without gradients or compilation."""

from collections.abc import Callable

import numpy as np

from banditfit.data.trials import Floats

_SWEEP_COUNT = 12  # passes over all coordinates
_INITIAL_STEP = 0.7
_SUCCESS_FACTOR = 1.5
_FAILURE_FACTOR = -0.5


def run_compass_search(log_density: Callable[[Floats], Floats], x: Floats) -> tuple[Floats, Floats]:
    """Maximise `log_density` from each start point in `x`. Return the end points and their values.

    The last axis of `x` holds standardised coordinates. A coordinate's step grows after an
    improvement, and otherwise shrinks and reverses.
    """
    values = log_density(x)
    steps = -_INITIAL_STEP * np.sign(x)
    x = x.copy()
    for coordinate in np.tile(np.arange(x.shape[-1]), _SWEEP_COUNT):
        candidates = x.copy()
        candidates[..., coordinate] += steps[..., coordinate]
        candidate_values = log_density(candidates)
        has_improved = candidate_values > values
        x[has_improved] = candidates[has_improved]
        values[has_improved] = candidate_values[has_improved]
        steps[..., coordinate] *= np.where(has_improved, _SUCCESS_FACTOR, _FAILURE_FACTOR)
    return x, values
