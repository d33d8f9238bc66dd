"""Plot the observed learning curve against the posterior predictive distribution."""

import pandas as pd
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import save_figure
from banditfit.study.frames import FilePath


@defer_drawing
def draw_figure(check: FilePath) -> Figure:
    table = pd.read_csv(check)
    figure, ((axes,),) = create_panels(1, 1, height=2.6)
    axes.fill_between(
        table["trial"], table["low"], table["high"], alpha=0.25, label="95% of replayed samples"
    )
    axes.plot(table["trial"], table["predicted"], label="Their median")
    axes.plot(table["trial"], table["observed"], "o", color=style.BLACK, label="Observed")
    axes.set(xlabel="Trial", ylabel="Share of choices of the better arm")
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/samplers/predictive.csv"), "figures/samplers/predictive")
