"""The two-step task (Daw et al., 2011)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from banditfit.data.trials import Outcomes, Trials
from banditfit.models.library.two_step import COMMON_PROBABILITY
from banditfit.tasks.task import Task

_MIN_PROBABILITY = 0.25
_MAX_PROBABILITY = 0.75


@dataclass(frozen=True)
class TwoStep(Task):
    """Each reward probability follows a reflected Gaussian random walk, with the sd `drift`."""

    name = "two_step"
    model = "two_step"
    typical_ranges: ClassVar = {
        "alpha": (0.2, 0.9),
        "alpha2": (0.2, 0.8),
        "beta": (2.0, 9.0),
        "beta2": (2.0, 7.0),
        "w": (0.05, 0.95),
        "trace": (0.2, 0.95),
        "kappa": (0.0, 1.5),
    }

    trials: int = 200
    drift: float = 0.025

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Outcomes]:
        width = _MAX_PROBABILITY - _MIN_PROBABILITY
        row_count = subject_count * self.trials
        steps = rng.normal(0, self.drift, (subject_count, self.trials, 2, 2))
        walk = rng.uniform(0, width, (subject_count, 1, 2, 2)) + steps.cumsum(axis=1)
        probabilities = _MAX_PROBABILITY - np.abs(walk % (2 * width) - width)
        is_win = rng.random(probabilities.shape) < probabilities
        reward = is_win.astype(float).reshape(row_count, 2, 2)
        state = np.arange(2) ^ (rng.random((row_count, 1)) >= COMMON_PROBABILITY)
        # The model estimates the transitions from the design, whose first choices are all 0.
        row = np.arange(row_count)
        is_rare = row % self.trials % 10 >= round(10 * COMMON_PROBABILITY)
        design = self.build_design(reward[:, 0], state=is_rare.astype(int), choice2=row % 2)
        return design, Outcomes(reward, columns={"state": state})

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        table = super().build_table(trials)
        reward = table.pop("reward")
        second_stage = {name: trials.columns[name] + 1 for name in ("state", "choice2")}
        return table | second_stage | {"reward": reward}
