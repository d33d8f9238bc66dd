"""Filtering rows by the conditions of `--where`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from banditfit.data import cells
from banditfit.data.conditions import INEQUALITIES, Condition, match_value, parse_conditions
from banditfit.data.io.parts import remove_suffix
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns, locate_column
from banditfit.data.roles import FILE_COLUMN
from banditfit.data.schema.covariate_join import NO_ROW, join_covariates
from banditfit.data.table import BoolMask, Exclusions, Table
from banditfit.support.errors import InputError, format_suggestion
from banditfit.support.option_style import format_option_name, format_options


def _evaluate_condition(
    condition: Condition, table: Table, subject_index: int | None
) -> tuple[BoolMask, list[str]]:
    """Return the mask of the rows that meet `condition`, and a warning of any unmatched value."""
    name, operator, values = condition
    option = format_option_name("where")
    column_index = locate_column(table.header, name, option)
    column = table.get_column(column_index)
    if operator in INEQUALITIES:
        limit = np.array(cells.parse_number(values[0]))
        return INEQUALITIES[operator](cells.parse_numbers(column), limit), []

    is_file = column.name == FILE_COLUMN and FILE_COLUMN in table.file_name_columns
    if column_index == subject_index:  # the IDs 007 and 7 differ
        labels = column.texts
        keys = values
    else:
        labels = cells.normalise_labels(column)
        labels_by_text = dict(zip(column.texts, labels, strict=True))
        texts = [x if x in labels_by_text or not is_file else remove_suffix(x) for x in values]
        keys = [labels_by_text.get(text, cells.normalise_label(text)) for text in texts]
    matches = [match_value(labels, key) for key in keys]
    mask = np.any(matches, axis=0)[column.codes] != (operator == "!=")
    unmatched = [
        f"'{x}'" for x, match in zip(values, matches, strict=True) if x and not match.any()
    ]
    if not unmatched or (is_file and table.excluded_files and operator == "!="):
        return mask, []
    levels = format_list(cells.sort_naturally(filter(None, column.texts)), 12)
    message = f"In {option}, column '{name}' has no {format_list(unmatched)}; it holds {levels}."
    if len(unmatched) == len(values) and operator != "!=":
        raise InputError(message)
    return mask, [message]


def _evaluate_on_covariates(
    condition: Condition, table: Table, roles: Mapping[str, int], covariates: Table
) -> tuple[BoolMask, list[str]]:
    """A trial with no row of covariates is kept, so that the join later reports its subject."""
    name = condition.column_name
    if not find_columns(covariates.header, name):
        advice = format_suggestion(name, [*table.header, *covariates.header])
        raise InputError(f"There is no column '{name}' for {format_option_name('where')}; {advice}")
    join = join_covariates(table, roles, covariates)
    mask, warnings = _evaluate_condition(condition, join.covariates, join.key_indices[0])
    return mask[join.row_indices] | (join.row_indices == NO_ROW), warnings


def _list_excluded_subjects(table: Table, roles: Mapping[str, int], mask: BoolMask) -> list[str]:
    if "subject" not in roles:
        return []
    ids = cells.get_texts(table.get_column(roles["subject"]))
    has_choice = ~cells.flag_blanks(table.get_column(roles["choice"]))
    return cells.sort_naturally(set(ids[has_choice]) - {"", *ids[mask]})


def filter_rows(
    table: Table, text: str, roles: Mapping[str, int], covariates: Table | None
) -> Table:
    """Return the rows that meet every condition of `text`. `roles` has column indices."""
    mask = np.ones(len(table.cells), bool)
    warnings = list(table.warnings)
    for condition in parse_conditions(text):
        if covariates is None or find_columns(table.header, condition.column_name):
            is_met, messages = _evaluate_condition(condition, table, roles.get("subject"))
        else:
            is_met, messages = _evaluate_on_covariates(condition, table, roles, covariates)
        mask &= is_met
        warnings += messages
    if not mask.any():
        raise InputError(f"No row meets {format_options(where=text)}.")

    subject_ids = _list_excluded_subjects(table, roles, mask)
    exclusions = Exclusions(text, int((~mask).sum()), len(mask), subject_ids)
    table = replace(table.select_rows(mask), warnings=tuple(warnings), exclusions=exclusions)
    table = table.add_note(f"Rows kept by --where: {mask.sum():,} of {len(mask):,}")
    if subject_ids:
        table = table.add_note(f"Subjects excluded by --where: {format_list(subject_ids, 20)}")
    return table
