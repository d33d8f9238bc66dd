"""Learning under a varying load on working memory (Collins & Frank, 2012)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from banditfit.data.trials import Floats, Integers, Trials
from banditfit.tasks.task import Task

SET_SIZES = (2, 3, 4, 5, 6)


@dataclass(frozen=True)
class WorkingMemory(Task):
    """Blocks of two to six stimuli, each shown `repeats` times. One action of three always pays."""

    name = "rlwm"
    model = "rlwm"
    typical_ranges: ClassVar = {
        "alpha": (0.01, 0.12),
        "rho": (0.6, 1.0),
        "capacity": (2.0, 5.0),
        "phi": (0.02, 0.4),
        "error_weight": (0.1, 0.9),
        "kappa": (-0.02, 0.06),
        "xi": (0.0, 0.08),
    }

    trials: int = 720
    repeats: int = 12

    def _draw_session(self, rng: np.random.Generator) -> Integers:
        """Return a (4, trials) array of the block, set size, stimulus and correct action."""
        cycle_count = -(-self.trials // (self.repeats * sum(SET_SIZES)))
        set_sizes = rng.permuted(np.tile(SET_SIZES, (cycle_count, 1)), axis=1).ravel()
        blocks = []
        for block, set_size in enumerate(set_sizes):
            stimulus = rng.permuted(np.tile(np.arange(set_size), (self.repeats, 1)), axis=1).ravel()
            correct_action = rng.integers(3, size=set_size)[stimulus]
            blocks.append(np.broadcast_arrays(block, set_size, stimulus, correct_action))
        return np.hstack(blocks)[:, : self.trials]

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        sessions = [self._draw_session(rng) for _ in range(subject_count)]
        block, set_size, stimulus, correct_action = np.hstack(sessions)
        payoffs = (correct_action[:, None] == np.arange(3)).astype(float)
        return self.build_design(payoffs, stimulus, block, set_size=set_size.astype(float)), payoffs

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        sizes = trials.columns["set_size"].astype(int)
        return super().build_table(trials) | {"block": trials.block + 1, "set_size": sizes}
