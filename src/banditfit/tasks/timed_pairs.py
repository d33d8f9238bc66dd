"""Probabilistic selection with response times."""

from dataclasses import dataclass
from typing import ClassVar

from banditfit.tasks.bandits import Pairs


@dataclass(frozen=True)
class TimedPairs(Pairs):
    """The design of `Pairs`, whose standard model is a diffusion decision."""

    name = "timed_pairs"
    model = "delta+ddm"
    typical_ranges: ClassVar = {
        "alpha": (0.03, 0.3),
        "beta": (1.5, 5.0),
        "threshold": (1.2, 2.3),
        "ndt": (0.2, 0.6),
        "outlier_rate": (0.0, 0.05),
    }
