"""Checks that losses are subtracted from the rewards once, and only once."""

from collections.abc import Iterator

import numpy as np

from banditfit.data import cells
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding, Remedy
from banditfit.data.names import split_words
from banditfit.data.table import Column
from banditfit.data.trials import Floats
from banditfit.support.option_style import format_option_name

_LOSS_WORDS = {"loss", "losses", "lose", "lost", "penalty", "punishment", "cost", "fee", "fine"}
_AGGREGATE_WORDS = {"total", "cumulative", "sum", "prob", "probability", "p", "streak", "count"}
_AGGREGATE_WORDS |= {"prev", "previous", "last"}
_MIN_LOSS_FREE_FRACTION = 0.2
_NET_SAMPLE_SIZE = 2_000


def find_doubtful_loss(context: LintContext) -> Iterator[Finding]:
    """A loss column was found by its name, but subtracting it may be wrong."""
    outcomes = context.parsed.outcomes
    if context.options.loss is not None or (gross := outcomes.gross_reward) is None:
        return
    columns = context.parsed.columns
    loss_name = columns["loss"].name
    reward_name = (columns.get("reward") or columns["paying_option"]).name
    rows = ~np.isnan(gross)
    if (gross < 0).any():
        cause = f"Column '{reward_name}' has negative values, so it may be net of '{loss_name}'."
    elif np.array_equal(outcomes.amounts["loss"][rows], gross[rows] == 0):
        cause = (
            f"Column '{loss_name}' equals ({reward_name} == 0) on every row, so it may be an "
            "indicator, not an amount."
        )
    else:
        return
    yield Finding(
        cause,
        [
            Remedy("the rewards are complete as they are", {"loss": "none"}),
            Remedy(f"'{loss_name}' is to be subtracted", {"loss": loss_name}),
        ],
    )


def list_loss_candidates(context: LintContext) -> Iterator[tuple[Column, Floats]]:
    """Yield the unused columns that are distributed as losses are, with their absolute values."""
    for column in context.trial_level_columns:
        values = np.array([cells.parse_number(text or "0") for text in column.texts], float)
        if np.isnan(values).all() or np.nanmin(values) * np.nanmax(values) < 0:
            continue
        amounts = np.nan_to_num(np.abs(values))
        is_often_zero = np.mean(amounts[column.codes] == 0) >= _MIN_LOSS_FREE_FRACTION
        if is_often_zero and set(amounts) - {0, 1}:
            yield column, amounts[column.codes]


def _find_net_column(context: LintContext, loss: Floats) -> str | None:
    """Return the name of an unused column that equals the reward minus `loss`."""
    net = (context.sequence.reward - loss)[:_NET_SAMPLE_SIZE]
    for column in context.trial_level_columns:
        values = cells.coerce_numbers(column)[:_NET_SAMPLE_SIZE]
        if (net < 0).any() and np.allclose(values, net, equal_nan=True):
            return column.name
    return None


def _has_loss_name(name: str) -> bool:
    words = split_words(name)
    return bool(words & _LOSS_WORDS) and not words & _AGGREGATE_WORDS


def list_loss_remedies(names: list[str]) -> list[Remedy]:
    remedies = [Remedy(f"'{name}' holds losses", {"loss": name}) for name in names]
    return [*remedies, Remedy("the rewards are complete as they are", {"loss": "none"})]


def lacks_losses(context: LintContext) -> bool:
    """Return whether no reward is negative, and the user has not said that this is right."""
    return context.options.loss is None and not (context.sequence.reward < 0).any()


def find_ignored_losses(context: LintContext) -> Iterator[Finding]:
    if not lacks_losses(context):
        return
    candidates = list(list_loss_candidates(context))
    names = [column.name for column, loss in candidates if _find_net_column(context, loss)]
    for column in context.trial_level_columns:
        amounts = set(np.nan_to_num(np.abs(cells.coerce_numbers(column))))
        if _has_loss_name(column.name) and len(amounts - {1}) > 1 and column.name not in names:
            names.append(column.name)
    if names and "loss" not in context.parsed.columns:
        yield Finding(
            f"No reward is negative, and column '{names[0]}' may hold losses that they omit.",
            list_loss_remedies(names),
        )
    elif context.needs.losses:
        remedies = list_loss_remedies([column.name for column, _ in candidates])
        remedies.insert(
            -1, Remedy("another column holds losses", f"name it with {format_option_name('loss')}")
        )
        yield Finding("The model is for a task with losses, but no reward is negative.", remedies)
