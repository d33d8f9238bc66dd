"""Plot recovery against trials and power against subjects, ± 2 Monte Carlo standard errors."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.report import style
from banditfit.report.style import (
    create_panels,
    defer_drawing,
    get_parameter_symbol,
    plot_score_line,
)
from banditfit.study.figures import save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(recovery: FilePath, power: FilePath) -> Figure:
    scores = pd.read_csv(recovery)
    rates = pd.read_csv(power)
    figure, ((left, right),) = create_panels(1, 2, height=2.9)
    for name, rows in scores.groupby("parameter", sort=False):
        plot_score_line(
            left, rows, "trials", "spearman", marker="o", label=get_parameter_symbol(name)
        )
    style.set_log_level_axis(left, scores["trials"], "Trials")
    left.set(title="Recovery", ylabel="Rank correlation with the truth")
    left.set_ylim(min(0, scores["spearman"].min()), 1)
    for trial_count, rows in rates.groupby("trials"):
        plot_score_line(right, rows, "subjects", "power", marker="o", label=f"{trial_count} trials")
    right.plot(rows["subjects"], rows["ceiling"], ":", color=style.BLACK, label="True values")
    right.axhline(0.8, color=style.GREY, linewidth=0.6)
    style.set_log_level_axis(right, rates["subjects"], "Subjects in all")
    right.set(title="Power", ylabel="Studies that find the effect", ylim=(0, 1.02))
    right.yaxis.set_major_formatter(PercentFormatter(1, 0))
    left.legend(ncols=2)
    right.legend()
    return figure


if __name__ == "__main__":
    table_paths = "results/plan/recovery.csv", "results/plan/power.csv"
    save_figure(draw_figure(*table_paths), "figures/plan/plan")
