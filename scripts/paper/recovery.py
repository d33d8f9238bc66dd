"""Plot recovery against trials, ± 2 Monte Carlo standard errors."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.report import style
from banditfit.report.style import (
    add_figure_legend,
    create_panels,
    defer_drawing,
    get_parameter_symbol,
)
from banditfit.study.figures import PAPER_METHOD_COLUMNS, get_paper_method_style, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(recovery: FilePath) -> Figure:
    table = pd.read_csv(recovery)
    by_parameter = table.groupby("parameter", sort=False)
    figure, axes_grid = create_panels(by_parameter.ngroups, 3, sharex=True)
    for row, (name, rows) in zip(axes_grid, by_parameter, strict=True):
        labels = {
            "rmse": f"RMSE of {get_parameter_symbol(name)}",
            "spearman": f"Rank correlation for {get_parameter_symbol(name)}",
            "stuck": "Fits stuck at any bound",
        }
        for axes, (score, label) in zip(row, labels.items(), strict=True):
            for method, method_rows in rows.groupby(PAPER_METHOD_COLUMNS):
                style.plot_score_line(
                    axes, method_rows, "trials", score, marker="o", **get_paper_method_style(method)
                )
            axes.set_ylabel(label)
            style.set_log_level_axis(axes, table["trials"], "Trials")
        row[2].yaxis.set_major_formatter(PercentFormatter(1))
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/paper/recovery.csv"), "figures/paper/recovery")
