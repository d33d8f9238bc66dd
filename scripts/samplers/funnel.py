"""Plot draws from Neal's funnel, and the true marginal density."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from banditfit.report import style
from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import read_sampler_runs, save_figure
from banditfit.study.frames import FilePath
from banditfit.study.samplers.variants import list_run_files


@defer_drawing
def draw_figure(draws: Sequence[FilePath]) -> Figure:
    figure, axes_grid = create_panels(2, len(draws), sharex="row", sharey="row")
    y = np.linspace(-10, 10, 200)
    for (top, bottom), (title, run) in zip(
        axes_grid.T, read_sampler_runs(draws).items(), strict=True
    ):
        divergent = run[run["diverging"]]
        top.plot(run["x[1]"], run["y"], ".", markersize=1, alpha=0.5, rasterized=True)
        top.plot(divergent["x[1]"], divergent["y"], "x", color=style.VERMILION, label="Divergence")
        top.set(title=title, xlabel="x₁", xlim=(-20, 20), ylim=(-10, 10))
        bottom.hist(run["y"], np.linspace(-10, 10, 41), density=True, label="Draws")
        bottom.plot(y, norm.pdf(y, scale=3), color=style.BLACK, label="True marginal, N(0, 3)")
        bottom.set_xlabel("y")
    axes_grid[0, 0].set_ylabel("y")
    axes_grid[1, 0].set_ylabel("Density")
    add_figure_legend(figure)
    return figure


if __name__ == "__main__":
    save_figure(draw_figure(list_run_files("funnel")), "figures/samplers/funnel")
