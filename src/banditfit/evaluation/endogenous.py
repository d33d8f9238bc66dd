"""Endogenous columns: those that depend on a subject's choices or rewards.

A simulated agent makes its own choices, so it must not see the recorded values of such a column.
Either the column is derived from the simulated choice, or whole sessions cannot be simulated.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.keys import combine_keys
from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.evaluation.dependence import (
    MAX_LEVEL_COUNT,
    depends_on_current_response,
    depends_on_earlier_responses,
)
from banditfit.likelihood.column_usage import ColumnUsage, trace_column_usage
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.observations.observation import Observation, get_reward_indices
from banditfit.support.errors import InputError

# The simulation either writes these columns or keeps them as part of the design.
_STANDARD_COLUMNS = frozenset({"offered", "forced", "session", "loss", "forgone"})
_MIN_ROWS_PER_KEY = 4  # on average; with fewer, a column may be a function of its keys by chance
_MODEL_ADVICE = (
    "Compute it in the model's rules from the choices and rewards. If the task sets it whatever "
    "is chosen, list it in Needs(exogenous=...)."
)


class EndogenousColumnError(InputError):
    """A model reads an endogenous column that a simulation cannot derive."""

    def __init__(self, reason: str, advice: str = _MODEL_ADVICE) -> None:
        self.reason = reason
        super().__init__(f"Whole sessions cannot be simulated. {reason} {advice}")


class ColumnLookup(NamedTuple):
    """A column as a function of the design, the choice and possibly the reward."""

    table: np.ndarray  # (strata, arms, reward levels)
    strata: Integers  # (rows,)
    reward_levels: Floats | None  # None if the reward is not a key

    def derive_values(self, reward: Floats) -> np.ndarray:
        """Return the column's (rows, arms) values, if each arm were chosen and paid `reward`."""
        if self.reward_levels is None:
            return self.table[self.strata, :, 0]
        midpoints = (self.reward_levels[1:] + self.reward_levels[:-1]) / 2
        arm = np.arange(self.table.shape[1])
        return self.table[self.strata[:, None], arm, np.searchsorted(midpoints, reward)]


class _Column(NamedTuple):
    """A column that a model's rules read, directly or through `prepare`."""

    name: str
    values: np.ndarray
    is_read_before_choice: bool


def _is_function_of(values: np.ndarray, keys: Integers) -> bool:
    """Return whether rows with equal `keys` have equal `values`, and keys repeat often enough."""
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if len(first_rows) * _MIN_ROWS_PER_KEY > len(keys):
        return False
    return np.array_equal(values, values[first_rows][inverse], equal_nan=True)


def _varies_within_subjects(values: np.ndarray, trials: Trials) -> bool:
    has_choice = trials.choice != MISSED
    frame = pd.DataFrame(values.reshape(len(values), -1)[has_choice])
    return bool(frame.groupby(trials.subject[has_choice]).nunique(dropna=False).max(axis=None) > 1)


class _ModelColumns:
    """The columns of one model that could be endogenous, and what its `prepare` computes from."""

    def __init__(self, likelihood: Likelihood, trials: Trials, excluded: Collection[str]) -> None:
        self.likelihood = likelihood
        self.trials = trials
        needs = likelihood.model.needs
        excluded = {*excluded, *needs.exogenous}
        self.inputs = {
            name: values
            for name, values in trials.columns.items()
            if name in (*needs.numbers, *needs.labels) and name not in excluded
            if _varies_within_subjects(values, trials)
        }
        self.prepared = {
            name: values
            for name, values in likelihood.trials.columns.items()
            if values is not trials.columns.get(name) and name not in excluded
            if _varies_within_subjects(values, trials)
        }

    def find_changed_columns(self, perturbed: Trials) -> set[str]:
        """Return the prepared columns that differ when `prepare` runs on `perturbed`."""
        if not self.prepared:
            return set()
        try:
            columns = self.likelihood.model.prepare(perturbed).columns
        except ValueError, AssertionError:  # it rejects the perturbed table, so assume the worst
            return set(self.prepared)
        return {
            name
            for name, values in self.prepared.items()
            if not np.array_equal(values, columns[name], equal_nan=True)
        }

    def find_dependents(self, input_names: Collection[str]) -> set[str]:
        """Return the prepared columns that are computed from any of the named input columns."""
        rng = np.random.default_rng(0)
        shuffled = {name: rng.permutation(self.inputs[name]) for name in sorted(input_names)}
        if not shuffled:
            return set()
        columns = {**self.trials.columns, **shuffled}
        return self.find_changed_columns(replace(self.trials, columns=columns))

    @cached_property
    def usage(self) -> ColumnUsage:
        return trace_column_usage(self.likelihood.model, self.likelihood.layout.rows)

    def list_inputs(self) -> Iterator[_Column]:
        """Yield the table's columns that affect the model's choices."""
        for name, values in self.inputs.items():
            visible_names = {name} | self.find_dependents([name])
            if visible_names & self.usage.anywhere:
                yield _Column(name, values, bool(visible_names & self.usage.before_choice))

    def list_prepared(self, names: Collection[str]) -> Iterator[_Column]:
        """Yield those of the named prepared columns that affect the model's choices."""
        for name in sorted(names):
            if name in self.usage.anywhere:
                yield _Column(name, self.prepared[name], name in self.usage.before_choice)


def _randomise_responses(trials: Trials) -> Trials:
    """Return `trials` with random choices and shuffled outcomes, and the same missing values."""
    rng = np.random.default_rng(0)
    priority = rng.uniform(1, 2, (len(trials.choice), trials.arms))
    choice = np.argmax(priority * trials.columns.get("offered", True), axis=1)
    source_rows = np.arange(len(choice))
    has_reward = ~np.isnan(trials.reward)
    source_rows[has_reward] = rng.permutation(source_rows[has_reward])
    columns = dict(trials.columns)
    for name in columns.keys() & {"loss", "forgone"}:
        shuffled = np.nan_to_num(columns[name][source_rows])
        columns[name] = np.where(np.isnan(columns[name]), np.nan, shuffled)
    choice = np.where(trials.is_scored, choice, trials.choice)
    return replace(trials, choice=choice, reward=trials.reward[source_rows], columns=columns)


class _Classifier:
    """Decides how the columns of one table depend on its responses."""

    def __init__(
        self,
        trials: Trials,
        observation: Observation,
        cues: Sequence[np.ndarray],
        schedule: Floats | None,
    ) -> None:
        self.trials = trials
        self.has_choice = trials.choice != MISSED
        self.has_single_choice = observation.reward_index_columns == ("choice",)
        self.response = combine_keys(trials.choice, *get_reward_indices(trials, observation))
        self.offered = trials.columns.get(
            "offered", np.ones((len(trials.choice), trials.arms), bool)
        )
        self.cues = cues
        self.design = [trials.context, self.offered]
        if schedule is not None:
            self.design.append(schedule)
        discrete_cues = [
            np.nan_to_num(cue) for cue in cues if cue.ndim == 1 and _is_discrete(np.nan_to_num(cue))
        ]
        factors = [np.zeros_like(trials.context), trials.context, *discrete_cues]
        candidates = [combine_keys(factor) for factor in factors]
        candidates += [combine_keys(trials.subject, factor) for factor in factors]
        candidates.append(combine_keys(trials.subject, trials.block, trials.context))
        self.stratifications = list({strata.tobytes(): strata for strata in candidates}.values())

    def is_fixed_by_design(self, values: np.ndarray) -> bool:
        """Return whether the design and the options on offer determine `values`."""
        offer = combine_keys(*self.offered.T.astype(int))
        return any(
            _is_function_of(values[self.has_choice], combine_keys(strata, offer)[self.has_choice])
            for strata in self.stratifications
        )

    def _build_lookups(self, values: np.ndarray) -> Iterator[ColumnLookup | None]:
        """Yield a lookup for each set of keys that determines `values`; None if it has gaps."""
        trials = self.trials
        has_reward = self.has_choice & ~np.isnan(trials.reward)
        reward_keys: list[tuple[Floats | None, Integers]] = [(None, np.zeros_like(trials.choice))]
        if self.has_single_choice and np.array_equal(has_reward, self.has_choice):
            levels = np.unique(trials.reward[has_reward])
            reward_keys.append((levels, np.searchsorted(levels, trials.reward)))
        for reward_levels, level_index in reward_keys:
            for strata in self.stratifications:
                keys = tuple(x[self.has_choice] for x in (strata, trials.choice, level_index))
                if not _is_function_of(values[self.has_choice], combine_keys(*keys)):
                    continue
                shape = (strata.max() + 1, trials.arms, keys[2].max() + 1)
                table = np.zeros(shape, values.dtype)
                table[keys] = values[self.has_choice]
                is_observed = np.zeros(shape, bool)
                is_observed[keys] = True
                is_reachable = self.offered & trials.is_scored[:, None]
                is_complete = is_observed.all(axis=2)[strata][is_reachable].all()
                yield ColumnLookup(table, strata, reward_levels) if is_complete else None

    def find_lookup(self, column: _Column) -> ColumnLookup | None:
        """Return how the same trial's choice determines `column`, or None if it does not.

        Raises `EndogenousColumnError` if it does, but the table lacks a case that can occur.
        """
        if column.is_read_before_choice or column.values.ndim > 1:
            return None
        lookups = list(self._build_lookups(column.values))
        if lookups and not any(lookups):
            raise EndogenousColumnError(
                f"The column '{column.name}' depends on the subject's choice or reward, and the "
                "table does not show its value for every choice that a simulation could make."
            )
        return next(filter(None, lookups), None)

    def require_exogenous(self, column: _Column) -> None:
        """Raise `EndogenousColumnError` if the responses predict `column`."""
        if not column.is_read_before_choice and depends_on_current_response(
            column.values,
            self.trials,
            self.response,
            [*self.design, *self.cues],
            self.stratifications,
        ):
            raise EndogenousColumnError(
                f"The column '{column.name}' depends on the same trial's choice or reward, "
                "which does not determine it."
            )
        if depends_on_earlier_responses(column.values, self.trials, self.response, self.design):
            raise EndogenousColumnError(
                f"The column '{column.name}' depends on the subject's earlier choices or rewards."
            )


def _is_discrete(values: np.ndarray) -> bool:
    return len(np.unique(values)) <= MAX_LEVEL_COUNT


def find_column_lookups(
    likelihoods: Sequence[Likelihood],
    trials: Trials,
    schedule: Floats | None,
) -> Mapping[str, ColumnLookup]:
    """Return a lookup for each endogenous column that any of the models reads.

    Parameters
    ----------
    likelihoods
        Each model on `trials`.
    trials
        The table as it was read, before any model's `prepare`.
    schedule
        Each option's payoff or its probability on each row, if the table records it.

    Raises
    ------
    EndogenousColumnError
        If such a column cannot be derived.
    """
    observations = [likelihood.model.get_observation() for likelihood in likelihoods]
    excluded = _STANDARD_COLUMNS.union(*(observation.columns for observation in observations))
    models = [_ModelColumns(likelihood, trials, excluded) for likelihood in likelihoods]
    if not any(model.inputs or model.prepared for model in models):
        return {}
    inputs: dict[str, _Column] = {}
    for column in (column for model in models for column in model.list_inputs()):
        if column.is_read_before_choice or column.name not in inputs:
            inputs[column.name] = column
    cues = [column.values for column in inputs.values() if column.is_read_before_choice]
    classifier = _Classifier(likelihoods[0].trials, observations[0], cues, schedule)

    lookups: dict[str, ColumnLookup] = {}
    for column in inputs.values():
        if not column.is_read_before_choice and classifier.is_fixed_by_design(column.values):
            continue
        if lookup := classifier.find_lookup(column):
            lookups[column.name] = lookup
        else:
            classifier.require_exogenous(column)

    return lookups | _find_prepared_lookups(models, classifier, set(lookups))


def _encodes_response(values: Floats, trials: Trials) -> bool:
    """Return whether, within subjects, `values` follow the choice, or the reward monotonically."""
    rows = np.flatnonzero((trials.choice != MISSED) & ~np.isnan(trials.reward))
    if _is_function_of(values[rows], combine_keys(trials.subject[rows], trials.choice[rows])):
        return True
    rows = rows[np.lexsort((trials.reward[rows], trials.subject[rows]))]
    is_same_subject = np.diff(trials.subject[rows]) == 0
    changes = np.diff(values[rows])[is_same_subject]
    is_same_reward = np.diff(trials.reward[rows])[is_same_subject] == 0
    is_monotone = (changes >= 0).all() or (changes <= 0).all()
    return bool(is_monotone and not changes[is_same_reward].any())


def require_exogenous_predictors(likelihood: Likelihood, schedule: Floats | None) -> None:
    """Raise `EndogenousColumnError` if a formula's trial-level column follows from the choices."""
    trials = likelihood.trials
    if not (trials.predictors and trials.predictors.within):
        return
    classifier = _Classifier(trials, likelihood.model.get_observation(), [], schedule)
    for name, values in trials.predictors.within.items():
        if classifier.is_fixed_by_design(values):
            continue
        if _encodes_response(values, trials) or depends_on_earlier_responses(
            values, trials, classifier.response, classifier.design
        ):
            raise EndogenousColumnError(
                f"The formula's term '{name}' depends on the subject's choices or rewards.",
                "Write that dependence as a model, or pass --method map to leave the formula out.",
            )


def _find_prepared_lookups(
    models: Sequence[_ModelColumns], classifier: _Classifier, endogenous_inputs: set[str]
) -> dict[str, ColumnLookup]:
    """Return a lookup for each endogenous column that a model's `prepare` computes."""
    lookups = {}
    for model in models:
        endogenous = model.find_changed_columns(_randomise_responses(model.trials))
        endogenous |= model.find_dependents(endogenous_inputs & model.inputs.keys())
        for column in model.list_prepared(endogenous):
            # A simulation holds one set of values under each name, for every model.
            versions = [other.likelihood.trials.columns.get(column.name) for other in models]
            is_unambiguous = column.name not in model.trials.columns and all(
                values is None or np.array_equal(values, column.values, equal_nan=True)
                for values in versions
            )
            lookup = classifier.find_lookup(column) if is_unambiguous else None
            if lookup is None:
                raise EndogenousColumnError(
                    f"The column '{column.name}', which the model's prepare computes, depends on "
                    "the subject's choices or rewards."
                )
            lookups[column.name] = lookup
        # An input that passed as a cue may be a consequence of the choice that `prepare` lags.
        for column in model.list_prepared(model.find_dependents(model.inputs) - endogenous):
            if column.is_read_before_choice:
                classifier.require_exogenous(column)
    return lookups
