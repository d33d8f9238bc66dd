"""Plot each test's power and false-positive rate, ± 2 Monte Carlo standard errors."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from banditfit.report import style
from banditfit.report.style import create_panels, defer_drawing, get_parameter_symbol
from banditfit.study.figures import get_candidate_style, save_figure
from banditfit.study.frames import FilePath


def _plot_rates(axes: Axes, rows: pd.DataFrame, scenario_title: str, parameter: str) -> None:
    """Plot the rejection rate of each test in `rows`, for one scenario and parameter."""
    labels = []
    for position, row in enumerate(rows.itertuples()):
        marker_style = get_candidate_style(row.method) | {"linestyle": ""}
        if row.hazard:
            marker_style |= {"color": style.BLACK, "marker": "x"}
        axes.errorbar(row.rate, position, xerr=2 * row.rate_mcse, **marker_style)
        labels.append("HAZARD: t-test on shrunk estimates" if row.hazard else marker_style["label"])
    measure = rows["measure"].iloc[0].replace("_", " ")
    if measure != "power":
        axes.axvline(0.05, color=style.GREY, linewidth=0.6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        title=f"{scenario_title}:\n{measure} for {get_parameter_symbol(parameter)}",
        xlim=(-0.03, 1.03),
        ylim=(len(labels) - 0.5, -0.5),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))


@defer_drawing
def draw_figure(table: FilePath) -> Figure:
    rates = pd.read_csv(table)
    scenarios = {"none": "No difference", "alpha": "α differs", "beta": "Only β differs"}
    figure, axes_grid = create_panels(2, len(scenarios), height=2.4, sharex=True, sharey=True)
    rates["hazard"] = rates["test"].str.startswith("HAZARD")
    for column, (scenario, title) in zip(axes_grid.T, scenarios.items(), strict=True):
        tests = rates[rates["scenario"] == scenario].sort_values("hazard", kind="stable")
        for axes, (name, rows) in zip(column, tests.groupby("parameter"), strict=True):
            _plot_rates(axes, rows, title, name)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure("results/power/power.csv"), "figures/power/power")
