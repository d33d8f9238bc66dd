"""Styles and panels that the figure scripts share, so that each method has one style."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.inference.options import METHODS
from banditfit.report import style
from banditfit.study.frames import FilePath
from banditfit.study.samplers.variants import VARIANT_TITLES

PAPER_METHOD_COLUMNS = ["optimizer", "constraint"]
_SCORE_LABELS = {
    "rmse": "RMSE of",
    "spearman": "Rank correlation for",
    "coverage": "95% interval coverage of",
}
_PAPER_METHOD_STYLES = {
    ("interior_point", "bound"): (style.VERMILION, "-"),
    ("pattern_search", "bound"): (style.ORANGE, "--"),
    ("interior_point", "smooth"): (style.BLUE, "-"),
    ("pattern_search", "smooth"): (style.SKY_BLUE, "--"),
}
_METHOD_COLORS = (style.VERMILION, style.ORANGE, style.GREEN, style.BLUE)


def save_figure(figure: style.LazyFigure, path_stem: str) -> None:
    """Write `figure` to `path_stem` with the suffixes .pdf and .png, and print the paths."""
    paths = [Path(f"{path_stem}.pdf"), Path(f"{path_stem}.png")]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, figure.render_formats("pdf", "png"), strict=True):
        path.write_bytes(content)
    print("Wrote", *paths)


def format_paper_method(method: tuple[str, str]) -> str:
    """Return the label of an (optimiser, constraint) pair."""
    return ", ".join(method).replace("_", " ").capitalize()


def get_paper_method_style(method: tuple[str, str]) -> style.PlotStyle:
    """Return the line style of an (optimiser, constraint) pair."""
    color, linestyle = _PAPER_METHOD_STYLES[method]
    return {"color": color, "linestyle": linestyle, "label": format_paper_method(method)}


def get_method_style(method: str) -> style.PlotStyle:
    """Return the line style of one of `METHODS`."""
    index = METHODS.index(method)
    return {"color": _METHOD_COLORS[index], "marker": style.MARKERS[index], "label": method}


def get_candidate_style(candidate: str) -> style.PlotStyle:
    """Return a solid style for our defaults, a dotted one for the paper's settings.

    An estimator that a lab has added is black.
    """
    method = candidate.removesuffix("_default")
    if method not in METHODS:
        return {"color": style.BLACK, "marker": "*", "label": candidate}
    if method != candidate or method == "hierarchical":
        return get_method_style(method) | {"label": f"{method}, our defaults"}
    return get_method_style(method) | {
        "linestyle": ":",
        "markerfacecolor": "white",
        "label": f"{method}, paper’s settings",
    }


def group_by_method(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Return (method, rows) pairs in the order of `METHODS`, followed by any other methods."""
    ranks: dict[str, int] = {method: index for index, method in enumerate(METHODS)}
    groups = [(str(method), method_rows) for method, method_rows in rows.groupby("method")]
    return sorted(
        groups, key=lambda group: ranks.get(group[0].removesuffix("_default"), len(ranks))
    )


def draw_score_panels(table: pd.DataFrame, x_column: str, x_label: str) -> Figure:
    """Return a figure with a row per parameter, a column per score, and a line per method."""
    parameters = table.groupby("parameter", sort=False)
    figure, axes_grid = style.create_panels(
        parameters.ngroups, len(_SCORE_LABELS), height=2.3, sharex=True
    )
    for axes_row, (name, rows) in zip(axes_grid, parameters, strict=True):
        for axes, (score, label) in zip(axes_row, _SCORE_LABELS.items(), strict=True):
            for method, method_rows in group_by_method(rows):
                line_style = get_candidate_style(method)
                style.plot_score_line(axes, method_rows, x_column, score, **line_style)
            axes.set_ylabel(f"{label} {style.get_parameter_symbol(name)}")
            style.set_log_level_axis(axes, table[x_column], x_label)
            if score == "coverage":
                axes.axhline(0.95, color=style.GREY, linewidth=0.6)
                axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
            if score == "rmse" and rows["rmse"].max() > 8 * rows["rmse"].min():
                style.set_log_scale(axes)
    style.add_figure_legend(figure, columns=4)
    return figure


def plot_bound_effects(axes: Axes, rows: pd.DataFrame, labels: Iterable[str]) -> None:
    """Draw a forest plot of the columns `bound`, `low` and `high` of `rows`."""
    errors = [rows["bound"] - rows["low"], rows["high"] - rows["bound"]]
    axes.errorbar(rows["bound"], range(len(rows)), xerr=errors, fmt="o")
    axes.axvline(0, color=style.GREY, linewidth=0.6)
    axes.set_yticks(range(len(rows)), list(labels))
    axes.invert_yaxis()
    axes.set_xlabel("Effect of bounds on log error (95% interval)")


def read_sampler_runs(paths: Sequence[FilePath]) -> dict[str, pd.DataFrame]:
    """Return the draws in each of `paths`, by the title of their variant."""
    return {VARIANT_TITLES[run["variant"].iloc[0]]: run for run in map(pd.read_parquet, paths)}
