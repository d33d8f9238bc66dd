"""The summary and the figures of one fit, whether it was just computed or loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from banditfit.report.base import NOT_IN_FORMAT_1, Finding, Results
from banditfit.report.findings import (
    list_prior_findings,
    list_sample_alarms,
    summarise_checks,
    summarise_flags,
    summarise_guessing,
)
from banditfit.report.methods import write_fit_methods
from banditfit.report.tables.parameters import (
    format_posteriors,
    format_quartiles,
    format_subjects,
)
from banditfit.results.layout import FIT
from banditfit.results.records import FitRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from banditfit.report.style import LazyFigure

_METHOD_TITLES = {
    "hierarchical": "Hierarchical fit",
    "posterior": "Per-subject Bayesian fit",
    "map": "Maximum a posteriori fit",
    "mle": "Maximum likelihood fit",
}
_POSTERIOR_TABLE_NAMES = ("groups", "differences", "effects", "effect_levels", "reliability")


class FitResults(Results[FitRecord]):
    """Estimates, values and prediction errors are in the table's own reward units.

    A table that does not apply to the fit is None.
    """

    layout = FIT
    subjects: pd.DataFrame
    trials: pd.DataFrame
    groups: pd.DataFrame | None
    differences: pd.DataFrame | None
    effects: pd.DataFrame | None
    effect_levels: pd.DataFrame | None
    reliability: pd.DataFrame | None
    checks: pd.DataFrame | None
    posterior: DataTree | None

    @property
    def parameter_names(self) -> list[str]:
        return [name for name in self.subjects if f"{name}_low" in self.subjects]

    @property
    def title(self) -> str:
        return f"{_METHOD_TITLES[self.record['method']]} of {self.record['model']}"

    def list_findings(self) -> list[Finding]:
        verdict = Finding(self.record["verdict"], is_alarm=not self.converged)
        findings = [] if self.converged else [verdict]
        findings += list_sample_alarms(self.record, self.record.get("subjects", 0))
        if self.checks is not None:
            findings.append(summarise_checks(self.record["model"], self.checks))
        if self.converged:
            findings.append(verdict)
        return [
            *findings,
            *summarise_guessing(self.record),
            summarise_flags(self.subjects["flag"]),
            *list_prior_findings(self.groups, self.differences, self.effects),
            *self._list_caveats(),
        ]

    def get_summary_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Subjects' estimates": format_quartiles(self.subjects, self.parameter_names)}
        posteriors = {
            "Each group's median subject": self.groups,
            "Differences": self.differences,
            "Effects, on the latent scale": self.effects,
            "Reliability between sessions": self.reliability,
        }
        for title, table in posteriors.items():
            if table is not None:
                tables[title] = format_posteriors(table)
        return tables

    def format_page_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"subjects": format_subjects(self.subjects, self.parameter_names)}
        for name in _POSTERIOR_TABLE_NAMES:
            if (table := getattr(self, name)) is not None:
                tables[name] = format_posteriors(table, is_detailed=True)
        return tables

    def _write_methods(self) -> str:
        return write_fit_methods(self.record)

    def _make_unmarked_figures(self) -> dict[str, LazyFigure]:
        from banditfit.report.figures import checks, parameters

        names = self.parameter_names
        figures = {"estimates": parameters.draw_estimates(self.subjects, names)}
        if self.checks is not None and len(self.checks):
            figures["checks"] = checks.draw_checks_by_group(self.checks)
        if self.groups is not None and "group" in self.subjects:
            figures["groups"] = parameters.draw_groups(self.subjects, self.groups, names)
        if self.effects is not None or self.differences is not None:
            figures["effects"] = parameters.draw_effects(self.effects, self.differences)
        if self.reliability is not None:
            figures["reliability"] = parameters.draw_reliability(self.reliability)
        return figures

    def plot_estimates(self) -> Figure:
        """Plot the subjects in order of their estimates, with 95% intervals."""
        return self._draw_figure("estimates")

    def plot_checks(self) -> Figure:
        """Plot observed behaviour beside the model's, by group."""
        return self._draw_figure("checks", NOT_IN_FORMAT_1)

    def plot_groups(self) -> Figure:
        """Plot each group's subjects, and the posterior of its median subject."""
        return self._draw_figure("groups", "fit with `group`")

    def plot_effects(self) -> Figure:
        """Plot the posterior of each effect, and of each difference between groups."""
        return self._draw_figure("effects", "fit with `formula` or `group`")

    def plot_reliability(self) -> Figure:
        """Plot each parameter's correlation between sessions, with its 95% interval."""
        return self._draw_figure("reliability", "fit with `session` in the formula")
