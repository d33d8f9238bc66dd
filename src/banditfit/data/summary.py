"""The summary of how a table was read, for the user to check."""

from collections import Counter

import numpy as np

from banditfit.data.keys import combine_keys
from banditfit.data.messages import format_list
from banditfit.data.schema.parsing import ParsedTable
from banditfit.data.trials import MISSED, Integers, Trials

_MAX_LISTED_REWARDS = 6


def _format_range(counts: Integers) -> str:
    return " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))


def _count_labels(parent: Integers, label: Integers) -> Integers:
    """Return the number of distinct labels within each `parent`."""
    return np.bincount(parent[np.unique(combine_keys(parent, label), return_index=True)[1]])


def _describe_columns(parsed: ParsedTable) -> str:
    header = parsed.table.header
    roles = ", ".join(f"{role} = '{header[index]}'" for role, index in parsed.roles.items())
    unused_names = [header[index] for index in parsed.unused_indices]
    if not unused_names:
        return f"Columns: {roles}"
    return f"Columns: {roles}; not used: {format_list(unused_names, 40)}"


def _describe_episodes(trials: Trials) -> str:
    block_counts = _count_labels(trials.subject, trials.block)
    context_counts = _count_labels(combine_keys(trials.subject, trials.block), trials.context)
    line = "Values carry on through all of a subject's trials"
    if block_counts.max() > 1:
        line = f"Values start afresh in each of {_format_range(block_counts)} blocks"
        if "session" in trials.columns:
            session_counts = _count_labels(trials.subject, trials.columns["session"])
            line += f", over {_format_range(session_counts)} sessions"
    if context_counts.max() > 1:
        line += f"; each of {_format_range(context_counts)} contexts has values of its own"
    return line


def _describe_counts(trials: Trials) -> str:
    is_missed = trials.choice == MISSED
    line = (
        f"Missed trials: {is_missed.sum():,} of {len(is_missed):,}; "
        f"choices with no outcome: {np.isnan(trials.reward[~is_missed]).sum():,}"
    )
    if "forced" in trials.columns:
        count = trials.columns["forced"].sum()
        line += f"; forced choices, which teach but are not scored: {count:,}"
    if "forgone" in trials.columns:
        line += f"; forgone outcomes shown: {np.isfinite(trials.columns['forgone']).sum():,}"
    return line


def _describe_rewards(parsed: ParsedTable, reward_scale: float) -> str:
    amounts = parsed.outcomes.amounts
    levels = np.unique(amounts["reward"][~np.isnan(amounts["reward"])])
    values = f"{levels[0]:g} to {levels[-1]:g}"
    if len(levels) <= _MAX_LISTED_REWARDS:
        values = format_list([f"{level:g}" for level in levels])
    title = "Rewards, net of losses" if "loss" in amounts else "Rewards"
    return f"{title}: {values}; reward scale: {reward_scale:g}"


def summarise_reading(parsed: ParsedTable, trials: Trials) -> list[str]:
    """Return the lines of the summary of `parsed`, from which `trials` were built."""
    order = "ordered by trial number" if "trial" in parsed.roles else "in the order of the rows"
    arms = parsed.choices.arms
    offer_counts = "all"
    if "offered" in trials.columns:
        offer_counts = _format_range(trials.columns["offered"][trials.choice != MISSED].sum(axis=1))
    choice_counts = _format_range(trials.scored_counts)
    lines = [
        *parsed.table.notes,
        _describe_columns(parsed),
        *parsed.notes,
        f"Subjects: {len(trials.ids):,}, with {choice_counts} choices each, {order}",
        f"Arms: {len(arms)} ({format_list(arms)}), with {offer_counts} on offer on each trial",
        _describe_episodes(trials),
        _describe_counts(trials),
        _describe_rewards(parsed, trials.reward_scale),
    ]
    if parsed.groups:
        sizes = Counter(parsed.groups.labels).items()
        lines.append(f"Groups: {format_list([f'{name} ({size})' for name, size in sizes])}")
    return lines
