"""A lab's own figure: each estimator's error in the learning rate."""

import pandas as pd
from matplotlib.figure import Figure


def plot_errors(table_path: str, figure_path: str) -> None:
    scores = pd.read_csv(table_path).query("parameter == 'alpha'")
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for method, rows in scores.groupby("method"):
        axes.plot(rows["trials"], rows["rmse"], marker="o", label=method)
    axes.set(xlabel="Trials", ylabel="RMSE of the learning rate")
    axes.legend()
    figure.savefig(figure_path)
