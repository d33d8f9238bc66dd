"""Detecting a covariate value, such as the missing-value code 999, that would decide an effect."""

import re

import numpy as np

from banditfit.data.trials import Floats

MIN_GAP_RATIO = 3.0  # of the gap before an extreme value, to the range of the values before it
MAX_EXTREME_FRACTION = 0.2  # of the sample; a larger cluster is a level of the design
MAX_CODE_FRACTION = 0.5
_MISSING_CODE = re.compile(r"-?9{2,}|-?9{2,}[78]")


def is_missing_code(value: float) -> bool:
    return bool(_MISSING_CODE.fullmatch(f"{value:.15g}"))


def _find_first_beyond_gap(sample: Floats, sign: int) -> float | None:
    values, counts = np.unique(sign * sample, return_counts=True)
    fractions_beyond = 1 - counts.cumsum()[:-1] / len(sample)
    # The range starts at a quantile, so that extreme values in the other tail cannot hide these.
    ranges = values[:-1] - np.quantile(sign * sample, MAX_EXTREME_FRACTION, method="lower")
    is_gap = (ranges > 0) & (np.diff(values) > MIN_GAP_RATIO * ranges)
    for index in np.flatnonzero(is_gap & (fractions_beyond < MAX_CODE_FRACTION)):
        value = float(sign * values[index + 1])
        if fractions_beyond[index] < MAX_EXTREME_FRACTION - 1e-9 or is_missing_code(value):
            return value
    return None


def find_extreme_value(sample: Floats) -> float | None:
    """Return a value that a wide gap separates from the bulk of `sample`, or None."""
    high = _find_first_beyond_gap(sample, 1)
    return _find_first_beyond_gap(sample, -1) if high is None else high
