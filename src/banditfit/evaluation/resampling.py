"""Resampling an option's recorded rewards, and testing that they are stationary enough for it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from banditfit.data.keys import combine_keys
from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.models.checks.staying import find_common_states

_DRIFT_WINDOW = 3  # the number of recent rewards that predict the next
_MIN_DRIFT_Z_SCORE = 3
# Reversals between 80% and 20% give a drift weight of about 0.4, and random walks up to 1.
_STRONG_DRIFT_WEIGHT = 0.15
_POOLING_P_VALUE = 0.001  # rewards are pooled unless the F test's p-value is below this
_ZERO_SUM_OF_SQUARES = 1e-9


def resample_states(trials: Trials, rng: np.random.Generator) -> Integers:
    """Draw the (rows, arms) state after each first choice, at the table's rate of rare ones."""
    state = trials.columns["state"]
    common_states = find_common_states(trials)
    rows = np.flatnonzero((trials.choice != MISSED) & (state != MISSED))
    offsets = np.abs(state[rows] - common_states[rows, trials.choice[rows]])
    return (common_states + rng.choice(offsets, common_states.shape)) % (state.max() + 1)


class Drift(NamedTuple):
    """The weight of an option's recent rewards in predicting its next one, beyond their mean."""

    weight: float
    standard_error: float

    @property
    def is_detected(self) -> bool:
        threshold = max(_MIN_DRIFT_Z_SCORE * self.standard_error, _STRONG_DRIFT_WEIGHT / 3)
        return bool(self.weight > threshold)

    @property
    def is_strong(self) -> bool:
        return self.weight - _MIN_DRIFT_Z_SCORE * self.standard_error > _STRONG_DRIFT_WEIGHT


def estimate_drift(trials: Trials, option: Integers) -> Drift:
    """Regress each reward on earlier ones only, so that selective choosing is not read as drift.

    `option` is the option that paid on each row, or `MISSED`.
    """
    has_reward = option != MISSED
    keys = (trials.subject, trials.block, trials.context, option)
    series = combine_keys(*(key[has_reward] for key in keys))
    order = np.argsort(series, kind="stable")
    # Ranks limit the influence of outliers.
    reward = pd.Series(trials.reward[has_reward][order]).rank(pct=True).to_numpy()
    start = np.searchsorted(series[order], series[order])
    rows = np.flatnonzero(np.arange(len(series)) - start > _DRIFT_WINDOW)
    cumulative = np.append(0, np.cumsum(reward))
    past_mean = (cumulative[rows] - cumulative[start[rows]]) / (rows - start[rows])
    recent_mean = (cumulative[rows] - cumulative[rows - _DRIFT_WINDOW]) / _DRIFT_WINDOW
    predictor = np.round(recent_mean - past_mean, 6)
    products = predictor * (reward[rows] - past_mean)
    sum_of_squares = max(predictor @ predictor, 1e-12)
    return Drift(products.sum() / sum_of_squares, np.sqrt(products @ products) / sum_of_squares)


class _Pooling(NamedTuple):
    """A grouping of the rows within which each option is assumed to have one distribution."""

    description: str
    spans_subjects: bool
    group: Integers


class _Residuals(NamedTuple):
    sum_of_squares: float
    degrees_of_freedom: int


def _compute_residuals(key: Integers, reward: Floats) -> _Residuals:
    """Return the variation of `reward` about its mean for each `key`."""
    cell = combine_keys(key)
    means = np.bincount(cell, reward) / np.bincount(cell)
    return _Residuals(float(((reward - means[cell]) ** 2).sum()), len(cell) - len(means))


def _passes_f_test(pooled: _Residuals, unpooled: _Residuals) -> bool:
    excess = pooled.sum_of_squares - unpooled.sum_of_squares
    if excess < _ZERO_SUM_OF_SQUARES or unpooled.sum_of_squares < _ZERO_SUM_OF_SQUARES:
        return excess < _ZERO_SUM_OF_SQUARES
    extra_dof = pooled.degrees_of_freedom - unpooled.degrees_of_freedom
    statistic = (excess / extra_dof) / (unpooled.sum_of_squares / unpooled.degrees_of_freedom)
    return bool(fdtrc(extra_dof, unpooled.degrees_of_freedom, statistic) > _POOLING_P_VALUE)


def _select_pooling(trials: Trials, option: Integers, option_count: int) -> tuple[_Pooling, bool]:
    """Return the coarsest pooling that fits the rewards, and whether they are deterministic."""
    subject = trials.subject
    block = trials.block
    context = trials.context
    poolings = [
        _Pooling("any subject in that context", True, combine_keys(context)),
        _Pooling("any subject in that block and context", True, combine_keys(block, context)),
        _Pooling("that subject in that context", False, combine_keys(subject, context)),
        _Pooling(
            "that subject in that block and context", False, combine_keys(subject, block, context)
        ),
    ]
    rows = np.flatnonzero(option != MISSED)
    residuals = [
        _compute_residuals((pooling.group * option_count + option)[rows], trials.reward[rows])
        for pooling in poolings
    ]
    index = next(i for i, pooled in enumerate(residuals) if _passes_f_test(pooled, residuals[-1]))
    return poolings[index], residuals[-1].sum_of_squares < _ZERO_SUM_OF_SQUARES


def _find_ranges(sorted_keys: Integers, queries: Integers) -> tuple[Integers, Integers]:
    start = np.searchsorted(sorted_keys, queries, "left")
    return start, np.searchsorted(sorted_keys, queries, "right")


def _find_inferior_rows(trials: Trials, rows: Integers, key: Integers, group: Integers) -> Integers:
    """Return those `rows` whose option is not the best of its group, sorted by context."""
    means = pd.Series(trials.reward[rows]).groupby(key).transform("mean")
    inferior_rows = rows[means < means.groupby(group).transform("max")]
    if not len(inferior_rows):
        inferior_rows = rows
    return inferior_rows[np.argsort(trials.context[inferior_rows], kind="stable")]


class Resampler:
    """Draws from recorded rewards, pooled over subjects and blocks as far as an F test allows.

    One subject's rewards from one option are few, and biased, because subjects stop choosing an
    option after bad outcomes. An option that was never chosen draws from the inferior options.
    """

    def __init__(self, trials: Trials, option: Integers, option_count: int) -> None:
        pooling, self.is_deterministic = _select_pooling(trials, option, option_count)
        self.description = pooling.description
        self.is_pooled = pooling.spans_subjects and len(trials.ids) > 1
        rows = np.flatnonzero(option != MISSED)
        key = (pooling.group * option_count + option)[rows]
        order = np.argsort(key, kind="stable")
        all_keys = pooling.group[:, None] * option_count + np.arange(option_count)
        start, stop = _find_ranges(key[order], all_keys)
        self.is_unobserved = start == stop  # (rows, options)
        self.rewards_per_option = len(rows) / len(np.unique(key))

        inferior_rows = _find_inferior_rows(trials, rows, key, pooling.group[rows])
        fallback_start, fallback_stop = _find_ranges(
            trials.context[inferior_rows], trials.context[:, None]
        )
        has_context = fallback_start < fallback_stop
        fallback_start = np.where(has_context, fallback_start, 0)
        fallback_stop = np.where(has_context, fallback_stop, len(inferior_rows))

        self._source_rows = np.concatenate([rows[order], inferior_rows])
        self._start = np.where(self.is_unobserved, len(rows) + fallback_start, start)
        self._count = np.where(self.is_unobserved, fallback_stop - fallback_start, stop - start)
        cumulative = np.append(0, np.cumsum(trials.reward[self._source_rows]))
        self.means = (cumulative[self._start + self._count] - cumulative[self._start]) / self._count

    def draw_rows(self, rng: np.random.Generator) -> Integers:
        """Return, for each row and option, the row whose recorded outcome it pays."""
        offsets = (rng.random(self._start.shape) * self._count).astype(int)
        return self._source_rows[self._start + offsets]
