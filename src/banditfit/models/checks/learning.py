"""The learning curve: the proportion of better-than-average choices, by trial."""

from functools import partial

import numpy as np

from banditfit.data.trials import Floats, Integers, Trials
from banditfit.models.checks.sequence import ChoiceSequence
from banditfit.models.checks.summary import (
    EXCLUDED,
    CheckInputs,
    Classification,
    Summary,
    make_constant_classifier,
)

_BIN_COUNT = 10
_DRIFT_WINDOW = 5  # the number of recent rewards that estimate a drifting arm's value


def _classify_by_value(level: Integers, offered: np.ndarray, values: Floats) -> Classification:
    """Target the arms whose value exceeds the mean on offer. Exclude rows that have none."""
    is_known = offered & ~np.isnan(values)
    total = np.where(is_known, values, 0).sum(axis=1, keepdims=True)
    is_better = is_known & (values * is_known.sum(axis=1, keepdims=True) > total + 1e-6)
    return Classification(np.where(is_better.any(axis=1), level, EXCLUDED), is_better)


def _classify_by_past_rewards(
    sequence: ChoiceSequence, level: Integers, offered: np.ndarray, window: int, trials: Trials
) -> list[Classification]:
    return [_classify_by_value(level, offered, sequence.compute_recent_means(trials, window))]


def bin_positions(position: Integers) -> tuple[Integers, list[str], Floats]:
    """Return each row's quantile bin, and each bin's label and median trial number."""
    import pandas as pd  # deferred, because a dry run imports the models

    quantiles = np.quantile(position[position >= 0], np.arange(_BIN_COUNT) / _BIN_COUNT)
    starts = np.unique(quantiles.astype(int))
    stops = np.append(starts[1:], position.max() + 1)
    level = np.where(position >= 0, np.searchsorted(starts, position, "right") - 1, EXCLUDED)
    labels = [
        f"trial {stop}" if start + 1 == stop else f"trials {start + 1}–{stop}"
        for start, stop in zip(starts, stops, strict=True)
    ]
    medians = pd.Series(position + 1.0).groupby(level).median().reindex(range(len(starts)))
    return level, labels, medians.to_numpy()


def summarise_learning(inputs: CheckInputs) -> Summary:
    """Rank the arms by their expected rewards if those are known, or else by the past rewards."""
    trials = inputs.trials
    sequence = ChoiceSequence(trials)
    offered = trials.columns.get("offered", np.ones(trials.arms, bool))
    level, labels, median_trials = bin_positions(sequence.position)
    if inputs.expected_rewards is not None:
        classification = _classify_by_value(level, offered, inputs.expected_rewards)
        classify = make_constant_classifier(classification)
        return Summary("learning", "Chose a better option", labels, classify, median_trials)
    window = _DRIFT_WINDOW if inputs.rewards_drift else len(trials.choice)
    measure = "Chose what paid better " + ("lately" if inputs.rewards_drift else "so far")
    classify = partial(_classify_by_past_rewards, sequence, level, offered, window)
    return Summary("learning", measure, labels, classify, median_trials)
