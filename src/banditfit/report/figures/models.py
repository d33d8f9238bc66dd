"""Figures of model comparison, model recovery and parameter recovery."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.precision import format_probability
from banditfit.report.style import create_wrapped_panels, defer_drawing, get_parameter_symbol


@defer_drawing
def draw_comparison(models: pd.DataFrame, score: str) -> Figure:
    """Draw each model's difference from the best in `score`, which is "elpd" or "cv"."""
    figure, (left, right) = create_wrapped_panels(2, height=0.6 + 0.25 * len(models), sharey=True)
    positions = np.arange(len(models))
    score_label = {"elpd": "ELPD", "cv": "Held-out log-likelihood"}[score]
    differences = models[f"{score}_difference"]
    standard_errors = models[f"{score}_difference_se"]
    left.axvline(0, color=style.GREY, linewidth=0.6)
    limits = differences - 2 * standard_errors, differences + 2 * standard_errors
    left.hlines(positions, *limits, style.SKY_BLUE, linewidth=3)
    left.plot(differences, positions, "|", **style.MEAN_MARKER_STYLE)
    left.set_yticks(positions, models["model"])
    left.set(xlabel=f"{score_label} minus the best, ± 2 SE", ylim=(len(positions) - 0.5, -0.5))
    if score == "elpd":
        bars = right.barh(positions, models["frequency"], 0.6, color=style.BLUE)
        labels = [f"PXP {format_probability(pxp)}" for pxp in models["pxp"]]
        right.bar_label(bars, labels, padding=3)
        right.set_xlabel("Frequency in the population")
    else:
        right.barh(positions, models["best_by_cv"], 0.6, color=style.BLUE)
        right.set_xlabel("Share of subjects best predicted")
    right.set_xlim(0, 1)
    return figure


def _plot_parameter_recovery(axes: Axes, rows: pd.DataFrame, name: str, spearman: float) -> None:
    """Plot the estimates of the parameter `name` against its true values."""
    marker_style: style.PlotStyle = {"alpha": 0.6, "linewidths": 0, "rasterized": len(rows) > 2000}
    axes.scatter(rows["true"], rows["estimate"], 8, style.BLUE, **marker_style)
    values = rows[["true", "estimate"]]
    if style.needs_log_scale(values.stack()):
        style.set_log_scale(axes)
        style.set_log_scale(axes, "x")
        limits = style.compute_log_limits(values)
    else:
        axis_limits = axes.get_xlim() + axes.get_ylim()
        limits = (min(axis_limits), max(axis_limits))
    axes.plot(limits, limits, color=style.GREY, linewidth=0.6)
    label = get_parameter_symbol(name)
    axes.set(xlabel=f"True {label}", ylabel=f"Recovered {label}", xlim=limits, ylim=limits)
    axes.text(0.04, 0.92, f"r = {spearman:.2f}", transform=axes.transAxes)


@defer_drawing
def draw_recovery(subjects: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    """Draw a recovery panel for each parameter in `scores`. Each model starts a new row."""
    max_parameter_count = scores["model"].value_counts().max()
    column_count = ceil(max_parameter_count / ceil(max_parameter_count / 6))
    panel_keys: list[tuple[str, str] | None] = []
    for model, rows in scores.groupby("model", sort=False):
        panel_keys += [(model, name) for name in rows["parameter"]]
        padding_count = -len(rows) % column_count
        panel_keys += [None] * padding_count
    height = min(2.4, 0.3 + style.PAGE_WIDTH / column_count)
    figure, axes_grid = style.create_panels(len(panel_keys) // column_count, column_count, height)
    figure.set_layout_engine("constrained", hspace=0.08)
    by_parameter = subjects.groupby(["model", "parameter"])
    correlations = scores.set_index(["model", "parameter"])["spearman"]
    for index, (axes, key) in enumerate(zip(axes_grid.flat, panel_keys, strict=True)):
        if key is None:
            axes.remove()
            continue
        model, name = key
        _plot_parameter_recovery(axes, by_parameter.get_group(key), name, correlations[key])
        if index % column_count == 0:
            axes.set_title(model, loc="left")
    return figure


def _plot_heatmap(axes: Axes, table: pd.DataFrame, colormap: str, min_value: float) -> None:
    """Plot `table` as an annotated heatmap, with a colour scale from `min_value` to 1."""
    values = table.to_numpy(float)
    axes.pcolormesh(
        values, cmap=colormap, vmin=min_value, vmax=1, edgecolors="white", linewidth=0.5
    )
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            text_style: style.PlotStyle = {
                "color": "white" if abs(value) > 0.6 else "black",
                "fontsize": 7,
            }
            axes.text(
                column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", **text_style
            )
    has_long_labels = table.shape[1] * max(map(len, table.columns)) > 36
    tick_style: style.PlotStyle = {"rotation": 30, "ha": "right"} if has_long_labels else {}
    axes.set_xticks(np.arange(table.shape[1]) + 0.5, table.columns, **tick_style)
    axes.set_yticks(np.arange(len(table)) + 0.5, table.index)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


@defer_drawing
def draw_tradeoffs(tradeoffs: pd.DataFrame) -> Figure:
    """Draw a heatmap for each model of the correlations between its parameters' errors."""
    by_model = tradeoffs.groupby("model", sort=False)
    row_count = by_model["versus"].nunique().max()
    figure, axes_list = create_wrapped_panels(
        len(by_model), height=1.1 + 0.25 * row_count, max_columns=2
    )
    for axes, (model, rows) in zip(axes_list, by_model, strict=True):
        table = rows.pivot(index="versus", columns="parameter", values="correlation")
        table = table.loc[rows["versus"].unique(), rows["parameter"].unique()]
        _plot_heatmap(
            axes,
            table.rename(index=get_parameter_symbol, columns=get_parameter_symbol),
            "RdBu_r",
            -1,
        )
        # Cells have the same size in every panel.
        axes.set(xlim=(0, row_count), ylim=(len(table), len(table) - row_count))
        axes.set_title(model, loc="left")
    figure.suptitle("Rank correlation between errors", fontsize=9)
    return figure


@defer_drawing
def draw_confusion(confusion: pd.DataFrame, models: Sequence[str]) -> Figure:
    """Draw the confusion matrices of `models`, by AIC and by BIC."""
    figure, axes_list = create_wrapped_panels(2, height=1.3 + 0.3 * len(models))
    for axes, (criterion, rows) in zip(axes_list, confusion.groupby("criterion"), strict=True):
        _plot_heatmap(axes, rows.set_index("simulated")[list(models)], "Blues", 0)
        axes.set(xlabel=f"Best by {criterion.upper()}", ylabel="Simulated")
    axes_list[1].set(ylabel="", yticks=[])
    return figure
