"""Reading many files into named parts: one for each table that they hold."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from banditfit.data.cells import normalise_label
from banditfit.data.conditions import INEQUALITIES, Condition, match_value
from banditfit.data.io import bids, limits
from banditfit.data.io.directories import FileListing
from banditfit.data.io.files import (
    STATISTICS_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    get_suffix,
    read_file,
)
from banditfit.data.io.sheet import NoTableError, Sheet
from banditfit.data.names import normalise_name
from banditfit.data.roles import FILE_COLUMN, RoleMatcher
from banditfit.data.table import BoolMask
from banditfit.support.errors import InputError


class Part(NamedTuple):
    location: str  # for messages
    name: str  # its value in the column `file`
    paths: tuple[Path, ...]
    sheet: Sheet


@dataclass
class PartListing:
    parts: list[Part] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)  # they hold no table
    excluded_files: list[str] = field(default_factory=list)  # by `--where`
    errors: list[InputError] = field(default_factory=list)  # why files were skipped
    warnings: list[str] = field(default_factory=list)


def remove_suffix(name: str) -> str:
    """Return a file's `name` without a table format's suffix."""
    if get_suffix(Path(name)) not in TABLE_SUFFIXES:
        return name
    return re.sub(r"\.\w+(\.gz)?$", "", name, flags=re.I)


def _flag_excluded(
    files: Sequence[Path], stems: Sequence[str], conditions: Sequence[Condition]
) -> BoolMask:
    """Return a mask of the `files` that a condition on the column `file` excludes by name."""
    labels = [normalise_label(stem) for stem in stems]
    # In other formats, the column `file` may end in the name of a sheet.
    is_text = np.array([get_suffix(file) in TEXT_SUFFIXES for file in files], bool)
    is_excluded = np.zeros(len(files), bool)
    for name, operator, values in conditions:
        if normalise_name(name) != FILE_COLUMN or operator in INEQUALITIES:
            continue
        masks = [match_value(labels, normalise_label(remove_suffix(value))) for value in values]
        is_match = np.any(masks, axis=0)
        if operator == "!=":
            is_excluded |= is_match
        elif is_match.any():
            is_excluded |= ~is_match & (is_text | all(mask.any() for mask in masks))
    return is_excluded


def _name_parts(
    path: Path,
    location: str,
    stem: str,
    sheets: list[Sheet],
    matcher: RoleMatcher,
    is_alone: bool,
    is_wide: bool,
) -> list[Part]:
    table_count = sum(
        matcher.has_trial_columns(sheet.header) or is_wide for sheet in sheets if len(sheet.cells)
    )
    parts = []
    for sheet in sheets:
        name = stem
        if table_count > 1:
            name = sheet.name if is_alone else f"{stem}_{sheet.name}"
        sheet_location = f"sheet '{sheet.name}' of {location}" if len(sheets) > 1 else location
        parts.append(Part(sheet_location, name, (path,), bids.sort_events(sheet, path)))
    return parts


def read_parts(
    listing: FileListing,
    matcher: RoleMatcher,
    conditions: Sequence[Condition] = (),
    is_wide: bool = False,
) -> PartListing:
    """Parse each table file in `listing` that `conditions` do not exclude by its name."""
    files = listing.files
    root = os.path.commonpath([file.absolute().parent for file in files])
    locations = [Path(os.path.relpath(file, root)).as_posix() for file in files]
    stems = [re.sub(r"\.\w+(\.gz)?$", "", location, flags=re.I) for location in locations]
    tables = set(listing.select_tables())
    is_excluded = _flag_excluded(files, stems, conditions)
    result = PartListing()
    row_count = 0
    for index, file in enumerate(files):
        if is_excluded[index] and file in tables:
            result.excluded_files.append(locations[index])
            continue
        try:
            sheets = read_file(file, matcher) if file in tables else []
        except NoTableError as error:
            result.errors.append(error)
            sheets = []
        except InputError as error:
            # Such a file is as likely to be a recording or a workspace as a table of trials.
            if get_suffix(file) not in STATISTICS_SUFFIXES or not file.exists():
                raise
            result.errors.append(error)
            result.warnings.append(f"{error} It was passed over.")
            continue
        if not sheets:
            result.skipped_files.append(locations[index])
        is_alone = len(files) == 1
        result.parts += _name_parts(
            file, locations[index], stems[index], sheets, matcher, is_alone, is_wide
        )
        row_count += sum(len(sheet.cells) for sheet in sheets if matcher.find_roles(sheet.header))
        limits.validate_row_count(row_count)
    return result
