"""The tables of the comparison of estimators. Unconverged fits are counted, and included."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.paper.design_matrix import list_parameter_names
from banditfit.study.scores import score_accuracy, summarise_mean

_GLOBAL_OPTIMUM_TOLERANCE = 1e-4


def score_recovery(fits: pd.DataFrame) -> dict[str, Any]:
    """Return the recovery scores of one parameter. Coverage is NaN if no fit has an interval.

    Subjects that are pooled in one fit have correlated errors, so standard errors are computed
    between samples.
    """
    is_covered = fits["true"].between(fits["low"], fits["high"])
    samples = fits.assign(
        coverage=is_covered if fits["low"].notna().any() else np.nan,
        bias=fits["estimate"] - fits["true"],
    ).groupby("sample")
    scores = score_accuracy(fits["true"], fits["estimate"], fits["sample"])
    for name in ("coverage", "stuck", "bias"):
        scores |= summarise_mean(name, samples[name].mean())
    # The median over samples excludes the time of compilation.
    median_time = samples.first(numeric_only=True).filter(["cpu_ms"]).median()
    return (
        {name: scores[name] for name in ("rmse", "spearman", "coverage", "stuck")}
        | scores
        | dict(median_time)
        | {"samples": samples.ngroups, "unconverged_samples": samples["unconverged"].any().sum()}
    )


def tabulate_recovery(paths: Sequence[FilePath], group_by: Sequence[str]) -> pd.DataFrame:
    """Return the recovery scores for each combination of the columns `group_by`."""
    return summarise_groups(concatenate_tables(paths), list(group_by), score_recovery)


def _score_truncation(fits: pd.DataFrame) -> dict[str, Any]:
    scores = summarise_mean("stuck", fits["stuck"])
    for name in list_parameter_names(fits):
        accuracy = score_accuracy(fits[f"{name}_true"], fits[name])
        scores |= {f"{name}_{key}": accuracy[key] for key in ("rmse", "rmse_mcse")}
    return scores | summarise_mean("missed_global", fits["gap"] > _GLOBAL_OPTIMUM_TOLERANCE)


def tabulate_truncation(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the fractions of fits at a bound and short of the global optimum, by method."""
    keys = ["constraint", "optimizer", "trials"]
    return summarise_groups(concatenate_tables(paths), keys, _score_truncation)


def _score_rejections(tests: pd.DataFrame) -> dict[str, Any]:
    true_sign = tests["planted"].iloc[0]
    has_true_sign = (true_sign == 0) | (np.sign(tests["difference"]) == true_sign)
    return (
        {"measure": "power" if true_sign else "false_positives"}
        | summarise_mean("rate", tests["significant"] & has_true_sign)
        | {"replicates": len(tests), "unconverged": tests["unconverged"].sum()}
    )


def tabulate_power(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return each test's rejection rate. A rejection with the wrong sign is not power."""
    keys = ["scenario", "parameter", "method", "test"]
    return summarise_groups(concatenate_tables(paths), keys, _score_rejections)
