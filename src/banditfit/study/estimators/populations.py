"""Populations that violate the hierarchical model's assumption of a normal latent distribution."""

from typing import Any

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.models.catalog import load_model
from banditfit.study.cell import create_rng
from banditfit.study.estimators.candidates import fit_candidates, tabulate_candidates
from banditfit.tasks.testbed import Testbed


def draw_population(
    population: str, subject_count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return true values by parameter. The baseline has α on [0.1, 0.9] and β on [3, 8]."""

    def draw_log_uniform(low: float, high: float) -> Floats:
        return np.exp(rng.uniform(np.log(low), np.log(high), subject_count))

    alpha = rng.uniform(0.1, 0.9, subject_count)
    beta = draw_log_uniform(3, 8)
    subject_indices = np.arange(subject_count)
    match population:
        case "wide":
            alpha = rng.uniform(0.02, 0.98, subject_count)
            return {"alpha": alpha, "beta": draw_log_uniform(0.5, 20)}
        case "two_humps":
            is_fast_learner = subject_indices % 2 == 1
            alpha = np.where(is_fast_learner, 0.7, 0.05) + rng.uniform(0, 0.2, subject_count)
            beta = np.where(is_fast_learner, 2, 10) * draw_log_uniform(0.8, 1.25)
            return {"alpha": alpha, "beta": beta}
        case "random_fifth":
            return {"alpha": alpha, "beta": np.where(subject_indices % 5 == 4, 0, beta)}
        case "misspecified":
            return {"alpha": alpha, "beta": beta, "kappa": rng.normal(1, 0.5, subject_count)}
    raise ValueError(f"Unknown population '{population}'.")


def fit_nonnormal_sample(
    population: str,
    replicate: int,
    seed: int,
    subjects: int,
    trials: int,
    **candidate_settings: Any,
) -> pd.DataFrame:
    """Return every candidate's estimates under `delta`. α is omitted where the true β is 0."""
    fitted_model = load_model("delta")
    rng = create_rng(seed, "populations", population, replicate)
    true_values = draw_population(population, subjects, rng)
    true_model = load_model("delta+perseveration") if "kappa" in true_values else fitted_model
    truth = np.column_stack([true_values[name] for name in true_model.names])
    simulated = Testbed(trials=trials).simulate(true_model, truth, rng)
    fits = fit_candidates(fitted_model, simulated, rng, **candidate_settings)
    table = tabulate_candidates(fits, truth, {"sample": str(replicate), "population": population})
    is_identifiable = true_values["beta"][table["subject"] - 1] > 0
    return table[is_identifiable | (table["parameter"] != "alpha")]
