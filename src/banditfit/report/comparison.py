"""The summary and the figures of a model comparison."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from banditfit.report.base import NOT_IN_FORMAT_1, Finding, Results
from banditfit.report.findings import list_sample_alarms, summarise_checks
from banditfit.report.fit import FitResults
from banditfit.report.methods import write_comparison_methods
from banditfit.report.precision import format_probability
from banditfit.report.tables.models import format_ranking, format_subject_scores
from banditfit.report.wording import describe_formula_omissions, get_check_quantiles, join_with_and
from banditfit.results.directory import FileContents
from banditfit.results.layout import COMPARE, make_file_labels
from banditfit.results.records import ComparisonRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from banditfit.report.style import LazyFigure

_MIN_DECISIVE_DIFFERENCE = 4  # nats; below this the standard error is itself unreliable
_MAX_HIGH_PARETO_FRACTION = 0.05


def _compare_check_errors(checks: pd.DataFrame) -> list[Finding]:
    """Describe the check on which the models differ most, if any model misses it."""
    checks = checks[checks["whole"] & get_check_quantiles(checks).isna()]
    if checks.empty:
        return []
    weighted_errors = 100 * (checks["observed"] - checks["predicted"]).abs() * checks["choices"]
    by_check = checks.assign(error=weighted_errors).groupby(["check", "model"])
    sums = by_check[["error", "choices"]].sum()
    mean_errors = (sums["error"] / sums["choices"]).unstack()
    check = (mean_errors.max(axis=1) - mean_errors.min(axis=1)).idxmax()
    (best_name, best_error), *others = mean_errors.loc[check].dropna().sort_values().items()
    if not others or not checks.loc[checks["check"] == check, "missed"].any():
        return []
    other_errors = ", ".join(f"{error:.1f} for {name}" for name, error in others)
    text = (
        f"{best_name} comes closest to the {check}, {best_error:.1f} percentage points off on "
        f"average, against {other_errors}."
    )
    return [Finding(text)]


@dataclass(repr=False, eq=False)
class Comparison(Results[ComparisonRecord]):
    """`models` has a row for each model, best first; `subjects`, one for each model and subject.

    `fits` holds each model's fit, by name.
    """

    layout = COMPARE
    record: ComparisonRecord
    models: pd.DataFrame
    subjects: pd.DataFrame | None = None
    checks: pd.DataFrame | None = None
    fits: Mapping[str, FitResults] = field(default_factory=dict)
    stored_methods: str | None = None

    @property
    def title(self) -> str:
        return f"Comparison of {len(self.models)} models"

    @property
    def score(self) -> str:
        """The prefix of the columns that rank the models."""
        return "elpd" if "elpd_loo" in self.models else "cv"

    def _summarise_ranking(self) -> Finding:
        target = {"elpd": "new subjects", "cv": "held-out trials"}[self.score]
        best = self.models.iloc[0]
        second = self.models.iloc[1]
        difference = abs(second[f"{self.score}_difference"])
        standard_error = second[f"{self.score}_difference_se"]
        text = (
            f"{best['model']} predicts {target} best: {difference:,.1f} nats (standard error "
            f"{standard_error:,.1f}) ahead of {second['model']}"
        )
        is_decisive = difference > max(2 * standard_error, _MIN_DECISIVE_DIFFERENCE)
        text += "." if is_decisive else ", which is too close to call."
        if self.score == "elpd":
            top_model = self.models.loc[self.models["frequency"].idxmax()]
            pxp = format_probability(top_model["pxp"])
            text += (
                f" An estimated {top_model['frequency']:.0%} of people follow "
                f"{top_model['model']} (protected exceedance probability {pxp})."
            )
        return Finding(text)

    def _list_unequal_terms(self) -> list[Finding]:
        terms = {
            fit["model"]: {
                term["name"] for terms in fit.get("terms", {}).values() for term in terms
            }
            for fit in self.record.get("fits", [])
        }
        all_terms = set().union(*terms.values())
        return [
            Finding(
                f"Unlike another model, {name} has no effect of "
                f"{join_with_and(sorted(all_terms - names))}, which may decide the ranking.",
                is_alarm=True,
            )
            for name, names in terms.items()
            if names != all_terms
        ]

    def _list_pareto_warnings(self) -> list[Finding]:
        findings = []
        for row in self.models.itertuples():
            if self.score == "elpd" and row.high_pareto_k:
                subject_count = self.record["subjects"]
                text = (
                    f"Under {row.model}, Pareto k is above 0.7 for {row.high_pareto_k} of "
                    f"{subject_count} subjects, whose elpd may be too high."
                )
                is_alarm = row.high_pareto_k > _MAX_HIGH_PARETO_FRACTION * subject_count
                findings.append(Finding(text, is_alarm))
        return findings

    def list_findings(self) -> list[Finding]:
        findings = [Finding(text, is_alarm=True) for text in self.record.get("failures", [])]
        for fit in self.record.get("fits", []):
            if (
                fit["model"] == self.models["model"].iloc[0]
            ):  # a worse model explains fewer subjects
                findings += list_sample_alarms(fit, self.record["subjects"])
        if len(self.models) > 1:
            findings += [self._summarise_ranking(), *self._list_unequal_terms()]
        if self.checks is not None and len(self.checks):
            findings += _compare_check_errors(self.checks)
            for name in self.models["model"]:
                findings.append(summarise_checks(name, self.checks[self.checks["model"] == name]))
        return [*findings, *self._list_pareto_warnings(), *self._list_caveats()]

    def get_summary_tables(self) -> dict[str, pd.DataFrame]:
        omissions = describe_formula_omissions(self.record)
        title = f"Best first. {omissions}" if omissions else "Best first"
        return {title: format_ranking(self.models)}

    def format_page_tables(self) -> dict[str, pd.DataFrame]:
        if self.subjects is None:
            return {}
        return {"subjects": format_subject_scores(self.subjects, self.models["model"], self.score)}

    def _write_methods(self) -> str:
        return write_comparison_methods(self.record)

    def encode_data_files(self) -> FileContents:
        contents = dict(super().encode_data_files())
        for name, label in make_file_labels(self.fits).items():
            for file_name, content in self.fits[name].encode_data_files().items():
                contents[f"{self.layout.fits_directory}/{label}/{file_name}"] = content
        return contents

    def _make_unmarked_figures(self) -> dict[str, LazyFigure]:
        from banditfit.report.figures import checks, models

        figures = {"comparison": models.draw_comparison(self.models, self.score)}
        if self.checks is not None and len(self.checks):
            figures["comparison_checks"] = checks.draw_checks_by_model(self.checks)
        return figures

    def plot_comparison(self) -> Figure:
        """Plot each model's distance from the best, and its share of the subjects."""
        return self._draw_figure("comparison")

    def plot_checks(self) -> Figure:
        """Plot observed behaviour beside each model's."""
        return self._draw_figure("comparison_checks", NOT_IN_FORMAT_1)
