"""A table of cells, which can name each cell's row and file in an error message."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditfit.data.names import locate_column
from banditfit.data.trials import Integers
from banditfit.support.errors import InputError

type BoolMask = NDArray[np.bool_]

_SPREADSHEET_ERROR = re.compile(r"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|N/A)!|#NAME\?")


class Origin(NamedTuple):
    """A file that was read, or a data frame (with no path), and the SHA-256 of its contents."""

    path: Path | None
    sha256: str


class Exclusions(NamedTuple):
    """What `--where` removed."""

    condition: str
    row_count: int
    total_row_count: int
    subject_ids: list[str]  # the subjects who have no row left


class Column(NamedTuple):
    """A dictionary-encoded column, so that each distinct text is interpreted only once."""

    name: str
    texts: np.ndarray
    codes: Integers  # each row's index into `texts`
    row_numbers: Integers  # as a spreadsheet program shows them
    parts: np.ndarray | None = None  # each row's file or sheet, if there are several
    has_decimal_comma: bool = False  # the file's separator is a semicolon

    def select_rows(self, rows: Integers | BoolMask) -> Column:
        codes, text_indices = pd.factorize(self.codes[rows])
        return self._replace(
            texts=self.texts[text_indices],
            codes=codes,
            row_numbers=self.row_numbers[rows],
            parts=None if self.parts is None else self.parts[rows],
        )

    def find_first_row(self, text_mask: np.ndarray) -> int:
        """Return the index of the first row whose text is in `text_mask`."""
        return int(np.argmax(text_mask[self.codes]))

    def format_cell_error(self, index: int, problem: str) -> str:
        """Return a message with the location and text of row `index`, followed by `problem`."""
        text = self.texts[self.codes[index]]
        cell = f"'{text[:40]}'" if text else "an empty cell"
        part = "" if self.parts is None else f" of {self.parts[index]}"
        return f"Column '{self.name}', row {self.row_numbers[index]}{part}: {cell} {problem}"


def format_cell(value: object) -> str:
    """Return the text of a cell: empty if it is missing, and 1 for the number 1.0."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    return "" if pd.isna(value) is True else str(value).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Table:
    header: list[str]
    cells: pd.DataFrame  # its index holds the row numbers
    has_decimal_comma: bool = False
    index: pd.Index | None = None  # a data frame's own; for files, the rows counted from 0
    is_typed: bool = False  # the cells have the source's types, and are not all text
    origins: tuple[Origin, ...] = ()
    parts: np.ndarray | None = None  # each row's file or sheet, if there are several
    absent_columns: Mapping[int, str] = field(default_factory=dict)  # with a part that lacks each
    file_name_columns: frozenset[str] = frozenset()  # the columns derived from file names
    excluded_files: tuple[str, ...] = ()  # by `--where`, without being parsed
    notes: tuple[str, ...] = ()  # for the summary
    warnings: tuple[str, ...] = ()
    exclusions: Exclusions | None = None

    @cached_property
    def part_codes(self) -> Integers:
        return np.zeros(len(self.cells), int) if self.parts is None else pd.factorize(self.parts)[0]

    def get_column(self, index: int) -> Column:
        cells = self.cells.iloc[:, index]
        try:
            codes, values = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:  # a data frame's cells may be lists
            codes, values = pd.factorize(cells.astype(str), use_na_sentinel=False)
        values = np.asarray(values, object) if values.dtype != np.float32 else values.to_numpy()
        text_codes, texts = pd.factorize(np.array([format_cell(x) for x in values], object))
        row_numbers = cells.index.to_numpy()
        return Column(
            self.header[index],
            texts,
            text_codes[codes],
            row_numbers,
            self.parts,
            self.has_decimal_comma,
        )

    def get_validated_column(self, index: int) -> Column:
        """Return the column, or raise `InputError` if a spreadsheet formula failed in it."""
        column = self.get_column(index)
        is_error = np.array([bool(_SPREADSHEET_ERROR.fullmatch(x)) for x in column.texts], bool)
        if is_error.any():
            problem = "is a spreadsheet's error; correct the formula, or leave the cell empty."
            raise InputError(column.format_cell_error(column.find_first_row(is_error), problem))
        return column

    def get_named_column(self, name: str, purpose: str) -> Column:
        """Return the column called `name`. `purpose` is for the error message."""
        return self.get_validated_column(locate_column(self.header, name, purpose))

    def select_rows(self, rows: BoolMask | Integers) -> Table:
        index = None if self.index is None else self.index[rows]
        parts = None if self.parts is None else self.parts[rows]
        return replace(self, cells=self.cells.iloc[rows], index=index, parts=parts)

    def copy_cells(self, source_rows: Mapping[int, Integers]) -> Table:
        """Return a copy in which each row of a column in `source_rows` has its source's cell."""
        cells = self.cells.copy(deep=False)
        for index, rows in source_rows.items():
            cells.isetitem(index, self.cells.iloc[rows, index].set_axis(cells.index))
        return replace(self, cells=cells)

    def append_column(self, name: str, values: np.ndarray) -> Table:
        cells = self.cells.copy(deep=False)
        cells.insert(len(self.header), name, values, allow_duplicates=True)
        return replace(self, header=[*self.header, name], cells=cells)

    def add_note(self, note: str) -> Table:
        return replace(self, notes=(*self.notes, note))
