"""The summary and the figures of a recovery study."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from banditfit.report.base import NOT_IN_FORMAT_1, Finding, Results
from banditfit.report.methods import write_recovery_methods
from banditfit.report.tables.models import format_confusion, format_recovery_scores
from banditfit.results.layout import RECOVER
from banditfit.results.records import RecoveryRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from banditfit.report.style import LazyFigure

_MIN_CORRELATION = 0.5
_MIN_COVERAGE = 0.8
_MAX_TRADEOFF = 0.7


@dataclass(repr=False, eq=False)
class Recovery(Results[RecoveryRecord]):
    """`confusion` has, for each simulated model, the share of subjects that each model fits best.

    `parameters` scores each model's parameters, `subjects` has each true and recovered value, and
    `tradeoffs` has the correlations between the errors of two parameters.
    """

    layout = RECOVER
    record: RecoveryRecord
    confusion: pd.DataFrame
    parameters: pd.DataFrame | None = None
    subjects: pd.DataFrame | None = None
    tradeoffs: pd.DataFrame | None = None
    stored_methods: str | None = None

    @property
    def model_names(self) -> list[str]:
        return list(self.confusion["simulated"].unique())

    @property
    def title(self) -> str:
        return f"Recovery of {', '.join(self.model_names)}"

    def _summarise_parameters(self, model_name: str, scores: pd.DataFrame) -> Finding:
        problems = [
            f"{row.parameter} is poorly recovered (rank correlation {row.spearman:.2f})"
            for row in scores.itertuples()
            if not row.spearman >= _MIN_CORRELATION
        ]
        problems += [
            f"the 95% intervals of {row.parameter} cover {row.coverage:.0%}"
            for row in scores.itertuples()
            if row.coverage < _MIN_COVERAGE
        ]
        if self.tradeoffs is not None:
            problems += [
                f"{row.parameter} trades off with {row.versus} ({row.correlation:.2f})"
                for row in self.tradeoffs.itertuples()
                if row.model == model_name and abs(row.correlation) > _MAX_TRADEOFF
            ]
        if problems:
            return Finding(f"{model_name}: {'; '.join(problems)}.", is_alarm=True)
        return Finding(
            f"{model_name}: every parameter is recovered with a rank correlation of "
            f"{scores['spearman'].min():.2f} or more."
        )

    def _summarise_confusion(self) -> Finding:
        shares = self.confusion.query("criterion == 'bic'").set_index("simulated")
        errors = [
            f"{name} is taken for {row.idxmax()} in {row.max():.0%}"
            for name, row in shares[self.model_names].iterrows()
            if row.idxmax() != name
        ]
        text = "; ".join(errors) or "each model wins the largest share"
        return Finding(f"By BIC, {text} of its own simulated subjects.", is_alarm=bool(errors))

    def list_findings(self) -> list[Finding]:
        findings = [Finding(text, is_alarm=True) for text in self.record.get("failures", [])]
        if self.parameters is not None:
            for name, scores in self.parameters.groupby("model", sort=False):
                findings.append(self._summarise_parameters(name, scores))
        if len(self.model_names) > 1:
            findings.append(self._summarise_confusion())
        return [*findings, *self._list_caveats()]

    def get_summary_tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        if self.parameters is not None:
            tables["Parameters"] = format_recovery_scores(self.parameters)
        if len(self.model_names) > 1:
            title = "Share of simulated subjects that each model fits best"
            tables[title] = format_confusion(self.confusion, self.model_names)
        return tables

    def format_page_tables(self) -> dict[str, pd.DataFrame]:
        if self.parameters is None:
            return {}
        return {"parameters": format_recovery_scores(self.parameters)}

    def _write_methods(self) -> str:
        return write_recovery_methods(self.record)

    def _make_unmarked_figures(self) -> dict[str, LazyFigure]:
        from banditfit.report.figures import models

        figures = {}
        if self.subjects is not None:
            figures["parameter_recovery"] = models.draw_recovery(self.subjects, self.parameters)
        if self.tradeoffs is not None and len(self.tradeoffs):
            figures["tradeoffs"] = models.draw_tradeoffs(self.tradeoffs)
        if len(self.model_names) > 1:
            figures["confusion"] = models.draw_confusion(self.confusion, self.model_names)
        return figures

    def plot_parameters(self) -> Figure:
        """Plot true against recovered parameters."""
        return self._draw_figure("parameter_recovery", NOT_IN_FORMAT_1)

    def plot_tradeoffs(self) -> Figure:
        """Plot the correlation between the errors of each pair of parameters."""
        return self._draw_figure("tradeoffs", "it needs two parameters")

    def plot_confusion(self) -> Figure:
        """Plot which model wins on each model's simulations."""
        return self._draw_figure("confusion", "it needs two models")
