"""Figure 2: the optimisers' step sizes. Each line is the best run of one fit."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import PAPER_METHOD_COLUMNS, format_paper_method, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(traces: FilePath) -> Figure:
    figure, axes_grid = create_panels(2, 2, height=2.4, sharex="row", sharey=True)
    outcome_styles = {
        False: (style.SKY_BLUE, "Ended inside the bounds"),
        True: (style.BLACK, "Stuck at a bound"),
    }
    rows_by_method = pd.read_parquet(traces).groupby(PAPER_METHOD_COLUMNS)
    for axes, (method, steps) in zip(axes_grid.flat, rows_by_method, strict=True):
        for is_at_bound, runs in steps.groupby("stuck"):
            points = np.column_stack([runs["evaluations"], np.log10(runs["step_size"])])
            run_starts = np.flatnonzero(~runs.duplicated(["cell", "subject"]))
            color, label = outcome_styles[bool(is_at_bound)]
            lines = np.split(points, run_starts[1:])
            axes.add_collection(LineCollection(lines, colors=color, linewidths=0.4, alpha=0.35))
            axes.plot([], [], color=color, label=label)
        axes.set(title=format_paper_method(method), xlabel="Function evaluations")
    for axes in axes_grid[:, 0]:
        axes.set(ylabel="log₁₀ step size", ylim=(-17, 2))
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/paper/traces.parquet"), "figures/paper/convergence")
