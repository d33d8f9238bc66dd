"""Checks that the reward column holds what each choice earned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from banditfit.data import cells
from banditfit.data.formula.extremes import is_missing_code
from banditfit.data.keys import combine_keys, count_combinations, is_function_of
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.schema.reward_coding import flag_starts
from banditfit.data.trials import Integers
from banditfit.support.option_style import format_option_name

_MIN_CODE_GAP_RATIO = 3  # of a code's distance from the other rewards, to their range
_MIN_TOTAL_LEVELS = 8
_MAX_TOTAL_STEP_SIZES = 3  # for a total that can also fall
_MIN_SWITCH_COUNT = 10
_MIN_DISAGREEMENT_COUNT = 20  # trials on which subjects with one outcome chose differently
_MIN_MINORITY_OUTCOMES = 4  # among those trials


def confirm_reward(context: LintContext) -> Remedy:
    """Return the remedy that keeps the reward column's meaning."""
    return Remedy("it is what each choice earned", context.extend_coding("outcome"))


def find_missing_reward_codes(context: LintContext) -> Iterator[Finding]:
    declared = set(map(cells.normalise_label, context.options.reward_values))
    for role in ("reward", "loss", "forgone"):
        if role not in context.parsed.columns or "cumulative" in context.options.reward_coding:
            continue
        column = context.get_column(role)
        values = np.array([cells.parse_number(text) for text in column.texts], float)
        is_code = np.array([x == -9 or (abs(x) >= 99 and is_missing_code(x)) for x in values], bool)
        others = values[~is_code & ~np.isnan(values)]
        if not len(others) or not np.ptp(others):
            continue
        gaps = np.maximum(values - others.max(), others.min() - values)
        for index in np.flatnonzero(is_code & (gaps > _MIN_CODE_GAP_RATIO * np.ptp(others))):
            code = f"{values[index]:.0f}"
            if code in declared:
                continue
            problem = (
                f"is far from the other values ({others.min():g} to {others.max():g}), and is a "
                "usual missing-value code."
            )
            yield Finding(
                column.format_cell_error(int(np.argmax(column.codes == index)), problem),
                [
                    Remedy("it means no outcome", context.extend_reward_values({code: "NA"})),
                    Remedy("it is an amount", context.extend_reward_values({code: code})),
                ],
            )


def list_total_remedies(context: LintContext) -> list[Remedy]:
    return [
        Remedy("it is a running total", context.extend_coding("cumulative")),
        confirm_reward(context),
    ]


def find_running_total(context: LintContext) -> Iterator[Finding]:
    """The reward takes many values, but only rises, or moves by a few sizes whatever is chosen."""
    if not context.has_plain_reward or "cumulative" in context.options.reward_coding:
        return
    sequence = context.sequence
    rows = np.flatnonzero(~np.isnan(sequence.reward))
    is_inner = ~flag_starts(sequence.block[rows])[1:]
    steps = np.round(np.diff(sequence.reward[rows])[is_inner], 9)
    switch_count = np.count_nonzero(np.diff(sequence.choice[rows])[is_inner])
    levels_per_block = count_combinations(sequence.block[rows], sequence.reward[rows]) / (
        count_combinations(sequence.block[rows])
    )
    if switch_count < _MIN_SWITCH_COUNT or levels_per_block < _MIN_TOTAL_LEVELS:
        return
    step_sizes = np.unique(steps)
    if len(step_sizes) > 1 and (step_sizes[0] >= 0 or len(step_sizes) <= _MAX_TOTAL_STEP_SIZES):
        behaviour = "never falls" if step_sizes[0] >= 0 else "changes by only a few step sizes"
        yield Finding(
            f"Column '{context.parsed.columns['reward'].name}' {behaviour} from trial to trial, "
            "whatever is chosen, so it may be a running total.",
            list_total_remedies(context),
        )


def list_paying_readings(
    context: LintContext, sequence: ChoiceSequence
) -> Iterator[tuple[ChoiceSequence, Remedy]]:
    """Yield each reading in which a two-valued reward column says which of two arms pays."""
    arms = context.parsed.choices.arms
    is_known = ~np.isnan(sequence.reward)
    levels, first_indices = np.unique(sequence.reward[is_known], return_index=True)
    if len(arms) != 2 or len(levels) != 2 or context.options.reward_coding:
        return
    column = context.parsed.columns["reward"]
    rows = context.parsed.choice_rows[sequence.rows[is_known][first_indices]]
    labels = list(cells.normalise_labels(column)[column.codes[rows]])
    default_arms = arms[::-1] if (labels, arms) == (["0", "1"], ["1", "2"]) else labels
    for high_arm in (0, 1):
        is_hit = (sequence.reward == levels[1]) == (sequence.choice == high_arm)
        paying_arms = [arms[1 - high_arm], arms[high_arm]]
        options = {"paying_option": column.name}
        if context.options.reward or len(context.parsed.unused_indices):
            options["reward"] = "none"
        if paying_arms != default_arms or context.options.reward_values:
            options |= context.extend_reward_values(dict(zip(labels, paying_arms, strict=True)))
        condition = (
            f"{labels[1]} means that option {paying_arms[1]} paid, and {labels[0]} the other"
        )
        yield (
            replace(sequence, reward=np.where(is_known, is_hit, np.nan)),
            Remedy(condition, options),
        )


def _is_schedule(sequence: ChoiceSequence, position: Integers) -> bool:
    rows = np.flatnonzero(~np.isnan(sequence.reward))
    trial = combine_keys(position[rows], sequence.context[rows])
    if not is_function_of(sequence.reward[rows], trial):
        return False
    first_rows = np.unique(combine_keys(trial, sequence.choice[rows]), return_index=True)[1]
    disagreements = np.flatnonzero(np.bincount(trial[first_rows]) > 1)
    if len(disagreements) < _MIN_DISAGREEMENT_COUNT:
        return False
    rewards = sequence.reward[rows][np.unique(trial, return_index=True)[1]][disagreements]
    majority_count = int(np.unique(rewards, return_counts=True)[1].max())
    return len(rewards) - majority_count >= _MIN_MINORITY_OUTCOMES


def find_schedule(context: LintContext) -> Iterator[Finding]:
    """On each trial, the outcome is the same for all subjects, whatever they chose."""
    if not context.has_plain_reward:
        return
    # Missed trials count towards a trial's position, but are not in the sequence.
    parsed = context.parsed
    subject = parsed.episodes.subject[parsed.timeline.order]
    position = np.arange(len(subject)) - np.searchsorted(subject, subject)
    if not _is_schedule(
        context.sequence, position[parsed.choices.choice[parsed.timeline.order] >= 0]
    ):
        return
    name = parsed.columns["reward"].name
    readings = sorted(
        list_paying_readings(context, context.sequence), key=lambda x: -x[0].win_stay_score
    )
    remedies = [remedy for _, remedy in readings[:1]]
    if not remedies and set(cells.normalise_labels(context.get_column("reward"))) <= {
        "",
        *parsed.choices.arms,
    }:
        remedies = [
            Remedy("it names the option that paid", {"paying_option": name, "reward": "none"})
        ]
    action = f"name it with {format_option_name('reward')}"
    yield Finding(
        f"Column '{name}' is the same for all subjects on each trial, whatever they chose, so it "
        "may be the task's schedule.",
        [*remedies, Remedy("another column has what was earned", action), confirm_reward(context)],
    )
