"""Checks that the labels in the choice column are the task's arms."""

from collections.abc import Iterator

import numpy as np

from banditfit.data import cells
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.messages import format_list
from banditfit.data.names import normalise_name
from banditfit.data.schema.arms import MISSING_CODES, find_invalid_label, list_arms
from banditfit.data.trials import MISSED, Floats
from banditfit.support.option_style import format_option_name

_MIN_WITHHELD_COUNT = 10
_MIN_RATING_LEVELS = 11
_MAX_TYPO_FRACTION = 0.002
_MIN_TRIALS_FOR_TYPO = 10
_MIN_REWARDS_ELSEWHERE = 10  # for an arm that never pays to be remarkable
_MIN_PENALTY_COUNT = 50  # for a constant penalty not to be bad luck
_MAX_TIMEOUT_FRACTION = 0.05
_MIN_ZERO_RARITY = 10  # the factor by which the label 0 is rarer than any other


def _list_chosen_labels(context: LintContext) -> list[str]:
    """Return the labels that were chosen, if they alone define the arms."""
    choices = context.parsed.choices
    if not choices.has_inferred_arms:
        return []
    return [choices.arms[arm] for arm in np.flatnonzero(np.bincount(context.sequence.choice))]


def find_single_response(context: LintContext) -> Iterator[Finding]:
    labels = _list_chosen_labels(context)
    columns = context.parsed.columns
    if len(labels) != 1 or context.options.missing or "reward" not in columns:
        return
    is_withheld = (context.parsed.choices.choice == MISSED) & ~cells.flag_blanks(columns["reward"])
    if is_withheld.sum() >= _MIN_WITHHELD_COUNT:
        yield Finding(
            f"Column '{columns['choice'].name}' holds only '{labels[0]}', or no response.",
            [
                Remedy("not responding is a choice", {"go": labels[0]}),
                Remedy("those trials were missed", {"arms": "2"}),
            ],
        )


def _are_ratings(context: LintContext, labels: list[str]) -> bool:
    """Return whether there are many numeric `labels` that do not simply count the arms."""
    if len(labels) < _MIN_RATING_LEVELS or None in map(cells.parse_number, labels):
        return False
    is_named = context.options.choice is not None
    is_choice = normalise_name(context.parsed.columns["choice"].name) != "response"
    is_count = labels in ([str(first + i) for i in range(len(labels))] for first in (0, 1))
    return not (is_count and (is_named or is_choice))


def find_ratings(context: LintContext) -> Iterator[Finding]:
    labels = _list_chosen_labels(context)
    if _are_ratings(context, labels):
        yield Finding(
            f"Column '{context.parsed.columns['choice'].name}' holds {len(labels)} different "
            f"numbers ({format_list(labels, 5)}), so it may be a rating or a time, not a choice.",
            [
                Remedy(
                    "another column has the choice", f"name it with {format_option_name('choice')}"
                ),
                Remedy("each number is an arm", {"arms": ",".join(labels)}),
            ],
        )


def _build_label_finding(
    context: LintContext, label: str, problem: str, arms: list[str]
) -> Finding:
    column = context.parsed.columns["choice"]
    row = column.find_first_row(cells.normalise_labels(column) == label)
    return Finding(
        column.format_cell_error(row, problem),
        [
            Remedy(
                "it marks a missed trial", {"missing": ",".join([*context.options.missing, label])}
            ),
            Remedy("it is an arm, and so are just these", {"arms": ",".join(arms)}),
        ],
        is_fundamental=False,
    )


def _has_gap(labels: list[str]) -> bool:
    return not set(labels) <= set(list_arms(labels))


def _find_gap_label(labels: list[str]) -> str:
    """Return a label without which the other `labels` have no gap."""
    candidates = [label for label in labels if label in (*MISSING_CODES, "0")] + labels[::-1]
    for label in candidates if len(labels) > 2 else ():
        if not _has_gap([other for other in labels if other != label]):
            return label
    return find_invalid_label(labels, list_arms(labels))


def find_arm_gap(context: LintContext) -> Iterator[Finding]:
    labels = _list_chosen_labels(context)
    if not labels or not _has_gap(labels) or _are_ratings(context, labels):
        return
    problem = f"leaves a gap in the choices ({format_list(labels, 20)}), so the arms are unclear."
    finding = _build_label_finding(context, _find_gap_label(labels), problem, labels)
    remedies = list(finding.remedies) if len(labels) > 1 else [finding.remedies[0]]
    action = f"give the number of arms with {format_option_name('arms')}"
    yield finding._replace(remedies=[*remedies, Remedy("nobody chose some arm", action)])


def _is_always_worst(rewards: Floats, other_rewards: list[Floats], trial_count: int) -> bool:
    """Return whether `rewards` are one penalty or blank, beyond what chance explains."""
    rewards = rewards[~np.isnan(rewards)]
    other_rewards = [values for values in other_rewards if len(values)]
    if not len(rewards):
        return all(np.isfinite(values).mean() > 0.5 for values in other_rewards)
    penalty = rewards[0]
    if np.ptp(rewards) > 0 or penalty > 0 or not all((x > penalty).any() for x in other_rewards):
        return False
    pooled = np.concatenate([[], *other_rewards])
    is_unique = (
        penalty not in pooled and len(pooled) >= 4 and len(set(pooled[~np.isnan(pooled)])) > 1
    )
    is_rare = len(rewards) < _MAX_TIMEOUT_FRACTION * trial_count
    return is_unique or is_rare or len(rewards) >= _MIN_PENALTY_COUNT


def _diagnose_arm(arm: int, arms: list[str], rewards_by_arm: list[Floats], are_words: bool) -> str:
    """Return why `arm` behaves more like a code or a typo than like an arm, or ''."""
    label = arms[arm]
    rewards = rewards_by_arm[arm]
    other_rewards = rewards_by_arm[:arm] + rewards_by_arm[arm + 1 :]
    trial_count = sum(map(len, rewards_by_arm))
    reward_count = sum(np.count_nonzero(np.nan_to_num(values)) for values in other_rewards)
    never_pays = reward_count >= _MIN_REWARDS_ELSEWHERE and not np.nan_to_num(rewards).any()
    if (never_pays and (are_words or label == "0")) or (
        (are_words or label != "1") and _is_always_worst(rewards, other_rewards, trial_count)
    ):
        return "is never rewarded, so it may not be an arm."
    if label in MISSING_CODES and str(int(label) - 1) not in arms and arms[1] != "0":
        return "is a usual code for a missed trial."
    is_rare = len(rewards) < max(_MAX_TYPO_FRACTION * trial_count, 2)
    is_rare_zero = label == "0" and _MIN_ZERO_RARITY * len(rewards) < min(map(len, other_rewards))
    if (are_words and is_rare and trial_count >= _MIN_TRIALS_FOR_TYPO) or is_rare_zero:
        return f"is chosen on only {len(rewards)} of {trial_count} trials, so it may be a typo."
    return ""


def find_missed_trial_codes(context: LintContext) -> Iterator[Finding]:
    arms = _list_chosen_labels(context)
    if len(arms) < 3 or _has_gap(arms) or _are_ratings(context, arms):
        return
    sequence = context.sequence
    rewards_by_arm = [sequence.reward[sequence.choice == arm] for arm in range(len(arms))]
    are_words = None in map(cells.parse_number, arms)
    for arm in range(len(arms)) if are_words else (0, len(arms) - 1):
        if problem := _diagnose_arm(arm, arms, rewards_by_arm, are_words):
            yield _build_label_finding(context, arms[arm], problem, arms)
            return
