"""Converting one command's record, tables and draws to files, and back from any format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from banditfit.results import format_1
from banditfit.results.layout import ResultLayout
from banditfit.results.records import FORMAT_VERSION
from banditfit.results.tables import encode_csv, list_text_columns, read_csv
from banditfit.support.errors import InputError

if TYPE_CHECKING:
    from xarray import DataTree


class StoredResults(NamedTuple):
    record: Any  # the command's record type, in any format version
    tables: dict[str, pd.DataFrame]  # by attribute of the result class
    methods: str | None
    posterior: DataTree | None = None


def encode_sources(record: Mapping[str, object]) -> str:
    """Return the data files' names and digests, for the metadata of figures and draws."""
    return json.dumps(record.get("sources", []))


def encode_posterior(posterior: DataTree, sources: str) -> memoryview:
    """Encode in memory, because HDF5 crashes the process when its own write to disk fails."""
    posterior.attrs["sources"] = sources
    return posterior.to_netcdf(engine="h5netcdf")


def encode_results(results: StoredResults, layout: ResultLayout) -> dict[str, bytes | memoryview]:
    """Return the contents of every file that `read_results` reads, by name."""
    contents: dict[str, bytes | memoryview] = {}
    if layout.posterior_file and results.posterior is not None:
        sources = encode_sources(results.record)
        contents[layout.posterior_file] = encode_posterior(results.posterior, sources)
    text_columns = {}
    for attribute, table in results.tables.items():
        name = layout.table_files[attribute]
        contents[name] = encode_csv(table)
        text_columns[name] = list_text_columns(table)
    if results.methods is not None:
        contents[layout.methods_file] = results.methods.encode()
    record = {**results.record, "tables": text_columns}
    contents[layout.record_file] = json.dumps(record, indent=2).encode()
    return contents


def read_results(directory: Path, layout: ResultLayout) -> StoredResults | None:
    """Return None if `directory` has no results of that command."""
    record: dict[str, Any] = {"format": 1}
    if (record_path := directory / layout.record_file).exists():
        record |= json.loads(record_path.read_bytes())
    if record["format"] > FORMAT_VERSION:
        raise InputError(f"{record_path} is from a later release of banditfit; upgrade to open it.")

    text_columns = record.pop("tables", None) or {
        name: format_1.TEXT_COLUMNS
        for name in layout.table_files.values()
        if format_1.has_format_1_signature(directory / name)
        or (name == "subjects.csv" and "verdict" in record)
    }
    tables = {
        attribute: read_csv(directory / name, text_columns[name])
        for attribute, name in layout.table_files.items()
        if name in text_columns
    }
    if not tables:
        return None

    methods = None
    if record["format"] > 1 and (methods_path := directory / layout.methods_file).exists():
        methods = methods_path.read_text("utf-8", errors="replace")
    posterior = None
    if layout.posterior_file and record.get("sampler"):
        from xarray import load_datatree

        posterior = load_datatree(directory / layout.posterior_file, engine="h5netcdf")
    return StoredResults(record, tables, methods, posterior)
