"""Reading one file, according to its format."""

import gzip
import re
from collections.abc import Callable
from pathlib import Path

from bs4.dammit import UnicodeDammit

from banditfit.data.io import limits
from banditfit.data.io.delimited import read_delimited
from banditfit.data.io.json_records import expand_json_cells, read_json
from banditfit.data.io.matlab import read_matlab
from banditfit.data.io.r_objects import read_r_objects
from banditfit.data.io.sheet import NoTableError, Sheet
from banditfit.data.io.typed_tables import read_parquet, read_spss_or_stata
from banditfit.data.io.workbook import read_workbook
from banditfit.data.roles import RoleMatcher
from banditfit.support.errors import InputError

_BINARY_READERS: dict[str, Callable[[Path, RoleMatcher], list[Sheet]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".sav", ".zsav", ".dta"], read_spss_or_stata),
    **dict.fromkeys([".rds", ".rdata", ".rda"], read_r_objects),
    ".mat": read_matlab,
}
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *_BINARY_READERS)
STATISTICS_SUFFIXES = (".mat", ".rds", ".rdata", ".rda", ".sav", ".zsav", ".dta")
_E_PRIME_ADVICE = "Convert it in E-DataAid, by exporting tab-delimited text"
UNSUPPORTED_FORMATS = {
    ".edat2": f"it is an E-Prime file. {_E_PRIME_ADVICE}",
    ".edat3": f"it is an E-Prime file. {_E_PRIME_ADVICE}",
    ".psydat": "it is a PsychoPy file. Use the .csv file that PsychoPy saved beside it",
}
_SNIFF_LENGTH = 10_000  # characters in which to distinguish text from other contents
_CHUNK_SIZE = 1 << 22


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_text(path: Path) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        line_count = 0
        while chunk := file.read(_CHUNK_SIZE):  # measured before any of it is kept
            line_count += chunk.count(b"\n")
            limits.validate_size(file.tell(), limits.MAX_BYTES, "bytes")
            limits.validate_size(line_count - 1, limits.MAX_ROWS, "rows")
        file.seek(0)
        contents = file.read()
    return UnicodeDammit(contents, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _validate_text(text: str) -> None:
    start = text[:_SNIFF_LENGTH]
    if "\0" in start.partition("\n")[0] or start.count("\0") > 1:
        raise NoTableError("it is not a table of text; save it as 'CSV UTF-8' or as .xlsx")
    if (position := text.find("\0")) >= 0:
        line_number = text.count("\n", 0, position) + 1
        raise InputError(f"line {line_number} holds a zero byte, so the file is damaged")
    if start.startswith("*** Header Start ***"):
        raise NoTableError(f"it is E-Prime's own log. {_E_PRIME_ADVICE}")
    if re.search(r"^Start Date:", start, re.M) and re.search(r"^MSN:", start, re.M):
        raise NoTableError(
            "it is a MED-PC log, whose arrays only the program that wrote them defines. Convert it "
            "to a row for each trial, with MED-PC to Excel (MPC2XL) or a script"
        )


def parse_text(text: str, matcher: RoleMatcher, is_json: bool = False) -> list[Sheet]:
    """Return the tables in `text`, which is JSON or delimited."""
    _validate_text(text)
    if is_json or re.match(r'\s*+\[?\s*+\{\s*"', text):
        return read_json(text, matcher)
    return read_delimited(text, matcher)


def _read_sheets(path: Path, matcher: RoleMatcher) -> list[Sheet]:
    limits.validate_size(path.stat().st_size, limits.MAX_BYTES, "bytes")
    suffix = get_suffix(path)
    if suffix in UNSUPPORTED_FORMATS:
        raise NoTableError(UNSUPPORTED_FORMATS[suffix])
    if suffix in _BINARY_READERS:
        return _BINARY_READERS[suffix](path, matcher)
    return parse_text(_read_text(path), matcher, suffix in (".json", ".jsonl"))


def read_file(path: Path, matcher: RoleMatcher) -> list[Sheet]:
    """Return the tables in the file at `path`: one, several, or none if it is empty."""
    try:
        return [expand_json_cells(sheet, matcher) for sheet in _read_sheets(path, matcher)]
    except Exception as error:  # the libraries raise errors of any type on a damaged file
        error_type = NoTableError if isinstance(error, NoTableError) else InputError
        cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
        raise error_type(f"Cannot read {path}: {cause.removesuffix('.')}.") from None
