"""Tasks in which only some of the options are on offer on each trial."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.keys import combine_keys
from banditfit.data.messages import quote_names
from banditfit.data.names import split_words
from banditfit.data.options import Reading
from banditfit.data.schema.arms import Choices
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import MAX_ARMS, MISSED, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

_MAX_OFFER_COLUMNS = 4
_MAX_CANDIDATE_COLUMNS = 20
_MAX_CHANCE_PROBABILITY = 0.1  # that unrelated columns always contain the choice


def _read_offer_labels(columns: Sequence[Column]) -> np.ndarray:
    """Return the (rows, positions) labels on offer. A single column lists them, as in `A,B`."""
    if len(columns) > 1:
        return np.column_stack([cells.get_row_labels(column) for column in columns])
    lists = [re.findall(r"[^\s,;|/\[\]'\"]+", text) or [""] for text in columns[0].texts]
    labels = pd.DataFrame(lists).fillna("").map(cells.normalise_label)
    return labels.to_numpy(object)[columns[0].codes]


def _map_positions(
    labels: np.ndarray, columns: Sequence[Column], width: int, arms: list[str], options: Reading
) -> dict[str, int]:
    """Return the position that each choice label selects, for those that are not options."""
    if options.positions and len(options.positions) != width:
        raise InputError(f"{format_option_name('positions')} needs {width} labels, one for each.")
    declared = options.positions or (options.arms if isinstance(options.arms, list) else [])
    declared = [cells.normalise_label(label) for label in declared]
    if options.positions or (len(declared) == width and set(declared) != set(arms)):
        return {label: position for position, label in enumerate(declared)}
    positions = {}
    for label in set(labels) - set(arms):  # such as `left`, for the column `stim_left`
        matches = [i for i, column in enumerate(columns) if label in split_words(column.name)]
        if len(matches) == 1:
            positions[label] = matches[0]
    return positions


def read_offered_choices(
    column: Column,
    has_choice: BoolMask,
    offer_columns: Sequence[Column],
    block: Integers,
    options: Reading,
) -> Choices:
    """Return the choices in `column`, each of which names an option on offer or its position."""
    offers = _read_offer_labels(offer_columns)
    labels = cells.normalise_labels(column)
    arms = cells.sort_naturally(set(pd.unique(offers[has_choice].ravel())) - {""})
    names = quote_names(offer.name for offer in offer_columns)
    chosen = labels[column.codes]
    positions = _map_positions(labels, offer_columns, offers.shape[1], arms, options)
    for label, position in positions.items():
        chosen = np.where((labels == label)[column.codes], offers[:, position], chosen)
    is_chosen = (offers == chosen[:, None]) & (offers != "")
    is_invalid = has_choice & ~is_chosen.any(axis=1)
    if is_invalid.any():
        problem = (
            f"is not among the options in {names}. If choices are positions, list them in the "
            f"order of those columns, as in {format_options(positions='f,j')}. If this one marks a "
            f"missed trial, declare it with {format_option_name('missing')}."
        )
        raise InputError(column.format_cell_error(int(is_invalid.argmax()), problem))

    offered_arms = pd.Index(arms).get_indexer(offers.ravel()).reshape(offers.shape)
    # A timeout is scored on the options that it had, if its row lists them.
    is_listed = has_choice | ((offered_arms >= 0).sum(axis=1) >= 2)
    rows, columns = np.nonzero((offered_arms >= 0) & is_listed[:, None])
    arm = offered_arms[rows, columns]
    note = None
    if len(arms) > MAX_ARMS:  # no value outlives its block, so blocks can reuse arm indices
        arm = combine_keys(block[rows], arm)
        arm -= pd.Series(arm).groupby(block[rows]).transform("min").to_numpy()
        arms = [str(index + 1) for index in range(arm.max() + 1)]
        note = "Each block's options are numbered in alphabetical order"
    if not 2 <= len(arms) <= MAX_ARMS:
        raise InputError(f"There are {len(arms)} options in {names}; it must be 2 to {MAX_ARMS}.")
    offered = np.repeat(~is_listed[:, None], len(arms), axis=1)
    offered[rows, arm] = True
    choice = np.full(len(has_choice), MISSED)
    is_choice = is_chosen[rows, columns] & has_choice[rows]
    choice[rows[is_choice]] = arm[is_choice]
    return Choices(choice, arms, offered, note)


def find_offer_columns(choice: Column, candidates: Mapping[int, Column]) -> list[int]:
    """Return the `candidates` of which exactly one always equals the choice, if there are such."""
    choice_labels = cells.normalise_labels(choice)
    arms = pd.Index(pd.unique(choice_labels))
    if len(arms) < 3:
        return []
    chosen = arms.get_indexer(choice_labels)[choice.codes]
    matches = {}
    for index, column in candidates.items():
        if 1 < len(column.texts) <= 4 * len(arms):
            is_match = arms.get_indexer(cells.normalise_labels(column))[column.codes] == chosen
            if is_match.any() and not is_match.all():
                matches[index] = is_match
    for count in range(2, min(len(arms) - 1, _MAX_OFFER_COLUMNS) + 1):
        if (count / len(arms)) ** len(chosen) >= _MAX_CHANCE_PROBABILITY:
            break
        for indices in combinations(list(matches)[:_MAX_CANDIDATE_COLUMNS], count):
            if (np.sum([matches[index] for index in indices], axis=0) != 1).any():
                continue
            pairs = combinations([cells.get_row_labels(candidates[i]) for i in indices], 2)
            if all(((first != second) | (first == "")).all() for first, second in pairs):
                return list(indices)
    return []
