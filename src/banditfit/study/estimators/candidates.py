"""The candidate estimators: each method with the study's settings, and with our defaults."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Trials
from banditfit.inference.estimates import Estimates
from banditfit.inference.estimator import Estimator
from banditfit.inference.options import METHODS, Options
from banditfit.models.agent import Agent
from banditfit.study.frames import stack_columns
from banditfit.study.paper.fitting import is_stuck
from banditfit.study.simulation import Ranges

DEFAULT_SUFFIX = "_default"


class CandidateFit(NamedTuple):
    name: str
    estimator: Estimator
    estimates: Estimates
    seconds: float

    @property
    def stuck(self) -> np.ndarray:
        """Whether each subject has an estimate at a bound.

        The paper's criterion applies only to its own bounds: in [0, 100] it would flag any β < 1.
        """
        if self.name in METHODS[:-1]:
            return is_stuck(self.estimator.model, self.estimates.value)
        at_bound = self.estimates.at_bound
        if at_bound is None:
            return np.zeros(len(self.estimates.value), bool)
        return at_bound.any(axis=1)


def fit_candidates(
    model: Agent,
    trials: Trials,
    rng: np.random.Generator,
    priors: Mapping[str, str],
    bounds: Ranges,
    sampler: Mapping[str, Any],
    groups: list[str] | None = None,
) -> Iterator[CandidateFit]:
    """Yield each candidate's fit. All use the simulation's initial value and reward scale."""
    paper_settings: dict[str, Any] = {"priors": priors, "bounds": bounds}
    for suffix, settings in {"": paper_settings, DEFAULT_SUFFIX: {}}.items():
        options = Options(**settings, **sampler)
        estimator = Estimator(model, trials, options, groups, rng.spawn(1)[0])
        # The paper has no hierarchical method, so that one runs only with our defaults.
        for method in METHODS if suffix else METHODS[:-1]:
            name = method if method == "hierarchical" else method + suffix
            # Wall time on the job's one core: this thread's CPU clock omits XLA's threads.
            start_time = time.perf_counter()
            estimates = estimator.get_estimates(method)
            yield CandidateFit(name, estimator, estimates, time.perf_counter() - start_time)


def _select_estimates(estimates: Estimates, index: int, name: str) -> dict[str, Floats]:
    """Classing a subject as guessing claims that values do not affect their choices: β is 0."""
    is_zero = estimates.is_guessing & (name == "beta")
    arrays = {"estimate": estimates.value, "low": estimates.low, "high": estimates.high}
    return {column: np.where(is_zero, 0.0, array[:, index]) for column, array in arrays.items()}


def tabulate_candidates(
    fits: Iterator[CandidateFit], truth: Floats, labels: Mapping[str, Any]
) -> pd.DataFrame:
    """Return a row per method, parameter and subject, with `labels` as constant columns."""
    return stack_columns(
        [
            {
                **labels,
                "method": fit.name,
                "parameter": name,
                "subject": np.arange(len(truth)) + 1,
                "true": truth[:, index],
                **_select_estimates(fit.estimates, index, name),
                "stuck": fit.stuck,
                "unconverged": fit.estimates.unconverged,
                "cpu_ms": 1000 * fit.seconds / len(truth),
            }
            for fit in fits
            for index, name in enumerate(fit.estimator.model.names)
        ]
    )
