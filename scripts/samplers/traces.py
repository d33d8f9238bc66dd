"""Plot the traces and divergences of the funnel and the learning model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import read_sampler_runs, save_figure
from banditfit.study.frames import FilePath
from banditfit.study.samplers.variants import list_run_files


@defer_drawing
def draw_figure(funnel: Sequence[FilePath], learning: Sequence[FilePath]) -> Figure:
    figure, axes_grid = create_panels(2, len(funnel), sharex=True, sharey="row")
    rows = {"Funnel: y": (funnel, "y"), "Learning: α of subject 1": (learning, "alpha[1]")}
    for row, (label, (draws, column)) in zip(axes_grid, rows.items(), strict=True):
        for axes, (title, run) in zip(row, read_sampler_runs(draws).items(), strict=True):
            for chain, chain_draws in run.groupby("chain"):
                axes.plot(
                    chain_draws["draw"],
                    chain_draws[column],
                    linewidth=0.4,
                    alpha=0.8,
                    label=f"Chain {chain + 1}",
                )
            divergent = run.loc[run["diverging"], "draw"]
            axes.plot(
                divergent,
                np.full(len(divergent), 0.02),
                "|",
                color=style.BLACK,
                transform=axes.get_xaxis_transform(),
                label="Divergence",
            )
            axes.set(title=title, xlabel="Draw")
        row[0].set_ylabel(label)
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(
        draw_figure(list_run_files("funnel"), list_run_files("learning")), "figures/samplers/traces"
    )
