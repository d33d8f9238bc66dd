"""A two-option task with a stable and a volatile half (Behrens et al., 2007)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from banditfit.data.trials import Floats, Trials
from banditfit.models.agent import Agent
from banditfit.support.errors import InputError
from banditfit.tasks.task import Task


@dataclass(frozen=True)
class Volatile(Task):
    """On each trial one option pays and the other does not, and both outcomes are shown.

    In the stable half the same option pays with `stable_probability`. In the volatile half the
    better option pays with `volatile_probability`, and changes after every `reversal_every` trials.
    It also changes between the halves. Subjects alternate in which half comes first.
    """

    name = "volatile"
    model = "hgf"
    typical_ranges: ClassVar = {"omega2": (-3.0, 0.0), "beta": (0.8, 4.0)}

    trials: int = 180
    stable_probability: float = 0.75
    volatile_probability: float = 0.8
    reversal_every: int = 20
    magnitudes: bool | None = None
    """Whether each option shows an amount from 0.01 to 0.99. None shows them if the model needs."""

    def _validate_settings(self) -> None:
        for name in ("stable_probability", "volatile_probability"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {getattr(self, name)}.")
        if self.reversal_every < 1:
            raise InputError(f"reversal_every must be at least 1, not {self.reversal_every}.")

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        self._validate_settings()
        half, position = np.divmod(np.arange(self.trials), -(-self.trials // 2))
        is_volatile = half != np.arange(subject_count)[:, None] % 2
        is_reversal = (position == 0) | (is_volatile & (position % self.reversal_every == 0))
        better_arm = (is_reversal.cumsum(axis=1) + rng.integers(2, size=(subject_count, 1))) % 2
        probability = np.where(is_volatile, self.volatile_probability, self.stable_probability)
        is_usual = rng.random(probability.shape) < probability
        paying_arm = np.where(is_usual, better_arm, 1 - better_arm).ravel()
        payoffs = 1.0 * (paying_arm[:, None] == np.arange(2))
        columns: dict[str, np.ndarray] = {"is_volatile": is_volatile.ravel()}
        if self.magnitudes:
            columns["magnitudes"] = rng.integers(1, 100, payoffs.shape) / 100
            payoffs *= columns["magnitudes"]
        return self.build_design(payoffs, forgone=payoffs[:, 1], **columns), payoffs

    def simulate(self, agent: Agent, theta: Floats, rng: np.random.Generator) -> Trials:
        if self.magnitudes is None:
            task = replace(self, magnitudes="magnitudes" in agent.needs.numbers)
            return task.simulate(agent, theta, rng)
        return super().simulate(agent, theta, rng)

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        table = super().build_table(trials)
        table["schedule"] = np.where(trials.columns["is_volatile"], "volatile", "stable")
        if "magnitudes" in trials.columns:
            table["magnitude_1"], table["magnitude_2"] = trials.columns["magnitudes"].T
        return table
