"""A fast softmax regression of choices on delta-rule values and on traces of earlier choices.

With several learning rates for each, it approximates most learners. It needs no compilation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditfit.data.lint.sequence import ChoiceSequence, subtract_means
from banditfit.data.trials import Floats, Integers

_VALUE_RATES = np.array([0.03, 0.2, 0.7])
_TRACE_RATES = np.array([0.02, 0.2, 1.0])
_EFFECT_HORIZON = 20  # choices of the same option
_MAX_NEWTON_STEPS = 12
_MIN_NEWTON_DECREMENT = 0.1
_UNAVAILABLE_LOGIT = -1e4


class Features(NamedTuple):
    """Arrays of shape (rates, arms, rows)."""

    values: Floats
    traces: Floats


class RegressionFit(NamedTuple):
    log_likelihoods: Floats  # of each scored trial, in the order of `ChoiceSequence.rows`
    weights: Floats

    @property
    def reward_effect(self) -> float:
        """A reward's summed effect on later choices, if the first predictors are the values."""
        sums = 1 - (1 - _VALUE_RATES) ** _EFFECT_HORIZON
        return float(self.weights[: len(sums)] @ sums)


def compute_running_values(
    episode: Integers, choice: Integers, target: Floats, arm_count: int, rates: Floats
) -> Floats:
    """Return the (rates, arms, rows) delta-rule values before each trial.

    Values start at 0 in each episode. A NaN `target` causes no update.
    """
    row_count = len(choice)
    order = np.argsort(episode, kind="stable")
    sorted_episode = episode[order]
    is_update = (choice[order] == np.arange(arm_count)[:, None]) & ~np.isnan(target[order])
    update_arm, update_row = np.nonzero(is_update)
    series = update_arm * row_count + sorted_episode[update_row]

    # The recursion is linear, so a parallel prefix scan replaces the loop over trials.
    values = rates[:, None] * target[order][update_row]
    stride = 1
    while (is_same_series := series[stride:] == series[:-stride]).any():
        values[:, stride:] += (
            ((1 - rates) ** stride)[:, None] * is_same_series * values[:, :-stride]
        )
        stride *= 2

    # Index 0 of the padded values is the initial value, and index i is the result of update i.
    last_update = np.cumsum(is_update).reshape(arm_count, row_count) - is_update
    episode_start = np.searchsorted(sorted_episode, sorted_episode)
    last_update = np.where(last_update > last_update[:, episode_start], last_update, 0)
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(row_count)
    return np.pad(values, ((0, 0), (1, 0)))[:, last_update[:, inverse_order]]


def compute_features(sequence: ChoiceSequence) -> Features:
    """Rewards are centred within subjects, and divided by their overall standard deviation."""
    known_rewards = sequence.reward[~np.isnan(sequence.reward)]
    sd = np.std(known_rewards) if len(known_rewards) else 0
    reward = subtract_means(sequence.reward, sequence.subject) / (sd or 1)
    keys = (sequence.episode, sequence.choice)
    return Features(
        compute_running_values(*keys, reward, sequence.arm_count, _VALUE_RATES),
        compute_running_values(*keys, np.ones(len(reward)), sequence.arm_count, _TRACE_RATES),
    )


def fit_regression(sequence: ChoiceSequence, predictors: Sequence[Floats]) -> RegressionFit:
    """Fit the choices of `sequence` by Newton's method. `predictors` are arrays of `Features`."""
    scored = np.flatnonzero(sequence.is_scored)
    scored = scored[np.argsort(sequence.rows[scored])]
    features = np.concatenate(predictors).take(scored, axis=2)
    offsets = np.zeros(features.shape[1:])
    if sequence.offered is not None:
        offsets[~sequence.offered[scored].T] = _UNAVAILABLE_LOGIT
    features -= features[:, sequence.choice[scored], np.arange(len(scored))][:, None]
    flat_features = features.reshape(len(features), -1)
    weights = np.zeros(len(features))
    for _ in range(_MAX_NEWTON_STEPS):
        logits = (weights @ flat_features).reshape(offsets.shape) + offsets
        odds = np.exp(np.minimum(logits, 30))  # against the chosen arm
        total_odds = odds.sum(axis=0)
        weighted = features * (odds / total_odds)
        means = weighted.sum(axis=1)
        covariance = weighted.reshape(flat_features.shape) @ flat_features.T - means @ means.T
        # A standard normal prior keeps the weights finite where choices are deterministic.
        gradient = -means.sum(axis=1) - weights
        step = np.linalg.solve(covariance + np.eye(len(features)), gradient)
        if step @ gradient < _MIN_NEWTON_DECREMENT:
            break
        weights += step
    return RegressionFit(np.asarray(-np.log(total_odds)), weights)
