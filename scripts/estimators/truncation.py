"""Plot the fraction of fits at a bound by optimiser and prior, ± 2 Monte Carlo standard errors."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    scores = pd.read_csv(table)
    rows_by_method = scores.groupby(["constraint", "optimizer"], sort=False)
    figure, ((axes,),) = create_panels(1, 1, height=3)
    sorted_methods = sorted(rows_by_method, key=lambda group: group[0])
    for index, ((constraint, optimizer), rows) in enumerate(sorted_methods):
        positions = np.arange(len(rows)) + (index - (rows_by_method.ngroups - 1) / 2) / (
            rows_by_method.ngroups + 1
        )
        prior_label = "No prior" if constraint == "bound" else "Prior"
        label = f"{prior_label}: {optimizer.replace('_', ' ')}"
        color = style.PALETTE[list(scores["optimizer"].unique()).index(optimizer)]
        hatch = "" if constraint == "bound" else "////"
        axes.bar(
            positions,
            rows["stuck"],
            1 / (rows_by_method.ngroups + 1),
            yerr=2 * rows["stuck_mcse"],
            color=color,
            hatch=hatch,
            label=label,
        )
    trial_counts = scores["trials"].unique()
    axes.set_xticks(range(len(trial_counts)), trial_counts)
    axes.set(xlabel="Trials", ylabel="Fits within 1% of a bound")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    add_figure_legend(figure, columns=4)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/estimators/truncation.csv"), "figures/estimators/truncation")
