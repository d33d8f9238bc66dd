"""The result type that all estimation methods share."""

from dataclasses import dataclass, field

import numpy as np

from banditfit.data.trials import Floats

INTERVAL_QUANTILES = (0.025, 0.975)
MAX_GUESSING_PROBABILITY = 0.5  # above it, a subject is classed as guessing


@dataclass(frozen=True)
class Estimates:
    """Arrays are (subjects, parameters). `low` and `high` enclose a 95% interval."""

    value: Floats
    sd: Floats
    low: Floats
    high: Floats
    unconverged: np.ndarray  # (subjects,)
    at_bound: np.ndarray | None = None  # estimates at a bound; None except for MLE and MAP
    details: dict[str, np.ndarray] = field(default_factory=dict)  # extra per-subject columns
    by_trial: Floats | None = None  # (rows, parameters), if a formula varies them within subjects
    unconverged_parameters: np.ndarray | None = None  # if diagnosed per parameter
    guessing_probability: Floats | None = None  # (subjects,), under a robust population

    @property
    def is_guessing(self) -> np.ndarray:
        """The subjects who are classed as guessing. Their values are only the population's."""
        if self.guessing_probability is None:
            return np.zeros(len(self.value), bool)
        return self.guessing_probability > MAX_GUESSING_PROBABILITY

    @property
    def replay_parameters(self) -> Floats:
        """The per-trial parameters if there are any, and otherwise the per-subject estimates."""
        return self.value if self.by_trial is None else self.by_trial


def summarise_draws(draws: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the mean, sd and 95% interval limits of `draws` (chains, draws, ...)."""
    low, high = np.quantile(draws, INTERVAL_QUANTILES, axis=(0, 1))
    return draws.mean(axis=(0, 1)), draws.std(axis=(0, 1), ddof=1), low, high
