"""Plot each method's rank correlation with the true values, by task and parameter."""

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
from banditfit.study.figures import get_method_style, group_by_method, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    scores = pd.read_csv(table)
    tasks = scores.groupby("task", sort=False)
    figure, axes_grid = create_panels(
        tasks.ngroups, tasks["parameter"].nunique().max(), 1.5, sharey=True
    )
    for row, (task, cells) in zip(axes_grid, tasks, strict=True):
        parameters = cells.groupby("parameter", sort=False)
        for axes, (name, rows) in zip(row, parameters, strict=False):
            for method, method_rows in group_by_method(rows):
                plot_score_line(axes, method_rows, "trials", "spearman", **get_method_style(method))
            style.set_log_level_axis(axes, rows["trials"], "Trials")
            axes.set(title=get_parameter_symbol(name), ylim=(-0.2, 1))
        row[0].set_ylabel(f"{task}\nRank correlation")
        for unused_axes in row[parameters.ngroups :]:
            unused_axes.remove()
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/tasks/recovery.csv"), "figures/tasks/recovery")
