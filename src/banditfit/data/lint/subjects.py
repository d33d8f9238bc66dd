"""Checks of subjects' IDs and groups."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from banditfit.data import cells
from banditfit.data.keys import is_function_of
from banditfit.data.lint.context import LintContext, accept_finding
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.messages import format_list, quote_names
from banditfit.data.options import Reading
from banditfit.data.table import Column
from banditfit.data.trials import Integers

_MIN_LABEL_SIMILARITY = 0.8  # as `difflib` measures it
_MAX_LEVEL_COUNT = 50  # of a variable in which typos are sought
_MAX_FEW_GROUPS = 6
_MIN_SIZE_OF_MANY_GROUPS = 5
_MIN_MEDIAN_GROUP_SIZE = 3


def _strip_label(label: str) -> str:
    """Return `label` without what a typo most often changes: case, spaces and end punctuation."""
    return re.sub(r"\s", "", label).casefold().removesuffix(".0").strip(".,;:'\"")


def find_similar_ids(context: LintContext) -> Iterator[Finding]:
    if "similar_ids" in context.options.accept:
        return
    spellings = defaultdict(list)
    for subject_id in context.parsed.episodes.ids:
        spellings[_strip_label(subject_id)].append(subject_id)
    collisions = [quote_names(ids) for ids in spellings.values() if len(ids) > 1]
    if collisions:
        yield Finding(
            f"Subject IDs differ only in case, spaces or punctuation: {format_list(collisions)}.",
            [
                Remedy("they are one subject", "spell the ID in one way"),
                Remedy("they are different", accept_finding(context.options, "similar_ids")),
            ],
            is_fundamental=False,
        )


def _find_intended_label(label: str, size: int, larger_labels: list[str]) -> str | None:
    """Return the label of which `label`, with `size` subjects, may be a misspelling."""
    candidates = {_strip_label(other): other for other in larger_labels}
    key = _strip_label(label)
    if key in candidates or size > 1:
        return candidates.get(key)
    for match in get_close_matches(key, candidates, cutoff=_MIN_LABEL_SIMILARITY):
        if re.findall(r"\d+", match) == re.findall(r"\d+", key):  # site1 and site2 differ
            return candidates[match]
    return None


def find_mistyped_levels(column: Column, subject: Integers, options: Reading) -> Iterator[Finding]:
    """Check a categorical `column` that is constant within each `subject`."""
    codes, labels = cells.encode_labels(column, is_optional=True)
    if "similar_groups" in options.accept or len(labels) > _MAX_LEVEL_COUNT:
        return
    rows = np.flatnonzero(~cells.flag_blanks(column))
    if not len(rows) or not is_function_of(codes[rows], subject[rows]):
        return
    first_rows = rows[np.unique(subject[rows], return_index=True)[1]]
    sizes = np.bincount(codes[first_rows], minlength=len(labels))
    by_size = np.argsort(-sizes, kind="stable")
    for rank, code in enumerate(by_size):
        larger_labels = [labels[other] for other in by_size[:rank]]
        if intended := _find_intended_label(labels[code], int(sizes[code]), larger_labels):
            problem = f"makes a group of {sizes[code]}, and resembles '{intended}'."
            yield Finding(
                column.format_cell_error(int(rows[np.argmax(codes[rows] == code)]), problem),
                [
                    Remedy("it is a typo", "correct it"),
                    Remedy("it is another group", accept_finding(options, "similar_groups")),
                ],
                is_fundamental=False,
            )


def find_mistyped_groups(context: LintContext) -> Iterator[Finding]:
    parsed = context.parsed
    if parsed.groups:
        yield from find_mistyped_levels(
            parsed.groups.column, parsed.episodes.subject, context.options
        )


def find_score_as_group(context: LintContext) -> Iterator[Finding]:
    """Numbers name groups if they are few, or count up from 0 or 1, and have enough members."""
    groups = context.parsed.groups
    if groups is None:
        return
    labels, sizes = np.unique(groups.labels, return_counts=True)
    values = {cells.parse_number(label) for label in labels}
    count = len(labels)
    if None in values or count <= 2:
        return
    is_enumeration = values in (set(range(count)), set(range(1, count + 1)))
    if count > _MAX_FEW_GROUPS:
        is_score = not is_enumeration or int(sizes.min()) < _MIN_SIZE_OF_MANY_GROUPS
    else:
        is_score = not is_enumeration and float(np.median(sizes)) < _MIN_MEDIAN_GROUP_SIZE
    if is_score:
        name = groups.column.name
        term = name if name.isidentifier() else f"`{name}`"
        yield Finding(
            f"Column '{name}' holds {count} different numbers for {len(groups.labels)} subjects, "
            "so it may be a score, not groups.",
            [
                Remedy("it is a score", {"group": "none", "formula": f"~ {term}"}),
                Remedy("the numbers name groups", "write them as words, such as site1"),
            ],
            is_fundamental=False,
        )
