"""Tasks in which one option carries each trial's outcome, and options show their magnitudes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.messages import format_list, quote_names
from banditfit.data.names import split_words
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import MISSED, Floats, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options


class PayingOption(NamedTuple):
    arm: Integers  # `MISSED` where the cell is blank
    summary_line: str


def read_paying_option(
    column: Column, arms: Sequence[str], has_choice: BoolMask, recoding: Mapping[str, str]
) -> PayingOption:
    """Return the arm that `column` names, after replacing its labels by `recoding`."""
    replacements = {
        cells.normalise_label(old): cells.normalise_label(new) for old, new in recoding.items()
    }
    labels = [replacements.get(label, label) for label in cells.normalise_labels(column)]
    line = f"Paying option: '{column.name}'"
    if list(arms) == ["1", "2"] and "0" in labels and set(labels) <= {"", "0", "1"}:
        labels = ["2" if label == "0" else label for label in labels]
        line += ", in which 1 is arm 1, and 0 is arm 2"
    arm = pd.Index(arms).get_indexer(pd.Index(labels))[column.codes]
    is_invalid = has_choice & (arm == MISSED) & (np.array(labels) != "")[column.codes]
    if is_invalid.any():
        row = int(is_invalid.argmax())
        example = format_options(reward_values=f"{labels[column.codes[row]]}={arms[0]}")
        problem = (
            f"is not one of the arms {format_list(arms)}. Say which arm each label means, or NA "
            f"for none, as in {example}."
        )
        raise InputError(column.format_cell_error(row, problem))
    return PayingOption(arm.astype(np.int64), line)


def _order_by_arm(columns: Sequence[Column], arms: Sequence[str]) -> Sequence[Column]:
    """Return `columns` in the order of the arms that they name, or unchanged if they name none."""
    matches = [[x for x in columns if arm in split_words(x.name)] for arm in arms]
    if all(len(match) == 1 for match in matches):
        return [match[0] for match in matches]
    return columns


def read_magnitudes(
    columns: Sequence[Column], arms: Sequence[str], is_required: BoolMask
) -> tuple[Floats, str]:
    """Return the (rows, arms) magnitudes, and a summary line. `is_required` has that shape too."""
    if len(columns) != len(arms):
        raise InputError(
            f"{format_option_name('magnitudes')} needs a column for each of the arms "
            f"{format_list(arms)}, but names {quote_names(x.name for x in columns)}."
        )
    columns = _order_by_arm(columns, arms)
    magnitudes = np.column_stack([cells.parse_numbers(column) for column in columns])
    for column, is_blank in zip(columns, (np.isnan(magnitudes) & is_required).T, strict=True):
        if is_blank.any():
            problem = "is not a magnitude; each option on offer needs one."
            raise InputError(column.format_cell_error(int(is_blank.argmax()), problem))
    pairs = [f"arm {arm} = '{column.name}'" for arm, column in zip(arms, columns, strict=True)]
    return magnitudes, f"Magnitudes: {format_list(pairs)}"


def _recover_amounts(column: Column, reward: Floats, is_hit: BoolMask, is_named: bool) -> Floats:
    """Return the paying option's amount from `reward`, which may be only what was received."""
    if not np.nan_to_num(reward[~is_hit]).any():
        received = np.unique(reward[is_hit & ~np.isnan(reward)])
        return np.where(is_hit, reward, received[0] if len(received) == 1 else np.nan)
    if not is_named:
        problem = (
            "is on a trial whose choice was not the paying option. Pass "
            f"{format_options(reward=column.name)} if it is the amount that the paying option "
            f"carried, or {format_options(reward='none')} if that amount was 1."
        )
        row = int(np.argmax(~is_hit & (np.nan_to_num(reward) != 0)))
        raise InputError(column.format_cell_error(row, problem))
    return reward


def derive_outcomes(
    paying_arm: Integers,
    choice: Integers,
    is_pair: BoolMask,
    magnitudes: Floats | None,
    rewards: tuple[Column, Floats] | None,
    is_reward_named: bool,
) -> dict[str, Floats]:
    """Return `reward`, and `forgone` for the rows in `is_pair`, which offer just two options.

    The paying arm carries its entry of `magnitudes`, or else the amount in `rewards`, or else 1.
    """
    has_outcome = (choice != MISSED) & (paying_arm != MISSED)
    is_hit = choice == paying_arm
    amounts = np.ones(len(choice))
    if magnitudes is not None:
        amounts = magnitudes[np.arange(len(choice)), paying_arm]
    elif rewards is not None:
        column, reward = rewards
        reward = np.where(has_outcome, reward, np.nan)
        amounts = _recover_amounts(column, reward, is_hit, is_reward_named)
    outcomes = {"reward": np.where(has_outcome, np.where(is_hit, amounts, 0), np.nan)}
    if is_pair.any():
        outcomes["forgone"] = np.where(has_outcome & is_pair, np.where(is_hit, 0, amounts), np.nan)
    return outcomes
