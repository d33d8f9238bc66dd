"""A number that is recorded with each choice, such as a confidence rating."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from banditfit.data.trials import MISSED, Floats, Trials
from banditfit.models.checks.quantiles import QUANTILE_CHECKS, QuantileCheck
from banditfit.models.checks.summary import Check
from banditfit.models.observations.choice import Choice
from banditfit.models.observations.observation import Decision, Observation, Response
from banditfit.models.observations.probability import ScaledProbability
from banditfit.models.rules import Rule
from banditfit.support.lanes import jax, jnp, one_hot

if TYPE_CHECKING:
    from jax import Array

    from banditfit.models.agent import Trial, Values

type DistributionRule = Callable[[Values, Trial], Any]
"""Returns a NumPyro distribution with one value for each lane."""

_IS_RECORDED_COLUMN = "measurement is recorded"
_IS_SIMULATED_COLUMN = "measurement is simulated"
_ROW_COLUMN = "measurement row"
_FISHER_DRAW_COUNT = 64  # for each trial; the trials' sampling errors are independent


@dataclass(frozen=True)
class Measurement(Observation):
    """The choice follows `choice`, and then the number in `column` follows `distribution`."""

    choice: Choice
    column: str
    distribution: DistributionRule

    @property
    def columns(self) -> tuple[str, ...]:
        return ("choice", self.column)

    @property
    def checks(self) -> tuple[Check, ...]:
        checks = [QuantileCheck(kind, self.column, self.column) for kind in QUANTILE_CHECKS]
        return (*self.choice.checks, *checks)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.distribution,)

    def add_columns(self, trials: Trials) -> Trials:
        """Mark the blank rows. A wholly blank column is a task's design, and is all simulated."""
        is_recorded = ~np.isnan(trials.columns[self.column])
        columns = {
            _IS_RECORDED_COLUMN: is_recorded,
            _IS_SIMULATED_COLUMN: is_recorded | ~is_recorded.any(),
            _ROW_COLUMN: np.arange(len(is_recorded)),
        }
        return replace(trials, columns={**trials.columns, **columns})

    def _build_distribution(self, decision: Decision, choice: Array | int) -> Any:
        chosen = one_hot(choice, len(decision.trial["offered"]))
        trial = {
            **decision.trial,
            "chosen": chosen,
            "unchosen": decision.trial["offered"] & ~chosen,
            "probability": jnp.exp(self.compute_choice_log_probs(decision)),
        }
        if (values := decision.evaluate_values()) is not None:
            trial["value"] = values
        return self.distribution(decision.p, trial)

    def _find_valid_choice(self, decision: Decision, choice: Array) -> Array:
        """Replace a missed choice by an arm on offer, so that the distribution is defined."""
        first_offered = jnp.argmax(decision.trial["offered"], axis=0)
        return jnp.where(choice == MISSED, first_offered, choice)

    def log_prob(self, decision: Decision, response: Response) -> ScaledProbability:
        choice = self._find_valid_choice(decision, response["choice"])
        distribution = self._build_distribution(decision, choice)
        is_recorded = decision.trial[_IS_RECORDED_COLUMN]
        value = response[self.column]
        value = jnp.where(is_recorded, value, distribution.support.feasible_like(value))
        log_density = jnp.where(is_recorded, distribution.log_prob(value), 0.0)
        probability = self.choice.log_prob(decision, response)
        return probability._replace(exponent=probability.exponent + log_density)

    def compute_choice_log_probs(self, decision: Decision) -> Array:
        return self.choice.compute_choice_log_probs(decision)

    def draw_noise(self, rng: np.random.Generator, row_count: int, arm_count: int) -> Floats:
        """The choice's noise, and a seed for the distribution."""
        choice_noise = self.choice.draw_noise(rng, row_count, arm_count)
        return np.column_stack([choice_noise, rng.integers(2**53, size=row_count)])

    def sample(
        self, decision: Decision, noise: Array, recorded: Trial, consequences: Trial
    ) -> dict[str, Array]:
        choice = self.choice.sample(decision, noise[:-1], recorded, consequences)["choice"]
        distribution = self._build_distribution(decision, self._find_valid_choice(decision, choice))
        value = distribution.sample(jax.random.key(noise[-1].astype(jnp.int64))).reshape(())
        value = jnp.where(recorded["is_scored"], value, recorded[self.column])
        is_present = decision.trial[_IS_SIMULATED_COLUMN] & (choice != MISSED)
        return {"choice": choice, self.column: jnp.where(is_present, value, jnp.nan)}

    def compute_fisher_coordinates(self, decision: Decision, response: Response) -> Array:
        """The measurement's information is a Monte Carlo mean, given the recorded choice."""
        choice = self._find_valid_choice(decision, response["choice"])
        distribution = self._build_distribution(decision, choice)
        key = jax.random.key(decision.trial[_ROW_COLUMN])
        draws = jax.lax.stop_gradient(distribution.sample(key, (_FISHER_DRAW_COUNT,)))
        coordinates = distribution.log_prob(draws).reshape(_FISHER_DRAW_COUNT, -1)
        coordinates *= decision.trial[_IS_RECORDED_COLUMN] / np.sqrt(_FISHER_DRAW_COUNT)
        return jnp.vstack([self.choice.compute_fisher_coordinates(decision, response), coordinates])
