"""Plot the difference between the ECDF of each quantity's ranks and the uniform CDF."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from banditfit.report.style import add_figure_legend, create_panels, defer_drawing
from banditfit.study.figures import save_figure
from banditfit.study.frames import FilePath, concatenate_tables
from banditfit.study.samplers import calibration


@defer_drawing
def draw_figure(parts: Sequence[FilePath]) -> Figure:
    table = concatenate_tables(parts)
    fractional_ranks = calibration.FRACTIONAL_RANKS
    replicate_count = table["replicate"].nunique()
    figure, (row,) = create_panels(1, 2, height=2.8)
    titles = {
        "hierarchical": "The default hierarchical fit",
        "prior": "A sampler that returns the prior",
    }
    for axes, (sampler, title) in zip(row, titles.items(), strict=True):
        low, high = calibration.compute_ecdf_band(replicate_count) - fractional_ranks
        axes.fill_between(fractional_ranks, low, high, color="0.88", label="99% simultaneous band")
        rows = table[table["sampler"] == sampler]
        for quantity, ranks in rows.groupby("quantity", sort=False)["rank"]:
            difference = (
                calibration.count_cumulative_ranks(ranks.to_numpy()) / replicate_count
                - fractional_ranks
            )
            axes.plot(fractional_ranks, difference, linewidth=0.9, label=quantity.replace("_", " "))
        axes.set(title=title, xlabel="Fractional rank of the truth", ylabel="ECDF − uniform")
    add_figure_legend(figure, columns=4)
    return figure


if __name__ == "__main__":
    batches = sorted(Path("results/calibration/batches").glob("*.parquet"))
    save_figure(draw_figure(batches), "figures/calibration/ranks")
