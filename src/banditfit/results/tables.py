"""Encoding tables as CSV that is safe in a spreadsheet, and decoding them without loss."""

import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

_SPREADSHEET_FORMULA = re.compile(r"'*[=+\-@\t\r](?![\d.,]*$)")
_MIN_ARROW_ROWS = 20_000  # Arrow's writer is ten times faster, but quotes every text


def _escape_cell(cell: object) -> str:
    return f"'{cell}" if _SPREADSHEET_FORMULA.match(str(cell)) else str(cell)


def _unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _SPREADSHEET_FORMULA.match(text) else text


def list_text_columns(table: pd.DataFrame) -> list[str]:
    return list(table.select_dtypes(["str", "category", "object"]))


def encode_csv(table: pd.DataFrame) -> memoryview:
    """Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""
    escaped = table.copy(deep=False)
    for name in list_text_columns(table):
        escaped[name] = table[name].astype("category").map(_escape_cell, "ignore")
    escaped = escaped.rename(columns=_escape_cell)
    buffer = io.BytesIO()
    if len(escaped) < _MIN_ARROW_ROWS:
        escaped.to_csv(buffer, index=False)
    else:
        pyarrow.csv.write_csv(pa.Table.from_pandas(escaped, preserve_index=False), buffer)
    return buffer.getbuffer()


def read_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    """`text_columns` are not parsed as numbers, so that the subject 007 does not become 7."""
    table = pd.read_csv(
        path,
        dtype={_escape_cell(name): "str" for name in text_columns},
        keep_default_na=False,
        na_values="",
    )
    table = table.rename(columns=_unescape_cell)
    for name in table.columns.intersection(text_columns):
        table[name] = table[name].map(_unescape_cell, "ignore").astype("str")
    return table.fillna({"flag": "", "versus": ""})
