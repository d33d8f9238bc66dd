"""Alternative partitions of the trials into blocks and contexts."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from banditfit.data import cells
from banditfit.data.keys import combine_keys, count_combinations, is_function_of
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Remedy
from banditfit.data.lint.readings.alternative import MIN_GAIN, MIN_GAIN_IF_ENDOGENOUS, Alternative
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.names import split_words
from banditfit.data.roles import is_disabled
from banditfit.data.table import Column
from banditfit.data.trials import Integers

_MIN_TRIALS_PER_EPISODE = 4  # on average
_MAX_BLANK_FRACTION = 0.05
_MAX_FRACTION_WITHOUT_FEEDBACK = 0.05
_MIN_BALANCE_DOF = 10
_MAX_BALANCED_DISPERSION = 0.25  # of counts, relative to random sampling
_MAX_REPEAT_Z_SCORE = 1.5
_STIMULUS_WORDS = re.compile("stim(ulus)?|cue|context|pair|symbol|image")
_CONDITION_WORDS = re.compile("type|cond(ition)?|valence")
# A column that describes the response or its accuracy predicts it, but is not a cue.
_RESPONSE_WORDS = re.compile(
    "acc(uracy|urate)?|corr(ect)?|error|optimal|best|success|keys?|button|resp(onse)?|rt|choice|"
    "chosen?|picked|selected|stay|switch|prev(ious)?|outcome|feedback|reward(ed)?|confidence"
)


def propose_merged_blocks(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    column = context.parsed.columns.get("block")
    if column is None or context.options.block is not None:
        return
    if not is_function_of(sequence.block, sequence.session):
        remedies = [
            Remedy(f"'{column.name}' only marks rests or bins", {"block": "none"}),
            Remedy("each block is a new problem", {"block": column.name}),
        ]
        merged = replace(sequence, block=sequence.session)
        yield Alternative(
            merged, "values carry on from block to block", remedies, shares_traces=True
        )


def _has_balanced_counts(cell: Integers, episode: Integers) -> bool:
    """Return whether each episode's `cell` counts are far more even than random sampling gives."""
    counts = np.bincount(cell)
    cell_episode = episode[np.unique(cell, return_index=True)[1]]
    expected = (np.bincount(cell_episode, counts) / np.bincount(cell_episode))[cell_episode]
    dof = len(counts) - cell_episode.max() - 1
    chi_squared = np.sum((counts - expected) ** 2 / expected)
    return bool(dof >= _MIN_BALANCE_DOF and chi_squared < _MAX_BALANCED_DISPERSION * dof)


def _is_interleaved(label: Integers) -> bool:
    """Return whether `label` repeats on consecutive trials no more often than at random."""
    proportions = np.bincount(label) / len(label)
    max_repeat_rate = proportions @ proportions + _MAX_REPEAT_Z_SCORE / np.sqrt(len(label))
    return bool(np.mean(label[1:] == label[:-1]) <= max_repeat_rate)


def _is_scheduled(name: str, label: Integers, sequence: ChoiceSequence) -> bool:
    """Return whether `label` has two of: a cue's name, balanced counts, and interleaving."""
    cell = combine_keys(sequence.episode, label)
    if is_function_of(sequence.choice, cell):
        return False
    is_interleaved = _is_interleaved(label)
    # Consecutive conditions are confounded with time, so their names are not evidence.
    patterns = (_STIMULUS_WORDS, _CONDITION_WORDS) if is_interleaved else (_STIMULUS_WORDS,)
    has_cue_name = any(x.fullmatch(word) for x in patterns for word in split_words(name))
    return sum([_has_balanced_counts(cell, sequence.episode), has_cue_name, is_interleaved]) >= 2


def _can_split_episodes(label: Integers, sequence: ChoiceSequence) -> bool:
    """Return whether `label` could be a context or a block that was overlooked."""
    if count_combinations(sequence.episode, label) * _MIN_TRIALS_PER_EPISODE > len(label):
        return False
    if is_function_of(label, combine_keys(sequence.episode, sequence.choice)):
        return False  # as for whether a deck is good or bad
    # A phase without feedback can only show what was learned in another phase.
    lacks_feedback = np.bincount(label, np.isfinite(sequence.reward)) == 0
    return bool(lacks_feedback[label].mean() <= _MAX_FRACTION_WITHOUT_FEEDBACK)


def _propose_split(
    context: LintContext, sequence: ChoiceSequence, column: Column
) -> Alternative | None:
    """Return the partition by `column`, unless it is implausible or an option rules it out."""
    label = np.unique(cells.normalise_labels(column), return_inverse=True)[1][
        column.codes[sequence.rows]
    ]
    if not _can_split_episodes(label, sequence):
        return None
    name = column.name
    options = context.options
    run = combine_keys(sequence.block, label)
    if np.count_nonzero(np.diff(run)) == run.max():  # no label recurs
        if options.block is not None or is_disabled(options.context):
            return None
        split = replace(sequence, block=run)
        hypothesis = f"values start afresh with each '{name}'"
        remedies = [
            Remedy("they do", context.extend_role("block", name)),
            Remedy("learning carries on", context.extend_role("block")),
        ]
        if "trial" not in context.parsed.columns and "subject" in context.parsed.columns:
            remedies.append(
                Remedy(f"each '{name}' has other people", context.extend_role("subject", name))
            )
    else:
        if options.context is not None:
            return None
        split = replace(sequence, context=combine_keys(sequence.context, label))
        hypothesis = f"each '{name}' has values of its own"
        remedies = [
            Remedy(
                "it is known before the choice, and identifies the problem",
                context.extend_role("context", name),
            ),
            Remedy("it does not", context.extend_role("context")),
        ]
    is_scheduled = _is_scheduled(name, label, sequence)
    min_gain = MIN_GAIN if is_scheduled else MIN_GAIN_IF_ENDOGENOUS
    return Alternative(split, hypothesis, remedies, min_gain, shares_traces=not is_scheduled)


def propose_splits(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    if "choice2" in context.parsed.extra_columns:  # most other columns depend on the first choice
        return
    for column in context.trial_level_columns:
        if any(map(_RESPONSE_WORDS.fullmatch, split_words(column.name))):
            continue
        if cells.flag_blanks(column).mean() >= _MAX_BLANK_FRACTION:
            continue
        if alternative := _propose_split(context, sequence, column):
            yield alternative
