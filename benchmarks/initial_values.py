"""Interval coverage of default hierarchical fits, across initial values and reward ranges.

Each study has 30 subjects with one learning rate, who play 100 trials of two drifting arms. A
false asymmetry is a 95% interval for the group's alpha_pos - alpha_neg that excludes 0.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import banditfit
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.testbed import Testbed

STUDY_COUNT = 40
SUBJECT_COUNT = 30
SEED = 2027
ALPHA = 0.3
# The true initial value and group-level beta of each design.
DESIGNS = {
    "0 or 1, from 0": (0.0, 5.0),
    "0 or 1, from 0.5": (0.5, 5.0),
    "1 to 100 points, from 50": (50.0, 0.12),
    "0 or −1, from −0.5": (-0.5, 5.0),
}


@configure_jax()
def simulate_study(design: str, study_index: int) -> pd.DataFrame:
    rng = np.random.default_rng([SEED, list(DESIGNS).index(design), study_index])
    initial_value, beta = DESIGNS[design]
    uses_points = "points" in design
    trials, payoffs = Testbed(volatility=0.5, noisy=not uses_points).draw_trials(SUBJECT_COUNT, rng)
    if uses_points:
        payoffs = rng.normal(100 * payoffs, 12).round().clip(1, 100)
    if initial_value < 0:
        payoffs = payoffs - 1
    z = rng.normal(size=(2, SUBJECT_COUNT))
    theta = np.column_stack([expit(logit(ALPHA) + 0.6 * z[0]), beta * np.exp(0.35 * z[1])])
    likelihood = Likelihood(load_model("delta"), replace(trials, initial_value=initial_value))
    return pd.DataFrame(likelihood.simulate(theta, payoffs, rng).as_table())


def evaluate_study(design: str, study_index: int) -> dict[str, bool]:
    """Simulate and fit one study, and return its outcomes by column heading."""
    table = simulate_study(design, study_index)
    initial_value, beta = DESIGNS[design]
    with warnings.catch_warnings(action="ignore"):
        one_rate_fit = banditfit.fit(table, model="delta", verbose=False)
        two_rate_fit = banditfit.fit(table, model="two_rates", verbose=False)
    groups = one_rate_fit.groups.set_index("parameter")
    draws = two_rate_fit.posterior.posterior
    low, high = np.quantile(draws["alpha_pos_group"] - draws["alpha_neg_group"], [0.025, 0.975])
    return {
        "Right start": (one_rate_fit.record["initial_value"] == 0) == (initial_value == 0),
        "α covered": groups["low"]["alpha"] < ALPHA < groups["high"]["alpha"],
        "β covered": groups["low"]["beta"] < beta < groups["high"]["beta"],
        "False asymmetry": not low < 0 < high,
        "Not converged": not (one_rate_fit.converged and two_rate_fit.converged),
    }


def run_benchmark() -> Iterator[dict[str, str]]:
    for design in DESIGNS:
        counts = pd.DataFrame(evaluate_study(design, index) for index in range(STUDY_COUNT)).sum()
        cells = {str(heading): f"{count} of {STUDY_COUNT}" for heading, count in counts.items()}
        yield {"Rewards": design} | cells
