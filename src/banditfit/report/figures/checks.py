"""Figures of predictive checks: observed statistics against a model's predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_wrapped_panels, defer_drawing
from banditfit.report.wording import get_check_quantiles

_MAX_GROUP_COUNT = 6


def _plot_predicted_curve(axes: Axes, rows: pd.DataFrame, color: str, label: str) -> pd.Series:
    """Plot each predicted curve with its interval as a band, and return the x positions."""
    for _, curve in rows.groupby("quantile", dropna=False):
        trial = curve["trial"]
        axes.fill_between(trial, curve["low"], curve["high"], color=color, alpha=0.2, linewidth=0)
        axes.plot(trial, curve["predicted"], color=color, linewidth=1, label=label)
    return rows["trial"]


def _plot_predicted_levels(
    axes: Axes, rows: pd.DataFrame, centres: pd.Series, width: float, color: str, label: str
) -> pd.Series:
    """Plot proportions as bars and quantiles as dashes, and return the observations' x positions.

    Those are beside the intervals, because a marker would hide a short interval.
    """
    offset = min(0.22 * width, 0.1)
    if rows["quantile"].isna().all():
        axes.bar(centres, rows["predicted"], 0.9 * width, color=color, alpha=0.35)
    else:
        ends = centres - 0.45 * width, centres + 0.45 * width
        axes.hlines(rows["predicted"], *ends, color, linewidth=0.7)
    axes.vlines(centres - offset, rows["low"], rows["high"], color, linewidth=1.6, label=label)
    return centres + offset


def _mark_misses(axes: Axes, positions: pd.Series, rows: pd.DataFrame) -> None:
    """Circle the observations in `rows` that the model misses."""
    is_missed = rows["missed"].astype(bool)
    if is_missed.any():
        ring_style: style.PlotStyle = {
            "color": style.VERMILION,
            "markersize": 8,
            "fillstyle": "none",
        }
        axes.plot(
            positions[is_missed], rows.loc[is_missed, "observed"], "o", label="Missed", **ring_style
        )


def _format_category_axes(axes: Axes, levels: list[str]) -> None:
    """Label the x axis with `levels`. A prefix that over two levels share becomes its title."""
    prefixes = {level.rpartition(" ")[0] for level in levels}
    prefix = prefixes.pop() if len(prefixes) == 1 and len(levels) > 2 else ""
    style.set_category_ticks(axes, [level.removeprefix(prefix).strip() for level in levels])
    axes.set_xlabel(prefix.capitalize())


def _plot_check(
    axes: Axes, check: pd.DataFrame, series_names: list[str], series_column: str
) -> None:
    """Plot one check as curves or grouped bars, with a series for each of `series_names`."""
    is_curve = check["trial"].notna().all()
    quantiles = sorted(check["quantile"].dropna().unique())
    levels = list(check["level"].unique())
    series_count = len(series_names)
    # Groups have different observations, whereas models share theirs.
    has_distinct_observations = series_column == "group" and series_count > 1
    for index, name in enumerate(series_names):
        rows = check[check[series_column] == name]
        color = style.get_palette_color(index)
        label = "Model, 95% interval" if series_names == ["all"] else name
        if is_curve:
            positions = _plot_predicted_curve(axes, rows, color, label)
        else:
            width = 0.7 / series_count
            centres = rows["level"].map(levels.index) + (index - (series_count - 1) / 2) * width
            positions = _plot_predicted_levels(axes, rows, centres, width, color, label)
        marker_style: style.PlotStyle = {
            "color": color if has_distinct_observations else style.BLACK,
            "markersize": 3,
            "markeredgewidth": 0.5,
            "markeredgecolor": style.BLACK,
        }
        axes.plot(positions, rows["observed"], "o", **marker_style)
        if series_column == "group":  # models share an observation, so a ring would be ambiguous
            _mark_misses(axes, positions, rows)
    axes.plot([], [], "o", color=style.BLACK, markersize=3, label="Observed")
    first_row = check.iloc[0]
    axes.set(title=first_row["check"].capitalize(), ylabel=first_row["measure"])
    if is_curve:
        is_event_locked = check["trial"].min() < 0
        event_label = f"Trials since the {first_row['check']}"
        axes.set_xlabel(event_label if is_event_locked else "Trial within a block and context")
        axes.locator_params("x", integer=True)
    else:
        _format_category_axes(axes, levels)
    if quantiles:
        percentages = ", ".join(f"{quantile:.0%}" for quantile in quantiles)
        axes.set_ylabel(f"{first_row['measure']}\nat {percentages}")
        return
    if not is_curve:
        axes.set_ylim(0, min(1.03, 0.01 + 1.15 * np.max(check[["observed", "high"]])))
    axes.locator_params("y", steps=[1, 2, 5, 10])  # integer percentages
    axes.yaxis.set_major_formatter("{x:.0%}")


def _draw_checks(checks: pd.DataFrame, series_column: str) -> Figure:
    """Return a figure with a panel per check, and a series per value of `series_column`."""
    checks = checks.assign(quantile=get_check_quantiles(checks))
    by_check = checks.groupby("check", sort=False)
    figure, axes_list = create_wrapped_panels(len(by_check), height=2.3, max_columns=3)
    for axes, (_, check) in zip(axes_list, by_check, strict=True):
        _plot_check(axes, check, list(checks[series_column].unique()), series_column)
    add_figure_legend(figure)
    return figure


@defer_drawing
def draw_checks_by_group(checks: pd.DataFrame) -> Figure:
    """Draw `checks` by group, or for the whole sample if there are no groups or too many."""
    group_checks = checks[~checks["whole"]]
    if 0 < group_checks["group"].nunique() <= _MAX_GROUP_COUNT:
        return _draw_checks(group_checks, "group")
    return _draw_checks(checks[checks["whole"]], "group")


@defer_drawing
def draw_checks_by_model(checks: pd.DataFrame) -> Figure:
    """Draw the whole sample's `checks`, with a series for each model."""
    return _draw_checks(checks[checks["whole"]], "model")
