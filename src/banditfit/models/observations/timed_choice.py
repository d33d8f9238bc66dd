"""The observation of a choice with its response time, from a decision process with outliers."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from banditfit.data.trials import MISSED, Floats, Trials
from banditfit.models.checks.quantiles import QUANTILE_CHECKS, QuantileCheck
from banditfit.models.checks.summary import Check
from banditfit.models.checks.timeouts import summarise_timeouts
from banditfit.models.observations.choice import Choice
from banditfit.models.observations.observation import Decision, Observation, Response
from banditfit.models.observations.outliers import mix_outliers
from banditfit.models.observations.probability import ScaledProbability
from banditfit.models.observations.time_columns import (
    OPTION_COLUMN,
    OUTLIER_LIMIT_COLUMN,
    find_timeouts,
)
from banditfit.support.lanes import jax, jnp, one_hot, select_tree, sum_masked

if TYPE_CHECKING:
    from jax import Array

    from banditfit.models.agent import Trial

_MIN_DECISION_TIME = 1e-9  # seconds; it replaces a time that is not positive
# The quadrature for the Fisher information is uniform in the log of the decision time.
_NODE_COUNT = 64
_LOG_TIME_RANGE = 9.0
_LATEST_NODE = 4.0  # without a deadline, as a multiple of the outliers' time limit


class DecisionProcess(Protocol):
    """One trial's accumulation of evidence. `option` is an index among the options on offer.

    Times exclude the non-decision time. A result's `factor` may exceed 1.
    """

    def compute_density(self, time: Array, option: Array | int) -> ScaledProbability:
        """Return the joint density of deciding for `option` at `time`."""

    def compute_survival(self, time: Array) -> ScaledProbability:
        """Return the probability of no decision by `time`."""

    def compute_option_probabilities(self) -> Array:
        """Return the (options, lanes) probabilities of the decision, with no deadline."""

    def sample(self, key: Array) -> tuple[Array, Array]:
        """Return an option and a time as scalars. The time is infinite if nothing is decided."""


def _sum_selected(mask: Array, array: Array) -> Array:
    """As `sum_masked`, but the tangent is not unrolled, because its transpose would then pad."""
    select = jax.custom_jvp(sum_masked)
    select.defjvps(None, lambda tangent, _, mask, array: jnp.where(mask, tangent, 0.0).sum(axis=0))
    return select(mask, array)


class Offer:
    """The options on offer on one trial, in the order of their arms."""

    def __init__(self, decision: Decision) -> None:
        self._arm_count = len(decision.trial["offered"])
        # Its (options, ...) arms are padded with `MISSED`. It is None if every arm is on offer.
        self._arms = decision.trial.get(OPTION_COLUMN)
        self.is_offered: list[Array | bool] = [True] * self._arm_count
        if self._arms is not None:
            self.is_offered = [self._arms[index] != MISSED for index in range(len(self._arms))]
        self.count = sum(1.0 * mask for mask in self.is_offered)

    def select_options(self, array: Array) -> list[Array]:
        """Return each option's row of the (arms, lanes) `array`, and 0 for padding."""
        indices = range(len(self.is_offered))
        if self._arms is None:
            return [array[index] for index in indices]
        return [_sum_selected(one_hot(self._arms[i], self._arm_count), array) for i in indices]

    def find_option(self, arm: Array) -> Array:
        """Return the index of `arm` among the options."""
        if self._arms is None:
            return arm
        matches = [index * (self._arms[index] == arm) for index in range(1, len(self._arms))]
        return sum(matches[1:], matches[0])

    def get_arm(self, option: Array) -> Array:
        return option if self._arms is None else self._arms[option]


@dataclass(frozen=True)
class TimedChoice(Observation):
    """A decision process, the non-decision time `ndt`, and outliers at `outlier_rate`.

    An outlier is uniform over the options on offer, and over the times up to the trial's
    `OUTLIER_LIMIT_COLUMN`. With the column `deadline`, a missed trial is no response by then.
    """

    choice: Choice
    """The learner's own observation, which supplies the logits."""

    @abstractmethod
    def build_process(self, decision: Decision, offer: Offer) -> DecisionProcess:
        """Return the trial's decision process."""

    def get_non_decision_time(self, decision: Decision) -> Array:
        return decision.p["ndt"]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("choice", "rt")

    @property
    def checks(self) -> tuple[Check, ...]:
        time_checks = [QuantileCheck(x, "rt", "response time", "s") for x in QUANTILE_CHECKS]
        return (*self.choice.checks, *time_checks, summarise_timeouts)

    def find_scored_rows(self, trials: Trials) -> np.ndarray:
        return trials.is_scored | find_timeouts(trials)

    def _compute_density(
        self, decision: Decision, process: DecisionProcess, rt: Array, option: Array | int
    ) -> ScaledProbability:
        time = rt - self.get_non_decision_time(decision)
        exponent, factor = process.compute_density(jnp.maximum(time, _MIN_DECISION_TIME), option)
        exponent = jnp.where(time > 0, exponent, -jnp.inf)
        limit = decision.trial[OUTLIER_LIMIT_COLUMN]
        outlier_density = (rt <= limit) / (limit * Offer(decision).count)
        return mix_outliers(exponent, factor, outlier_density, decision.p["outlier_rate"])

    def _compute_timeout_probability(
        self, decision: Decision, process: DecisionProcess
    ) -> ScaledProbability:
        deadline = decision.trial["deadline"]
        time = jnp.maximum(deadline - self.get_non_decision_time(decision), _MIN_DECISION_TIME)
        exponent, factor = process.compute_survival(time)
        outlier_survival = 1 - deadline / decision.trial[OUTLIER_LIMIT_COLUMN]
        return mix_outliers(exponent, factor, outlier_survival, decision.p["outlier_rate"])

    def log_prob(self, decision: Decision, response: Response) -> ScaledProbability:
        offer = Offer(decision)
        process = self.build_process(decision, offer)
        option = offer.find_option(response["choice"])
        density = self._compute_density(decision, process, response["rt"], option)
        if "deadline" not in decision.trial:
            return density
        is_timeout = decision.trial["is_scored"] & (response["choice"] == MISSED)

        def score_timeouts() -> ScaledProbability:
            timeout_probability = self._compute_timeout_probability(decision, process)
            return select_tree(is_timeout, timeout_probability, density)

        # The survival costs several times the density, and few trials need it.
        return jax.lax.cond(is_timeout.any(), score_timeouts, lambda: density)

    def compute_choice_log_probs(self, decision: Decision) -> Array:
        """They ignore any deadline."""
        offer = Offer(decision)
        by_option = self.build_process(decision, offer).compute_option_probabilities()
        arms = jnp.arange(len(decision.trial["offered"]))
        rate = decision.p["outlier_rate"]
        by_arm = (1 - rate) * by_option[offer.find_option(arms)] + rate / offer.count
        return jnp.where(decision.trial["offered"], jnp.log(by_arm), -jnp.inf)

    def draw_noise(self, rng: np.random.Generator, row_count: int, arm_count: int) -> Floats:
        """Three uniform numbers for an outlier, and a seed for the decision process."""
        seeds = rng.integers(2**53, size=row_count)
        return np.column_stack([rng.random((row_count, 3)), seeds])

    def sample(
        self, decision: Decision, noise: Array, recorded: Trial, consequences: Trial
    ) -> dict[str, Array]:
        offer = Offer(decision)
        key = jax.random.key(noise[3].astype(jnp.int64))
        option, time = self.build_process(decision, offer).sample(key)
        rt = self.get_non_decision_time(decision)[0] + time
        is_outlier = noise[0] < decision.p["outlier_rate"][0]
        option = jnp.where(is_outlier, (noise[1] * offer.count).astype(int), option)
        rt = jnp.where(is_outlier, (1 - noise[2]) * decision.trial[OUTLIER_LIMIT_COLUMN], rt)
        is_in_time = rt < decision.trial.get("deadline", jnp.inf)
        choice = jnp.where(is_in_time, offer.get_arm(option), MISSED).astype(jnp.int32)
        choice = jnp.where(recorded["is_scored"], choice, recorded["choice"])
        rt = jnp.where(recorded["is_scored"], rt, recorded["rt"])
        return {"choice": choice, "rt": jnp.where((choice != MISSED) & (rt > 0), rt, jnp.nan)}

    def compute_fisher_coordinates(self, decision: Decision, response: Response) -> Array:
        trial = decision.trial
        ndt = jax.lax.stop_gradient(self.get_non_decision_time(decision))
        latest = trial.get("deadline", _LATEST_NODE * trial[OUTLIER_LIMIT_COLUMN])
        step = _LOG_TIME_RANGE / _NODE_COUNT
        fractions = np.exp(-step * (np.arange(_NODE_COUNT) + 0.5))[:, None]
        times = jnp.maximum(latest - ndt, _MIN_DECISION_TIME) * fractions
        # The last node stands for the outliers that precede `ndt`.
        nodes = jnp.vstack([ndt + times, ndt / 2])
        weights = jnp.vstack([step * times, jnp.minimum(ndt, latest)])
        offer = Offer(decision)
        process = self.build_process(decision, offer)
        masses = [
            is_offered * weights * self._compute_density(decision, process, nodes, option).value
            for option, is_offered in enumerate(offer.is_offered)
        ]
        if "deadline" in trial:
            masses.append(self._compute_timeout_probability(decision, process).value[None])
        return 2 * jnp.sqrt(jnp.vstack(masses) + 1e-200)
