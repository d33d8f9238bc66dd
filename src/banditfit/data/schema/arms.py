"""Mapping choice labels to the task's arms."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.messages import format_list
from banditfit.data.schema.episodes import Episodes
from banditfit.data.schema.option_sets import OptionSets, find_option_sets
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import MAX_ARMS, MISSED, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

MISSING_CODES = ("-1", "-9", "-99", "-999", "99", "999", "9999")
_MIN_KEY_CODE = 10  # numbers from here up identify keys or pictures, and do not count arms
_MIN_SUBJECTS_PER_SET = 5  # to establish that sets really differ in size

type DeclaredArms = int | Sequence[str] | None


class Choices(NamedTuple):
    choice: Integers  # each row's arm, or `MISSED`
    arms: list[str]
    offered: BoolMask | None = None  # (rows, arms), unless all arms are always on offer
    note: str | None = None
    has_inferred_arms: bool = False  # the arms are simply the labels that occur


def list_arms(labels: list[str], declared: DeclaredArms = None) -> list[str]:
    """Return the arms that the sorted `labels` imply. Numbered arms have no gaps."""
    if declared is not None and not isinstance(declared, int):
        return [cells.normalise_label(label) for label in declared]
    count = declared or max(len(labels), 2)
    if all(re.fullmatch(r"-?\d+", label) for label in labels):
        numbers = sorted(map(int, labels))
        is_complete = declared == len(labels) and numbers[0] >= 0
        is_signed_pair = count == 2 and numbers == [-1, 1]
        if not (numbers[0] >= _MIN_KEY_CODE or is_complete or is_signed_pair):
            first = 0 if 0 in numbers and not (declared and declared in numbers) else 1
            return [str(first + offset) for offset in range(count)]
    return [*labels, *(f"unchosen{i + 1}" for i in range(count - len(labels)))]


def find_invalid_label(labels: list[str], arms: list[str]) -> str:
    """Return one of the `labels` that is not in `arms`, preferring a missing-value code."""
    invalid_labels = [label for label in labels if label not in arms]
    return next((label for label in invalid_labels if label in MISSING_CODES), invalid_labels[0])


def _map_option_sets(
    column: Column, has_choice: BoolMask, sets: OptionSets, subject: Integers, declared: int | None
) -> Choices:
    """Each set's options become arms 1, 2 and so on. Sets of several sizes need `offered`."""
    arm_count = declared or int(sets.sizes.max())
    if arm_count > MAX_ARMS:
        raise InputError(f"Column '{column.name}' has more arms than the limit of {MAX_ARMS}.")
    sizes = np.where(sets.sizes > 1, sets.sizes, arm_count)[sets.set_index]
    offered = None
    if not declared and sizes.min() < arm_count:
        subject_count = pd.Series(subject).groupby(sets.set_index).nunique().min()
        options = pd.Series(sets.option_index).groupby([sets.set_index, sets.option_index])
        frequencies = options.transform("size")
        if not (sets.is_shared and _MIN_SUBJECTS_PER_SET <= subject_count <= frequencies.min()):
            row = np.flatnonzero(has_choice)[frequencies.where(sizes == arm_count).idxmin()]
            problem = (
                f"makes {arm_count} options in its block or context, but others have "
                f"{sizes.min()}. Correct it if it is a typo; pass "
                f"{format_options(arms=str(arm_count))} if that many were always on offer; or else "
                f"name the columns that list the options with {format_option_name('offered')}."
            )
            raise InputError(column.format_cell_error(int(row), problem))
        offered = np.ones((len(has_choice), arm_count), bool)
        offered[has_choice] = np.arange(arm_count) < sizes[:, None]
    choice = np.full(len(has_choice), MISSED)
    choice[has_choice] = sets.option_index
    note = "Blocks or contexts have options of their own, which are numbered in alphabetical order"
    return Choices(choice, [str(arm + 1) for arm in range(arm_count)], offered, note)


def _validate_declared_arms(
    column: Column, chosen: list[str], arms: list[str], declared: DeclaredArms, missing: list[str]
) -> None:
    labels = cells.normalise_labels(column)
    if not set(chosen) <= set(arms):
        label = find_invalid_label(chosen, arms)
        problem = f"is not one of the arms {format_list(arms, 20)}."
    elif isinstance(declared, int) and len(arms) > declared:
        label = min(arms, key=lambda arm: (labels == arm)[column.codes].sum())
        problem = f"is one of {len(arms)} different choices, but there are {declared} arms."
    else:
        return
    option = format_options(missing=",".join([*missing, label]))
    problem += f" If it marks a missed trial, pass {option}."
    raise InputError(column.format_cell_error(column.find_first_row(labels == label), problem))


def read_labelled_choices(
    column: Column,
    has_choice: BoolMask,
    episodes: Episodes,
    declared: DeclaredArms,
    missing: list[str],
) -> Choices:
    """Return the choices in `column`, whose labels are arms, or an episode's own options."""
    labels = cells.normalise_labels(column)
    chosen = cells.sort_naturally(labels[np.unique(column.codes[has_choice])])
    if declared is None or (isinstance(declared, int) and declared < len(chosen)):
        label = pd.Index(chosen).get_indexer(labels)[column.codes][has_choice]
        subject = episodes.subject[has_choice]
        sets = find_option_sets(label, subject, episodes.label_episodes()[has_choice])
        if sets and sets.sizes.max() <= (declared or np.inf):
            return _map_option_sets(column, has_choice, sets, subject, declared)
    if len(chosen) > MAX_ARMS:
        raise InputError(
            f"Column '{column.name}' has {len(chosen)} different values, and the limit is "
            f"{MAX_ARMS} arms. If it does not hold the choices, name the column that does with "
            f"{format_option_name('choice')}."
        )
    arms = list_arms(chosen, declared)
    if declared is not None:
        _validate_declared_arms(column, chosen, arms, declared, missing)
    elif not set(chosen) <= set(arms):
        arms = chosen  # lint reports the gap
    choice = np.where(has_choice, pd.Index(arms).get_indexer(labels)[column.codes], MISSED)
    return Choices(choice, arms, has_inferred_arms=declared is None)
