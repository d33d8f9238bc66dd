"""Choices around a reversal: the trial on which the usually better of two options changes."""

import numpy as np

from banditfit.data.trials import Integers, Trials
from banditfit.models.checks.sequence import ChoiceSequence
from banditfit.models.checks.summary import (
    EXCLUDED,
    CheckInputs,
    Classification,
    Summary,
    encode_choices,
    make_constant_classifier,
)
from banditfit.models.outcome_levels import compute_outcome_thresholds, infer_better_options
from banditfit.support.errors import InputError

_OFFSETS = np.arange(-4, 11)  # offset 0 is the first trial after a reversal
_SWITCH_COST = 2.75  # in outcomes, so a phase between two reversals needs a majority of 6
_MIN_REVERSAL_COUNT = 3  # and one for every two subjects; fewer may be runs of chance outcomes
_LAG_COUNT = 10
_MAX_ASYMMETRY = 0.1  # of the sum of the two options' probabilities of paying, from 1


def _estimate_asymmetry(trials: Trials, sequence: ChoiceSequence, evidence: Integers) -> float:
    """Regress the inferred better option on the choice, given the earlier outcomes.

    The coefficient is 0 if the options pay in opposition, as that inference assumes.
    """
    rows = np.flatnonzero((evidence != 0) & (sequence.position >= _LAG_COUNT))
    predictors = [np.ones(len(rows)), 1 - 2 * trials.choice[rows]]
    lagged_rows = rows
    for _ in range(_LAG_COUNT):
        lagged_rows = sequence.previous_row[lagged_rows]
        predictors.append(evidence[lagged_rows])
    return float(np.linalg.lstsq(np.column_stack(predictors), evidence[rows])[0][1])


def _find_evidence(inputs: CheckInputs, sequence: ChoiceSequence) -> Integers | None:
    """Return 1 where a row favours the first option and −1 the second, or None if unknown."""
    trials = inputs.trials
    if trials.arms != 2:
        return None
    if inputs.expected_rewards is not None:
        difference = inputs.expected_rewards[:, 0] - inputs.expected_rewards[:, 1]
        return np.sign(np.nan_to_num(difference)).astype(int)
    if not inputs.rewards_drift:
        return None
    try:
        evidence = infer_better_options(trials, compute_outcome_thresholds(trials))
    except InputError:
        return None
    # Otherwise the inferred reversals would follow the subject's own switches.
    is_symmetric = abs(_estimate_asymmetry(trials, sequence, evidence)) < _MAX_ASYMMETRY
    return evidence if is_symmetric else None


def _decode_better_options(sequence: ChoiceSequence, evidence: Integers) -> Integers:
    """Return each row's usually better option, as the Viterbi path of a two-state Markov model."""
    order = np.argsort(sequence.position, kind="stable")
    starts = np.searchsorted(sequence.position[order], np.arange(1, sequence.position.max() + 1))
    rows_by_position = np.split(order, starts)[1:]  # from the second choice of each episode
    score = evidence.astype(float)  # the best path to the first option, less that to the second
    for rows in rows_by_position:
        score[rows] += np.clip(score[sequence.previous_row[rows]], -_SWITCH_COST, _SWITCH_COST)
    better_option = (score < 0).astype(int)
    for rows in reversed(rows_by_position):
        previous = sequence.previous_row[rows]
        is_undecided = np.abs(score[previous]) <= _SWITCH_COST
        better_option[previous[is_undecided]] = better_option[rows[is_undecided]]
    return better_option


def _classify_by_offset(
    sequence: ChoiceSequence, better_option: Integers, min_count: float
) -> list[Classification]:
    """Return the rows before a reversal, and those after one. Neither passes another reversal."""
    has_previous = sequence.position > 0
    is_reversal = has_previous & (better_option != better_option[sequence.previous_row])
    if is_reversal.sum() < min_count:
        return []
    continuing_rows = np.flatnonzero(has_previous & ~is_reversal)
    # These link the rows of one phase. The extra entry maps `EXCLUDED`, which is −1, to itself.
    next_row, previous_row = np.full((2, len(better_option) + 1), EXCLUDED)
    previous_row[continuing_rows] = sequence.previous_row[continuing_rows]
    next_row[sequence.previous_row[continuing_rows]] = continuing_rows

    def assign_levels(rows: Integers, links: Integers, levels: Integers) -> Integers:
        level = np.full(len(links), EXCLUDED)
        for index in levels:
            level[rows] = index
            rows = links[rows]
        return level[:-1]

    levels_before = np.flatnonzero(_OFFSETS < 0)[::-1]
    before = assign_levels(sequence.previous_row[is_reversal], previous_row, levels_before)
    after = assign_levels(np.flatnonzero(is_reversal), next_row, np.flatnonzero(_OFFSETS >= 0))
    is_better = encode_choices(better_option, 2)
    return [Classification(before, ~is_better), Classification(after, is_better)]


def summarise_reversals(inputs: CheckInputs) -> Summary:
    """The proportion of choices of the option that a reversal makes better, by offset from it.

    Reversals come from the expected rewards if those are known, and else from the outcomes. The
    summary counts no choices, and so is not reported, if the table shows too few reversals.
    """
    sequence = ChoiceSequence(inputs.trials)
    evidence = _find_evidence(inputs, sequence)
    classifications = []
    if evidence is not None:
        better_option = _decode_better_options(sequence, evidence)
        min_count = max(_MIN_REVERSAL_COUNT, len(inputs.trials.ids) / 2)
        classifications = _classify_by_offset(sequence, better_option, min_count)
    levels = [f"trial {offset:+d}".replace("-", "−") for offset in _OFFSETS]
    classify = make_constant_classifier(*classifications)
    return Summary("reversal", "Chose the newly better option", levels, classify, 1.0 * _OFFSETS)
