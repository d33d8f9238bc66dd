"""The scale of a table's rewards, and their midpoints."""

from typing import NamedTuple

import numpy as np

from banditfit.data.trials import MISSED, Floats, Trials

_OUTLIER_FACTOR = 5
_MAX_OUTLIER_FRACTION = 0.001
_MIN_COUNT_FOR_OUTLIERS = 10


class RewardUnits(NamedTuple):
    scale: float  # in the table's units

    def rescale_values[Value: (float, Floats)](self, values: Value) -> Value:
        # Rounding makes the same table in other units give identical numbers.
        return np.round(values / self.scale, 12)


def _sort_magnitudes(reward: Floats) -> Floats:
    return np.sort(np.abs(reward[np.nan_to_num(reward) != 0]))


def flag_outliers(reward: Floats) -> np.ndarray:
    """Return a mask of the few rewards that are `_OUTLIER_FACTOR` times larger than the rest."""
    magnitudes = _sort_magnitudes(reward)
    if len(magnitudes) < _MIN_COUNT_FOR_OUTLIERS:
        return np.zeros(len(reward), bool)
    max_count = max(1, int(_MAX_OUTLIER_FRACTION * len(magnitudes)))
    return np.abs(reward) > _OUTLIER_FACTOR * magnitudes[-max_count - 1]


def _compute_capped_mean(magnitudes: Floats) -> float:
    """Return the mean in which no magnitude counts as more than `_OUTLIER_FACTOR` times that mean.

    Unlike a median it is continuous in the data, and unlike a plain mean it is robust to a typo.
    """
    capped_counts = np.arange(-(-len(magnitudes) // _OUTLIER_FACTOR))
    sums = magnitudes.cumsum()[::-1][capped_counts]
    means = sums / (len(magnitudes) - _OUTLIER_FACTOR * capped_counts)
    return float(f"{means.min():.12g}")


def compute_reward_units(reward: Floats, scale: float | None) -> RewardUnits:
    """Return `scale`, or else derive one from `reward`, which is NaN where there was no outcome."""
    if scale is None:
        magnitudes = _sort_magnitudes(reward)
        scale = _compute_capped_mean(magnitudes) if len(magnitudes) else 1.0
    return RewardUnits(scale)


def compute_midpoints(trials: Trials) -> Floats:
    """Return the midpoint of each subject's rewards; if constant, the others' median, or 0."""
    reward = np.where(trials.choice == MISSED, np.nan, trials.reward)
    mask = ~np.isnan(reward) & ~flag_outliers(reward)
    subject_count = len(trials.ids)
    low = np.full(subject_count, np.inf)
    high = np.full(subject_count, -np.inf)
    np.minimum.at(low, trials.subject[mask], reward[mask])
    np.maximum.at(high, trials.subject[mask], reward[mask])
    has_range = low < high
    if not has_range.any():
        return np.zeros(subject_count)  # an initial value at the only reward would prevent learning
    defined_midpoints = (low[has_range] + high[has_range]) / 2
    midpoints = np.full(subject_count, np.median(defined_midpoints))
    midpoints[has_range] = defined_midpoints
    return midpoints
