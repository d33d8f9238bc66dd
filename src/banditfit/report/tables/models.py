"""Display tables of model comparison, model recovery and parameter recovery."""

from collections.abc import Sequence

import pandas as pd

from banditfit.report.precision import count_decimals, format_number, format_probability

_SUBJECT_SCORE_COLUMNS = {"elpd": "elpd_loo", "cv": "cv_log_likelihood"}


def _format_differences(models: pd.DataFrame, score: str) -> list[str]:
    """Return 'difference (standard error)' for each model, and '0' for the best."""
    rows = models[[f"{score}_difference", f"{score}_difference_se"]].to_numpy(float)
    return [
        f"{format_number(difference, 1)} ({format_number(error, 1)})" if difference else "0"
        for difference, error in rows
    ]


def format_ranking(models: pd.DataFrame) -> pd.DataFrame:
    """Return each model's scores. Log probabilities have one decimal place."""
    table = pd.DataFrame({"Model": models["model"]})
    if "elpd_loo" in models:
        table["ELPD"] = models["elpd_loo"].map(format_number, decimals=1)
        table["ELPD diff. (SE)"] = _format_differences(models, "elpd")
        table["Frequency"] = models["frequency"].map(format_number, decimals=2)
        table["PXP"] = models["pxp"].map(format_probability)
    table["CV diff. (SE)"] = _format_differences(models, "cv")
    table["AIC"] = models["aic"].map(format_number, decimals=1)
    table["BIC"] = models["bic"].map(format_number, decimals=1)
    return table


def format_subject_scores(
    subjects: pd.DataFrame, model_names: Sequence[str], score: str
) -> pd.DataFrame:
    """Return a row per subject, with each model's `score` minus that of the subject's best."""
    scores = subjects.pivot(index="subject", columns="model", values=_SUBJECT_SCORE_COLUMNS[score])
    scores = scores.loc[subjects["subject"].unique(), list(model_names)]
    differences = scores.sub(scores.max(axis=1), axis=0)
    columns = [
        scores.index.to_series(name="Subject"),
        subjects.groupby("subject", sort=False)["trials"].first().rename("Trials"),
        differences.map(format_number, decimals=1),
    ]
    failures = subjects[subjects["unconverged"].astype(bool)]
    if len(failures):
        failed_models = failures.groupby("subject")["model"].agg(", ".join)
        columns.append(failed_models.reindex(scores.index).rename("Not converged"))
    return pd.concat(columns, axis=1)


def format_recovery_scores(parameters: pd.DataFrame) -> pd.DataFrame:
    """Return each parameter's scores. Its RMSE sets the decimal places of its bias."""
    return pd.DataFrame(
        {
            "Model": row.model,
            "Parameter": row.parameter,
            "Rank correlation": format_number(row.spearman, 2),
            "RMSE": format_number(row.rmse, count_decimals(row.rmse)),
            "Bias": format_number(row.bias, count_decimals(row.rmse)),
            "Coverage": format_number(row.coverage, 2),
            "Simulations": row.simulations,
        }
        for row in parameters.itertuples()
    )


def format_confusion(confusion: pd.DataFrame, model_names: Sequence[str]) -> pd.DataFrame:
    """Return the share of each model's simulations that each of `model_names` fits best."""
    columns = [
        confusion["criterion"].str.upper().rename("Criterion"),
        confusion["simulated"].rename("Simulated"),
        confusion[list(model_names)].map(format_number, decimals=2),
    ]
    return pd.concat(columns, axis=1)
