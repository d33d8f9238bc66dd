"""The robust and the normal population, on samples with and without careless subjects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from banditfit.data.trials import Floats, Trials
from banditfit.models.catalog import load_model
from banditfit.models.population import constrain
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.estimators.effects import (
    LATENT_SD,
    score_intervals,
    summarise_parameter_effects,
)
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.samplers.sessions import POPULATIONS, make_joint_estimator
from banditfit.tasks.testbed import Testbed

_LATENT_ALPHA = -0.3
_CARELESS_SCORE_SHIFT = 1.5  # in sds of the attentive subjects' scores
# The (kappa, bias) of each kind of careless subject, whose beta is 0: uniform choice, one key, and
# repeating the last choice with probability 0.9. The robust population has no class for the last.
_CARELESS_KINDS = np.array([[0.0, 0.0], [0.0, 30.0], [logit(0.9), 0.0]])


class Case(NamedTuple):
    careless_fraction: float
    median_beta: float
    effect: float  # of one sd of the score, on log beta


CASES = {
    "careless": Case(0.12, 5.0, 0.0),
    "clean": Case(0.0, 5.0, -0.15),
    "weak_learners": Case(0.0, 1.3, -0.3),
}


def _simulate_sample(
    case: Case, subject_count: int, trial_count: int, rng: np.random.Generator
) -> tuple[Trials, Floats]:
    """Return the trials, and each subject's score."""
    is_careless = np.arange(subject_count) < round(case.careless_fraction * subject_count)
    score = rng.normal(_CARELESS_SCORE_SHIFT * is_careless)
    latent = rng.normal([_LATENT_ALPHA, np.log(case.median_beta)], LATENT_SD, (subject_count, 2)).T
    latent[1] += case.effect * score
    alpha, beta = np.asarray(constrain(POPULATIONS, latent))
    kappa, bias = rng.choice(_CARELESS_KINDS, subject_count).T * is_careless
    values = {"alpha": alpha, "beta": beta * ~is_careless, "kappa": kappa, "bias": bias}
    model = load_model("delta+perseveration+bias")
    theta = np.column_stack([values[name] for name in model.names])
    return Testbed(trials=trial_count, volatility=1).simulate(model, theta, rng), score


def simulate_careless_studies(
    case: str,
    batch_start: int,
    seed: int,
    replicates: int,
    subjects: int,
    trials: int,
    sampler: Mapping[str, int],
) -> pd.DataFrame:
    """Return the effect of the score under each population, for a batch of studies."""
    tables = []
    for replicate in list_batch_replicates(batch_start, replicates):
        rng = create_rng(seed, "careless", case, replicate)
        simulated, score = _simulate_sample(CASES[case], subjects, trials, rng)
        for population in ("robust", "normal"):
            estimator = make_joint_estimator(
                simulated,
                {"score": score[:, None]},
                "~ score",
                rng,
                population=population,
                **sampler,
            )
            hierarchy = estimator.hierarchy
            effects = summarise_parameter_effects(hierarchy)
            tables.append(
                effects[["parameter", "low", "high"]].assign(
                    estimate=effects["mean"],
                    true=np.where(effects["parameter"] == "beta", CASES[case].effect, 0.0),
                    case=case,
                    population=population,
                    replicate=replicate,
                    converged=hierarchy.chains.diagnostics.passed,
                )
            )
    return pd.concat(tables)


def tabulate_careless_studies(paths: Sequence[FilePath]) -> pd.DataFrame:
    """`found` is the power, or where the true effect is 0 the rate of false effects."""
    return summarise_groups(
        concatenate_tables(paths),
        ["case", "parameter", "population"],
        lambda rows: score_intervals(rows, rows["true"].iloc[0]),
    )
