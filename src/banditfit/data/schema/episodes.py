"""Each row's subject, session, block and context. An episode is one combination of these."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.keys import are_unique, combine_keys
from banditfit.data.names import normalise_name
from banditfit.data.options import Reading
from banditfit.data.roles import FALLBACK_NAMES, USUAL_NAMES, is_disabled, select_role
from banditfit.data.schema.order import number_runs, sort_trials
from banditfit.data.table import BoolMask, Column, Table
from banditfit.data.trials import Floats, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

MAX_SUBJECTS = 100_000
_MIN_USUAL_ROW_COUNT = 10  # of some label, for a label with one row to get a warning


class Episodes(NamedTuple):
    """Codes for the table's rows in their original order."""

    subject: Integers
    session: Integers
    block: Integers
    context: Integers
    ids: list[str]
    sessions: list[str] | None
    warnings: list[str]

    def label_sessions(self) -> Integers:
        """Return a code that is unique to each subject and session."""
        return combine_keys(self.subject, self.session)

    def label_blocks(self) -> Integers:
        return combine_keys(self.subject, self.session, self.block)

    def label_episodes(self) -> Integers:
        return combine_keys(self.subject, self.session, self.block, self.context)

    def number_blocks(self, order: Integers) -> Integers:
        """Return each subject's blocks counted from 0, in `order`. A session starts a block."""
        return number_runs(self.subject[order], combine_keys(self.session, self.block)[order])


class Timeline(NamedTuple):
    order: Integers  # the rows, by subject and time
    trial_number: Floats | None
    run: Integers  # the block, or whatever else restarts the trial numbers


def _encode_filled(
    column: Column, subject: Integers, has_choice: BoolMask
) -> tuple[Integers, list[str]]:
    """A missed trial without a label gets that of the subject's previous row."""
    codes, labels = cells.encode_labels(column, is_optional=~has_choice)
    is_blank = cells.flag_blanks(column)
    if is_blank.any():
        by_subject = pd.Series(codes).mask(is_blank).groupby(subject)
        codes = by_subject.ffill().fillna(by_subject.bfill()).fillna(0).to_numpy(np.int64)
    return codes, labels


def _encode_subjects(column: Column) -> tuple[Integers, list[str]]:
    # NA may be a subject's initials, if the other IDs are letters too.
    are_initials = all(text.isalpha() for text in column.texts) and len(column.texts) > 1
    is_blank = cells.flag_blanks(column)
    if is_blank.any() and not are_initials:
        option = format_option_name("where")
        problem = f"is not an ID: every trial needs one. Exclude other rows with {option}."
        raise InputError(column.format_cell_error(int(is_blank.argmax()), problem))
    if len(column.texts) > MAX_SUBJECTS:
        raise InputError(f"The limit is {MAX_SUBJECTS:,} subjects.")
    return cells.encode_labels(column, is_id=True)


def read_episodes(columns: Mapping[str, Column], has_choice: BoolMask) -> Episodes:
    zeros = np.zeros(len(has_choice), np.int64)
    subject, ids = _encode_subjects(columns["subject"]) if "subject" in columns else (zeros, ["1"])
    codes_by_role = {}
    sessions = None
    warnings = []
    for role in ("session", "block", "context"):
        keys = [zeros]
        for column in select_role(columns, role):
            codes, labels = _encode_filled(column, subject, has_choice)
            keys.append(codes)
            if role == "session":
                sessions = labels
            counts = np.bincount(codes)
            if counts.min() == 1 and counts.max() >= _MIN_USUAL_ROW_COUNT:
                row = int(np.argmax(codes == counts.argmin()))
                problem = f"makes a {role} of one row; check it."
                warnings.append(column.format_cell_error(row, problem))
        codes_by_role[role] = combine_keys(*keys)
    return Episodes(subject, **codes_by_role, ids=ids, sessions=sessions, warnings=warnings)


def find_trial_counter(
    table: Table, used_indices: Collection[int], episodes: Episodes
) -> int | None:
    """Return a column such as `round`, if it has a unique number for each trial of an episode."""
    for index, name in enumerate(table.header):
        if normalise_name(name) in FALLBACK_NAMES["trial"] and index not in used_indices:
            number = cells.coerce_numbers(table.get_column(index))
            if np.isfinite(number).all() and are_unique(episodes.label_episodes(), number):
                return index
    return None


def _parse_trial_numbers(column: Column) -> Floats:
    advice = f"Pass {format_options(trial='none')} to use the order of the rows."
    number = cells.parse_numbers(column, advice)
    if np.isnan(number).any():
        problem = f"is not a trial number. Exclude other rows with {format_option_name('where')}."
        raise InputError(column.format_cell_error(int(np.isnan(number).argmax()), problem))
    return number


def _list_disabled_keys(
    table: Table, columns: Mapping[str, Column], subject: Integers, options: Reading
) -> list[Integers]:
    """Files, sessions and blocks that do not reset values can still restart the trial numbers."""
    keys = [table.part_codes] if is_disabled(options.block) else []
    used_names = {column.name for column in columns.values()}
    for role in ("session", "block"):
        indices = [i for i, x in enumerate(table.header) if normalise_name(x) in USUAL_NAMES[role]]
        if not indices or not is_disabled(getattr(options, role)):
            continue
        if table.header[indices[0]] not in used_names:
            column = table.get_column(indices[0])
            keys.append(_encode_filled(column, subject, np.zeros(len(subject), bool))[0])
    return keys


def read_timeline(
    table: Table, columns: Mapping[str, Column], episodes: Episodes, options: Reading
) -> Timeline:
    number = _parse_trial_numbers(columns["trial"]) if "trial" in columns else None
    run = episodes.block
    if number is not None and not are_unique(episodes.label_episodes(), number):
        run = combine_keys(*_list_disabled_keys(table, columns, episodes.subject, options), run)
    keys = [episodes.subject, episodes.session, run, episodes.context]
    has_numbered_sessions = all(cells.parse_number(x) is not None for x in episodes.sessions or ())
    clock = np.arange(len(run), dtype=float) if number is None else number
    return Timeline(sort_trials(keys, clock, has_numbered_sessions), number, run)
