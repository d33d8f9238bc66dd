"""The order of choices within episodes: the trials of one subject, block and context."""

import numpy as np

from banditfit.data.trials import MISSED, Floats, Trials
from banditfit.models.checks.summary import EXCLUDED


class ChoiceSequence:
    """Each row's `position` among its episode's choices, and the `previous_row` with a choice.

    `position` is `EXCLUDED` on a missed trial. `previous_row` is valid where it is above 0.
    """

    def __init__(self, trials: Trials) -> None:
        episode = trials.label_episodes()
        choice_rows = np.flatnonzero(trials.choice != MISSED)
        self._order = choice_rows[np.argsort(episode[choice_rows], kind="stable")]
        self._episode_start = np.searchsorted(episode[self._order], episode[self._order])
        self.position = np.full(len(trials.choice), EXCLUDED)
        self.position[self._order] = np.arange(len(choice_rows)) - self._episode_start
        self.previous_row = np.zeros(len(trials.choice), np.int64)
        self.previous_row[self._order[1:]] = self._order[:-1]

    def compute_recent_means(self, trials: Trials, window: int) -> Floats:
        """Return the (rows, arms) mean of each arm's last `window` rewards; NaN if it has none."""
        choice = trials.choice[self._order]
        reward = trials.reward[self._order]
        means = np.full((len(trials.choice), trials.arms), np.nan)
        for arm in range(trials.arms):
            has_reward = (choice == arm) & ~np.isnan(reward)
            cumulative = np.append(0, np.cumsum(reward[has_reward]))
            stop = np.cumsum(has_reward) - has_reward
            start = np.maximum(stop[self._episode_start], stop - window)
            counts = np.where(stop > start, stop - start, np.nan)
            means[self._order, arm] = (cumulative[stop] - cumulative[start]) / counts
        return means
