"""Spreadsheets: xlsx, xls and ods."""

import io
import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineWorkbook

from banditfit.data.io import limits
from banditfit.data.io.sheet import Sheet, convert_rows
from banditfit.data.roles import RoleMatcher
from banditfit.support.errors import InputError

_COLUMN_LETTERS = re.compile(rb' r="([A-Z]{1,3})\d')
_FILLED_CELL_ROW = re.compile(rb' r="[A-Z]{1,3}(\d+)"[^>/]*>')
_ERROR_CELL = re.compile(rb' t="e"((?:(?!</c>).)*?v>#[^<!?]*)([!?]?)', re.S)


def _validate_extent(xml: bytes) -> None:
    """A worksheet is read as a rectangle, so one distant cell can exhaust memory."""
    row_count = max((int(match[1]) for match in _FILLED_CELL_ROW.finditer(xml)), default=0)
    if row_count * 26**3 <= limits.MAX_CELLS:
        return
    letters = max({match[1] for match in _COLUMN_LETTERS.finditer(xml)}, key=lambda x: (len(x), x))
    width = sum((letter - ord("@")) * 26**i for i, letter in enumerate(reversed(letters)))
    if row_count * width > limits.MAX_CELLS:
        raise InputError(
            f"a sheet extends to cell {letters.decode()}{row_count}, past the limit of "
            f"{limits.MAX_CELLS:,} cells; delete any cells beyond the table"
        )


def _convert_error_cell(match: re.Match[bytes]) -> bytes:
    return b' t="str"' + match[1] + (match[2] or b"!")


def _preprocess_workbook(path: Path) -> Path | io.BytesIO:
    """Validate the size, and convert error cells to text, which Calamine would read as blank."""
    if not is_zipfile(path):
        return path
    with ZipFile(path) as archive:
        size = sum(item.file_size for item in archive.infolist())
        limits.validate_size(size, limits.MAX_BYTES, "bytes")
        replacements = {}
        for name in archive.namelist():
            if re.search(r"worksheets/[^/]*xml$", name):
                xml = archive.read(name)
                _validate_extent(xml)
                if b' t="e"' in xml:
                    replacements[name] = _ERROR_CELL.sub(_convert_error_cell, xml)
        if not replacements:
            return path
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, replacements.get(name) or archive.read(name))
    buffer.seek(0)
    return buffer


def read_workbook(path: Path, matcher: RoleMatcher) -> list[Sheet]:
    sheets = []
    with CalamineWorkbook.from_object(_preprocess_workbook(path)) as workbook:
        for name in workbook.sheet_names:
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            sheets += convert_rows(worksheet.to_python(skip_empty_area=False), matcher, name)
    return sheets
