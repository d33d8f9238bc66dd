"""Delimited text: CSV, TSV, and what E-Prime, Excel and R write."""

import csv
import io
import re

import numpy as np
import pandas as pd

from banditfit.data.io import limits
from banditfit.data.io.sheet import (
    MAX_HEADER_ROW,
    HeaderCandidate,
    NoTableError,
    Sheet,
    find_header,
    list_stems,
    split_header,
)
from banditfit.data.roles import RoleMatcher
from banditfit.support.errors import InputError

_SEPARATORS = ",\t;| "
_PROSE = re.compile(r"\b(the|and|is|are|of|each|by)\s", re.I)
_MIN_CATEGORICAL_LENGTH = 1_000_000  # characters, from which dictionary encoding is faster
_MAX_LINE_LENGTH = 100_000  # characters that the header search reads of each line


def _split_line(line: str, separator: str) -> list[str]:
    line = line[:_MAX_LINE_LENGTH].strip(" \n")
    if separator == " " and '"' not in line and _PROSE.search(line):
        return [line]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_separator(lines: list[str], matcher: RoleMatcher) -> tuple[str, HeaderCandidate]:
    """Return the separator that gives the most plausible header, and that header."""
    candidates = {
        separator: find_header((_split_line(line, separator) for line in lines), matcher)
        for separator in _SEPARATORS
        if separator == "," or any(separator in line for line in lines)
    }

    def get_score(separator: str) -> tuple[int, float]:
        # Any title splits on spaces, so they win only by more roles, or if nothing else splits.
        candidate = candidates[separator]
        return candidate.role_count, 1.5 if separator == " " else candidate.width

    best = max(candidates, key=get_score)
    return best, candidates[best]


def _pad_header(lines: list[str], separator: str) -> str:
    """Return `lines[0]`, with an empty name for R's row names or for a trailing separator."""
    header, *rows = (_split_line(line, separator) for line in lines if line.strip(" \n"))
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return lines[0]
    if not any(row[-1] for row in rows):
        return f'{lines[0].rstrip()}{separator}""\n'
    has_unique_names = len({row[0] for row in rows}) == len(rows)
    is_quoted = separator != "," or lines[1].startswith('"')
    return f'""{separator}{lines[0]}' if has_unique_names and is_quoted else lines[0]


def _parse_csv(text: str, separator: str, skip_count: int, use_quotes: bool = True) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        skiprows=skip_count,
        quoting=csv.QUOTE_MINIMAL if use_quotes else csv.QUOTE_NONE,
        dtype="category" if len(text) > _MIN_CATEGORICAL_LENGTH else object,
        na_filter=False,
        low_memory=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _find_merged_row(grid: pd.DataFrame, separator: str) -> int | None:
    """Return the first row that spans several lines which are themselves as wide as rows."""
    is_multiline = np.zeros(len(grid), bool)
    for _, column in grid.items():
        is_multiline |= column.isin([cell for cell in column.unique() if "\n" in cell])
    for row, cells in zip(np.flatnonzero(is_multiline), grid[is_multiline].to_numpy(), strict=True):
        lines = [line for line in separator.join(cells).split("\n") if line.strip()]
        widths = np.array([line.count(separator) for line in lines]) + 1
        is_full_width = widths >= len(cells) if len(lines) > 2 else widths == len(cells)
        encloses_one_row = len(lines) == 3 and widths[1] == len(cells)
        if is_full_width.sum() >= max(2, 0.6 * len(lines)) or encloses_one_row:
            return int(row)
    return None


def _parse_grid(text: str, separator: str, skip_count: int) -> pd.DataFrame:
    """A quoted cell may hold line breaks, as jsPsych's do, but may not hold rows of the table."""
    try:
        grid = _parse_csv(text, separator, skip_count)
        has_row_per_line = len(grid) + skip_count >= text.count("\n")
        if has_row_per_line or (row := _find_merged_row(grid, separator)) is None:
            return grid
        problem = f"a stray quote in row {row + skip_count + 1} encloses later rows; remove it"
    except pd.errors.ParserError as error:
        problem = str(error).rpartition("C error: ")[2].strip()
        if "EOF inside string" in problem:
            row = int(problem.split()[-1])
            problem = f"a stray quote in row {row + 1} is never closed; remove it"
    lines = text.split("\n")[skip_count:]
    if len({line.count(separator) for line in lines if line.strip()}) > 1:
        raise InputError(problem)
    # Every line is as wide as the header, so no quote protects a separator.
    grid = _parse_csv(text, separator, skip_count, use_quotes=False)
    return grid.astype(object).map(lambda cell: cell.strip('" '))


def _validate_row_widths(sheet: Sheet, text: str) -> None:
    """In space-separated `text`, a missing cell would shift the cells after it."""
    is_filled = sheet.cells.iloc[:, [0, -1]].to_numpy() != ""
    is_short = is_filled[:, 0] & ~is_filled[:, 1]
    if is_short.any():
        row = sheet.cells.index[is_short.argmax()]
        if len(_split_line(text.split("\n", row)[row - 1], " ")) < len(sheet.header):
            raise InputError(f"row {row} lacks a cell, and spaces do not show which; write NA")


def _may_hold_trials(header: list[str], matcher: RoleMatcher) -> bool:
    has_column_numbers = matcher.explicit_names.get("choice", "").isdigit()
    return has_column_numbers or matcher.has_trial_columns(header) or bool(list_stems(header))


def read_delimited(text: str, matcher: RoleMatcher) -> list[Sheet]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [f"{line}\n" for line in text.split("\n", MAX_HEADER_ROW)[:MAX_HEADER_ROW]]
    separator, candidate = _find_separator(lines, matcher)
    if not candidate.width:
        return []
    start = candidate.row_index
    header = _pad_header(lines[start:], separator) if candidate.role_count else lines[start]
    # The lines above the header are blanked, so that a quote in a title opens no cell.
    text = "\n" * start + header + text[sum(map(len, lines[: start + 1])) :]
    limits.validate_size(text.count("\n") * header.count(separator), limits.MAX_BYTES, "cells")
    try:
        sheet = split_header(_parse_grid(text, separator, start), candidate)
        if separator == " ":
            _validate_row_widths(sheet, text)
    except InputError as error:
        if _may_hold_trials(_split_line(header, separator), matcher):
            raise
        raise NoTableError(str(error)) from None
    return [sheet._replace(has_decimal_comma=separator == ";")]
