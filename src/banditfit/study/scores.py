"""Scores of parameter recovery, with Monte Carlo standard errors."""

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats

TIE_DECIMALS = 6  # estimates at the same bound rank as ties, whatever the optimiser's tolerance


def summarise_mean(name: str, values: Floats | pd.Series) -> dict[str, float]:
    """Return the mean of `values` under `name`, and its standard error under `name_mcse`."""
    values = pd.Series(values, dtype=float)
    return {name: values.mean(skipna=False), f"{name}_mcse": values.sem(skipna=False)}


def compute_spearman(first: pd.Series, second: pd.Series) -> float:
    """Return Spearman's rank correlation, or NaN if either series is constant."""
    first_ranks = first.rank()
    second_ranks = second.rank()
    if min(first_ranks.nunique(), second_ranks.nunique()) <= 1:
        return np.nan
    return first_ranks.corr(second_ranks)


def score_accuracy(
    true: pd.Series, estimated: pd.Series, sample_labels: pd.Series | None = None
) -> dict[str, float]:
    """Return the RMSE and Spearman's correlation, with delta-method and Bonett-Wright errors.

    Estimates with equal `sample_labels` may have correlated errors.
    """
    squared_errors = (estimated - true) ** 2
    rmse = np.sqrt(squared_errors.mean(skipna=False))
    if sample_labels is not None:
        squared_errors = squared_errors.groupby(sample_labels).mean()
    spearman = compute_spearman(true, estimated.round(TIE_DECIMALS))
    return {
        "rmse": rmse,
        "rmse_mcse": squared_errors.sem() / (2 * rmse),
        "spearman": spearman,
        "spearman_mcse": (1 - spearman**2) * np.sqrt((1 + spearman**2 / 2) / (len(true) - 3)),
    }
