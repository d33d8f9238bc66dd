"""Stage 3: checks for evidence that a table does not mean what it was read to mean.

A check takes a `LintContext` and yields `Finding`s. To add one, list it in `_CHECKS`.
"""

from collections.abc import Callable, Iterator

from banditfit.data.lint import (
    advisories,
    choices,
    copies,
    losses,
    offers,
    outcomes,
    rows,
    subjects,
    timing,
)
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, raise_findings
from banditfit.data.lint.readings import find_better_readings
from banditfit.data.options import Reading
from banditfit.data.schema.parsing import ParsedTable
from banditfit.data.trials import Needs

_CHECKS: tuple[Callable[[LintContext], Iterator[Finding]], ...] = (
    rows.find_pooled_tasks,
    rows.find_practice_rows,
    rows.find_non_trial_events,
    rows.find_choices_logged_twice,
    subjects.find_similar_ids,
    subjects.find_mistyped_groups,
    subjects.find_score_as_group,
    copies.find_copied_subjects,
    copies.find_copied_rows,
    timing.find_subjects_in_several_files,
    timing.find_repeated_trials,
    timing.find_ambiguous_trial_ids,
    timing.find_recurring_blocks,
    timing.find_tiny_blocks,
    choices.find_single_response,
    choices.find_ratings,
    choices.find_arm_gap,
    choices.find_missed_trial_codes,
    offers.find_ignored_pairs,
    offers.find_sides_as_arms,
    outcomes.find_missing_reward_codes,
    outcomes.find_running_total,
    outcomes.find_schedule,
    losses.find_doubtful_loss,
    losses.find_ignored_losses,
)


def lint_table(
    parsed: ParsedTable, options: Reading, needs: Needs, should_compare_readings: bool
) -> list[str]:
    """Raise one `LintError` with every finding. If there is none, return any warnings."""
    context = LintContext(parsed, options, needs)
    findings = [finding for check in _CHECKS for finding in check(context)]
    if should_compare_readings and not any(finding.is_fundamental for finding in findings):
        findings += find_better_readings(context)
    raise_findings(findings)
    return advisories.list_warnings(context)
