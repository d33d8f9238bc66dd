"""A finished fit. Each of its tables is computed when it is first accessed."""

# mypy: disable-error-code="override"

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from banditfit.analysis import records
from banditfit.analysis.columns import (
    build_subject_table,
    build_trial_table,
    compute_parameter_units,
)
from banditfit.analysis.guessing import mark_guessers
from banditfit.analysis.omissions import list_omissions, mark_omissions
from banditfit.analysis.simulated_table import build_simulated_table
from banditfit.data.dataset import Dataset
from banditfit.data.messages import format_list
from banditfit.data.trials import Floats, Trials
from banditfit.evaluation.checks import Checker, Checks, count_replicates
from banditfit.evaluation.replicates import Replicator, build_replicator
from banditfit.inference.estimates import Estimates
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical import summaries
from banditfit.inference.hierarchical.arviz_export import convert_to_arviz
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.likelihood.replay import Replay
from banditfit.models.agent import Agent
from banditfit.report.fit import FitResults
from banditfit.report.wording import count_flags, describe_check_gaps
from banditfit.results.records import FitRecord, FittedModelRecord
from banditfit.support.errors import InputError
from banditfit.support.runtime import configure_jax, run_in_background

if TYPE_CHECKING:
    from xarray import DataTree

_MAX_SIMULATED_ROWS = 100_000_000


@dataclass(repr=False, eq=False)
class Fit(FitResults):
    """One model, fitted to one table. Estimates and values are in the table's own reward units.

    Its tables are `subjects`, `trials`, `checks`, `groups`, `differences`, `effects`,
    `effect_levels` and `reliability`; one that does not apply is None. `posterior` is for ArviZ,
    `methods` is a paragraph for a paper, and `record` says how the fit was made.
    """

    dataset: Dataset
    estimator: Estimator
    method: str
    estimates: Estimates
    hierarchy: Hierarchy | None
    checker: Checker

    def __getstate__(self) -> dict[str, object]:
        """Pickle the results only. A model's functions and compiled code cannot be pickled."""
        names = [*self.layout.table_files, "posterior", "record", "converged", "verdict", "method"]
        return {name: getattr(self, name) for name in names}

    @property
    def model(self) -> Agent:
        return self.estimator.model

    @property
    def units(self) -> Floats:
        return compute_parameter_units(self.model, self.dataset)

    @cached_property
    @configure_jax()
    def _replay(self) -> Replay:
        return self.estimator.likelihood.replay(self.estimates.replay_parameters)

    def _list_omissions(self, *method_dependent_names: str) -> list[str]:
        uses_formula = dict.fromkeys(method_dependent_names, self.method == "hierarchical")
        return list_omissions(self.dataset.trials, uses_formula | {"AIC": False, "BIC": False})

    @cached_property
    @configure_jax()
    def subjects(self) -> pd.DataFrame:
        """One row for each subject: estimates, their uncertainty, fit statistics and flags."""
        table = build_subject_table(self.dataset, self.estimator, self.estimates, self._replay)
        if self.hierarchy and self.method == "hierarchical":
            table = table.assign(**self.hierarchy.estimate_subject_conditions(self.units))
            if not self.converged:
                table["fit_converged"] = False
        if self.hierarchy and self.hierarchy.guessing:
            pooled_names = self.model.names if self.method == "hierarchical" else []
            table = mark_guessers(table, self.hierarchy.guessing_probability, pooled_names)
        return mark_omissions(table, self._list_omissions("the estimates"))

    @cached_property
    @configure_jax()
    def trials(self) -> pd.DataFrame:
        """The input's trials, with its index, and the model's variables before each choice."""
        return build_trial_table(self.dataset, self.model, self._replay)

    def _build_replicator(self, min_count: int = 1) -> Replicator:
        count = max(count_replicates(self.estimator.trials), min_count)
        return build_replicator(self.estimator, self.method, self.checker.payoffs, count)

    @cached_property
    def _checks(self) -> Checks:
        options = self.estimator.options
        with configure_jax(options.threads):
            rng = np.random.default_rng(options.seed)
            return self.checker.run_checks(self._build_replicator(), rng)

    def simulate(self, repeats: int = 1) -> pd.DataFrame:
        """Return the simulations behind the checks, with the input's columns and `repeat`.

        The responses and outcomes are simulated, and every other column is as it was recorded.
        If the checks are one-step predictions, the outcomes are NaN.
        """
        max_repeats = _MAX_SIMULATED_ROWS // len(self.dataset.order)
        if not 1 <= repeats <= max_repeats:
            raise InputError(f"repeats must be from 1 to {max_repeats:,}, not {repeats}.")
        has_outcomes = self.checker.payoffs is not None
        measured_names = set(self.model.get_observation().measured_columns)

        def build_table(simulated: Trials) -> pd.DataFrame:
            names = measured_names | simulated.simulated_columns
            return build_simulated_table(self.dataset, simulated, names, has_outcomes)

        options = self.estimator.options
        with configure_jax(options.threads):
            rng = np.random.default_rng(options.seed)
            tables = self._build_replicator(repeats).map_replicates(build_table, repeats, rng)
            return pd.concat(table.assign(repeat=index) for index, table in enumerate(tables, 1))

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Summaries of behaviour, as observed and as the fitted model produces them."""
        return self._checks.table

    @cached_property
    def posterior(self) -> DataTree | None:
        """The hierarchical draws as ArviZ data.

        Its `log_likelihood` is of whole subjects, with their own parameters integrated out. An
        interrupted fit has none, because it can take longer to compute than the draws.
        """
        if self.hierarchy is None:
            return None
        import xarray

        trials = self.dataset.trials
        with configure_jax(self.estimator.options.threads):
            tree = convert_to_arviz(self.hierarchy, self.units)
            if self.hierarchy.chains.diagnostics.interrupted:
                return tree
            evidence = self.hierarchy.log_evidence
        coords = {
            "chain": range(len(evidence)),
            "draw": self.hierarchy.evidence_draws,
            "subject": list(trials.ids),
        }
        log_likelihood = xarray.Dataset({"choices": (list(coords), evidence)}, coords)
        tree["log_likelihood"] = log_likelihood.isel(subject=trials.scored_counts > 0)
        return tree

    @cached_property
    @configure_jax()
    def groups(self) -> pd.DataFrame | None:
        """The posterior of each group's median subject."""
        return summaries.summarise_groups(self.hierarchy, self.units) if self.hierarchy else None

    @cached_property
    @configure_jax()
    def differences(self) -> pd.DataFrame | None:
        """The posterior of each difference between two groups' median subjects."""
        if not (self.hierarchy and self.dataset.groups):
            return None
        return summaries.summarise_differences(self.hierarchy, self.units)

    @cached_property
    @configure_jax()
    def effects(self) -> pd.DataFrame | None:
        """The posterior of each term of the formula."""
        if not (self.hierarchy and self.hierarchy.effects):
            return None
        return summaries.summarise_effects(self.hierarchy, self.units)

    @cached_property
    @configure_jax()
    def effect_levels(self) -> pd.DataFrame | None:
        """The posterior of the median subject at observed levels of the formula's variables."""
        return (
            summaries.summarise_conditions(self.hierarchy, self.units) if self.hierarchy else None
        )

    @cached_property
    @configure_jax()
    def reliability(self) -> pd.DataFrame | None:
        """The correlation between subjects' true values in two sessions."""
        return summaries.summarise_reliability(self.hierarchy) if self.hierarchy else None

    def _list_unconverged_subjects(self) -> list[str]:
        trials = self.dataset.trials
        is_unconverged = self.estimates.unconverged & (trials.scored_counts > 0)
        return [trials.ids[index] for index in np.flatnonzero(is_unconverged)]

    @cached_property
    def converged(self) -> bool:
        if self.hierarchy and not self.hierarchy.chains.diagnostics.passed:
            return False
        return not self._list_unconverged_subjects()

    @cached_property
    def verdict(self) -> str:
        """Whether the estimates can be used and, if not, which of them failed."""
        if self.hierarchy and (self.converged or not self.hierarchy.chains.diagnostics.passed):
            return self.hierarchy.verdict
        if self.converged:
            return "Converged for every subject."
        subject_ids = self._list_unconverged_subjects()
        return (
            f"NOT CONVERGED for {len(subject_ids)} subjects ({format_list(subject_ids)}): "
            "do not use their estimates, which are flagged."
        )

    @cached_property
    def model_record(self) -> FittedModelRecord:
        """The part of the record that differs between the fits of one comparison."""
        flags = self.subjects.loc[self.subjects["trials"] > 0, "flag"]
        return {
            **records.make_model_record(self.estimator, self.method, self.hierarchy),
            "converged": self.converged,
            "verdict": self.verdict,
            "checks": self._checks.description,
            "check_count": int(self.checks["check"].nunique()),
            "failed_checks": describe_check_gaps(self.checks)[0],
            "flagged_subjects": int((flags != "").sum()),
            "flag_counts": count_flags(flags),
        }

    @cached_property
    def record(self) -> FitRecord:
        """Everything that is needed to report or repeat the fit."""
        names = "the subjects' estimates", "the trial-level values", "the predictive checks"
        return {
            **self.model_record,
            "formula_omitted_from": self._list_omissions(*names),
            **records.make_data_record(self.dataset, self.estimator.options),
        }

    def _render_figure_files(self) -> dict[str, bytes]:
        """Rendering uses one core, so the evidence is computed on another."""
        if not hasattr(self, "estimator"):  # unpickled
            return super()._render_figure_files()
        with (
            configure_jax(self.estimator.options.threads),
            run_in_background(lambda: self.posterior, label="Computing each subject's evidence"),
        ):
            return super()._render_figure_files()
