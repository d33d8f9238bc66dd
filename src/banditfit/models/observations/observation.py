"""The interface through which every likelihood, replay and simulation sees a response."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Integers, Trials
from banditfit.models.checks.summary import Check
from banditfit.models.observations.probability import ScaledProbability
from banditfit.models.rules import Rule

if TYPE_CHECKING:
    from jax import Array

    from banditfit.models.agent import Agent, Latents, State, Trial, Values

type Response = Mapping[str, Array]
"""One trial's value of each of an observation's `columns`, as far as the table has them."""


class Decision(NamedTuple):
    """What is known on one trial before the response."""

    agent: Agent
    p: Values
    state: State
    trial: Trial
    offered: Array | None  # `trial["offered"]`, or None if every arm is always on offer
    evaluate_latents: Callable[[], Latents]  # those that depend on the outcome are NaN

    def evaluate_policy(self) -> Array:
        return self.agent.policy(self.p, self.state, self.trial)

    def evaluate_values(self) -> Array | None:
        """Return the latent variable `value`, or None unless there is one for each arm."""
        values = self.evaluate_latents().get("value")
        if values is None or values.shape[:-1] != self.trial["offered"].shape[:-1]:
            return None
        return values


@dataclass(frozen=True)
class Observation(ABC):
    """The distribution of a response: a choice, and anything recorded with it, such as a time.

    A subclass is a frozen dataclass, because it is a static argument of compiled functions. Its
    parameters are among the agent's, and so in `decision.p`.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a response. `policy` cannot read them, and a simulation writes them."""
        return ("choice",)

    @property
    def reward_index_columns(self) -> tuple[str, ...]:
        """Those of `columns` that select the reward, in the order of `Outcomes.reward`'s axes."""
        return ("choice",)

    @property
    def further_choice_columns(self) -> tuple[str, ...]:
        """Those of `columns`, other than `choice`, in which the subject selects an option."""
        return ()

    @property
    def measured_columns(self) -> tuple[str, ...]:
        """Those of `columns` that hold a number, such as a time, and not a discrete choice."""
        discrete = ("choice", *self.reward_index_columns, *self.further_choice_columns)
        return tuple(name for name in self.columns if name not in discrete)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The functions that a user may have written, for locating their errors."""
        return (self.log_prob,)

    def find_scored_rows(self, trials: Trials) -> np.ndarray:
        """Return a mask of the rows that enter the likelihood."""
        return trials.is_scored

    @property
    @abstractmethod
    def checks(self) -> tuple[Check, ...]:
        """The predictive checks that suit any model with this response."""

    @abstractmethod
    def log_prob(self, decision: Decision, response: Response) -> ScaledProbability:
        """Return the (lanes,) probability or density of `response`, with its log deferred.

        It is also called on unscored trials, where the result is discarded but must be finite.
        """

    @abstractmethod
    def compute_choice_log_probs(self, decision: Decision) -> Array:
        """Return the (arms, lanes) marginal log-probabilities of the choice."""

    @abstractmethod
    def draw_noise(self, rng: np.random.Generator, row_count: int, arm_count: int) -> Floats:
        """Return the random numbers for `sample`, with a row for each trial."""

    @abstractmethod
    def sample(
        self, decision: Decision, noise: Array, recorded: Trial, consequences: Trial
    ) -> dict[str, Array]:
        """Return a simulated response as scalars. `decision` has one lane.

        Parameters
        ----------
        noise
            This trial's row of `draw_noise`.
        recorded
            The table's own response, and the flag `is_scored`. A part of the response that was
            forced or missed keeps its recorded value.
        consequences
            The (arms,) values of each column that follows from the choice.
        """

    @abstractmethod
    def compute_fisher_coordinates(self, decision: Decision, response: Response) -> Array:
        """Return (points, lanes) values whose Jacobian J gives the Fisher information JᵀJ.

        For a discrete response they are 2√p, over the possible responses. For a continuous one
        they are 2√(weight × density), over quadrature nodes that are held constant.
        """


def get_reward_indices(trials: Trials, observation: Observation) -> list[Integers]:
    """Return the recorded values of each of the observation's `reward_index_columns`."""
    columns = {**trials.columns, "choice": trials.choice}
    return [columns[name] for name in observation.reward_index_columns]
