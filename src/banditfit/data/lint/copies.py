"""Checks for data that were saved twice, which would overstate the evidence."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from banditfit.data.keys import combine_keys
from banditfit.data.lint.context import LintContext, accept_finding
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.messages import format_list
from banditfit.data.trials import Integers

# Two learners can agree by chance on a short or regular sequence. An irregular one has at least
# this many distinct patterns of consecutive choices.
_MIN_PATTERN_COUNT = 24
_PATTERN_LENGTH = 8
_MAX_COPY_COUNT = 4


def _is_irregular(choice: Integers) -> bool:
    if len(choice) < _MIN_PATTERN_COUNT + _PATTERN_LENGTH:
        return False
    patterns = sliding_window_view(choice, _PATTERN_LENGTH)
    return len(np.unique(patterns, axis=0)) >= _MIN_PATTERN_COUNT


def _split_subjects(context: LintContext) -> Iterator[tuple[int, Integers]]:
    """Yield each subject's first index in the sequence, and codes of its choices and outcomes."""
    sequence = context.sequence
    if "copies" in context.options.accept:
        return
    events = combine_keys(sequence.choice, np.nan_to_num(sequence.reward, nan=np.inf))
    starts = np.flatnonzero(sequence.position == 0)
    yield from zip(starts, np.split(events, starts[1:]), strict=True)


def find_copied_subjects(context: LintContext) -> Iterator[Finding]:
    sequence = context.sequence
    originals: dict[bytes, str] = {}
    copies = {}
    for start, events in _split_subjects(context):
        subject_id = context.parsed.episodes.ids[sequence.subject[start]]
        original = originals.setdefault(events.tobytes(), subject_id)
        if original != subject_id and _is_irregular(sequence.choice[start : start + len(events)]):
            copies[subject_id] = original
    if not copies:
        return
    pairs = format_list([f"'{copy}' as '{original}'" for copy, original in copies.items()])
    exclusion = context.extend_where(
        f"{context.parsed.columns['subject'].name}!={','.join(copies)}"
    )
    yield Finding(
        f"Subjects have the same choices and outcomes on every trial: {pairs}.",
        [
            Remedy("they are copies", exclusion),
            Remedy(
                "they are different, as in a yoked design",
                accept_finding(context.options, "copies"),
            ),
        ],
        is_fundamental=False,
    )


def _find_repetition(events: Integers, choice: Integers) -> int | None:
    """Return the index of the first copy, if `events` repeat as a whole or row by row."""
    for count in range(2, _MAX_COPY_COUNT + 1):
        length, remainder = divmod(len(events), count)
        if remainder or length < _MIN_PATTERN_COUNT:
            continue
        if np.array_equal(events[length:], events[:-length]) and _is_irregular(choice[:length]):
            return length
        groups = events.reshape(length, count)
        if (groups == groups[:, :1]).all() and _is_irregular(choice[::count]):
            return 1
    return None


def find_copied_rows(context: LintContext) -> Iterator[Finding]:
    choice = context.sequence.choice
    copy_indices = []
    for start, events in _split_subjects(context):
        if offset := _find_repetition(events, choice[start : start + len(events)]):
            copy_indices.append(start + offset)
    if copy_indices:
        problem = (
            "starts an exact repetition of its subject's choices and outcomes "
            f"({len(copy_indices):,} subjects have one)."
        )
        yield Finding(
            context.get_column("choice").format_cell_error(copy_indices[0], problem),
            [
                Remedy("the rows were saved twice", "delete the copies"),
                Remedy("they are different trials", accept_finding(context.options, "copies")),
            ],
        )
