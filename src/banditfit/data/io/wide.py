"""Reshaping a wide layout, with a row for each subject and numbered columns, to a long one."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.io import limits
from banditfit.data.io.concatenation import drop_empty_rows
from banditfit.data.io.parts import Part
from banditfit.data.io.sheet import (
    MIN_NUMBERED_COLUMNS,
    Sheet,
    find_role_column,
    is_headerless,
    split_numbered_name,
)
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns, normalise_name
from banditfit.data.roles import RoleMatcher
from banditfit.data.table import Table
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name


class _WidePart(NamedTuple):
    part: Part
    table: Table
    matrices: dict[str, np.ndarray]  # (subjects, trials) cells, by stem
    trial_numbers: list[int]
    constant_indices: list[int]  # the columns that are not numbered by trial
    id_index: int | None
    ids: list[str]  # the row names or, if there are none, the row positions


def _get_header(part: Part) -> list[str]:
    """The stem of a matrix without a header is the name of its variable or file."""
    if not is_headerless(part.sheet.header):
        return part.sheet.header
    name = part.sheet.name or PurePosixPath(part.name).name
    stem = (split_numbered_name(name) or (name,))[0]
    return [f"{stem}_{number}" for number in part.sheet.header]


def _group_columns(header: Sequence[str], location: str) -> dict[str, dict[int, int]]:
    """Return the column index of each number, by stem, for the stems with several numbers."""
    spellings: dict[str, str] = {}
    groups: dict[str, dict[int, int]] = {}
    for index, name in enumerate(header):
        if numbered_name := split_numbered_name(name):
            stem, number = numbered_name
            group = groups.setdefault(spellings.setdefault(normalise_name(stem), stem), {})
            if number in group:
                raise InputError(f"In {location}, two columns are '{stem}' of trial {number}.")
            group[number] = index
    return {stem: group for stem, group in groups.items() if len(group) > 1}


def _parse_part(part: Part, matcher: RoleMatcher) -> _WidePart | None:
    """Return None if `part` has no stem with a role, and none with many columns."""
    sheet = part.sheet._replace(header=_get_header(part))
    groups = _group_columns(sheet.header, part.location)
    role_stems = [stem for stem in groups if matcher.find_roles([stem])]
    table = drop_empty_rows(Table(sheet.header, sheet.cells))
    stems = role_stems or [stem for stem in groups if len(groups[stem]) >= MIN_NUMBERED_COLUMNS]
    if not stems or table.cells.empty:
        return None
    trial_numbers = sorted(groups[stems[0]])
    for stem in role_stems:
        if different := set(groups[stem]) ^ set(trial_numbers):
            raise InputError(
                f"In {part.location}, only one of '{role_stems[0]}' and '{stem}' has a column for "
                f"trial {min(different)}."
            )
    limits.validate_row_count(len(table.cells) * len(trial_numbers))
    matrices = {
        stem: table.cells.iloc[:, [group[number] for number in trial_numbers]].to_numpy(object)
        for stem, group in groups.items()
        if sorted(group) == trial_numbers
    }
    numbered_indices = {index for stem in matrices for index in groups[stem].values()}
    constant_indices = [i for i in range(len(sheet.header)) if i not in numbered_indices]
    id_index = find_role_column(sheet, matcher, "subject")
    if id_index is None and not sheet.header[0]:
        id_index = 0
    ids = [str(position + 1) for position in range(len(table.cells))]
    if id_index is not None:
        ids = list(cells.get_texts(table.get_column(id_index)))
    return _WidePart(part, table, matrices, trial_numbers, constant_indices, id_index, ids)


def _align_rows(other: _WidePart, main: _WidePart) -> np.ndarray | None:
    """Return the row of `other` for each row of `main`, or None if they are different samples."""
    if other.trial_numbers != main.trial_numbers or sorted(other.ids) != sorted(main.ids):
        return None
    if other.ids == main.ids:
        return np.arange(len(main.ids))
    index = pd.Index(other.ids)
    return None if index.has_duplicates else index.get_indexer(pd.Index(main.ids))


def _join_parts(main: _WidePart, others: Sequence[_WidePart]) -> _WidePart:
    """Add the matrices of those `others` that have the same rows and trials as `main`."""
    matrices = dict(main.matrices)
    paths = list(main.part.paths)
    in_same_file = [x for x in others if x.part.paths == main.part.paths]
    in_same_directory = [x for x in others if x.part.paths[0].parent == paths[0].parent]
    for other in in_same_file or in_same_directory or others:
        if (rows := _align_rows(other, main)) is None:
            continue
        for stem, matrix in other.matrices.items():
            if find_columns(list(matrices), stem):
                raise InputError(
                    f"Several files have '{stem}' for the rows of {main.part.location}, including "
                    f"{other.part.location}. Put each sample's files in a directory of its own."
                )
            matrices[stem] = matrix[rows]
        paths += other.part.paths
    return main._replace(matrices=matrices, part=main.part._replace(paths=tuple(paths)))


def _count_trials(wide: _WidePart) -> np.ndarray:
    """Return each subject's trial count. Trailing blanks are padding, and not missed trials."""
    is_filled = np.zeros((len(wide.ids), len(wide.trial_numbers)), bool)
    for stem, matrix in wide.matrices.items():
        column = Table([stem], pd.DataFrame(matrix.ravel(), dtype=object)).get_column(0)
        is_filled |= ~cells.flag_blanks(column).reshape(matrix.shape)
    return (is_filled * np.arange(1, is_filled.shape[1] + 1)).max(axis=1)


def _convert_to_long(wide: _WidePart, matcher: RoleMatcher) -> Part:
    rows, positions = np.nonzero(np.arange(len(wide.trial_numbers)) < _count_trials(wide)[:, None])
    table = wide.table
    columns = [
        (table.header[index], table.cells.iloc[:, index].to_numpy(object)[rows])
        for index in wide.constant_indices
        if table.header[index]
    ]
    if wide.id_index is None or not table.header[wide.id_index]:
        columns.append(("subject", np.array(wide.ids, object)[rows]))
    columns += [(stem, matrix[rows, positions]) for stem, matrix in wide.matrices.items()]
    if "trial" not in matcher.find_roles(wide.matrices):
        columns.append(("trial", np.array(wide.trial_numbers, object)[positions]))
    frame = pd.DataFrame(
        {index: values for index, (_, values) in enumerate(columns)},
        table.cells.index[rows],
        dtype=object,
    )
    header = [name for name, _ in columns]
    source = wide.part.sheet
    return wide.part._replace(sheet=Sheet(header, frame, source.name, source.has_decimal_comma))


def reshape_parts(parts: Sequence[Part], matcher: RoleMatcher) -> tuple[list[Part], list[str]]:
    """Return a long part for each part with choices, and the locations of the unused parts."""
    parsed_parts = [_parse_part(part, matcher) for part in parts]
    wide_parts = [wide for wide in parsed_parts if wide]
    choice_parts = [x for x in wide_parts if "choice" in matcher.find_roles(x.matrices)]
    other_parts = [x for x in wide_parts if "choice" not in matcher.find_roles(x.matrices)]
    if not any(len(part.sheet.cells) for part in parts):
        raise InputError("The table has no rows below its header.")
    if not choice_parts:
        stems = {stem for x in parts for stem in _group_columns(_get_header(x), x.location)}
        raise InputError(
            f"{format_option_name('wide')} needs numbered choice columns, such as Choice_1; the "
            f"stems are: {format_list(sorted(stems)) or 'none'}. Name the choices' stem with "
            f"{format_option_name('choice')}."
        )
    unused = [part.location for part, wide in zip(parts, parsed_parts, strict=True) if not wide]
    for other in other_parts:
        if any(_align_rows(other, main) is not None for main in choice_parts):
            continue
        unused.append(other.part.location)
        if matcher.find_roles(other.matrices):
            raise InputError(
                f"{other.part.location} has {len(other.ids)} rows and {len(other.trial_numbers)} "
                "trials, but no table of choices has the same subjects and trials."
            )
    long_parts = [_convert_to_long(_join_parts(x, other_parts), matcher) for x in choice_parts]
    return long_parts, unused
