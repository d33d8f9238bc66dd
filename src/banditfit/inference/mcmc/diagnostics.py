"""Convergence diagnostics of Markov chains, computed by ArviZ."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from banditfit.data.trials import Floats

MAX_RHAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3
MAX_SATURATED = 0.01

# ArviZ's ESS saves and restores the global warning filters. Concurrent calls would leave every
# warning ignored, including that of a fit that did not converge.
arviz_lock = threading.Lock()


@dataclass(frozen=True)
class Diagnostics:
    """The worst value over all parameters and chains. `min_ess` is the bulk ESS."""

    divergences: int
    max_rhat: float
    min_ess: float
    min_tail_ess: float
    min_bfmi: float
    saturated: float  # the fraction of iterations that reached the maximum tree depth
    interrupted: bool = False

    @property
    def needs_restart(self) -> bool:
        """Whether the chains have a failure that more draws would not fix."""
        return (
            self.divergences > 0
            or self.saturated > MAX_SATURATED
            or self.max_rhat > 1.5
            or self.min_bfmi < MIN_BFMI
        )

    @property
    def draw_multiplier(self) -> float:
        """The estimated factor by which the draws must grow to pass; 1 or less if they suffice."""
        sizes = MIN_ESS / np.array([self.min_ess, self.min_tail_ess])
        return float(
            np.nan_to_num([*sizes, (self.max_rhat - 1) / (MAX_RHAT - 1)], nan=np.inf).max()
        )

    @property
    def problems(self) -> list[str]:
        checks = {
            "interrupted before its end": not self.interrupted,
            f"{self.divergences} divergent transitions": self.divergences == 0,
            f"R-hat {self.max_rhat:.3f} > {MAX_RHAT}": self.max_rhat <= MAX_RHAT,
            f"bulk ESS {self.min_ess:.0f} < {MIN_ESS}": self.min_ess >= MIN_ESS,
            f"tail ESS {self.min_tail_ess:.0f} < {MIN_ESS}": self.min_tail_ess >= MIN_ESS,
            f"E-BFMI {self.min_bfmi:.2f} < {MIN_BFMI}": self.min_bfmi >= MIN_BFMI,
            f"{self.saturated:.0%} of iterations at the largest tree depth": self.saturated
            <= MAX_SATURATED,
        }
        return [problem for problem, passed in checks.items() if not passed]

    @property
    def passed(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        if self.problems:
            return f"NOT CONVERGED, do not use these estimates: {'; '.join(self.problems)}."
        return (
            f"Converged: no divergences, R-hat at most {self.max_rhat:.3f}, bulk ESS at least "
            f"{self.min_ess:.0f}, tail ESS at least {self.min_tail_ess:.0f}, E-BFMI at least "
            f"{self.min_bfmi:.2f}, tree depth sufficient."
        )


def compute_rhat_and_ess(draws: Floats) -> Floats:
    """Return rank-normalised split R-hat, bulk ESS and tail ESS of (chains, draws, columns)."""
    from arviz_stats.base import array_stats

    by_column = np.ascontiguousarray(np.moveaxis(draws, 2, 0))
    with arviz_lock, np.errstate(all="ignore"):
        rhat = array_stats.rhat(by_column)
        bulk_ess = array_stats.ess(by_column, method="bulk")
        tail_ess = array_stats.ess(by_column, method="tail", prob=(0.05, 0.95))
    return np.stack([rhat, bulk_ess, tail_ess])


def diagnose_chains(
    draws: Mapping[str, Floats], stats: Mapping[str, Floats]
) -> tuple[Diagnostics, dict[str, np.ndarray]]:
    """Check every (chains, draws, ...) array, and mask its entries that fail. A NaN fails."""
    from arviz_stats.base import array_stats

    statistics = []
    failure_masks = {}
    for name, values in draws.items():
        columns = values.reshape(*values.shape[:2], -1)
        statistics.append(compute_rhat_and_ess(columns))
        rhat, bulk_ess, tail_ess = statistics[-1]
        passes = (rhat <= MAX_RHAT) & (bulk_ess >= MIN_ESS) & (tail_ess >= MIN_ESS)
        failure_masks[name] = ~passes.reshape(values.shape[2:])
    rhat, bulk_ess, tail_ess = np.hstack(statistics)
    diagnostics = Diagnostics(
        divergences=int(stats["diverging"].sum()),
        max_rhat=float(rhat.max()),
        min_ess=float(bulk_ess.min()),
        min_tail_ess=float(tail_ess.min()),
        min_bfmi=float(array_stats.bfmi(stats["energy"]).min()),
        saturated=float(stats["reached_max_treedepth"].mean()),
    )
    return diagnostics, failure_masks
