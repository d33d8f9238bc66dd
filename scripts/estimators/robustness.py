"""Plot the effect of bounds on error, under alternatives to the paper's analysis."""

import pandas as pd
from matplotlib.figure import Figure

from banditfit.report.style import create_panels, defer_drawing
from banditfit.study.figures import plot_bound_effects, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    effects = pd.read_csv(table)
    figure, ((axes,),) = create_panels(1, 1, height=2.6)
    plot_bound_effects(axes, effects, effects["analysis"])
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/estimators/robustness.csv"), "figures/estimators/robustness")
