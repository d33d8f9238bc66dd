"""Alternative readings of what each choice earned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from banditfit.data import cells
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Remedy
from banditfit.data.lint.losses import lacks_losses, list_loss_candidates, list_loss_remedies
from banditfit.data.lint.outcomes import confirm_reward, list_paying_readings, list_total_remedies
from banditfit.data.lint.readings.alternative import MIN_GAIN_IF_ENDOGENOUS, Alternative
from banditfit.data.lint.sequence import ChoiceSequence, subtract_means
from banditfit.data.schema.reward_coding import compute_increments, shift_to_previous_trial

# Only a reading under which rewards predict staying clearly, and more than now, is worth a fit.
_MIN_WIN_STAY_SCORE = 3.0
_MIN_WIN_STAY_IMPROVEMENT = 1.0
_MIN_BLANK_START_FRACTION = 0.5  # of subjects, beyond the fraction of blanks on all trials
_MAX_STEP_VARIANCE_RATIO = 0.5  # of a total's steps, to its values within blocks


def _list_sign_remedies(context: LintContext) -> list[Remedy]:
    role = "reward" if "reward" in context.parsed.columns else "paying_option"
    labels = cells.sort_naturally(filter(None, cells.normalise_labels(context.get_column(role))))
    remedies = [Remedy("the outcomes are costs", context.extend_coding("negated"))]
    arms = context.parsed.choices.arms
    if len(labels) == 2 and role == "paying_option" and len(arms) == 2:
        arm_codes = context.parsed.extra_columns["paying_option"][context.parsed.choice_rows]
        row_labels = cells.get_row_labels(context.get_column(role))
        swapped = {x: arms[1 - arm_codes[np.argmax(row_labels == x)]] for x in labels}
        remedies.insert(
            0, Remedy("it names the other option", context.extend_reward_values(swapped))
        )
    elif len(labels) == 2 and context.has_plain_reward:
        low, high = sorted(labels, key=lambda label: cells.parse_number(label) or 0)
        values = context.extend_reward_values({low: "1", high: "0"})
        remedies.insert(0, Remedy(f"{low} is a win, and {high} is none", values))
    return [*remedies, confirm_reward(context)]


def _propose_negation(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    options = context.options
    if "negated" in options.reward_coding or sequence.win_stay_score > -_MIN_WIN_STAY_SCORE:
        return
    role = "reward" if "reward" in context.parsed.columns else "paying_option"
    recoded_labels = {"", *map(cells.normalise_label, options.reward_values)}
    if set(cells.normalise_labels(context.get_column(role))) <= recoded_labels:
        return
    hypothesis = f"subjects avoid the higher outcome in '{context.parsed.columns[role].name}'"
    negated = replace(sequence, reward=-sequence.reward)
    yield Alternative(negated, hypothesis, _list_sign_remedies(context), reverses_sign=True)


def _propose_recodings(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    name = context.parsed.columns["reward"].name
    codings = context.options.reward_coding
    for reading, remedy in list_paying_readings(context, sequence):
        hypothesis = f"'{name}' says which option paid, not what the choice earned"
        yield Alternative(reading, hypothesis, [remedy, confirm_reward(context)])
    if "previous" not in codings:
        # If just the first trials lack an outcome, that is evidence which no choice can leak into.
        is_blank = np.isnan(sequence.reward)
        is_first = sequence.position == 0
        starts_blank = is_blank[is_first].mean() > _MIN_BLANK_START_FRACTION + is_blank.mean()
        yield Alternative(
            replace(sequence, reward=shift_to_previous_trial(sequence.reward, sequence.session)),
            f"'{name}' holds the previous trial's outcome",
            [Remedy("it does", context.extend_coding("previous")), confirm_reward(context)],
            uses_future_outcomes=bool(codings) or not starts_blank,
        )
    if "cumulative" not in codings:
        steps = compute_increments(sequence.reward, sequence.session, sequence.block)
        deviations = subtract_means(sequence.reward, sequence.block)
        if np.nansum(steps**2) < _MAX_STEP_VARIANCE_RATIO * np.nansum(deviations**2):
            hypothesis = f"each outcome is the change of '{name}'"
            yield Alternative(
                replace(sequence, reward=steps), hypothesis, list_total_remedies(context)
            )


def _propose_losses(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    """Where every choice wins something, as in the Iowa task, the losses may be elsewhere."""
    if (
        not lacks_losses(context)
        or "loss" in context.parsed.columns
        or (sequence.reward == 0).any()
    ):
        return
    for column, loss in list_loss_candidates(context):
        yield Alternative(
            replace(sequence, reward=sequence.reward - loss[sequence.rows]),
            f"'{column.name}' is subtracted from the reward",
            list_loss_remedies([column.name]),
            MIN_GAIN_IF_ENDOGENOUS,
        )


def propose_outcomes(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    alternatives = list(_propose_losses(context, sequence))
    if "outcome" not in context.options.reward_coding:
        alternatives += _propose_negation(context, sequence)
    if context.has_plain_reward:
        alternatives += _propose_recodings(context, sequence)
    min_score = max(_MIN_WIN_STAY_SCORE, sequence.win_stay_score + _MIN_WIN_STAY_IMPROVEMENT)
    yield from (x for x in alternatives if x.sequence.win_stay_score >= min_score)
