"""The statistics of one predictive check, on recorded or simulated responses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.models.checks.summary import EXCLUDED, Classification, Summary

_MIN_QUANTILE_COUNT = 10  # with fewer values, a quantile is left out


class Statistics(NamedTuple):
    """The last group is the whole sample. A statistic that has too few trials is NaN."""

    values: Floats  # (groups + 1, levels, quantiles); the last axis has length 1 for a proportion
    counts: Integers  # (groups + 1, levels)


def _compute_quantiles(
    cell: Integers, values: Floats, counts: Integers, summary: Summary
) -> Floats:
    """Return the (cells, quantiles) interpolated quantiles of `values`."""
    sorted_values = np.append(values[np.lexsort([values, cell])], np.nan)
    starts = np.cumsum(counts) - counts
    ranks = starts[:, None] + np.maximum(counts - 1, 0)[:, None] * np.array(summary.quantiles)
    quantiles = np.interp(ranks, np.arange(len(sorted_values)), sorted_values)
    return np.where(counts[:, None] >= _MIN_QUANTILE_COUNT, quantiles, np.nan)


def compute_statistics(
    summary: Summary,
    classifications: Sequence[Classification],
    trials: Trials,
    group: Integers,
    group_count: int,
) -> Statistics:
    """Summarise the responses of `trials` by `group`, which is `EXCLUDED` on unscored rows."""
    level_count = len(summary.levels)
    is_missed = trials.choice == MISSED
    is_included = (group != EXCLUDED) & (summary.counts_misses | ~is_missed)
    cell_parts = [np.empty(0, np.int64)]  # a summary that does not apply has no classifications
    value_parts = [np.empty(0)]
    for level, is_target in classifications:
        rows = np.flatnonzero(is_included & (level != EXCLUDED))
        is_counted = is_target[rows, trials.choice[rows]] | is_missed[rows]
        values = is_counted.astype(float)
        if summary.column:
            rows = rows[is_counted & ~np.isnan(trials.columns[summary.column][rows])]
            values = trials.columns[summary.column][rows]
        # Each row counts toward its own group, and toward the whole sample.
        for group_index in (group[rows], group_count):
            cell_parts.append(group_index * level_count + level[rows])
            value_parts.append(values)
    cell = np.concatenate(cell_parts)
    values = np.concatenate(value_parts)
    counts = np.bincount(cell, minlength=(group_count + 1) * level_count)
    if summary.column:
        statistics = _compute_quantiles(cell, values, counts, summary)
    else:
        statistics = np.bincount(cell, values, len(counts)) / np.where(counts, counts, np.nan)
    shape = (group_count + 1, level_count)
    return Statistics(statistics.reshape(*shape, -1), counts.reshape(shape))
