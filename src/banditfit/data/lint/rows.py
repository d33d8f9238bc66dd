"""Checks for rows that are not trials of the task."""

import re
from collections.abc import Iterator

import numpy as np

from banditfit.data import cells
from banditfit.data.keys import combine_keys
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.messages import format_list
from banditfit.data.names import normalise_name, split_words
from banditfit.data.roles import FILE_COLUMN, select_role
from banditfit.data.schema.rows import EVENT_TYPE_NAMES
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import Integers

_PRACTICE_LABEL = re.compile(r"(?:^|[\W_\d])(prac(?!titioner|tical)|demo(?![a-z])|tutorial)")
_PRACTICE_WORDS = {"practice", "practise", "prac"}
_INDICATOR_WORDS = {"is", "was", "trial", "block", "phase", "flag", "run", "round"}
_SCREEN_LABEL = re.compile("instruc|welcome|fixation|feedback|survey|consent|break|debrief")
_MAX_PRACTICE_FRACTION = 1 / 3  # for a column whose name only mentions practice
_MAX_SCREEN_FRACTION = 0.05  # a more frequent event without outcomes is a test phase
_MAX_LISTED_LABELS = 4
_MIN_UNPAIRED_FRACTION = 0.45
_MIN_UNPAIRED_COUNT = 4


def _get_task_column(context: LintContext) -> Column | None:
    """Return the `task` of BIDS file names, unless an option already accounts for it."""
    parsed = context.parsed
    if "task" not in parsed.table.file_name_columns or context.is_selected("task"):
        return None
    if any(column.name == FILE_COLUMN for column in select_role(parsed.columns, "block")):
        return None
    if "task" in (context.options.subject or "").split(","):
        return None
    return next((column for column in parsed.label_columns if column.name == "task"), None)


def find_pooled_tasks(context: LintContext) -> Iterator[Finding]:
    column = _get_task_column(context)
    if column is None or len(column.texts) < 2:
        return
    tasks = cells.sort_naturally(column.texts)
    remedies = [Remedy(f"the task is '{x}'", context.extend_where(f"task={x}")) for x in tasks]
    remedies.append(Remedy("all are runs of one task", context.extend_role("block", FILE_COLUMN)))
    yield Finding(f"The file names give {len(tasks)} tasks: {format_list(tasks)}.", remedies)


def _flag_practice_texts(column: Column) -> BoolMask:
    labels = cells.normalise_labels(column)
    words = split_words(column.name)
    if not (words & _PRACTICE_WORDS and set(labels) <= {"", "0", "1", "yes", "no"}):
        return np.array([bool(_PRACTICE_LABEL.search(label)) for label in labels], bool)
    mask = np.isin(labels, ["1", "yes"])
    is_indicator = words <= _PRACTICE_WORDS | _INDICATOR_WORDS
    return mask & (is_indicator or mask[column.codes].mean() < _MAX_PRACTICE_FRACTION)


def _list_practice_columns(context: LintContext) -> Iterator[tuple[Column, BoolMask]]:
    """Yield each column that marks some rows as practice, and a mask of the texts that do."""
    columns = {column.name: column for column in context.trial_level_columns}
    table = context.parsed.table
    if FILE_COLUMN in table.file_name_columns:  # each file may have been read as a subject
        column = table.get_column(table.header.index(FILE_COLUMN))
        columns[FILE_COLUMN] = column.select_rows(context.parsed.choice_rows)
    for name, column in columns.items():
        if not context.is_selected(name):
            mask = _flag_practice_texts(column)
            if mask.any() and not mask.all():
                yield column, mask


def _format_values(column: Column, mask: BoolMask) -> str:
    """Return values for `--where` that match just the texts in `mask`: a pattern, if many."""
    labels = cells.normalise_labels(column)
    if mask.sum() > _MAX_LISTED_LABELS:
        keywords = {match[1] for x in labels[mask] if (match := _PRACTICE_LABEL.search(x))}
        if list(mask) == [any(keyword in label for keyword in keywords) for label in labels]:
            return ",".join(f"*{keyword}*" for keyword in sorted(keywords))
    return ",".join(column.texts[mask])


def _build_exclusion(context: LintContext, column: Column, mask: BoolMask, problem: str) -> Finding:
    values = _format_values(column, mask)
    return Finding(
        f"The {mask[column.codes].sum():,} rows where '{column.name}' is '{values}' {problem}.",
        [
            Remedy("they are not to be fitted", context.extend_where(f"{column.name}!={values}")),
            Remedy("they are trials of the task", context.extend_where(f"{column.name}=*")),
        ],
        is_fundamental=column.name == FILE_COLUMN,
    )


def find_practice_rows(context: LintContext) -> Iterator[Finding]:
    is_reported = np.zeros(len(context.sequence.rows), bool)
    for column, mask in _list_practice_columns(context):
        if (mask[column.codes] & ~is_reported).any():
            is_reported |= mask[column.codes]
            yield _build_exclusion(context, column, mask, "look like practice")


def find_non_trial_events(context: LintContext) -> Iterator[Finding]:
    """Responses to instructions are logged as choices are, but never have an outcome."""
    has_outcome = ~np.isnan(context.sequence.reward)
    for column in context.trial_level_columns:
        if normalise_name(column.name) not in EVENT_TYPE_NAMES or context.is_selected(column.name):
            continue
        is_rare = np.bincount(column.codes) < _MAX_SCREEN_FRACTION * len(has_outcome)
        is_screen = [bool(_SCREEN_LABEL.search(x)) for x in cells.normalise_labels(column)]
        mask = (np.bincount(column.codes, has_outcome) == 0) & (is_rare | is_screen)
        if (mask & ~_flag_practice_texts(column)).any():
            problem = "have a response but never an outcome, so they may not be trials"
            yield _build_exclusion(context, column, mask, problem)._replace(is_fundamental=True)


def find_choices_logged_twice(context: LintContext) -> Iterator[Finding]:
    choice = context.sequence.choice
    reward = context.sequence.reward
    if context.options.trial is not None or "reward" not in context.parsed.columns:
        return
    rows = np.flatnonzero(np.isnan(reward[:-1]))
    if len(rows) < max(_MIN_UNPAIRED_COUNT, _MIN_UNPAIRED_FRACTION * len(choice)):
        return
    if np.all((choice[rows] == choice[rows + 1]) & ~np.isnan(reward[rows + 1])):
        name = context.parsed.columns["reward"].name
        yield Finding(
            "Each choice is logged twice, once without its outcome.",
            [
                Remedy("each pair of rows is one trial", context.extend_where(f"{name}!=")),
                Remedy("every row is a trial", {"trial": "none"}),
            ],
        )


def label_row_types(context: LintContext) -> Integers:
    """Return codes that separate the tasks, and the practice rows, which these checks report."""
    keys = [mask[column.codes].astype(int) for column, mask in _list_practice_columns(context)]
    if (task := _get_task_column(context)) is not None:
        keys.append(task.codes)
    return combine_keys(np.zeros(len(context.sequence.rows), np.int64), *keys)
