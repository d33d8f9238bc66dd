"""Encoding a factor as standardised within-subject and between-subject components."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.formula.expressions import Factor, FactorMatrix
from banditfit.data.trials import Floats, Trials
from banditfit.support.errors import InputError

# A within-subject column is split if the sd of the subjects' means exceeds this fraction of the
# sd within subjects. Categorical conditions are usually assigned at random, and their means then
# differ by sampling noise alone.
MIN_BETWEEN_RATIO_NUMERIC = 0.05
MIN_BETWEEN_RATIO_CATEGORICAL = 0.35
MIN_VARYING_SUBJECT_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class Component:
    """One column of a factor, or its subject means: `values = (raw - centres) / sd`."""

    name: str
    raw: Floats  # (rows,)
    centres: Floats  # (subjects,)
    sd: float
    values: Floats  # (rows,)
    is_within: bool
    versus: str = ""
    source: str | None = None  # the component whose subject means this one holds

    def standardise_value(self, raw_value: float) -> float:
        """Return the standardised value of `raw_value` for the average subject."""
        return float((raw_value - self.centres.mean()) / self.sd)


class EncodedFactor(NamedTuple):
    factor: Factor
    is_categorical: bool
    columns: list[Component]
    subject_means: list[Component]  # of the columns that were split


def find_first_rows(trials: Trials) -> np.ndarray:
    """Return the index of each subject's first row."""
    return np.unique(trials.subject, return_index=True)[1]


def find_varying_subjects(frame: pd.DataFrame, trials: Trials) -> np.ndarray:
    """Return the indices of the subjects within whom any column of `frame` changes."""
    values = frame.to_numpy()
    differs = values != values[find_first_rows(trials)][trials.subject]
    return np.unique(trials.subject[differs.any(axis=1)])


def _evaluate_factor(factor: Factor, frame: pd.DataFrame, trials: Trials) -> FactorMatrix:
    """A between-subject factor sees one row per subject, so `scale` weighs subjects equally."""
    variables = frame[list(factor.variables)]
    if len(find_varying_subjects(variables, trials)):
        return factor.build_matrix(variables)
    matrix = factor.build_matrix(variables.iloc[find_first_rows(trials)])
    return matrix._replace(columns=matrix.columns.iloc[trials.subject].reset_index(drop=True))


def _validate_values(factor: Factor, columns: pd.DataFrame, trials: Trials) -> None:
    is_invalid = ~np.isfinite(columns.to_numpy()).all(axis=1)
    if is_invalid.any():
        subject_id = trials.ids[trials.subject[is_invalid.argmax()]]
        raise InputError(f"'{factor.name}' is not a finite number for subject '{subject_id}'.")
    if columns.empty or (columns.nunique() < 2).any():
        raise InputError(f"'{factor.name}' is the same for everyone, so it can have no effect.")


def _validate_varying_count(factor: Factor, varying_subjects: np.ndarray, trials: Trials) -> None:
    subject_count = len(trials.ids)
    if 0 < len(varying_subjects) < max(2, MIN_VARYING_SUBJECT_FRACTION * subject_count):
        raise InputError(
            f"'{factor.name}' changes within subject '{trials.ids[varying_subjects[0]]}', but not "
            f"within {subject_count - len(varying_subjects)} of the {subject_count} subjects. "
            "Correct it if that is a typo; otherwise too few subjects show a within-subject effect."
        )


def _validate_level_sizes(
    factor: Factor, frame: pd.DataFrame, matrix: FactorMatrix, trials: Trials
) -> None:
    level_indices = matrix.columns.groupby(list(matrix.columns)).ngroup().to_numpy()
    subject_counts = pd.Series(trials.subject).groupby(level_indices).nunique()
    if (matrix.is_categorical or len(subject_counts) == 2) and subject_counts.min() == 1:
        row = int(np.argmax(level_indices == subject_counts.idxmin()))
        level = ", ".join(str(frame[name].iloc[row]) for name in factor.variables)
        raise InputError(
            f"Subject '{trials.ids[trials.subject[row]]}' is alone at the level '{level}' of "
            f"'{factor.name}', so its effect is confounded with that subject. Merge it with "
            "another level."
        )


def _make_between_component(
    name: str, subject_values: Floats, trials: Trials, versus: str = "", source: str | None = None
) -> Component:
    raw = subject_values[trials.subject]
    mean = subject_values.mean()
    sd = subject_values.std()
    centres = np.full(len(subject_values), mean)
    return Component(name, raw, centres, sd, (raw - mean) / sd, False, versus, source)


def _make_within_component(
    name: str, raw: Floats, centres: Floats, trials: Trials, versus: str
) -> Component:
    deviations = raw - centres[trials.subject]
    sd = deviations.std()
    return Component(name, raw, centres, sd, deviations / sd, True, versus)


def encode_factor(
    factor: Factor, frame: pd.DataFrame, trials: Trials, is_session: bool
) -> EncodedFactor:
    """Evaluate `factor` on `frame`, which has a row for each trial, and standardise its columns.

    A column whose mean differs between subjects is centred on each subject's mean, and the means
    become a component of their own. Otherwise a correlation between subjects would be reported as
    a within-subject effect. Sessions are never split: reliability compares their actual levels.
    """
    matrix = _evaluate_factor(factor, frame, trials)
    _validate_values(factor, matrix.columns, trials)
    _validate_varying_count(factor, find_varying_subjects(matrix.columns, trials), trials)
    _validate_level_sizes(factor, frame, matrix, trials)

    may_split = not (factor.is_pooled or is_session)
    min_ratio = (
        MIN_BETWEEN_RATIO_CATEGORICAL if matrix.is_categorical else MIN_BETWEEN_RATIO_NUMERIC
    )
    versus = matrix.reference_level
    encoded = EncodedFactor(factor, matrix.is_categorical, [], [])
    for name in matrix.columns:
        raw = matrix.columns[name].to_numpy()
        if not len(find_varying_subjects(matrix.columns[[name]], trials)):
            subject_values = raw[find_first_rows(trials)]
            encoded.columns.append(_make_between_component(name, subject_values, trials, versus))
            continue
        means = np.bincount(trials.subject, raw) / np.bincount(trials.subject)
        centres = np.full(len(means), raw.mean())
        if may_split and means.std() > min_ratio * (raw - means[trials.subject]).std():
            centres = means
            between = _make_between_component(f"mean({name})", means, trials, versus, name)
            encoded.subject_means.append(between)
        encoded.columns.append(_make_within_component(name, raw, centres, trials, versus))
    return encoded
