"""Warnings about a table that is fitted as it was read."""

from collections import Counter

import numpy as np

from banditfit.data.lint.context import LintContext
from banditfit.data.messages import format_list
from banditfit.data.names import normalise_name
from banditfit.data.rewards import flag_outliers
from banditfit.support.option_style import format_options

_MAX_REPORTED_CELLS = 5
_MIN_USUAL_ROW_COUNT = 10  # of the median subject, for a subject with one row to be remarkable
_SECOND_STAGE_NAMES = {"state", "choice2"}


def _describe_outliers(context: LintContext) -> list[str]:
    parsed = context.parsed
    if "reward" not in parsed.columns:
        return []
    rows = np.flatnonzero(flag_outliers(parsed.outcomes.amounts["reward"]))[:_MAX_REPORTED_CELLS]
    problem = "is far larger than the other rewards. It is fitted as it is, so check it."
    return [parsed.columns["reward"].format_cell_error(int(row), problem) for row in rows]


def _describe_second_stage(context: LintContext) -> list[str]:
    parsed = context.parsed
    names = {normalise_name(parsed.table.header[index]) for index in parsed.unused_indices}
    if not names >= _SECOND_STAGE_NAMES:
        return []
    return [
        "The columns 'state' and 'choice2' are not used. If this is a two-step task, pass "
        f"{format_options(model='two_step')}."
    ]


def _describe_singleton_subjects(context: LintContext) -> list[str]:
    parsed = context.parsed
    subject = parsed.episodes.subject
    row_counts = np.bincount(subject)
    if np.median(row_counts) < _MIN_USUAL_ROW_COUNT:
        return []
    rows = np.flatnonzero(row_counts[subject] == 1)[:_MAX_REPORTED_CELLS]
    problem = "makes a subject of one row; check it."
    return [parsed.columns["subject"].format_cell_error(int(row), problem) for row in rows]


def _describe_singleton_groups(context: LintContext) -> list[str]:
    groups = context.parsed.groups
    sizes = Counter(groups.labels if groups else ())
    names = [f"'{name}'" for name, size in sizes.items() if size == 1]
    return [f"These groups have only one subject: {format_list(names)}."] if names else []


def list_warnings(context: LintContext) -> list[str]:
    return [
        *_describe_outliers(context),
        *_describe_second_stage(context),
        *_describe_singleton_subjects(context),
        *_describe_singleton_groups(context),
    ]
