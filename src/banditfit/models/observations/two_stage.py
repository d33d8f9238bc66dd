"""The observation of two choices in one trial, with a state transition between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from banditfit.data.trials import Floats
from banditfit.models.checks.staying import summarise_staying_by_transition
from banditfit.models.checks.summary import Check
from banditfit.models.observations.choice import (
    Choice,
    compute_categorical_coordinates,
    compute_softmax_probability,
    sample_categorical,
)
from banditfit.models.observations.observation import Decision, Observation, Response
from banditfit.models.observations.probability import ScaledProbability
from banditfit.support.lanes import jnp, select_tree

if TYPE_CHECKING:
    from jax import Array

    from banditfit.models.agent import Trial


def _compute_second_probability(
    decision: Decision, first_stage: Trial, choice2: Array | None
) -> ScaledProbability:
    """Return the probability of `choice2` or of every option, after the `first_stage` columns."""
    assert decision.agent.policy2 is not None
    trial = {**decision.trial, **first_stage}
    trial.pop("choice2", None)
    logits = decision.agent.policy2(decision.p, decision.state, trial)
    return compute_softmax_probability(logits, choice2)


@dataclass(frozen=True)
class TwoStage(Observation):
    """`choice` follows `first` and leads to `state`, where `choice2` is a softmax of `policy2`.

    `choice2` is negative where the second choice was missed.
    """

    first: Choice

    @property
    def columns(self) -> tuple[str, ...]:
        return ("choice", "state", "choice2")

    @property
    def reward_index_columns(self) -> tuple[str, ...]:
        return ("state", "choice2")

    @property
    def further_choice_columns(self) -> tuple[str, ...]:
        return ("choice2",)

    @property
    def checks(self) -> tuple[Check, ...]:
        return (summarise_staying_by_transition,)

    def log_prob(self, decision: Decision, response: Response) -> ScaledProbability:
        first = self.first.log_prob(decision, response)
        second = _compute_second_probability(decision, response, response["choice2"])
        certain = ScaledProbability.from_log(jnp.zeros_like(second.exponent))
        return first.multiply_by(select_tree(response["choice2"] >= 0, second, certain))

    def compute_choice_log_probs(self, decision: Decision) -> Array:
        return self.first.compute_choice_log_probs(decision)

    def draw_noise(self, rng: np.random.Generator, row_count: int, arm_count: int) -> Floats:
        return rng.gumbel(size=(row_count, 2, arm_count))

    def sample(
        self, decision: Decision, noise: Array, recorded: Trial, consequences: Trial
    ) -> dict[str, Array]:
        choice = self.first.sample(decision, noise[0], recorded, consequences)["choice"]
        first_stage = {name: values[choice] for name, values in consequences.items()}
        second = _compute_second_probability(decision, first_stage | {"choice": choice}, None)
        choice2 = sample_categorical(second.log, noise[1])
        return {
            "choice": choice,
            "state": first_stage["state"],
            "choice2": jnp.where(recorded["choice2"] >= 0, choice2, recorded["choice2"]),
        }

    def compute_fisher_coordinates(self, decision: Decision, response: Response) -> Array:
        """The second choice's information is conditional on the recorded first stage."""
        first = self.first.compute_fisher_coordinates(decision, response)
        second = _compute_second_probability(decision, response, None)
        coordinates = compute_categorical_coordinates(second.log)
        coordinates = jnp.where(response["choice2"] >= 0, coordinates, 0.0)
        return jnp.concatenate([first, coordinates])
