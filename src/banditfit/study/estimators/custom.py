"""Applying a lab's own estimator to a cell, in the format of the comparison of estimators."""

import time
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from banditfit.study.cell import Cell
from banditfit.study.frames import FilePath
from banditfit.study.paper.design_matrix import list_parameter_names
from banditfit.support.errors import InputError

type SubjectEstimator = Callable[[pd.DataFrame, int], Mapping[str, float]]


def apply_estimator(
    trials_path: FilePath, cell_name: str, estimator: SubjectEstimator, method: str
) -> pd.DataFrame:
    """Return the estimates of `estimator` for each subject, labelled with `method`.

    `estimator` receives one subject's trials, without the true values, and the number of arms.
    It returns a value for each parameter. It may add a 95% interval as `NAME_low` and `NAME_high`,
    and the flags `stuck` and `unconverged`.
    """
    cell = Cell.parse(cell_name)
    table = pd.read_parquet(trials_path)
    names = list_parameter_names(table)
    true_columns = [f"{name}_true" for name in names]
    rows = []
    start_time = time.perf_counter()
    for subject, trials in table.groupby("subject"):
        estimates = estimator(trials.drop(columns=true_columns), cell.arms)
        for name in names:
            if not np.isfinite(estimates.get(name, np.nan)):
                raise InputError(
                    f"Estimator '{method}' returned no finite '{name}' for subject {subject} "
                    f"of cell {cell}."
                )
            rows.append(
                {
                    "sample": str(cell),
                    "trials": cell.trials,
                    "method": method,
                    "parameter": name,
                    "subject": subject,
                    "true": trials[f"{name}_true"].iloc[0],
                    "estimate": float(estimates[name]),
                    "low": float(estimates.get(f"{name}_low", np.nan)),
                    "high": float(estimates.get(f"{name}_high", np.nan)),
                    "stuck": bool(estimates.get("stuck", False)),
                    "unconverged": bool(estimates.get("unconverged", False)),
                }
            )
    milliseconds = 1000 * (time.perf_counter() - start_time)
    return pd.DataFrame(rows).assign(cpu_ms=milliseconds / table["subject"].nunique())
