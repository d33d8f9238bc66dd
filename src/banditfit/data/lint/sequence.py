"""One reading of a table's choices and outcomes, and a fast statistic of learning under it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from banditfit.data.keys import combine_keys
from banditfit.data.table import BoolMask
from banditfit.data.trials import Floats, Integers


def subtract_means(values: Floats, label: Integers) -> Floats:
    """Return `values` minus their mean within each `label`, ignoring NaN."""
    counts = np.bincount(label, ~np.isnan(values))
    return values - (np.bincount(label, np.nan_to_num(values)) / counts.clip(1))[label]


@dataclass(frozen=True, eq=False)
class ChoiceSequence:
    """Trials with a choice, by subject and time."""

    rows: Integers  # indices into the full sequence as it was read
    subject: Integers
    session: Integers  # unique across subjects
    block: Integers  # unique across subjects and sessions
    context: Integers
    choice: Integers
    reward: Floats  # in the table's units
    arm_count: int
    offered: BoolMask | None  # (rows, arms), unless all arms are always on offer
    is_scored: BoolMask

    def select_rows(self, indices: Integers) -> ChoiceSequence:
        names = ("rows", "subject", "session", "block", "context", "choice", "reward", "is_scored")
        arrays = {name: getattr(self, name)[indices] for name in names}
        offered = None if self.offered is None else self.offered[indices]
        return replace(self, offered=offered, **arrays)

    @cached_property
    def episode(self) -> Integers:
        """A code for each run of trials that shares one set of values."""
        return combine_keys(self.block, self.context)

    @cached_property
    def position(self) -> Integers:
        """Each trial's index within its subject."""
        return np.arange(len(self.subject)) - np.searchsorted(self.subject, self.subject)

    def _pair_trials(self) -> tuple[Integers, Integers]:
        """Return trials, and for each the episode's next trial that offers the same option."""
        order = np.argsort(self.episode, kind="stable")
        current = order[:-1]
        following = order[1:]
        if self.offered is not None:
            arm, index = np.nonzero(self.offered[order].T)
            is_pair = (arm[:-1] == arm[1:]) & (self.choice[order[index[:-1]]] == arm[:-1])
            current = order[index[:-1]][is_pair]
            following = order[index[1:]][is_pair]
        mask = (self.episode[current] == self.episode[following]) & self.is_scored[following]
        mask &= ~np.isnan(self.reward[current])
        return current[mask], following[mask]

    @cached_property
    def win_stay_score(self) -> float:
        """The z-score of the covariance, within subjects, of a reward and repeating its choice."""
        current, following = self._pair_trials()
        if not len(current):
            return 0.0
        is_repeat = (self.choice[current] == self.choice[following]).astype(float)
        subject = self.subject[current]
        products = subtract_means(self.reward[current], subject) * subtract_means(
            is_repeat, subject
        )
        return float(products.sum() / (np.linalg.norm(products) or 1))
