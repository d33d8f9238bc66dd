"""Reading files, directories or a data frame into one table."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from banditfit.data.cells import normalise_label, sort_naturally
from banditfit.data.conditions import is_filtered, parse_conditions
from banditfit.data.io import limits
from banditfit.data.io.concatenation import concatenate_parts, derive_name_columns, drop_empty_rows
from banditfit.data.io.directories import FileListing, list_files
from banditfit.data.io.files import STATISTICS_SUFFIXES, get_suffix
from banditfit.data.io.json_records import expand_json_cells
from banditfit.data.io.layouts import validate_layout
from banditfit.data.io.parts import Part, PartListing, read_parts
from banditfit.data.io.sheet import Sheet, convert_frame, list_stems
from banditfit.data.io.wide import reshape_parts
from banditfit.data.messages import format_list
from banditfit.data.options import Reading
from banditfit.data.roles import FILE_COLUMN, RoleMatcher, list_role_names
from banditfit.data.table import Origin, Table, format_cell
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

type Source = str | Path | pd.DataFrame | Sequence[str | Path]

_MIN_OUTCOMES_WITHOUT_CHOICES = 10  # for a run to be kept: its subject may never have responded


def _hash_file(path: Path) -> Origin:
    with path.open("rb") as file:
        return Origin(path, hashlib.file_digest(file, "sha256").hexdigest())


def _hash_frame(sheet: Sheet) -> Origin:
    digest = hashlib.sha256(repr(sheet.header).encode())
    for _, column in sheet.cells.items():
        hashable = column.astype(str) if column.dtype == object else column
        digest.update(pd.util.hash_pandas_object(hashable, index=False).to_numpy().tobytes())
    return Origin(None, digest.hexdigest())


def _validate_rows(table: Table) -> Table:
    limits.validate_row_count(len(table.cells))
    if table.cells.empty:
        raise InputError("The table has no rows below its header.")
    return table


def _read_frame(frame: pd.DataFrame, matcher: RoleMatcher, is_wide: bool = False) -> Table:
    sheet = convert_frame(frame)
    origins = (_hash_frame(sheet),)
    sheet = expand_json_cells(sheet, matcher)
    index = frame.index
    if is_wide:
        (part,), _ = reshape_parts([Part("the data frame", "", (), sheet)], matcher)
        sheet = part.sheet._replace(cells=part.sheet.cells.infer_objects())
        index = pd.RangeIndex(len(sheet.cells))
    return Table(sheet.header, sheet.cells, index=index, is_typed=True, origins=origins)


def _list_source(source: str | Path | Sequence[str | Path]) -> FileListing:
    paths = [source] if isinstance(source, str | os.PathLike) else source
    listing = list_files(map(Path, paths))
    if not listing.files:
        problem = f"There are no files in {format_list(paths) or 'the list'}"
        sentences = [problem, *listing.describe_skipped(), *listing.describe_broken_links()]
        raise InputError(f"{'. '.join(sentences).removesuffix('.')}.")
    return listing


def _require_parts(part_listing: PartListing) -> None:
    if part_listing.parts:
        return
    if part_listing.errors:
        raise part_listing.errors[0]
    if part_listing.excluded_files:
        raise InputError(f"No file meets the conditions of {format_option_name('where')}.")
    if len(part_listing.skipped_files) > 1:
        raise InputError(f"No table is in {format_list(part_listing.skipped_files)}.")
    raise InputError("The table is empty.")


def _has_values(sheet: Sheet, matcher: RoleMatcher, role: str, min_count: int = 1) -> bool:
    """Return whether the columns that may have `role` hold at least `min_count` values."""
    count = 0
    for index, name in enumerate(sheet.header):
        if role in matcher.find_roles([name]):
            for cell in sheet.cells.iloc[:, index]:
                count += normalise_label(format_cell(cell)) != ""
                if count >= min_count:
                    return True
    return False


def _has_trials(sheet: Sheet, matcher: RoleMatcher) -> bool:
    return matcher.has_trial_columns(sheet.header) and (
        _has_values(sheet, matcher, "choice")
        or _has_values(sheet, matcher, "reward", _MIN_OUTCOMES_WITHOUT_CHOICES)
    )


def _select_closest_part(parts: Sequence[Part], matcher: RoleMatcher) -> Part:
    """Return the part that most resembles trials, so that an error lists its columns."""
    row_counts = Counter[tuple[str, ...]]()
    for part in parts:
        row_counts[tuple(part.sheet.header)] += len(part.sheet.cells)

    def get_score(part: Part) -> tuple[int, int]:
        header = part.sheet.header
        names = [*header, *list_stems(header)]
        return matcher.count_required_roles(names), row_counts[tuple(header)]

    return max(parts, key=get_score)


def _drop_binary_copies(parts: Sequence[Part]) -> list[Part]:
    """Of `p1.csv` and `p1.mat`, keep the first: a script often saves one table in both formats."""

    def is_statistics_file(part: Part) -> bool:
        return get_suffix(part.paths[0]) in STATISTICS_SUFFIXES

    stems = {part.paths[0].with_suffix("") for part in parts if not is_statistics_file(part)}
    return [
        part
        for part in parts
        if not (is_statistics_file(part) and part.paths[0].with_suffix("") in stems)
    ]


def _build_table(parts: Sequence[Part], name_columns: Sequence[dict[str, str]]) -> Table:
    table = _validate_rows(drop_empty_rows(concatenate_parts(parts, name_columns)))
    paths = dict.fromkeys(path for part in parts for path in part.paths)
    return replace(
        table, index=pd.RangeIndex(len(table.cells)), origins=tuple(map(_hash_file, paths))
    )


def _describe_selection(
    part_listing: PartListing, parts: Sequence[Part], matcher: RoleMatcher
) -> tuple[list[str], list[str]]:
    """Return the notes and the warnings on which of the `part_listing` parts are among `parts`."""
    locations = dict.fromkeys(part.location for part in parts)
    others = [part for part in part_listing.parts if part.location not in locations]
    copies = [part.location for part in others if _has_trials(part.sheet, matcher)]
    skipped = {*part_listing.skipped_files, *(part.location for part in others)} - set(copies)
    notes = []
    if len(parts) > 1:
        notes.append(f"Read {len(parts):,} tables: {format_list(list(locations), 3)}")
    if skipped:
        names = format_list(sort_naturally(skipped), 20)
        notes.append(f"Passed over, as holding no trials: {names}")
    if copies:
        notes.append(f"Passed over, as read in another format: {format_list(copies, 20)}")
    if part_listing.excluded_files:
        notes.append(f"Files excluded by --where: {format_list(part_listing.excluded_files, 20)}")
    incomplete = [
        part.location
        for part in others
        if len(part.sheet.cells) and matcher.count_required_roles(part.sheet.header) == 1
    ]
    warning = f"Left out, as lacking the choice or reward column: {format_list(incomplete, 20)}."
    return notes, [warning] if incomplete else []


def read_trial_table(source: Source, matcher: RoleMatcher, options: Reading) -> Table:
    """Return the rows of every table of trials in `source`."""
    if isinstance(source, pd.DataFrame):
        table = _read_frame(source, matcher, options.wide)
        validate_layout(Sheet(table.header, table.cells), "The data frame", matcher)
        return _validate_rows(table)

    listing = _list_source(source)
    part_listing = read_parts(listing, matcher, parse_conditions(options.where), options.wide)
    _require_parts(part_listing)
    if options.wide:
        part_listing.parts, unused_locations = reshape_parts(part_listing.parts, matcher)
        part_listing.skipped_files += unused_locations
    parts = _drop_binary_copies([x for x in part_listing.parts if _has_trials(x.sheet, matcher)])

    parts = parts or [_select_closest_part(part_listing.parts, matcher)]
    validate_layout(parts[0].sheet, parts[0].location, matcher)

    explicit_names = ",".join(matcher.explicit_names.values()).split(",")
    has_file_column = (
        len(parts) > 1 or FILE_COLUMN in explicit_names or is_filtered(options.where, FILE_COLUMN)
    )
    has_file_id = options.subject == FILE_COLUMN
    name_columns = [derive_name_columns(part, has_file_column, has_file_id) for part in parts]
    notes, warnings = _describe_selection(part_listing, parts, matcher)
    return replace(
        _build_table(parts, name_columns),
        excluded_files=tuple(part_listing.excluded_files),
        notes=(*notes, *listing.describe_skipped()),
        warnings=(*warnings, *part_listing.warnings, *listing.describe_broken_links()),
    )


def read_covariate_table(source: Source, options: Reading) -> Table:
    """Return the table in `source` that has a row for each subject, or each of their sessions."""

    # The covariates may name the subject as the trials do, or by a usual name.
    matcher = RoleMatcher(
        {"subject": ",".join([options.subject or "", *list_role_names("subject")])}
    )
    if isinstance(source, pd.DataFrame):
        return _validate_rows(_read_frame(source, matcher))
    part_listing = read_parts(_list_source(source), matcher)
    _require_parts(part_listing)

    def get_score(part: Part) -> tuple[bool, bool, int]:
        has_key = "subject" in matcher.find_roles(part.sheet.header)
        return has_key, not matcher.has_trial_columns(part.sheet.header), len(part.sheet.header)

    header = max(part_listing.parts, key=get_score).sheet.header
    parts = [part for part in part_listing.parts if part.sheet.header == header]
    return _build_table(parts, [{} for _ in parts])
