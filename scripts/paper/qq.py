"""Figure 1: quantiles of the estimates and of the truth. Truncation shows as flat ends."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtr

from banditfit.report import style
from banditfit.report.style import (
    add_figure_legend,
    create_panels,
    defer_drawing,
    get_parameter_symbol,
)
from banditfit.study.figures import PAPER_METHOD_COLUMNS, get_paper_method_style, save_figure
from banditfit.study.frames import FilePath
from banditfit.study.paper.design_matrix import list_parameter_names


@defer_drawing
def draw_figure(estimates: FilePath) -> Figure:
    table = pd.read_csv(estimates)
    names = list_parameter_names(table)
    by_trials = table.groupby("trials")
    figure, axes_grid = create_panels(len(names), by_trials.ngroups, sharex=True, sharey="row")
    normal_scores = np.linspace(-3, 3, 241)
    for column, (trial_count, fits) in zip(axes_grid.T, by_trials, strict=True):
        for axes, name in zip(column, names, strict=True):
            truth = np.quantile(fits[f"{name}_true"], ndtr(normal_scores))
            axes.plot(normal_scores, truth, color=style.BLACK, label="Truth")
            for method, values in fits.groupby(PAPER_METHOD_COLUMNS)[name]:
                axes.plot(
                    normal_scores,
                    np.quantile(values, ndtr(normal_scores)),
                    **get_paper_method_style(method),
                )
        column[0].set_title(f"{trial_count} trials")
        column[-1].set_xlabel("Standard normal quantile")
    for axes, name in zip(axes_grid[:, 0], names, strict=True):
        axes.set_ylabel(f"Quantile of {get_parameter_symbol(name)}")
    add_figure_legend(figure, columns=3)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/paper/estimates.csv"), "figures/paper/qq")
