"""JSON with a record for each trial, as jsPsych and JATOS save it."""

import json
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from banditfit.data.io.sheet import Sheet
from banditfit.data.names import find_columns
from banditfit.data.roles import RoleMatcher

type Record = dict[str, object]

_DOCUMENT_START = re.compile(r"[^\s,]")


def _decode_documents(text: str) -> Iterator[object]:
    """Yield each of the consecutive JSON documents in `text`, as in JSON Lines."""
    decoder = json.JSONDecoder()
    end = 0
    while start := _DOCUMENT_START.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _flatten_record(record: Record, prefix: str = "") -> Record:
    fields: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= _flatten_record(value, f"{prefix}{key}.")
        else:
            fields[prefix + key] = json.dumps(value) if isinstance(value, list) else value
    return fields


def _list_records(document: object, matcher: RoleMatcher) -> list[Record]:
    """The trials in an object's list inherit the object's other fields, such as an ID."""
    if isinstance(document, list):
        return [record for item in document for record in _list_records(item, matcher)]
    if not isinstance(document, dict):
        return []
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    shared = _flatten_record({key: value for key, value in document.items() if key not in lists})
    for value in lists.values():
        records = _list_records(value, matcher)
        names = {name for record in records for name in record} - shared.keys()
        if len(matcher.find_roles(names)) > 1:
            return [shared | record for record in records]
    lengths = [len(value) for key, value in lists.items() if matcher.find_roles([key])]
    if len(lengths) > 1 and len(set(lengths)) == 1:
        columns = {key: value for key, value in lists.items() if len(value) == lengths[0]}
        rows = zip(*columns.values(), strict=True)
        return [shared | _flatten_record(dict(zip(columns, row, strict=True))) for row in rows]
    return [_flatten_record(document)]


def read_json(text: str, matcher: RoleMatcher) -> list[Sheet]:
    """If `text` holds several lists of records, each is a sheet: usually one subject's."""
    documents = list(_decode_documents(text))
    has_many_lists = len(documents) > 1 and all(isinstance(x, list) for x in documents)
    sheets = []
    for number, document in enumerate(documents if has_many_lists else [documents], 1):
        if records := _list_records(document, matcher):
            cells = pd.DataFrame(records, np.arange(len(records)) + 1, dtype=object)
            header = [name.strip() for name in cells]
            sheets.append(Sheet(header, cells, str(number) if has_many_lists else ""))
    return sheets


def _decode_object(cell: object) -> Record | None:
    if not (isinstance(cell, str) and cell.startswith("{")):
        return None
    try:
        return json.loads(cell)
    except json.JSONDecodeError:
        return None


def expand_json_cells(sheet: Sheet, matcher: RoleMatcher) -> Sheet:
    """Expand the JSON objects in column `response`, if a role is given as `response.FIELD`.

    jsPsych saves a survey's answers in that way: in CSV, and before version 6.3 as `responses`.
    """
    for name in ",".join(matcher.explicit_names.values()).split(","):
        prefix, dot, _ = name.partition(".")
        if not dot or find_columns(sheet.header, name):
            continue
        for index in find_columns(sheet.header, prefix) + find_columns(sheet.header, f"{prefix}s"):
            column = sheet.cells.iloc[:, index].astype(object)
            objects = [_decode_object(cell) for cell in column]
            records = [_flatten_record(value or {}, f"{prefix}.") for value in objects]
            fields = pd.DataFrame(records, column.index, dtype=object)
            cells = pd.concat([sheet.cells, fields], axis=1)
            cells.isetitem(index, column.mask(np.array([x is not None for x in objects], bool), ""))
            sheet = sheet._replace(header=[*sheet.header, *fields], cells=cells)
    return sheet
