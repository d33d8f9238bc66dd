"""Plot each subject's posterior density."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from banditfit.report import style
from banditfit.report.style import create_panels, defer_drawing, get_parameter_symbol
from banditfit.study.figures import read_sampler_runs, save_figure
from banditfit.study.frames import FilePath
from banditfit.study.samplers.course import RANGES, get_subject_draws
from banditfit.study.samplers.variants import list_run_files


@defer_drawing
def draw_figure(draws: Sequence[FilePath]) -> Figure:
    figure, axes_grid = create_panels(len(RANGES), len(draws), sharex="row", sharey="row")
    for column, (title, run) in zip(axes_grid.T, read_sampler_runs(draws).items(), strict=True):
        column[0].set_title(title)
        for axes, (name, (low, high)) in zip(column, RANGES.items(), strict=True):
            x = np.linspace(low, high, 150)
            for values in get_subject_draws(run, name).T:
                # Reflection corrects the kernel estimate's bias at the bounds.
                kde = gaussian_kde(values)
                density = kde(x) + kde(2 * low - x) + kde(2 * high - x)
                axes.plot(x, density, color=style.BLUE, linewidth=0.8, alpha=0.7)
            axes.set_xlabel(get_parameter_symbol(name))
    for axes in axes_grid[:, 0]:
        axes.set_ylabel("Posterior density")
    return figure


if __name__ == "__main__":
    save_figure(draw_figure(list_run_files("learning")), "figures/samplers/densities")
