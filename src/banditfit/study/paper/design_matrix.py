"""The response and the predictors of the paper's regression."""

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats


def list_parameter_names(estimates: pd.DataFrame) -> list[str]:
    """Return the names for which `estimates` has a `NAME_true` column."""
    return [column.removesuffix("_true") for column in estimates if column.endswith("_true")]


def standardise_columns(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def get_true_and_estimated(estimates: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return the true and the estimated values, each as (fits, parameters)."""
    names = list_parameter_names(estimates)
    return estimates[[f"{name}_true" for name in names]].to_numpy(), estimates[names].to_numpy()


def compute_log_error(estimates: pd.DataFrame) -> Floats:
    """Return the log distance between true values and estimates, each z-scored separately."""
    true, estimated = get_true_and_estimated(estimates)
    errors = standardise_columns(estimated) - standardise_columns(true)
    return np.log(np.linalg.norm(errors, axis=1))


def build_design_matrix(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return z-scored covariates and 0/1 method terms. A factor with one level is omitted."""
    covariates = estimates.assign(noise_free=estimates["reward"] == "noisefree")[
        ["trials", "contexts", "arms", "noise_free", "volatility"]
    ].astype(float)
    covariate_terms = {
        name: standardise_columns(values.to_numpy())
        for name, values in covariates.items()
        if values.nunique() > 1
    }
    is_pattern_search = (estimates["optimizer"] == "pattern_search").to_numpy(float)
    is_bound = (estimates["constraint"] == "bound").to_numpy(float)
    method_terms = {
        "pattern_search": is_pattern_search,
        "bound": is_bound,
        "bound_x_pattern_search": is_bound * is_pattern_search,
    }
    return pd.DataFrame({"intercept": 1.0} | covariate_terms | method_terms)
