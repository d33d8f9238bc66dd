"""The paper's tables, computed from the estimates of all its cells."""

import pandas as pd

from banditfit.study.frames import FilePath
from banditfit.study.paper.design_matrix import list_parameter_names
from banditfit.study.paper.published import CONVERGENCE_CLAIM, TABLE_3
from banditfit.study.scores import score_accuracy, summarise_mean

METHOD_COLUMNS = ["optimizer", "constraint"]


def tabulate_recovery(estimates_path: FilePath) -> pd.DataFrame:
    """Return the RMSE, rank correlation and stuck fraction by method, trials and parameter."""
    estimates = pd.read_csv(estimates_path)
    keys = [*METHOD_COLUMNS, "trials"]
    return pd.DataFrame(
        dict(zip(keys, levels, strict=True))
        | {"parameter": name, "subjects": len(fits)}
        | score_accuracy(fits[f"{name}_true"], fits[name])
        | summarise_mean("stuck", fits["stuck"])
        for levels, fits in estimates.groupby(keys)
        for name in list_parameter_names(estimates)
    )


def tabulate_evaluations(estimates_path: FilePath, show_published: bool) -> pd.DataFrame:
    """Return the objective evaluations per fit, over all its starts, by method and outcome."""
    estimates = pd.read_csv(estimates_path).astype({"stuck": str})
    with_totals = pd.concat([estimates, estimates.assign(stuck="either")])
    groups = with_totals.groupby([*METHOD_COLUMNS, "stuck"])
    counts = groups["evaluations"].agg(fits="size", median="median", mean="mean", mean_mcse="sem")
    counts = counts.join(groups[["starts", "converged"]].mean()).reset_index()
    return counts.assign(published_claim=CONVERGENCE_CLAIM) if show_published else counts


def _format_regression(path: FilePath, show_published: bool) -> str:
    weights = pd.read_csv(path)
    format_interval = "{:6.3f} [{:6.3f}, {:6.3f}]".format
    weights["text"] = [
        format_interval(row.median, row.hdi_low, row.hdi_high) for row in weights.itertuples()
    ]
    table = weights.pivot(index="term", columns="inference", values="text")
    table = table.loc[weights["term"].unique()].rename_axis(index=None, columns=None)
    table.columns = ["ours, mean-field", "ours, NUTS"]
    if show_published:
        table["published"] = [format_interval(*TABLE_3[term]) for term in table.index]
    return table.to_string()


def format_summary(
    regression_path: FilePath,
    recovery_path: FilePath,
    evaluations_path: FilePath,
    show_published: bool,
) -> str:
    """Return the text that a run of the paper prints when it ends."""
    scores = pd.read_csv(recovery_path)
    stuck = scores.pivot_table("stuck", METHOD_COLUMNS, "trials")
    correlations = scores.pivot_table("spearman", ["parameter", "constraint"], "trials")
    evaluations = pd.read_csv(evaluations_path).query("stuck == 'either'")
    mean_evaluations = evaluations.pivot_table("mean", *METHOD_COLUMNS)
    evaluations_title = "Mean evaluations a fit"
    if show_published:
        evaluations_title += f" (the paper reports that {CONVERGENCE_CLAIM})"
    regression_text = _format_regression(regression_path, show_published)
    sections = {
        "Regression of log estimation error: median [95% HDI]": regression_text,
        "Share of fits stuck at a bound": stuck.to_string(float_format="{:.1%}".format),
        "Rank correlation with the truth": correlations.to_string(float_format="{:.2f}".format),
        evaluations_title: mean_evaluations.to_string(float_format="{:.0f}".format),
    }
    return "".join(f"{title}\n{body}\n\n" for title, body in sections.items())
