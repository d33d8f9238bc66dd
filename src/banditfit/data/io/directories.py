"""Listing the files of a data directory, and everything in it that is skipped."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from banditfit.data.cells import sort_naturally
from banditfit.data.io import bids
from banditfit.data.io.files import TABLE_SUFFIXES, UNSUPPORTED_FORMATS, get_suffix
from banditfit.data.messages import format_list
from banditfit.results.layout import find_result_files
from banditfit.support.errors import InputError

# macOS's resource forks, Excel's lock files, and banditfit's own metadata: never data.
_METADATA_PREFIXES = ("._", "~$", ".banditfit")
_DOCUMENTATION = re.compile(r"(readme|notes?|changes|licen[cs]e)\b", re.I)


def _raise_unreadable(error: OSError) -> None:
    raise InputError(f"Cannot read the directory {error.filename}: {error.strerror}.")


@dataclass
class FileListing:
    files: list[Path] = field(default_factory=list)
    result_directories: list[str] = field(default_factory=list)
    hidden_paths: list[str] = field(default_factory=list)
    non_raw_directories: list[str] = field(default_factory=list)
    broken_links: list[str] = field(default_factory=list)  # to tables

    def _add_file(self, path: Path, files: list[Path]) -> None:
        if path.exists():
            files.append(path)
        elif get_suffix(path) in TABLE_SUFFIXES and not bids.is_recording(path):
            self.broken_links.append(str(path))

    def walk_directory(self, root: Path) -> list[Path]:
        """Return the files below `root`, following links and visiting each directory once."""
        files: list[Path] = []
        visited: set[Path] = set()
        result_files: set[Path] = set()
        for parent, directory_names, file_names in os.walk(root, True, _raise_unreadable, True):
            directory = Path(parent)
            if directory.resolve() in visited:
                directory_names.clear()
                continue
            visited.add(directory.resolve())
            if (paths := find_result_files(directory)) and not result_files.issuperset(paths):
                self.result_directories.append(parent)
                result_files.update(paths)
            for name in [*directory_names, *file_names]:
                path = directory / name
                if name.startswith(_METADATA_PREFIXES) or path in result_files:
                    continue
                if name.startswith("."):
                    if path.is_dir() or get_suffix(path) in TABLE_SUFFIXES:
                        self.hidden_paths.append(str(path))
                elif not path.is_dir():
                    self._add_file(path, files)
            non_raw_names = bids.list_non_raw_directories(directory_names)
            self.non_raw_directories += [str(directory / name) for name in non_raw_names]
            directory_names[:] = sorted(
                name for name in directory_names if name[0] != "." and name not in non_raw_names
            )
        return [Path(name) for name in sort_naturally(map(str, files))]

    def select_tables(self) -> list[Path]:
        """Return the files in a table format; failing those, any whose error would be useful."""
        files = [
            file
            for file in self.files
            if len(self.files) == 1
            or not (_DOCUMENTATION.match(file.name) or bids.is_recording(file))
        ]
        tables = [file for file in files if get_suffix(file) in TABLE_SUFFIXES or not file.exists()]
        return tables or [x for x in files if get_suffix(x) in UNSUPPORTED_FORMATS] or self.files

    def describe_skipped(self) -> list[str]:
        paths_by_reason = {
            "Skipped banditfit's own results in": self.result_directories,
            "Skipped as not raw BIDS data": self.non_raw_directories,
            "Skipped as hidden": self.hidden_paths,
        }
        return [f"{reason}: {format_list(x, 20)}" for reason, x in paths_by_reason.items() if x]

    def describe_broken_links(self) -> list[str]:
        if not self.broken_links:
            return []
        return [
            f"Not read, because they link to no file: {format_list(self.broken_links, 20)}. In a "
            "DataLad data set, fetch them with `datalad get`."
        ]


def list_files(paths: Iterable[Path]) -> FileListing:
    """Return the files among and below `paths`, each once."""
    listing = FileListing()
    files = []
    for path in paths:
        files += listing.walk_directory(path) if path.is_dir() else [path]
    listing.files = list({file.resolve(): file for file in files}.values())
    return listing


def list_table_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files among and below `paths` that the reader may parse."""
    return list_files(paths).select_tables()
