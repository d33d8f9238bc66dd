"""Selecting the default estimator by its worst case over all populations and the power study."""

import numpy as np
import pandas as pd

from banditfit.study.estimators.power import SHRUNK_WELCH_TEST, SIGNIFICANCE_LEVEL
from banditfit.study.frames import FilePath


def tabulate_worst_cases(
    wrong_prior_path: FilePath, power_path: FilePath, populations_path: FilePath
) -> pd.DataFrame:
    """Return each candidate's worst ratio to the lowest RMSE, the highest power, and a 5% size."""
    wrong_prior = pd.read_csv(wrong_prior_path).rename(columns={"median_beta": "population"})
    errors = pd.concat([wrong_prior, pd.read_csv(populations_path)], ignore_index=True)
    min_rmse = errors.groupby(["population", "parameter"])["rmse"].transform("min")
    errors["ratio"] = errors["rmse"] / min_rmse
    tests = pd.read_csv(power_path)
    tests = tests[tests["test"] != SHRUNK_WELCH_TEST]
    max_power = tests.groupby(["scenario", "parameter"])["rate"].transform("max")
    tests["ratio"] = np.where(
        tests["measure"] == "power", max_power / tests["rate"], tests["rate"] / SIGNIFICANCE_LEVEL
    )
    ratios = tests.pivot_table("ratio", "method", "measure", "max").add_suffix("_ratio")
    ratios["error_ratio"] = errors.groupby("method")["ratio"].max()
    return ratios.assign(worst_ratio=ratios.max(axis=1)).sort_values("worst_ratio").reset_index()
