"""Two designs in which a formula could report a within-subject effect on α that does not exist.

In `drug`, the drug halves β and leaves α unchanged. In `mood`, α follows each subject's mean mood,
and not the changes in mood between their sessions. Both are fitted with a formula for α only.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.estimators.effects import (
    LATENT_MEAN,
    LATENT_SD,
    STABILITY,
    score_intervals,
    summarise_parameter_effects,
)
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.samplers.sessions import MODEL, make_joint_estimator, simulate_sessions

_MOOD_WITHIN_SD = 0.5  # the sd between subjects is 1


class Design(NamedTuple):
    variable: Floats  # (subjects, sessions), as the table holds it
    regressors: dict[str, Floats]  # by term; each broadcasts against `variable`


class Case(NamedTuple):
    draw_design: Callable[[int, np.random.Generator], Design]
    true_effects: dict[str, tuple[float, float]]  # by term, on latent α and latent β


def _draw_drug_design(subject_count: int, rng: np.random.Generator) -> Design:
    """Return a counterbalanced crossover."""
    is_verum = np.resize([[0, 1], [1, 0]], (subject_count, 2))
    return Design(np.where(is_verum, "verum", "placebo"), {"drug[verum]": is_verum - 0.5})


def _draw_mood_design(subject_count: int, rng: np.random.Generator) -> Design:
    trait = rng.normal(size=(subject_count, 1))
    mood = trait + _MOOD_WITHIN_SD * rng.normal(size=(subject_count, 2))
    means = mood.mean(axis=1, keepdims=True)
    return Design(mood, {"mood": mood - means, "mean(mood)": means})


CASES = {
    "drug": Case(_draw_drug_design, {"drug[verum]": (0.0, -np.log(2))}),
    "mood": Case(_draw_mood_design, {"mood": (0.0, -0.25), "mean(mood)": (0.5, 0.0)}),
}


def simulate_confounded_studies(
    case: str,
    batch_start: int,
    seed: int,
    replicates: int,
    subjects: int,
    trials: int,
    sampler: Mapping[str, int],
) -> pd.DataFrame:
    """Return the effects estimated in a batch of two-session studies, beside their true values."""
    draw_design, true_effects = CASES[case]
    tables = []
    for replicate in list_batch_replicates(batch_start, replicates):
        rng = create_rng(seed, "confounds", case, replicate)
        design = draw_design(subjects, rng)
        correlation = [[1, STABILITY], [STABILITY, 1]]
        deviations = rng.multivariate_normal([0, 0], correlation, (len(MODEL.names), subjects))
        latent = LATENT_MEAN[:, None, None] + LATENT_SD[:, None, None] * deviations
        for term, effects in true_effects.items():
            latent += np.multiply.outer(effects, design.regressors[term])
        sessions = simulate_sessions(latent, trials, rng)

        variables = {case: design.variable}
        estimator = make_joint_estimator(sessions, variables, f"alpha ~ {case}", rng, **sampler)
        table = summarise_parameter_effects(estimator.hierarchy)
        table["true"] = [
            true_effects[row.term][MODEL.names.index(row.parameter)] for row in table.itertuples()
        ]
        table = table.rename(columns={"mean": "estimate"})
        table = table[["parameter", "term", "true", "estimate", "low", "high"]]
        is_converged = estimator.hierarchy.chains.diagnostics.passed
        tables.append(table.assign(case=case, replicate=replicate, converged=is_converged))
    return pd.concat(tables)


def tabulate_confounds(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the detection rate, coverage and bias of each term in each case."""
    return summarise_groups(
        concatenate_tables(paths),
        ["case", "term", "parameter"],
        lambda rows: score_intervals(rows, rows["true"].iloc[0]),
    )
