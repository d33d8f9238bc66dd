"""Plot each estimator's RMSE relative to the lowest, in populations that do not suit pooling."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import (
    add_figure_legend,
    create_panels,
    defer_drawing,
    get_parameter_symbol,
    plot_score_line,
)
from banditfit.study.figures import get_candidate_style, group_by_method, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    scores = pd.read_csv(table)
    min_rmse = scores.groupby(["population", "parameter"])["rmse"].transform("min")
    scores[["ratio", "ratio_mcse"]] = scores[["rmse", "rmse_mcse"]].div(min_rmse, axis=0)
    parameters = scores.groupby("parameter", sort=False)
    figure, (row,) = create_panels(1, parameters.ngroups, height=2.9)
    for axes, (name, rows) in zip(row, parameters, strict=True):
        for index, (method, method_rows) in enumerate(group_by_method(rows)):
            points = method_rows.assign(position=np.arange(len(method_rows)) + 0.1 * (index - 3))
            marker_style = get_candidate_style(method) | {"linestyle": ""}
            plot_score_line(axes, points, "position", "ratio", **marker_style)
        style.set_category_ticks(axes, method_rows["population"].str.replace("_", " ").tolist())
        axes.set_ylabel(f"RMSE of {get_parameter_symbol(name)} ÷ the lowest")
        if rows["ratio"].max() > 8:
            style.set_log_scale(axes)
    add_figure_legend(figure, columns=4)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/estimators/populations.csv"), "figures/estimators/populations")
