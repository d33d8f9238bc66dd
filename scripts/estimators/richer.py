"""Plot the paper's result for models with more parameters."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing, plot_score_line
from banditfit.study.figures import plot_bound_effects, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    scores = pd.read_csv(table)
    scores["model"] = scores["model"].str.removeprefix("delta+").str.replace("_", " ")
    figure, ((left, right),) = create_panels(1, 2, height=2.9)
    for index, (model, rows) in enumerate(scores.groupby("model", sort=False)):
        for constraint, linestyle in {"bound": "-", "smooth": ":"}.items():
            line_style = {
                "color": style.PALETTE[index],
                "marker": style.MARKERS[index],
                "linestyle": linestyle,
            }
            plot_score_line(
                left,
                rows,
                "trials",
                f"stuck_{constraint}",
                label=f"{model}, {constraint}",
                **line_style,
            )
    style.set_log_level_axis(left, scores["trials"], "Trials")
    left.set_ylabel("Fits within 1% of a bound")
    left.yaxis.set_major_formatter(PercentFormatter(1, 0))
    plot_bound_effects(
        right, scores, scores["model"] + ", " + scores["trials"].astype(str) + " trials"
    )
    right.set_xlabel("Effect of bounds on log error")
    add_figure_legend(figure, columns=3)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/estimators/richer.csv"), "figures/estimators/richer")
