"""Plot the medians and 95% HDIs of Table 3."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import save_figure
from banditfit.study.frames import FilePath
from banditfit.study.paper.published import TABLE_3


@defer_drawing
def draw_figure(regression: FilePath) -> Figure:
    table = pd.read_csv(regression)
    terms = list(table["term"].unique())
    series = {
        label: table.loc[table["inference"] == key, ["median", "hdi_low", "hdi_high"]].to_numpy()
        for key, label in {"meanfield": "Ours, mean-field", "nuts": "Ours, NUTS"}.items()
    }
    if table["published"].notna().all():
        series["Published (Nunes & Rudiuk 2018)"] = np.array([TABLE_3[term] for term in terms])
    figure, ((axes,),) = create_panels(1, 1, height=0.6 + 0.33 * len(terms))
    axes.axvline(0, color=style.GREY, linewidth=0.6)
    for index, (label, values) in enumerate(series.items()):
        median, low, high = values.T
        positions = np.arange(len(terms)) + 0.24 * (index - (len(series) - 1) / 2)
        errors = [median - low, high - median]
        axes.errorbar(median, positions, xerr=errors, fmt=style.MARKERS[index], ms=3, label=label)
    tick_labels = [term.replace("_x_", " × ").replace("_", " ") for term in terms]
    axes.set_yticks(range(len(terms)), tick_labels)
    axes.invert_yaxis()
    axes.set_xlabel("Effect on log estimation error (median and 95% HDI)")
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/paper/regression.csv"), "figures/paper/coefficients")
