"""Plot subjects' posterior means and true values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from banditfit.report import style
from banditfit.report.style import create_panels, defer_drawing, get_parameter_symbol
from banditfit.study.figures import read_sampler_runs, save_figure
from banditfit.study.frames import FilePath
from banditfit.study.samplers.course import RANGES, get_subject_draws
from banditfit.study.samplers.variants import list_run_files


@defer_drawing
def draw_figure(draws: Sequence[FilePath], truth: FilePath) -> Figure:
    figure, (row,) = create_panels(1, len(RANGES), height=2.7)
    runs = read_sampler_runs(draws)
    for axes, name in zip(row, RANGES, strict=True):
        means = [get_subject_draws(run, name).mean(axis=0) for run in runs.values()]
        values = np.array([*means, pd.read_csv(truth)[name]])
        axes.violinplot(values.T, range(len(values)), showextrema=False)
        axes.plot(values, "o-", color=style.BLACK, linewidth=0.3, markersize=2)
        axes.set_xticks(
            range(len(values)), [title.replace(", ", ",\n") for title in (*runs, "Truth")]
        )
        axes.set_ylabel(f"Posterior mean of {get_parameter_symbol(name)}")
    return figure


if __name__ == "__main__":
    save_figure(
        draw_figure(list_run_files("learning"), "results/samplers/truth.csv"),
        "figures/samplers/violins",
    )
