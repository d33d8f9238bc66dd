"""Concatenating parts into one table, with the columns that their names provide."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from banditfit.data.io import bids
from banditfit.data.io.parts import Part
from banditfit.data.names import find_columns, normalise_name
from banditfit.data.roles import FILE_COLUMN, FILE_ID_COLUMN, USUAL_NAMES
from banditfit.data.table import Table

type ColumnKey = tuple[str, int]  # a normalised name, and its occurrence within a header

_ENTITY_ROLES = {"sub": "subject", "ses": "session"}


def derive_name_columns(part: Part, has_file_column: bool, has_file_id: bool) -> dict[str, str]:
    """Return the constant columns that the name of `part` gives, and that its header lacks."""
    header = part.sheet.header
    entities = bids.parse_entities(part.name)
    columns = {FILE_COLUMN: part.name} if has_file_column else {}
    if has_file_id and not find_columns(header, FILE_COLUMN):
        columns[FILE_ID_COLUMN] = entities.get("sub", part.name)
    for entity, label in entities.items():
        usual_names = USUAL_NAMES.get(_ENTITY_ROLES.get(entity, ""), ())
        if set(map(normalise_name, header)).isdisjoint(usual_names):
            columns[entity] = label
    return {name: value for name, value in columns.items() if not find_columns(header, name)}


def concatenate_parts(parts: Sequence[Part], name_columns: Sequence[Mapping[str, str]]) -> Table:
    """Columns are matched by name, in whatever order and letter case each part has them."""
    if len(parts) == 1 and not name_columns[0]:
        sheet = parts[0].sheet
        return Table(sheet.header, sheet.cells, sheet.has_decimal_comma, is_typed=sheet.is_typed)
    lengths = [len(part.sheet.cells) for part in parts]
    names: dict[ColumnKey, str] = {}
    columns_by_part: list[dict[ColumnKey, np.ndarray]] = []
    for part, constants, length in zip(parts, name_columns, lengths, strict=True):
        occurrences = Counter[str]()
        arrays = [*part.sheet.cells.to_numpy(object).T]
        arrays += [np.full(length, value, object) for value in constants.values()]
        columns_by_part.append({})
        for name, array in zip([*part.sheet.header, *constants], arrays, strict=True):
            occurrences[normalise_name(name)] += 1
            key = (normalise_name(name), occurrences[normalise_name(name)])
            names.setdefault(key, name)
            columns_by_part[-1][key] = array

    columns = {}
    absent_columns: dict[int, str] = {}
    for index, key in enumerate(names):
        arrays = []
        for part, part_columns, length in zip(parts, columns_by_part, lengths, strict=True):
            if key not in part_columns:
                absent_columns.setdefault(index, part.location)
            arrays.append(part_columns[key] if key in part_columns else np.full(length, "", object))
        columns[index] = np.concatenate(arrays)
    row_numbers = np.concatenate([part.sheet.cells.index for part in parts])
    cells = pd.DataFrame(columns, row_numbers, dtype=object)
    is_typed = all(part.sheet.is_typed for part in parts)
    locations = np.array([part.location for part in parts], object)
    return Table(
        list(names.values()),
        cells.infer_objects() if is_typed else cells,
        any(part.sheet.has_decimal_comma for part in parts),
        is_typed=is_typed,
        parts=np.repeat(locations, lengths) if len(parts) > 1 else None,
        absent_columns=absent_columns,
        file_name_columns=frozenset(name for constants in name_columns for name in constants),
    )


def drop_empty_rows(table: Table) -> Table:
    """Remove empty rows, and the repeated headers that remain from joining files."""
    is_empty = np.ones(len(table.cells), bool)
    for index, name in enumerate(table.header):
        if name in table.file_name_columns or not is_empty.any():
            continue
        column = (table if is_empty.all() else table.select_rows(is_empty)).get_column(index)
        ignored_texts = ("", "" if name.isdigit() else name.casefold())
        is_ignored = [text.lstrip("\ufeff").casefold() in ignored_texts for text in column.texts]
        is_empty[is_empty] = np.array(is_ignored, bool)[column.codes]
    return table.select_rows(~is_empty) if is_empty.any() else table
