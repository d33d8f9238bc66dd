"""Checks of the order of trials, and of the blocks that divide them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.keys import are_unique, combine_keys, count_combinations
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.counters import list_counters
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.lint.rows import label_row_types
from banditfit.data.names import normalise_name
from banditfit.data.roles import FILE_COLUMN, FILE_ID_COLUMN, is_disabled
from banditfit.data.schema.reward_coding import flag_starts
from banditfit.data.trials import Integers

_MAX_TINY_BLOCK_SIZE = 2
_MIN_TINY_BLOCKS_PER_SESSION = 3
_MAX_RUN_LABEL_FRACTION = 0.25  # of a subject's rows, for a column that labels runs of trials


def _find_duplicate(key: Integers) -> int | None:
    is_duplicate = pd.Index(key).duplicated()
    return int(is_duplicate.argmax()) if is_duplicate.any() else None


def _has_unique_numbers(context: LintContext) -> bool:
    number = context.parsed.timeline.trial_number
    return number is not None and are_unique(context.parsed.episodes.label_episodes(), number)


def _find_shared_block(context: LintContext) -> tuple[int, int] | None:
    """Return two rows of one block that are in different files, unless numbers order them."""
    parsed = context.parsed
    if parsed.table.parts is None or is_disabled(context.options.block):
        return None
    part = parsed.table.part_codes[parsed.choice_rows]
    block = context.sequence.block
    if count_combinations(block, part) == count_combinations(block) or _has_unique_numbers(context):
        return None
    block = combine_keys(block, label_row_types(context))
    first_indices = np.unique(combine_keys(block, part), return_index=True)[1]
    if (index := _find_duplicate(block[first_indices])) is None:
        return None
    first, second = parsed.choice_rows[first_indices[index - 1 : index + 1]]
    return first, second


def find_subjects_in_several_files(context: LintContext) -> Iterator[Finding]:
    parsed = context.parsed
    if not (rows := _find_shared_block(context)) or parsed.table.parts is None:
        return
    subject_id = parsed.episodes.ids[parsed.episodes.subject[rows[0]]]
    remedies = [
        Remedy("values start afresh in each", context.extend_role("block", FILE_COLUMN)),
        Remedy("learning carries on", {"block": "none"}),
    ]
    if "subject" in parsed.columns and parsed.columns["subject"].name != FILE_ID_COLUMN:
        remedies.append(Remedy("they are different people", context.extend_role("subject", "file")))
    locations = " and ".join(parsed.table.parts[list(rows)])
    yield Finding(
        f"Subject '{subject_id}' has trials in both {locations}.",
        [*remedies, Remedy("one is a copy", "remove it")],
    )


def _list_restart_remedies(context: LintContext, key: Integers) -> list[Remedy]:
    """Return remedies for an unused column that makes `key` unique, if there is one."""
    sequence = context.sequence
    in_file_order = np.lexsort((context.parsed.choice_rows, sequence.subject))
    for column in sorted(context.trial_level_columns, key=lambda column: len(column.texts)):
        run = combine_keys(sequence.subject, column.codes)
        if run.max() > _MAX_RUN_LABEL_FRACTION * len(run) or not are_unique(key, column.codes):
            continue
        name = column.name
        remedies = [
            Remedy(f"values start afresh with each '{name}'", context.extend_role("block", name)),
            Remedy(f"each '{name}' has other people", context.extend_role("subject", name)),
        ]
        if flag_starts(run[in_file_order]).sum() > run.max() + 1:  # its labels are interleaved
            condition = f"each '{name}' has values of its own"
            remedies = [Remedy(condition, context.extend_role("context", name))]
        return remedies
    return []


def find_repeated_trials(context: LintContext) -> Iterator[Finding]:
    parsed = context.parsed
    episodes = parsed.episodes
    number = parsed.timeline.trial_number
    if number is None:
        return
    key = combine_keys(episodes.label_sessions(), parsed.timeline.run, episodes.context, number)
    if are_unique(key) or _find_shared_block(context):
        return
    rows = parsed.choice_rows
    if not are_unique(key[rows]):  # otherwise a missed trial is repeated
        key = key.copy()
        typed_key = combine_keys(key[rows], label_row_types(context))
        if are_unique(typed_key):
            return
        key[rows] = typed_key + key.max() + 1
    row = _find_duplicate(key)
    assert row is not None
    problem = f"repeats a trial of subject '{episodes.ids[episodes.subject[row]]}'."
    yield Finding(
        parsed.columns["trial"].format_cell_error(row, problem),
        [
            *_list_restart_remedies(context, key[rows]),
            Remedy("two people share that ID, or rows are copies", "correct the table"),
            Remedy("the rows are in order, and learning carries on", {"trial": "none"}),
        ],
    )


def find_ambiguous_trial_ids(context: LintContext) -> Iterator[Finding]:
    """A column `trial_id` may number the trials in time, or identify items that were shuffled."""
    parsed = context.parsed
    column = parsed.columns.get("trial")
    if context.options.trial or column is None or normalise_name(column.name) != "trialid":
        return
    by_episode = parsed.episodes.label_episodes()
    for values in (cells.coerce_numbers(column), cells.get_texts(column)):
        ranks = pd.Series(pd.factorize(values, sort=True)[0])
        steps = ranks.groupby(by_episode).diff().dropna()
        if (steps > 0).all() or (steps < 0).all():  # sorted, as numbers or as text
            return
    yield Finding(
        f"The rows are not in the order of column '{column.name}'.",
        [
            Remedy("it numbers the trials in time", {"trial": column.name}),
            Remedy("it identifies items, and the rows are in order", {"trial": "none"}),
        ],
    )


def find_recurring_blocks(context: LintContext) -> Iterator[Finding]:
    parsed = context.parsed
    if context.options.block is not None or "block" not in parsed.columns:
        return
    session = parsed.episodes.label_sessions()
    number = parsed.timeline.trial_number
    clock = np.arange(len(session), dtype=float) if number is None else number
    if not are_unique(session, clock):
        return
    order = np.lexsort((clock, session))
    block = combine_keys(session, parsed.timeline.run)[order]
    starts = np.flatnonzero(flag_starts(block))
    if (index := _find_duplicate(block[starts])) is None:
        return
    column = parsed.columns["block"]
    counters = list_counters(context, context.sequence) if number is None else ()
    yield Finding(
        column.format_cell_error(int(order[starts[index]]), "returns to an earlier block."),
        [
            *(Remedy(f"'{name}' gives the order", {"trial": name}) for name, _ in counters),
            Remedy("its values resume where they were left", {"block": column.name}),
            Remedy("blocks do not affect values", {"block": "none"}),
            Remedy("its values start afresh", "number each run of trials as a block of its own"),
        ],
    )


def find_tiny_blocks(context: LintContext) -> Iterator[Finding]:
    if context.options.block is not None or "block" not in context.parsed.columns:
        return
    sizes = np.bincount(combine_keys(context.sequence.block))
    min_count = _MIN_TINY_BLOCKS_PER_SESSION * count_combinations(context.sequence.session)
    if sizes.max() <= _MAX_TINY_BLOCK_SIZE and len(sizes) >= min_count:
        name = context.parsed.columns["block"].name
        yield Finding(
            f"Values would start afresh in each block of '{name}', but the longest has a trial "
            f"count of {sizes.max()}.",
            [
                Remedy("learning carries on", {"block": "none"}),
                Remedy("values do start afresh", {"block": name}),
            ],
        )
