"""Checks for tasks in which the options on offer, or their positions, change between trials."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.keys import count_combinations
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.messages import format_list, quote_names
from banditfit.data.names import normalise_name, split_words
from banditfit.data.table import Column
from banditfit.data.trials import MAX_ARMS

_PAIR_NAMES = ("pair", "stimpair", "stimuluspair", "stimuli", "cue", "condition")
_MIN_TRIALS_FOR_SCHEDULE = 50
_MAX_FREQUENCY_RATIO = 1.25  # between the pairs of a schedule
_MIN_Z_SCORE = 2

_LEFT_AND_RIGHT_LABELS = [
    tuple(pair.split(","))
    for pair in [
        "left,right",
        "l,r",
        "arrowleft,arrowright",
        "37,39",
        "f,j",
        "d,k",
        "s,k",
        "e,i",
        "z,m",
        "q,p",
    ]
]
_SIDE_WORDS = (("left", "right"), ("l", "r"))
_STIMULUS_WORDS = {"stim", "stimulus", "image", "img", "picture", "symbol", "option", "shape"}
_STIMULUS_WORDS |= {"fractal", "arm", "bandit"}
_MIN_MOVE_FRACTION = 0.2  # of trials on which a position's stimulus changes
_MAX_CANDIDATE_COLUMNS = 20


class SideMapping(NamedTuple):
    """A reading in which each choice label is a position, and a column gives its stimulus."""

    labels: tuple[str, ...]
    columns: tuple[Column, ...]  # one for each of `labels`

    def relabel_choices(self, sequence: ChoiceSequence, arms: list[str]) -> ChoiceSequence:
        """Return `sequence`, whose choices index `arms`, with the stimuli as its arms."""
        labels = np.column_stack([cells.get_row_labels(x)[sequence.rows] for x in self.columns])
        stimuli = pd.factorize(labels.ravel())[0].reshape(labels.shape)
        rows = np.arange(len(stimuli))
        position = pd.Index(self.labels).get_indexer(pd.Index(arms))[sequence.choice]
        offered = np.zeros((len(rows), stimuli.max() + 1), bool)
        offered[rows[:, None], stimuli] = True
        choice = stimuli[rows, position]
        return replace(sequence, choice=choice, offered=offered, arm_count=offered.shape[1])

    def list_remedies(self) -> list[Remedy]:
        names = ",".join(column.name for column in self.columns)
        pairs = [
            f"'{x}' selects '{y.name}'" for x, y in zip(self.labels, self.columns, strict=True)
        ]
        return [
            Remedy(" and ".join(pairs), {"offered": names, "positions": ",".join(self.labels)}),
            Remedy("values belong to the positions", {"offered": "none"}),
        ]


def can_have_offers(context: LintContext) -> bool:
    return context.options.offered is None and context.parsed.choices.offered is None


def _is_scheduled_pair(column: Column, sequence: ChoiceSequence, min_option_count: int) -> bool:
    """A class of arms, such as the good decks, would recur as the choices do; a pair does not."""
    is_consecutive = sequence.position[1:] > 0
    is_repeat = (column.codes[1:] == column.codes[:-1])[is_consecutive]
    if len(is_repeat) < _MIN_TRIALS_FOR_SCHEDULE or not is_repeat.any():
        return False
    counts = np.bincount(column.codes)
    margin = _MIN_Z_SCORE / np.sqrt(len(is_repeat))
    is_stay = (sequence.choice[1:] == sequence.choice[:-1])[is_consecutive][is_repeat]
    return bool(
        counts.max() <= _MAX_FREQUENCY_RATIO * counts.min()
        and is_repeat.mean() <= 1 / len(counts) + margin
        and is_stay.mean() > 1 / min_option_count + margin
    )


def find_ignored_pairs(context: LintContext) -> Iterator[Finding]:
    """Each label of a column has its own choices, and occurs regardless of what was chosen."""
    options = context.options
    if not can_have_offers(context) or options.context is not None or options.arms is not None:
        return
    sequence = context.sequence
    first_rows = np.unique(sequence.choice, return_index=True)[1]
    for column in context.trial_level_columns:
        if not 2 <= len(column.texts) <= len(first_rows) // 2:
            continue
        if count_combinations(column.codes, sequence.choice) > len(first_rows):
            continue
        option_count = int(np.bincount(column.codes[first_rows]).min())
        has_pair_name = normalise_name(column.name) in _PAIR_NAMES
        if option_count >= 2 and (
            has_pair_name or _is_scheduled_pair(column, sequence, option_count)
        ):
            labels = format_list(cells.sort_naturally(column.texts))
            yield Finding(
                f"Each value of '{column.name}' ({labels}) has choices of its own, but all "
                f"{len(first_rows)} would be treated as on offer on every trial.",
                [
                    Remedy(
                        "it names the options shown", context.extend_role("context", column.name)
                    ),
                    Remedy("all were always on offer", context.extend_role("context")),
                ],
            )
            return


def _can_be_stimuli(columns: tuple[Column, ...]) -> bool:
    """Return whether the same labels move between `columns`, and never fill two at once."""
    first_labels, second_labels = (set(cells.normalise_labels(column)) for column in columns[:2])
    if "" in first_labels | second_labels or len(first_labels & second_labels) < 2:
        return False
    first, second = map(cells.get_row_labels, columns[:2])
    return bool((first != second).all() and np.mean(first[1:] != first[:-1]) > _MIN_MOVE_FRACTION)


def list_stimulus_pairs(context: LintContext) -> Iterator[tuple[Column, ...]]:
    """Yield the pairs of unused columns that could hold the stimuli at two positions."""
    columns = [column for column in context.trial_level_columns if len(column.texts) <= MAX_ARMS]
    yield from filter(_can_be_stimuli, combinations(columns[:_MAX_CANDIDATE_COLUMNS], 2))


def _list_named_columns(
    context: LintContext, sides: tuple[str, ...]
) -> Iterator[tuple[Column, ...]]:
    """Yield sets of columns such as `stim_left` and `stim_right`, in the order of `sides`."""
    by_stem: dict[frozenset[str], dict[str, Column]] = {}
    for column in context.trial_level_columns:
        words = split_words(column.name)
        side = words.intersection(sides)
        is_text = cells.parse_number(column.texts[0]) is None
        if len(side) == 1 and (words & _STIMULUS_WORDS or words == side or is_text):
            by_stem.setdefault(words - side, {})[min(side)] = column
    for columns in by_stem.values():
        if len(columns) == len(sides) and _can_be_stimuli(
            ordered := tuple(map(columns.__getitem__, sides))
        ):
            yield ordered


def _list_named_mappings(context: LintContext) -> Iterator[SideMapping]:
    arms = tuple(context.parsed.choices.arms)
    for columns in _list_named_columns(context, arms):
        # With stimuli 1 and 2 in `stim_1` and `stim_2`, the choice may well be the stimulus.
        if set(arms).isdisjoint(cells.normalise_labels(columns[0])):
            yield SideMapping(arms, columns)
    if len(arms) != 2:
        return
    keys = next((pair for pair in _LEFT_AND_RIGHT_LABELS if set(pair) == set(arms)), None)
    for sides in _SIDE_WORDS:
        for columns in _list_named_columns(context, sides):
            if keys:
                yield SideMapping(keys, columns)
            elif set(cells.normalise_labels(columns[0])) != set(arms):
                yield max(
                    (SideMapping(labels, columns) for labels in (arms, arms[::-1])),
                    key=lambda x: round(
                        x.relabel_choices(context.sequence, list(arms)).win_stay_score, 6
                    ),
                )


def find_sides_as_arms(context: LintContext) -> Iterator[Finding]:
    """The choices are positions, while the stimuli, to which values belong, change position."""
    if not can_have_offers(context) or context.needs.go or context.options.go:
        return
    if mapping := next(_list_named_mappings(context), None):
        yield Finding(
            f"Column '{context.parsed.columns['choice'].name}' may hold a position, and "
            f"{quote_names(x.name for x in mapping.columns)} show that the options move.",
            mapping.list_remedies(),
        )
