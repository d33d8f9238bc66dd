"""Figures of subjects' estimates, group summaries and effects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.flags import is_behaviour_flagged, is_estimate_flagged
from banditfit.report.style import (
    add_figure_legend,
    create_wrapped_panels,
    defer_drawing,
    get_parameter_symbol,
)

_MAX_TERM_COUNT = 40  # per panel
_MAX_VECTOR_SUBJECT_COUNT = 2000  # more vector markers would make a PDF slow to open
_ESTIMATE_LABEL = "Estimate, 95% interval"
_FLAGGED_ESTIMATE_LABEL = "This estimate is flagged"
_FLAGGED_BEHAVIOUR_LABEL = "The subject's choices are flagged"


def _compute_linear_limits(
    values: pd.Series, low: pd.Series, high: pd.Series
) -> tuple[float, float]:
    """Return limits that show all `values`, and all intervals but the extremely wide."""
    low = low.where(np.isfinite(low), values)
    high = high.where(np.isfinite(high), values)
    typical_low = min(values.min(), low.quantile(0.25))
    typical_high = max(values.max(), high.quantile(0.75))
    span = (typical_high - typical_low) or 1.0
    padding = 0.04 * span
    bottom = max(low.min() - padding, typical_low - span)
    top = min(high.max() + padding, typical_high + span)
    return bottom, top


def _set_estimate_limits(axes: Axes, subjects: pd.DataFrame, name: str) -> None:
    values = subjects[name]
    low = subjects[f"{name}_low"]
    high = subjects[f"{name}_high"]
    if style.needs_log_scale(values, high):
        style.set_log_scale(axes)
        axes.set_ylim(*style.compute_log_limits([values, low, high]))
    elif len(subjects):
        axes.set_ylim(*_compute_linear_limits(values, low, high))


def _label_estimate(flag: str, name: str) -> str:
    """Return the legend label of a subject with `flag`, in the panel of the parameter `name`."""
    if is_estimate_flagged(flag, name):
        return _FLAGGED_ESTIMATE_LABEL
    return _FLAGGED_BEHAVIOUR_LABEL if is_behaviour_flagged(flag) else _ESTIMATE_LABEL


def _plot_estimates(axes: Axes, subjects: pd.DataFrame, name: str) -> None:
    """Plot each interval as a bar and its estimate as a dash, which cannot hide a short bar."""
    ranked = subjects.dropna(subset=name).sort_values(name).reset_index(drop=True)
    ranked.index += 1
    _set_estimate_limits(axes, ranked, name)
    axes_width = 72 * axes.figure.bbox.width / axes.figure.dpi * axes.get_position().width
    bar_width = np.clip(0.7 * axes_width / max(len(ranked), 1), 0.6, 4)  # points
    dash_style: style.PlotStyle = {"marker": "_", "markersize": max(1.4 * bar_width, 1.5)}
    flag_marker_size = 4 if len(ranked) < 100 else 2.5
    ring_style: style.PlotStyle = {"marker": "o", "fillstyle": "none"}
    series_styles: dict[str, tuple[str, style.PlotStyle]] = {
        _ESTIMATE_LABEL: (style.SKY_BLUE, dash_style | {"color": style.BLACK}),
        _FLAGGED_BEHAVIOUR_LABEL: (style.SKY_BLUE, ring_style | {"color": style.BLACK}),
        _FLAGGED_ESTIMATE_LABEL: (style.ORANGE, {"marker": "x", "color": style.VERMILION}),
    }
    labels = ranked["flag"].map(_label_estimate, name=name)
    is_rasterized = len(ranked) > _MAX_VECTOR_SUBJECT_COUNT
    shared_style: style.PlotStyle = {
        "markersize": flag_marker_size,
        "markeredgewidth": 0.7,
        "rasterized": is_rasterized,
    }
    for label, (bar_color, marker_style) in series_styles.items():
        rows = ranked[labels == label]
        if rows.empty:
            continue
        # Matplotlib omits a line with an infinite end.
        limits = rows[[f"{name}_low", f"{name}_high"]].clip(*axes.get_ylim()).to_numpy().T
        line_style: style.PlotStyle = {"linewidth": bar_width, "rasterized": is_rasterized}
        axes.vlines(rows.index, *limits, color=bar_color, alpha=0.7, **line_style)
        marker_style = shared_style | marker_style
        axes.plot(rows.index, rows[name], linestyle="none", label=label, **marker_style)
    axes.set(xlabel="Subject, by rank", ylabel=get_parameter_symbol(name))
    axes.locator_params("x", integer=True, nbins=5)


@defer_drawing
def draw_estimates(subjects: pd.DataFrame, names: Sequence[str]) -> Figure:
    """Draw the sorted estimates and 95% intervals of each parameter in `names`."""
    figure, axes_list = create_wrapped_panels(len(names), max_columns=3)
    for axes, name in zip(axes_list, names, strict=True):
        _plot_estimates(axes, subjects, name)
    if any(axes.lines for axes in axes_list):
        add_figure_legend(figure)
    return figure


@defer_drawing
def draw_groups(subjects: pd.DataFrame, groups: pd.DataFrame, names: Sequence[str]) -> Figure:
    """Draw each group's subjects, and the posterior of its median subject, for `names`."""
    labels = list(groups["group"].unique())
    figure, axes_list = create_wrapped_panels(len(names), max_columns=4 if len(labels) < 4 else 2)
    index_by_label = {str(label): index for index, label in enumerate(labels)}
    group_indices = subjects["group"].astype(str).map(index_by_label)
    jittered_positions = group_indices + np.random.default_rng(0).uniform(
        -0.3, 0, len(group_indices)
    )
    colors = [style.get_palette_color(index) for index in group_indices.fillna(0).astype(int)]
    for axes, name in zip(axes_list, names, strict=True):
        axes.scatter(
            jittered_positions, subjects[name], 7, colors, alpha=0.6, linewidths=0, label="Subject"
        )
        rows = groups[groups["parameter"] == name]
        positions = rows["group"].map(labels.index) + 0.15
        axes.vlines(
            positions, rows["low"], rows["high"], style.GREY, linewidth=3, label="95% interval"
        )
        axes.plot(positions, rows["mean"], "_", label="Median subject", **style.MEAN_MARKER_STYLE)
        if style.needs_log_scale(subjects[name]):
            style.set_log_scale(axes)
        style.set_category_ticks(axes, labels)
        axes.set_ylabel(get_parameter_symbol(name))
    add_figure_legend(figure)
    return figure


def _format_panel_title(prefix: str, parameter_name: str) -> str:
    label = f"{prefix} {get_parameter_symbol(parameter_name)}"
    return label.replace("latent guessing", "the log odds of guessing")


@defer_drawing
def draw_effects(effects: pd.DataFrame | None, differences: pd.DataFrame | None) -> Figure:
    """Draw posterior means and 95% intervals of formula `effects` and group `differences`."""
    tables = {} if effects is None else {"Effect on latent": effects}
    if differences is not None:
        term = differences["group"].astype(str) + " − " + differences["versus"].astype(str)
        tables["Difference in"] = differences.assign(term=term)
    panel_rows = {
        _format_panel_title(label_prefix, name): rows.head(_MAX_TERM_COUNT)
        for label_prefix, table in tables.items()
        for name, rows in table.groupby("parameter", sort=False)
    }
    return _draw_intervals(panel_rows)


@defer_drawing
def draw_reliability(reliability: pd.DataFrame) -> Figure:
    """Draw each parameter's correlation between two sessions, with its 95% interval."""
    term = (
        "Sessions "
        + reliability["versus"].astype(str)
        + " and "
        + reliability["session"].astype(str)
    )
    if reliability["group"].nunique() > 1:
        term += ", " + reliability["group"].astype(str)
    panel_rows = {
        f"Reliability of {get_parameter_symbol(name)}": rows.head(_MAX_TERM_COUNT)
        for name, rows in reliability.assign(term=term).groupby("parameter", sort=False)
    }
    figure = _draw_intervals(panel_rows)
    for axes in figure.axes:
        axes.set_xlim(min(reliability["low"].min(), 0) - 0.05, 1)
    return figure


def _draw_intervals(panel_rows: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw a panel for each title, with a row for each `term`."""
    has_same_terms = len({tuple(rows["term"]) for rows in panel_rows.values()}) == 1
    height = 0.7 + 0.22 * max(map(len, panel_rows.values()))
    figure, axes_list = create_wrapped_panels(
        len(panel_rows), height, max_columns=4 if has_same_terms else 2, sharey=has_same_terms
    )
    for axes, (title, rows) in zip(axes_list, panel_rows.items(), strict=True):
        positions = np.arange(len(rows))
        axes.axvline(0, color=style.GREY, linewidth=0.6)
        axes.hlines(
            positions, rows["low"], rows["high"], style.SKY_BLUE, linewidth=3, label="95% interval"
        )
        axes.plot(rows["mean"], positions, "|", label="Posterior mean", **style.MEAN_MARKER_STYLE)
        axes.set_yticks(positions, rows["term"])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_title(title, fontsize="medium")
        axes.locator_params("x", nbins=4)
    add_figure_legend(figure)
    return figure
