"""Standard tasks with one choice a trial and a single block."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from banditfit.data.trials import Floats, Outcomes, Trials
from banditfit.tasks.task import Task

_IOWA_GAINS = np.array([100, 100, 50, 50])
_IOWA_LOSSES = np.array(  # among ten cards of each deck
    [
        [150, 200, 250, 300, 350, 0, 0, 0, 0, 0],
        [1250, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        [25, 50, 50, 50, 75, 0, 0, 0, 0, 0],
        [250, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)


@dataclass(frozen=True)
class Reversal(Task):
    """One of two arms pays 1 with this `probability`, else −1, and the other pays the opposite.

    They swap after `reversal_every` trials, ± 25%, whatever is chosen.
    """

    name = "reversal"
    model = "delta+fictitious"
    typical_ranges: ClassVar = {"alpha": (0.1, 0.7), "beta": (0.8, 4.0)}

    trials: int = 160
    probability: float = 0.8
    reversal_every: int = 20

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        shape = (subject_count, self.trials)
        reversal_trials = (self.reversal_every * rng.uniform(0.75, 1.25, shape)).cumsum(axis=1)
        trial = np.arange(self.trials)
        reversal_count = np.array([np.searchsorted(row, trial) for row in reversal_trials])
        better_arm = (reversal_count + rng.integers(2, size=(subject_count, 1))) % 2
        paying_arm = np.where(rng.random(shape) < self.probability, better_arm, 1 - better_arm)
        payoffs = np.where(paying_arm.reshape(-1, 1) == np.arange(2), 1.0, -1.0)
        return self.build_design(payoffs), payoffs


@dataclass(frozen=True)
class Pairs(Task):
    """Probabilistic selection (Frank et al., 2004): pairs that pay 80:20, 70:30 and 60:40."""

    name = "pairs"
    model = "delta+two_rates"
    typical_ranges: ClassVar = {
        "alpha_pos": (0.05, 0.5),
        "alpha_neg": (0.05, 0.5),
        "beta": (2.0, 8.0),
    }

    trials: int = 240

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        pair = self.draw_conditions(3, subject_count, rng).reshape(-1, 1)
        payoffs = (rng.random((len(pair), 6)) < [0.8, 0.2, 0.7, 0.3, 0.6, 0.4]).astype(float)
        return self.build_design(payoffs, offered=pair == np.arange(6) // 2), payoffs

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        pair = trials.columns["offered"].argmax(axis=1) // 2
        labels = {
            "offered": np.array(["A,B", "C,D", "E,F"])[pair],
            "choice": np.array(list("ABCDEF"))[trials.choice],
        }
        return super().build_table(trials) | labels


@dataclass(frozen=True)
class Iowa(Task):
    """The Iowa gambling task (Bechara et al., 1994), with each card drawn independently."""

    name = "iowa"
    model = "igt_orl"
    typical_ranges: ClassVar = {
        "Arew": (0.05, 0.5),
        "Apun": (0.02, 0.3),
        "K": (0.1, 1.5),
        "betaF": (0.0, 4.0),
        "betaP": (-3.0, 3.0),
    }
    reward_scale = 100.0

    trials: int = 100

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Outcomes]:
        card = rng.integers(10, size=(subject_count * self.trials, 4))
        loss = _IOWA_LOSSES[np.arange(4), card] / self.reward_scale
        net_reward = _IOWA_GAINS / self.reward_scale - loss
        return self.build_design(net_reward, loss=loss[:, 0]), Outcomes(net_reward, loss)

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        table = super().build_table(trials)
        loss = trials.columns["loss"] * self.reward_scale
        gain = table.pop("reward") + loss
        return table | {"gain": gain.round(), "loss": 0.0 - loss.round()}


@dataclass(frozen=True)
class GoNoGo(Task):
    """The four cues of Guitart-Masip et al. (2012), in the order of their contexts.

    They are go to win, go to avoid losing, no-go to win, and no-go to avoid losing. The correct
    response has the better outcome with this `probability`, and the incorrect one the worse.
    """

    name = "gonogo"
    model = "gonogo"
    typical_ranges: ClassVar = {
        "alpha": (0.05, 0.4),
        "rho": (2.0, 10.0),
        "bias": (-0.5, 2.0),
        "pavlovian": (0.0, 0.8),
        "xi": (0.0, 0.15),
    }

    trials: int = 240
    probability: float = 0.8

    def draw_trials(self, subject_count: int, rng: np.random.Generator) -> tuple[Trials, Floats]:
        cue = self.draw_conditions(4, subject_count, rng).reshape(-1, 1)
        probabilities = np.where(cue // 2 == np.arange(2), self.probability, 1 - self.probability)
        payoffs = 1.0 * (rng.random(probabilities.shape) < probabilities) - cue % 2
        return self.build_design(payoffs, cue), payoffs

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        return super().build_table(trials) | {"choice": np.array(["go", "nogo"])[trials.choice]}
