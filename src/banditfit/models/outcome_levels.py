"""Classifying each outcome of a two-option task as the better or the worse one.

The result is a threshold for each row and option, which is a property of the task. A simulated
agent compares its own rewards with it, and so never sees what the recorded subject chose.
"""

import numpy as np

from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.support.errors import InputError

_SMALLEST_AMOUNT = 1e-9  # of scaled rewards; anything smaller counts as no outcome


def _describe_row(trials: Trials, mask: np.ndarray) -> str:
    """Return the subject and the trial number of the first row in `mask`."""
    row = mask.argmax()
    return f"subject {trials.ids[trials.subject[row]]}, trial {trials.compute_positions()[row] + 1}"


def _validate_magnitudes(trials: Trials) -> None:
    """Raise `InputError` unless each reward shows whether the chosen option carried its amount."""
    has_reward = (trials.choice != MISSED) & ~np.isnan(trials.reward)
    amount = trials.columns["magnitudes"][np.arange(len(trials.choice)), trials.choice]
    is_other_amount = has_reward & (trials.reward != 0) & ~np.isclose(trials.reward, amount)
    if is_other_amount.any():
        raise InputError(
            "With --magnitudes, each reward must be 0 or the amount shown on the chosen option, "
            f"but that of {_describe_row(trials, is_other_amount)} is neither."
        )
    is_ambiguous = has_reward & (amount == 0)
    is_ambiguous &= trials.columns.get("paying_option", MISSED) == MISSED
    if is_ambiguous.any():
        raise InputError(
            f"The chosen option shows the amount 0 ({_describe_row(trials, is_ambiguous)}), so "
            "the reward does not say which option paid. Name that column with --paying-option."
        )


def _compute_amount_thresholds(trials: Trials) -> Floats:
    """One option carries an amount, and the other 0. A gain is better than 0, and a loss worse."""
    columns = trials.columns
    if "magnitudes" in columns:
        _validate_magnitudes(trials)
    other_amounts = [columns[name] for name in ("forgone", "magnitudes") if name in columns]
    amounts = np.column_stack([trials.reward, *other_amounts])
    episode = trials.label_episodes()
    has_gains = np.isin(episode, episode[(amounts > 0).any(axis=1)])
    has_losses = np.isin(episode, episode[(amounts < 0).any(axis=1)])
    if (is_mixed := has_gains & has_losses).any():
        raise InputError(
            "One belief cannot track both gains and losses, but one context has amounts of both "
            f"signs (from {_describe_row(trials, is_mixed)}). Separate them with --context."
        )
    is_loss = has_losses | ~has_gains.any()
    thresholds = np.where(is_loss, -_SMALLEST_AMOUNT, _SMALLEST_AMOUNT)[:, None].repeat(2, axis=1)
    if "magnitudes" in columns and "paying_option" in columns:
        is_paying = columns["paying_option"][:, None] == np.arange(2)
        thresholds[is_paying & (columns["magnitudes"] == 0)] *= -1  # its 0 is then the outcome
    return thresholds


def _list_groupings(trials: Trials) -> list[Integers]:
    """Return labels of the rows that may share two reward levels, from coarsest to finest."""
    subject_context = trials.subject * (trials.context.max() + 1) + trials.context
    return [np.zeros_like(trials.subject), trials.context, subject_context, trials.label_episodes()]


def _find_extremes(reward: Floats, group: Integers) -> tuple[Floats, Floats]:
    """Return the lowest and the highest reward in each row's `group`; NaN if it has none."""
    index = np.unique(group, return_inverse=True)[1]
    low, high = np.full((2, index.max() + 1), np.nan)
    np.fmin.at(low, index, reward)
    np.fmax.at(high, index, reward)
    return low[index], high[index]


def _compute_level_thresholds(trials: Trials) -> Floats:
    """Each context has two reward levels, and the threshold lies midway between them."""
    for group in _list_groupings(trials):
        low, high = _find_extremes(trials.reward, group)
        is_third_level = (low < trials.reward) & (trials.reward < high)
        if not is_third_level.any():
            break
    else:
        raise InputError(
            "This model infers which option paid from the choice and a reward of two levels, but "
            f"one context has three or more (as at {_describe_row(trials, is_third_level)}). Name "
            "the option that paid with --paying-option, or recode with --reward-values."
        )
    midpoint = (low + high) / 2
    # A group that shows one level takes its other level from the groups that show two.
    for level in np.unique(low[low == high]):
        is_constant = (low == level) & (high == level)
        candidates = np.unique(midpoint[(low == level) ^ (high == level)])
        if len(candidates) != 1:
            raise InputError(
                f"Every reward of one context is {level * trials.reward_scale:g} (from "
                f"{_describe_row(trials, is_constant)}), so the table does not say whether that "
                "is the better outcome. Name the option that paid with --paying-option."
            )
        midpoint[is_constant] = candidates[0]
    return np.nan_to_num(midpoint)[:, None].repeat(2, axis=1)


def compute_outcome_thresholds(trials: Trials) -> Floats:
    """Return the (rows, 2) reward above which choosing each option brought the better outcome.

    Raises `InputError` if the table does not determine that.
    """
    if trials.columns.keys() & {"paying_option", "magnitudes"}:
        return _compute_amount_thresholds(trials)
    return _compute_level_thresholds(trials)


def infer_better_options(trials: Trials, thresholds: Floats) -> Integers:
    """Return 1 where the first option had the better outcome, −1 for the second, 0 if unknown."""
    is_win = trials.reward > thresholds[np.arange(len(trials.choice)), trials.choice]
    has_reward = (trials.choice != MISSED) & ~np.isnan(trials.reward)
    return has_reward * np.where(is_win == (trials.choice == 0), 1, -1)
