"""Matching the rows of the table of `--covariates` to trials."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns
from banditfit.data.roles import list_role_names
from banditfit.data.schema.assignment import add_subject_column, list_subject_columns
from banditfit.data.table import Column, Table
from banditfit.data.trials import Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

NO_ROW = -1


@dataclass(frozen=True)
class CovariateJoin:
    """A left join of a table of trials with the covariates."""

    covariates: Table
    key_indices: list[int]  # the covariates' subject column and, if it is a key, session column
    trial_keys: list[np.ndarray]  # the same keys, for each trial
    row_indices: Integers  # each trial's row of the covariates, or `NO_ROW`

    def has_column(self, name: str) -> bool:
        return bool(set(find_columns(self.covariates.header, name)) - set(self.key_indices))

    def get_column(self, name: str, trials: Table, purpose: str) -> Column:
        """Return the covariate `name` for each row of `trials`, which must not contradict it."""
        column = self.covariates.get_named_column(name, purpose).select_rows(self.row_indices)
        if find_columns(trials.header, name):
            trial_texts = cells.get_texts(trials.get_named_column(name, purpose))
            is_different = cells.get_texts(column) != trial_texts
            if is_different.any():
                problem = "in the covariates differs from the trials' column of that name."
                raise InputError(column.format_cell_error(int(is_different.argmax()), problem))
        return column

    def validate_coverage(self) -> None:
        """Raise `InputError` if a trial has no row of covariates."""
        is_unmatched = self.row_indices == NO_ROW
        if is_unmatched.any():
            keys = dict.fromkeys(zip(*(x[is_unmatched] for x in self.trial_keys), strict=True))
            names = [" in session ".join(f"'{part}'" for part in key) for key in keys]
            raise InputError(
                f"The covariates have no row for subject {format_list(names)}. Add the rows, or "
                f"exclude those subjects with {format_option_name('where')}."
            )

    def describe_unused_rows(self, trials: Table) -> list[str]:
        """Return a warning if the covariates have subjects whom `trials` never had."""
        ids = set(_normalise_ids(self.covariates.get_column(self.key_indices[0])))
        excluded_ids = trials.exclusions.subject_ids if trials.exclusions else []
        ids -= {*self.trial_keys[0], *map(_normalise_id, excluded_ids)}
        if not ids or trials.excluded_files:
            return []
        names = format_list(cells.sort_naturally(ids))
        return [f"The covariates name subjects who have no trials: {names}."]


def _normalise_id(text: str) -> str:
    """Statistics packages save the ID 1 as 1.0, and BIDS's tables write 01 as sub-01."""
    return text.removesuffix(".0").removeprefix("sub-")


def _normalise_ids(column: Column) -> np.ndarray:
    return np.array([_normalise_id(text) for text in column.texts], object)[column.codes]


def _normalise_sessions(column: Column) -> np.ndarray:
    labels = [cells.normalise_label(text.removeprefix("ses-")) for text in column.texts]
    return np.array(labels, object)[column.codes]


def _find_key_column(covariates: Table, trial_name: str, role: str) -> int | None:
    for name in (trial_name, *list_role_names(role), f"{role}_id"):
        if indices := find_columns(covariates.header, name):
            return indices[0]
    return None


def join_covariates(trials: Table, roles: Mapping[str, int], covariates: Table) -> CovariateJoin:
    """Match by subject, and by session if both tables have one. `roles` has column indices."""
    if "subject" not in roles:
        option = format_option_name("covariates")
        raise InputError(f"{option} needs a subject column in the table of trials.")
    subject_name = trials.header[roles["subject"]]
    for name in list_subject_columns(covariates.header, subject_name):
        if not find_columns(covariates.header, name):
            raise InputError(f"The covariates need the column '{name}', which is part of the ID.")
    covariates = add_subject_column(covariates, subject_name)
    subject_index = _find_key_column(covariates, subject_name, "subject")
    if subject_index is None:
        names = format_list(covariates.header, 60)
        raise InputError(f"The covariates need a subject column, and have {names}.")
    key_indices = [subject_index]
    covariate_keys = [_normalise_ids(covariates.get_column(subject_index))]
    trial_keys = [_normalise_ids(trials.get_column(roles["subject"]))]
    if "session" in roles:
        session_index = _find_key_column(covariates, trials.header[roles["session"]], "session")
        if session_index is not None:
            key_indices.append(session_index)
            covariate_keys.append(_normalise_sessions(covariates.get_column(session_index)))
            trial_keys.append(_normalise_sessions(trials.get_column(roles["session"])))

    index = pd.MultiIndex.from_arrays(covariate_keys)
    if index.has_duplicates:
        key = "subject and session" if len(key_indices) > 1 else "subject"
        problem = f"is in the covariates twice; they need one row for each {key}."
        row = int(index.duplicated().argmax())
        if not covariate_keys[0][row]:
            problem = "is not an ID: every row of the covariates needs one."
        raise InputError(covariates.get_column(subject_index).format_cell_error(row, problem))
    row_indices = index.get_indexer(pd.MultiIndex.from_arrays(trial_keys))
    return CovariateJoin(covariates, key_indices, trial_keys, row_indices)
