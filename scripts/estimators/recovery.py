"""Plot each estimator's scores against trials, ± 2 Monte Carlo standard errors."""

import pandas as pd
from matplotlib.figure import Figure

from banditfit.report.style import defer_drawing
from banditfit.study.figures import draw_score_panels, save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    return draw_score_panels(pd.read_csv(table), "trials", "Trials")


if __name__ == "__main__":
    save_figure(draw_figure("results/estimators/recovery.csv"), "figures/estimators/recovery")
