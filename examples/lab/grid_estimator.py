"""A lab's own estimator: the posterior median of the delta rule on a grid, under flat priors."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax


def estimate_subject(trials: pd.DataFrame, arm_count: int, max_beta: float) -> dict[str, float]:
    """Return the median and the 95% interval of alpha and beta, from one subject's trials."""
    alpha = np.linspace(0.01, 0.99, 50)
    beta = np.linspace(0, max_beta, 60)
    log_likelihood = np.zeros((len(alpha), len(beta)))
    values = np.zeros((trials["context"].max(), arm_count, len(alpha)))
    for trial in trials.itertuples():
        context_values = values[trial.context - 1]
        chosen = trial.choice - 1
        log_likelihood += log_softmax(context_values[:, :, None] * beta, axis=0)[chosen]
        context_values[chosen] += alpha * (trial.reward - context_values[chosen])
    posterior = softmax(log_likelihood)
    estimates = {}
    for name, grid, other_axis in [("alpha", alpha, 1), ("beta", beta, 0)]:
        indices = np.searchsorted(posterior.sum(other_axis).cumsum(), [0.5, 0.025, 0.975])
        estimates |= dict(zip([name, f"{name}_low", f"{name}_high"], grid[indices], strict=True))
    return estimates
