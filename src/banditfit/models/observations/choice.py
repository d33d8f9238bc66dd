"""Observations of one choice among the arms on offer."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from banditfit.data.trials import Floats
from banditfit.models.checks.learning import summarise_learning
from banditfit.models.checks.staying import summarise_staying
from banditfit.models.checks.summary import Check
from banditfit.models.observations.observation import Decision, Observation, Response
from banditfit.models.observations.probability import MIN_FACTOR, ScaledProbability
from banditfit.support.lanes import jax, jnp, one_hot, reduce_arms, sum_masked

if TYPE_CHECKING:
    from jax import Array

    from banditfit.models.agent import Trial


def _select_arm(values: Array, choice: Array | None) -> Array:
    return values if choice is None else sum_masked(one_hot(choice, len(values)), values)


def compute_softmax_probability(logits: Array, choice: Array | None) -> ScaledProbability:
    """Return the softmax probability of `choice`, or of every arm if that is None."""
    if len(logits) == 2:  # one exponential suffices
        is_first = one_hot(0, 2) if choice is None else choice == 0
        advantage = jnp.where(is_first, logits[0] - logits[1], logits[1] - logits[0])
        is_worse = advantage < 0
        odds = jnp.exp(jnp.where(is_worse, advantage, -advantage))
        return ScaledProbability(jnp.where(is_worse, advantage, 0.0), 1 / (1 + odds))
    logits -= jax.lax.stop_gradient(reduce_arms(jnp.maximum, logits))
    return ScaledProbability(_select_arm(logits, choice), 1 / reduce_arms(jnp.add, jnp.exp(logits)))


def sample_categorical(log_probs: Array, gumbel_noise: Array) -> Array:
    """Return an index drawn from (arms, 1) log-probabilities, by the Gumbel-max trick."""
    return jnp.argmax(log_probs[:, 0] + gumbel_noise[: len(log_probs)]).astype(jnp.int32)


def compute_categorical_coordinates(log_probs: Array) -> Array:
    """Return the Fisher coordinates, 2√p, of a categorical distribution."""
    return 2 * jnp.exp(log_probs / 2)


@dataclass(frozen=True)
class Choice(Observation):
    """One choice. Scoring, simulation and Fisher information derive from `compute_probability`."""

    @abstractmethod
    def compute_probability(self, decision: Decision, choice: Array | None) -> ScaledProbability:
        """Return the (lanes,) probability of `choice`, or if that is None, of every arm.

        The result for an arm that is not on offer is ignored.
        """

    @property
    def checks(self) -> tuple[Check, ...]:
        return (summarise_staying, summarise_learning)

    def log_prob(self, decision: Decision, response: Response) -> ScaledProbability:
        return self.compute_probability(decision, response["choice"])

    def compute_choice_log_probs(self, decision: Decision) -> Array:
        log_probs = self.compute_probability(decision, None).log
        return jnp.where(decision.trial["offered"], log_probs, -jnp.inf)

    def compute_logits(self, decision: Decision) -> Array:
        """Return the (arms, lanes) log-probabilities of the arms on offer, up to a constant."""
        return self.compute_choice_log_probs(decision)

    def draw_noise(self, rng: np.random.Generator, row_count: int, arm_count: int) -> Floats:
        return rng.gumbel(size=(row_count, arm_count))

    def sample(
        self, decision: Decision, noise: Array, recorded: Trial, consequences: Trial
    ) -> dict[str, Array]:
        choice = sample_categorical(self.compute_choice_log_probs(decision), noise)
        return {"choice": jnp.where(recorded["is_scored"], choice, recorded["choice"])}

    def compute_fisher_coordinates(self, decision: Decision, response: Response) -> Array:
        return compute_categorical_coordinates(self.compute_choice_log_probs(decision))


@dataclass(frozen=True)
class Softmax(Choice):
    """The policy returns logits."""

    def compute_logits(self, decision: Decision) -> Array:
        return decision.evaluate_policy()

    def compute_probability(self, decision: Decision, choice: Array | None) -> ScaledProbability:
        logits = decision.evaluate_policy()
        if decision.offered is not None:
            logits = jnp.where(decision.offered, logits, -jnp.inf)
        return compute_softmax_probability(logits, choice)


@dataclass(frozen=True)
class Probabilities(Choice):
    """The policy returns probabilities. They are renormalised over the arms on offer."""

    def compute_probability(self, decision: Decision, choice: Array | None) -> ScaledProbability:
        probabilities = decision.evaluate_policy()
        if decision.offered is not None:
            probabilities = jnp.where(decision.offered, jnp.maximum(probabilities, MIN_FACTOR), 0)
            probabilities /= reduce_arms(jnp.add, probabilities)
        probability = jnp.maximum(_select_arm(probabilities, choice), MIN_FACTOR)
        return ScaledProbability.from_factor(probability)
