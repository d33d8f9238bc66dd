"""Populations whose β may be far from the mode of the prior."""

from typing import Any

import numpy as np
import pandas as pd

from banditfit.models.library.delta import build_delta
from banditfit.study.cell import create_rng
from banditfit.study.estimators.candidates import fit_candidates, tabulate_candidates
from banditfit.tasks.testbed import Testbed

BETA_RANGE_FACTOR = 1.5  # a population's β is log-uniform within this factor of its median


def fit_shifted_sample(
    median_beta: float,
    replicate: int,
    seed: int,
    subjects: int,
    trials: int,
    **candidate_settings: Any,
) -> pd.DataFrame:
    """Return every candidate's estimates for one sample, with α uniform on [0.1, 0.9]."""
    model = build_delta()
    rng = create_rng(seed, "wrong_prior", median_beta, replicate)
    alpha = rng.uniform(0.1, 0.9, subjects)
    beta = median_beta * BETA_RANGE_FACTOR ** rng.uniform(-1, 1, subjects)
    truth = np.column_stack([alpha, beta])
    simulated = Testbed(trials=trials).simulate(model, truth, rng)
    fits = fit_candidates(model, simulated, rng, **candidate_settings)
    return tabulate_candidates(fits, truth, {"sample": str(replicate), "median_beta": median_beta})
