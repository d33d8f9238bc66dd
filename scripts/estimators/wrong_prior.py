"""Plot each estimator's scores against the population's true β."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from banditfit.report.style import defer_drawing
from banditfit.study.figures import save, score_panels


@defer_drawing
def draw(table: Path) -> Figure:
    return score_panels(pd.read_csv(table), "median_beta", "True median β")


if __name__ == "__main__":
    save(draw(Path("results/estimators/wrong_prior.csv")), "figures/estimators/wrong_prior")
