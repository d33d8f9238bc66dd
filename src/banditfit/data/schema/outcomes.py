"""Each trial's outcome: the reward net of any loss, and what the other option would have paid."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from banditfit.data import cells
from banditfit.data.names import normalise_name
from banditfit.data.options import Reading
from banditfit.data.roles import GAIN_NAMES, select_role
from banditfit.data.schema.arms import Choices
from banditfit.data.schema.episodes import Episodes
from banditfit.data.schema.paying_option import derive_outcomes, read_magnitudes, read_paying_option
from banditfit.data.schema.reward_coding import compute_increments, shift_to_previous_trial
from banditfit.data.table import BoolMask, Column, Table
from banditfit.data.trials import MISSED, Floats, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

_CODING_NOTES = {
    "negated": "Outcomes were multiplied by −1",
    "cumulative": "Each reward is the change of a running total",
    "previous": "Each reward was taken from the next trial's row",
}


class TrialOutcomes(NamedTuple):
    """Arrays for the table's rows, in the table's units."""

    amounts: dict[str, Floats]  # `reward`, and any of `loss`, `forgone` and `magnitudes`
    gross_reward: Floats | None  # before `loss` was subtracted, if it was
    paying_option: Integers | None
    notes: list[str]


def _recode_column(column: Column, recoding: Mapping[str, str]) -> Column:
    for label, value in recoding.items():
        if cells.normalise_label(value) and cells.parse_number(value) is None:
            option = format_option_name("reward_values")
            raise InputError(f"In {option}, '{label}' must stand for a number, or for NA.")
    if not recoding:
        return column
    values = {cells.normalise_label(label): value for label, value in recoding.items()}
    texts = [values.get(cells.normalise_label(text), text) for text in column.texts]
    return column._replace(texts=np.array(texts, object))


def _parse_amounts(column: Column, has_choice: BoolMask, recoding: Mapping[str, str]) -> Floats:
    """A missed trial's cell may hold anything, and is NaN unless it is a number."""
    column = _recode_column(column, recoding)
    chosen = column.select_rows(has_choice)
    advice = ""
    if any(text[:1].isalpha() for text in chosen.texts):
        example = format_options(reward_values="win=1; nothing=0")
        advice = f"If it stands for one, say which, as in {example}."
    amounts = np.full(len(has_choice), np.nan)
    amounts[has_choice] = cells.parse_numbers(chosen, advice)
    amounts[~has_choice] = cells.coerce_numbers(column.select_rows(~has_choice))
    return amounts


def _decode_rewards(
    reward: Floats, episodes: Episodes, order: Integers, options: Reading
) -> Floats:
    if {"cumulative", "previous"}.isdisjoint(options.reward_coding):
        return reward
    session = episodes.label_sessions()[order]
    reward = reward[order]
    if "cumulative" in options.reward_coding:
        reward = compute_increments(reward, session, episodes.label_blocks()[order])
    if "previous" in options.reward_coding:
        reward = shift_to_previous_trial(reward, session)
    return reward[np.argsort(order)]


def _is_net_of_loss(table: Table, reward: Floats, loss: Floats) -> bool:
    """Return whether `reward` equals a column of gains minus `loss`."""
    rows = ~np.isnan(reward)
    for index, name in enumerate(table.header):
        if normalise_name(name) in GAIN_NAMES:
            gain = np.nan_to_num(cells.coerce_numbers(table.get_column(index)))
            if np.allclose(gain[rows] - loss[rows], reward[rows]):
                return True
    return False


def _validate_forgone(column: Column, forgone: Floats, is_pair: BoolMask) -> None:
    is_invalid = ~np.isnan(forgone) & ~is_pair
    if is_invalid.any():
        problem = (
            "is the other option's outcome, so just two must be on offer. Name their columns with "
            f"{format_option_name('offered')}, or pass {format_options(forgone='none')}."
        )
        raise InputError(column.format_cell_error(int(is_invalid.argmax()), problem))


def _read_amounts(
    columns: Mapping[str, Column],
    has_choice: BoolMask,
    episodes: Episodes,
    order: Integers,
    options: Reading,
) -> dict[str, Floats]:
    amounts = {}
    for role in ("reward", "loss", "forgone"):
        if role in columns:
            values = _parse_amounts(columns[role], has_choice, options.reward_values)
            if role == "reward":
                values = _decode_rewards(values, episodes, order, options)
            elif role == "loss":
                values = np.abs(np.nan_to_num(values))
            amounts[role] = np.where(has_choice, values, np.nan)
    return amounts


def read_outcomes(
    table: Table,
    columns: Mapping[str, Column],
    choices: Choices,
    episodes: Episodes,
    order: Integers,
    options: Reading,
) -> TrialOutcomes:
    has_choice = choices.choice != MISSED
    offered = choices.offered
    if offered is None:
        offered = np.broadcast_to(True, (len(has_choice), len(choices.arms)))
    is_pair = offered.sum(axis=1) == 2
    amounts = _read_amounts(columns, has_choice, episodes, order, options)
    notes = [_CODING_NOTES[coding] for coding in options.reward_coding if coding in _CODING_NOTES]
    if "forgone" in amounts:
        _validate_forgone(columns["forgone"], amounts["forgone"], is_pair)
    if magnitude_columns := select_role(columns, "magnitudes"):
        is_required = offered & has_choice[:, None]
        amounts["magnitudes"], note = read_magnitudes(magnitude_columns, choices.arms, is_required)
        notes.append(note)

    paying_arm = None
    if "paying_option" in columns:
        rewards = (columns["reward"], amounts["reward"]) if "reward" in columns else None
        recoding = {} if rewards else options.reward_values
        paying_column = columns["paying_option"]
        paying_arm, note = read_paying_option(paying_column, choices.arms, has_choice, recoding)
        notes.append(note)
        magnitudes = amounts.get("magnitudes")
        is_named = options.reward is not None
        amounts |= derive_outcomes(
            paying_arm, choices.choice, is_pair, magnitudes, rewards, is_named
        )
    if "negated" in options.reward_coding:
        amounts |= {role: 0 - values for role, values in amounts.items() if role != "loss"}

    gross_reward = None
    if "loss" in amounts and np.nansum(loss := amounts["loss"]):
        reward = amounts["reward"]
        if options.loss or not _is_net_of_loss(table, reward, loss):
            gross_reward = reward
            amounts["reward"] = np.where(loss > 0, np.nan_to_num(reward) - loss, reward)
    if np.isnan(amounts["reward"]).all():
        column = columns.get("paying_option") or columns["reward"]
        raise InputError(f"Column '{column.name}' holds no rewards.")
    return TrialOutcomes(amounts, gross_reward, paying_arm, notes)
