"""One table as it was saved, and the search for its header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.cells import parse_number
from banditfit.data.names import normalise_name
from banditfit.data.roles import RoleMatcher
from banditfit.data.table import format_cell
from banditfit.support.errors import InputError

MAX_HEADER_ROW = 50
MIN_NUMBERED_COLUMNS = 8  # with one stem, for a header to be recognised as a wide layout's
_NUMBERED_NAME = re.compile(r"([^\W\d_](?:.*[^\W\d_])?)[\W_]*(\d{1,7})\W?")
_MAX_NAME_LENGTH = 200


class NoTableError(InputError):
    """A file holds something other than trials. Among several files, it is skipped."""


class Sheet(NamedTuple):
    header: list[str]
    cells: pd.DataFrame  # its index holds the row numbers
    name: str = ""  # within its file
    has_decimal_comma: bool = False
    is_typed: bool = False


class HeaderCandidate(NamedTuple):
    role_count: int
    width: int  # the number of cells that are not empty
    row_index: int


def split_numbered_name(name: str) -> tuple[str, int] | None:
    """Return ("Choice", 12) for `Choice_12`, or None if `name` is not a stem and a number."""
    match = _NUMBERED_NAME.fullmatch(name) if len(name) <= _MAX_NAME_LENGTH else None
    return (match[1], int(match[2])) if match else None


def list_stems(header: Sequence[str]) -> list[str]:
    """Return the stems that number at least `MIN_NUMBERED_COLUMNS` distinct columns of `header`."""
    if len(header) < MIN_NUMBERED_COLUMNS:
        return []
    names = filter(None, map(split_numbered_name, dict.fromkeys(header)))
    counts = Counter(stem for stem, _ in names)
    return [stem for stem, count in counts.items() if count >= MIN_NUMBERED_COLUMNS]


def is_headerless(header: Sequence[str]) -> bool:
    return list(header) == [str(number) for number in range(1, len(header) + 1)]


def find_header(rows: Iterable[Sequence[object]], matcher: RoleMatcher) -> HeaderCandidate:
    """Return the first of the `rows` that name the most roles, and among those are the widest."""
    best = HeaderCandidate(0, 0, 0)
    for row_index, row in enumerate(islice(rows, MAX_HEADER_ROW)):
        texts = [text for text in map(format_cell, row) if text]
        names = [text for text in texts if not text.isdigit()]
        stems = list_stems(names)
        # Numbered names mark a header even if their stem has no role.
        role_count = len(matcher.find_roles([*names, *stems])) or min(len(stems), 1)
        if (role_count, len(texts)) > best[:2]:
            best = HeaderCandidate(role_count, len(texts), row_index)
    return best


def _is_data_row(grid: pd.DataFrame, first_row: list[str]) -> bool:
    """Return whether `first_row`, which names no role, resembles the rows below it."""
    if len(first_row) > 2 and first_row == [str(i) for i in range(len(first_row))]:
        raise InputError("its first row, 0 1 2 …, may be a header or a trial; name the columns")
    if any(parse_number(text) is not None for text in first_row):
        return True
    rows_below = grid.iloc[1:MAX_HEADER_ROW].map(format_cell).to_numpy()
    return bool((rows_below == first_row).any(axis=0).all())


def split_header(grid: pd.DataFrame, candidate: HeaderCandidate, name: str = "") -> Sheet:
    """Return the sheet of a `grid` that starts at `candidate`. Unnamed columns count from 1."""
    grid = grid.set_axis(np.arange(len(grid)) + candidate.row_index + 1)
    header = [format_cell(cell) for cell in grid.iloc[0]]
    if not candidate.role_count and _is_data_row(grid, header):
        return Sheet([str(index + 1) for index in range(len(header))], grid, name)
    return Sheet(header, grid.iloc[1:], name)


def convert_rows(rows: Sequence[Sequence[object]], matcher: RoleMatcher, name: str) -> list[Sheet]:
    """Return the sheet in a grid of `rows`, or none if they are empty."""
    candidate = find_header(rows, matcher)
    if not candidate.width:
        return []
    return [split_header(pd.DataFrame(rows[candidate.row_index :], dtype=object), candidate, name)]


def convert_frame(frame: pd.DataFrame, name: str = "") -> Sheet:
    """Return the sheet of a data frame. Its rows count from 1, and a named index is a column."""
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [str(column_name).strip() for column_name in frame]
    return Sheet(header, frame.set_axis(np.arange(len(frame)) + 1), name, is_typed=True)


def find_role_column(sheet: Sheet, matcher: RoleMatcher, role: str) -> int | None:
    """Return the index of the column of `sheet` that is most likely to have `role`."""
    indices = [i for i, name in enumerate(sheet.header) if role in matcher.find_roles([name])]
    return min(indices, key=lambda i: normalise_name(sheet.header[i]) != role, default=None)
