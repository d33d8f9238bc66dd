"""Quantiles of a number that is recorded with each choice, such as its response time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Integers, Trials
from banditfit.models.checks.learning import bin_positions, summarise_learning
from banditfit.models.checks.sequence import ChoiceSequence
from banditfit.models.checks.summary import (
    EXCLUDED,
    CheckInputs,
    Classification,
    Classifier,
    Summary,
    make_constant_classifier,
)

_QUANTILES = (0.1, 0.5, 0.9)
_MAX_CONDITION_COUNT = 12


class Split(NamedTuple):
    """The levels at which quantiles are computed."""

    title: str
    levels: list[str]
    classify: Classifier
    trial: Floats | None = None


def _classify_all_choices(trials: Trials, level: Integers) -> Classifier:
    return make_constant_classifier(Classification(level, np.ones((len(level), trials.arms), bool)))


def _classify_by_accuracy(classify_learning: Classifier, trials: Trials) -> list[Classification]:
    [(level, is_better)] = classify_learning(trials)
    return [
        Classification(np.where(level == EXCLUDED, EXCLUDED, 0), is_better),
        Classification(np.where(level == EXCLUDED, EXCLUDED, 1), ~is_better),
    ]


def _split_by_accuracy(inputs: CheckInputs) -> Split:
    classify = partial(_classify_by_accuracy, summarise_learning(inputs).classify)
    return Split("by accuracy", ["better choices", "worse choices"], classify)


def _split_by_trial(inputs: CheckInputs) -> Split:
    level, labels, median_trials = bin_positions(ChoiceSequence(inputs.trials).position)
    classify = _classify_all_choices(inputs.trials, level)
    return Split("over learning", labels, classify, median_trials)


def _label_offers(inputs: CheckInputs) -> tuple[Integers, Sequence[str]]:
    """Return each row's set of options on offer, and each set's label."""
    trials = inputs.trials
    offered = trials.columns.get("offered", np.ones((len(trials.choice), trials.arms), bool))
    offers, scored_level = np.unique(offered[trials.is_scored], axis=0, return_inverse=True)
    level = np.full(len(offered), EXCLUDED)
    level[trials.is_scored] = scored_level
    arm_labels = np.array(inputs.arm_labels or range(1, trials.arms + 1), str)
    return level, ["/".join(arm_labels[offer]) for offer in offers]


def _split_by_condition(inputs: CheckInputs) -> Split:
    """A condition is a context or else a set of options on offer, if there are a few of those."""
    trials = inputs.trials
    for level, labels in ((trials.context, inputs.context_labels), _label_offers(inputs)):
        if 2 <= len(labels) <= _MAX_CONDITION_COUNT:
            return Split("by condition", list(labels), _classify_all_choices(trials, level))
    no_rows = np.full(len(trials.choice), EXCLUDED)
    return Split("by condition", ["all trials"], _classify_all_choices(trials, no_rows))


QUANTILE_CHECKS = (_split_by_accuracy, _split_by_trial, _split_by_condition)


@dataclass(frozen=True)
class QuantileCheck:
    """A `Check` of `column`, at the levels that one of `QUANTILE_CHECKS` defines."""

    split_trials: Callable[[CheckInputs], Split]
    column: str
    label: str
    unit: str = ""

    def __call__(self, inputs: CheckInputs) -> Summary:
        split = self.split_trials(inputs)
        measure = self.label.capitalize() + (f" ({self.unit})" if self.unit else "")
        name = f"{self.label} {split.title}"
        return Summary(
            name, measure, split.levels, split.classify, split.trial, self.column, _QUANTILES
        )
