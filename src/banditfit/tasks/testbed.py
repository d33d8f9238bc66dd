"""The K-context, N-armed bandit with drifting reward probabilities."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from banditfit.data.trials import Floats, Trials
from banditfit.tasks.task import Task

_MIN_PROBABILITY = 0.2
_MAX_PROBABILITY = 0.8


@dataclass(frozen=True)
class Testbed(Task):
    """Noisy rewards are 0 or 1. Noise-free rewards are the probability itself."""

    __test__ = False  # not a pytest class
    name = "testbed"
    model = "delta"
    typical_ranges: ClassVar = {"alpha": (0.05, 0.7), "beta": (1.5, 10.0)}

    arms: int = 2
    contexts: int = 1
    trials: int = 100
    volatility: float = 0.1
    noisy: bool = True
    shared_paths: bool = False

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        context = rng.integers(self.contexts, size=(subject_count, self.trials))
        shape = (1 if self.shared_paths else subject_count, self.contexts, self.arms)
        probabilities = rng.uniform(_MIN_PROBABILITY, _MAX_PROBABILITY, shape)
        path_index = np.arange(subject_count) % shape[0]
        payoffs = np.empty((subject_count, self.trials, self.arms))
        for trial in range(self.trials):
            payoffs[:, trial] = probabilities[path_index, context[:, trial]]
            step = rng.normal(0, self.volatility / np.sqrt(self.trials), shape)
            probabilities = np.clip(probabilities + step, _MIN_PROBABILITY, _MAX_PROBABILITY)
        if self.noisy:
            payoffs = (rng.random(payoffs.shape) < payoffs).astype(float)
        row_payoffs = payoffs.reshape(-1, self.arms)
        return self.build_design(row_payoffs, context), row_payoffs
