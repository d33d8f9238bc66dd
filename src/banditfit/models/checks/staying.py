"""The stay probability: the proportion of choices that repeat the previous one."""

from functools import partial

import numpy as np

from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.models.checks.sequence import ChoiceSequence
from banditfit.models.checks.summary import (
    EXCLUDED,
    CheckInputs,
    Classification,
    Summary,
    encode_choices,
)

_MEASURE = "Repeated the last choice"


def find_common_states(trials: Trials) -> Integers:
    """Return the (rows, arms) state to which each first choice usually leads the row's subject."""
    state = trials.columns["state"]
    is_observed = (trials.choice != MISSED) & (state != MISSED)
    counts = np.zeros((len(trials.ids), trials.arms, state.max() + 1))
    cells = (trials.subject[is_observed], trials.choice[is_observed], state[is_observed])
    np.add.at(counts, cells, 1)
    # Subtracting the other arms' counts identifies the state of an arm that was rarely chosen.
    return (2 * counts - counts.sum(axis=1, keepdims=True)).argmax(axis=2)[trials.subject]


def _compute_win_thresholds(trials: Trials) -> Floats:
    """Return the mean reward of each row's subject and context, pooled further if constant."""
    import pandas as pd  # deferred, because a dry run imports the models

    rewards = pd.Series(trials.reward)
    by_context = rewards.groupby([trials.subject, trials.context])
    by_subject = rewards.groupby(trials.subject)
    context_varies = by_context.transform("max") > by_context.transform("min")
    subject_varies = by_subject.transform("max") > by_subject.transform("min")
    thresholds = by_context.transform("mean").where(context_varies, by_subject.transform("mean"))
    return thresholds.where(subject_varies, rewards.mean()).to_numpy()


def _classify_by_reward(
    sequence: ChoiceSequence, thresholds: Floats, trials: Trials
) -> list[Classification]:
    """Level 0 follows a win, which is a reward above its row's threshold, and level 1 a loss."""
    previous = sequence.previous_row
    is_repeat = encode_choices(trials.choice[previous], trials.arms)
    is_repeat &= trials.columns.get("offered", True)
    reward = trials.reward[previous]
    is_included = (sequence.position > 0) & ~np.isnan(reward) & is_repeat.any(axis=1)
    return [
        Classification(np.where(is_included, reward <= thresholds[previous], EXCLUDED), is_repeat)
    ]


def _classify_by_transition(
    sequence: ChoiceSequence, thresholds: Floats, common_states: Integers, trials: Trials
) -> list[Classification]:
    """Split each level of `_classify_by_reward` by a common or a rare previous transition."""
    [(level, is_repeat)] = _classify_by_reward(sequence, thresholds, trials)
    previous = sequence.previous_row
    is_rare = trials.columns["state"][previous] != common_states[previous, trials.choice[previous]]
    return [Classification(np.where(level == EXCLUDED, EXCLUDED, 2 * level + is_rare), is_repeat)]


def summarise_staying(inputs: CheckInputs) -> Summary:
    trials = inputs.trials
    classify = partial(_classify_by_reward, ChoiceSequence(trials), _compute_win_thresholds(trials))
    return Summary("staying", _MEASURE, ["after a win", "after a loss"], classify)


def summarise_staying_by_transition(inputs: CheckInputs) -> Summary:
    trials = inputs.trials
    classify = partial(
        _classify_by_transition,
        ChoiceSequence(trials),
        _compute_win_thresholds(trials),
        find_common_states(trials),
    )
    levels = ["win, common", "win, rare", "loss, common", "loss, rare"]
    return Summary("staying", _MEASURE, levels, classify)
