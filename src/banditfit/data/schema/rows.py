"""Reducing the rows that experiment software logs to one row for each trial."""

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.keys import are_unique, combine_keys
from banditfit.data.names import normalise_name
from banditfit.data.schema.assignment import Roles
from banditfit.data.schema.where import filter_rows
from banditfit.data.table import BoolMask, Table
from banditfit.data.trials import Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

# The columns in which jsPsych, BIDS, lab.js, Gorilla and E-Prime record a row's type of event.
EVENT_TYPE_NAMES = (
    *("trialtype", "eventtype", "event", "task"),
    *("trialpart", "sender", "zonetype", "procedure"),
)
_SUMMARY_LABELS = ("total", "totals", "grandtotal", "sum", "mean", "average")
_LOOP_COUNTER_SUFFIXES = ("thisn", "thistrialn", "thisrepn")  # PsychoPy's
_MIN_SEPARATE_OUTCOMES = 10


def _flag_filled(table: Table, index: int) -> BoolMask:
    column = table.get_column(index)
    return (cells.normalise_labels(column) != "")[column.codes]


def _get_outcome_index(roles: Roles) -> int:
    return roles["reward"] if "reward" in roles else roles["paying_option"]


def _fill_ids(table: Table, roles: Roles) -> Table:
    """An ID that is logged once, on a row of its own, applies to the adjacent trials."""
    column = table.get_column(roles["subject"])
    has_id = ~cells.flag_blanks(column)
    if has_id.all():
        return table
    has_outcome = _flag_filled(table, _get_outcome_index(roles))
    source_rows = np.where(has_id, np.arange(len(has_id)), np.nan)
    for rows in pd.Series(has_id).groupby(table.part_codes).indices.values():
        id_rows = rows[has_id[rows]]
        trial_rows = rows[has_outcome[rows]]
        if not (len(id_rows) and len(trial_rows)):
            continue
        if pd.Index(column.codes[id_rows[has_outcome[id_rows]]]).has_duplicates:
            continue  # this part has an ID on each trial, so a blank is an error
        sources = pd.Series(source_rows[rows])
        if id_rows[0] <= trial_rows[0] or len(set(column.codes[id_rows])) == 1:
            source_rows[rows] = sources.ffill().bfill()
        elif id_rows[-1] >= trial_rows[-1]:
            source_rows[rows] = sources.bfill()
    is_filled = ~has_id & ~np.isnan(source_rows)
    source_rows = np.where(is_filled, source_rows, np.arange(len(has_id)))
    table = table.copy_cells({roles["subject"]: source_rows.astype(int)})
    if not is_filled[has_outcome].any():
        return table
    return table.add_note("IDs were taken from the rows that have one")


def _label_trials(
    table: Table, roles: Roles, has_choice: BoolMask, has_outcome: BoolMask
) -> Integers:
    """Return each row's trial: by a shared number, or else as a choice and the next reward."""
    keys = [table.get_column(roles[x]).codes for x in ("subject", "session") if x in roles]
    run = combine_keys(table.part_codes, *keys)
    is_event = has_choice | has_outcome
    if "trial" in roles and _flag_filled(table, roles["trial"])[is_event].all():
        numbered = combine_keys(run, table.get_column(roles["trial"]).codes)
        consecutive = np.cumsum(np.diff(numbered, prepend=-1) != 0)
        for trial in (numbered, consecutive):
            has_one_of_each = are_unique(trial[has_choice]) and are_unique(trial[has_outcome])
            if has_one_of_each and not are_unique(trial[is_event]):
                return trial
    order = np.argsort(run, kind="stable")
    is_choice = pd.Series(np.where(is_event, has_choice, np.nan)[order]).groupby(run[order])
    if (is_choice.first() == 0).all() and (is_choice.last() == 1).all():
        raise InputError(
            "Choices and rewards are on separate rows, and a reward comes first. Name the column "
            f"that pairs them with {format_option_name('trial')}."
        )
    follows_choice = is_choice.ffill().shift().to_numpy() == 1
    is_start = np.diff(run[order], prepend=-1) != 0
    is_start |= np.roll(has_outcome[order], 1) | (has_choice[order] & follows_choice)
    return np.cumsum(is_start)[np.argsort(order)]


def _merge_events(table: Table, roles: Roles, has_choice: BoolMask, has_outcome: BoolMask) -> Table:
    """Keep each choice's row, and fill its blanks from the trial's other rows."""
    trial = _label_trials(table, roles, has_choice, has_outcome)
    all_rows = np.arange(len(trial))
    by_priority = np.lexsort((-all_rows, ~has_outcome, ~has_choice, trial))

    def find_source_rows(candidates: Integers) -> Integers:
        trials, first_indices = np.unique(trial[candidates], return_index=True)
        sources = np.full(trial.max() + 1, -1)
        sources[trials] = candidates[first_indices]
        return np.where(sources[trial] < 0, all_rows, sources[trial])

    source_rows = {
        index: find_source_rows(by_priority[_flag_filled(table, index)[by_priority]])
        for index in range(len(table.header))
    }
    is_kept = (find_source_rows(by_priority) == all_rows) & (has_choice | has_outcome)
    table = table.copy_cells(source_rows).select_rows(is_kept)
    return table.add_note("Each choice was joined with the reward on a row of its own")


def _validate_pairing(
    table: Table, roles: Roles, has_choice: BoolMask, has_outcome: BoolMask
) -> None:
    """If rewards are mostly on separate rows, one beside a choice is an error or a placeholder."""
    reward = table.get_column(_get_outcome_index(roles))
    has_both = has_choice & has_outcome
    is_separate = has_outcome & ~has_choice
    if is_separate.sum() < max(_MIN_SEPARATE_OUTCOMES, 0.5 * has_choice.sum()):
        return
    if len(set(reward.codes[is_separate])) < 2:
        return
    if has_both.sum() < 0.5 * has_choice.sum() or len(set(reward.codes[has_both])) == 1:
        problem = (
            "is on a row with a choice, though the rewards are mostly on rows of their own, so "
            f"they cannot be paired. Blank it, or exclude it with {format_option_name('where')}."
        )
        raise InputError(reward.format_cell_error(int(has_both.argmax()), problem))


def _flag_non_trials(
    table: Table, roles: Roles, has_choice: BoolMask, has_outcome: BoolMask
) -> BoolMask:
    """Flag the rows without a choice that lack a field of every trial, or have another type."""
    mask = np.zeros(len(has_choice), bool)
    for index in {0, roles.get("subject", 0)}:
        column = table.get_column(index)
        mask |= np.isin(list(map(normalise_name, column.texts)), _SUMMARY_LABELS)[column.codes]
    key_indices = [roles.get(role) for role in ("subject", "trial")]
    for index, name in enumerate(map(normalise_name, table.header)):
        if index in key_indices or name.endswith(_LOOP_COUNTER_SUFFIXES):
            is_filled = _flag_filled(table, index)
            mask |= ~is_filled & is_filled[has_choice].all()
        elif name in EVENT_TYPE_NAMES or index == roles.get("block"):
            column = table.get_column(index)
            is_other_type = ~np.isin(column.codes, column.codes[has_choice | has_outcome])
            mask |= is_other_type & (name in EVENT_TYPE_NAMES or cells.flag_blanks(column))
    return mask & ~has_choice


def select_trial_rows(
    table: Table, roles: Roles, where: str | None, covariates: Table | None
) -> Table:
    """Return `table` with one row for each trial, and a note of each change."""
    if "subject" in roles:
        table = _fill_ids(table, roles)
    if where:
        table = filter_rows(table, where, roles, covariates)
    has_choice = _flag_filled(table, roles["choice"])
    if has_choice.all() or not has_choice.any():
        return table
    has_outcome = _flag_filled(table, _get_outcome_index(roles))
    if has_outcome.any() and not (has_choice & has_outcome).any():
        return _merge_events(table, roles, has_choice, has_outcome)
    _validate_pairing(table, roles, has_choice, has_outcome)
    is_other = _flag_non_trials(table, roles, has_choice, has_outcome)
    if not is_other.any():
        return table
    note = f"Rows left out as not being trials: {is_other.sum():,}"
    return table.select_rows(~is_other).add_note(note)
