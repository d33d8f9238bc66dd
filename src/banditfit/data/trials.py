"""The in-memory table of trials, for both recorded and simulated choices."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditfit.data.predictors import Predictors
from banditfit.support.errors import InputError

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

MISSED = -1
MAX_ARMS = 100  # the likelihood stores an arm's index in one byte


@dataclass(frozen=True)
class Needs:
    """A model's requirements of a table, beyond the choice and the reward.

    `numbers` and `labels` name the numeric and the categorical columns that the model reads.
    `optional` names those that a table may lack, and `exogenous` those that the task sets whatever
    the subject chooses. `arms` is the number of arms, if the model requires a fixed number.
    """

    numbers: tuple[str, ...] = ()  # numeric columns; NaN where blank
    labels: tuple[str, ...] = ()  # categorical columns, coded from 0; `MISSED` where blank
    optional: tuple[str, ...] = ()  # those columns that a table may lack
    arms: int | None = None
    go: bool = False  # arm 0 is to respond, and arm 1 to withhold
    exogenous: tuple[str, ...] = ()  # columns that the task sets whatever the subject chooses
    losses: bool = False  # the task has losses, so a table without any is incomplete

    @property
    def _required_columns(self) -> set[str]:
        return {*self.numbers, *self.labels} - set(self.optional)

    def __or__(self, other: Needs) -> Needs:
        """Return the requirements that satisfy both models."""
        if None not in (self.arms, other.arms) and self.arms != other.arms:
            raise InputError(f"One model needs {self.arms} arms, and another {other.arms}.")
        required = self._required_columns | other._required_columns
        return Needs(
            tuple(dict.fromkeys(self.numbers + other.numbers)),
            tuple(dict.fromkeys(self.labels + other.labels)),
            tuple(name for name in self.optional + other.optional if name not in required),
            self.arms or other.arms,
            self.go or other.go,
            tuple(dict.fromkeys(self.exogenous + other.exogenous)),
            self.losses or other.losses,
        )


class Outcomes(NamedTuple):
    """The outcome of each possible choice on each row."""

    reward: Floats  # (rows, arms); with a second choice, (rows, states, its arms)
    loss: Floats | None = None  # like `reward`, which is net of it
    columns: Mapping[str, np.ndarray] = {}  # (rows, arms): what follows a choice, such as `state`


@dataclass(frozen=True, eq=False)
class Trials:
    """A long table of trials. Each subject's rows are in the order in which they happened.

    Subjects, blocks, contexts and arms count from 0. A subject's blocks are numbered in the order
    of time, and a new session is a new block. A missed trial has the choice `MISSED`, and a trial
    with no outcome has the reward NaN.

    `columns` holds those that a model `Needs`, and whichever of these the table has:

    - `offered`: (rows, arms), true for the options on offer;
    - `forced`: true where the choice updates the state but is not scored;
    - `forgone`: the other option's outcome, in the reward's units; NaN where it was not shown;
    - `loss`: the size of the loss, in the reward's units, which `reward` is already net of;
    - `session`: counted from 0;
    - `paying_option`: the arm that carried the outcome; `MISSED` where blank;
    - `magnitudes`: (rows, arms), the amounts shown before the choice, in the reward's units;
    - `rt`, if a model needs it: in seconds; NaN on missed trials, and possibly on forced ones;
    - `deadline`: in seconds; NaN where a missed trial is not a timeout.

    Rewards are the table's, divided by `reward_scale`. So is `initial_value`, which may have an
    entry for each subject. If it is None, the model's default applies, or it is estimated.
    """

    subject: Integers
    block: Integers
    context: Integers
    choice: Integers
    reward: Floats
    arms: int
    ids: tuple[str, ...]
    initial_value: float | Floats | None = 0.0
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    reward_scale: float = 1.0
    predictors: Predictors | None = None  # of a formula
    simulated_columns: frozenset[str] = frozenset()  # those of `columns` that a simulation wrote

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        """The rows that are scored: a choice was made, and was not forced."""
        return (self.choice != MISSED) & ~self.columns.get("forced", np.False_)

    @property
    def scored_counts(self) -> Integers:
        """Each subject's count of scored trials."""
        return np.bincount(self.subject[self.is_scored], minlength=len(self.ids))

    def compute_positions(self) -> Integers:
        """Return each row's index among its subject's rows."""
        order = np.argsort(self.subject, kind="stable")
        subject = self.subject[order]
        position = np.empty_like(order)
        position[order] = np.arange(len(order)) - np.searchsorted(subject, subject)
        return position

    def label_episodes(self) -> Integers:
        """Return each row's label, which is unique to its subject, block and context."""
        block_label = self.subject * (self.block.max() + 1) + self.block
        return block_label * (self.context.max() + 1) + self.context

    def mask_trials(self, mask: NDArray[np.bool_]) -> Trials:
        """Return a copy in which the rows in `mask` are missed trials."""
        columns = dict(self.columns)
        if "deadline" in columns:  # a masked trial is not a timeout
            columns["deadline"] = np.where(mask, np.nan, columns["deadline"])
        return replace(self, choice=np.where(mask, MISSED, self.choice), columns=columns)

    def as_table(self) -> dict[str, np.ndarray]:
        """Return the trials as a table's columns, with indices counted from 1."""
        indices = {
            "subject": self.subject,
            "trial": self.compute_positions(),
            "context": self.context,
            "choice": self.choice,
        }
        return {name: values + 1 for name, values in indices.items()} | {"reward": self.reward}
