"""Leave-one-subject-out expected log predictive density, by PSIS (Vehtari et al., 2017)."""

import numpy as np
from scipy.special import logsumexp

from banditfit.data.trials import Floats

MAX_PARETO_K = 0.7


def compute_loo_elpd(log_evidence: Floats) -> dict[str, Floats]:
    """Return each subject's elpd, its Monte Carlo standard error and its Pareto k.

    `log_evidence` (chains, draws, subjects) has the subjects' parameters integrated out, so only
    the population is reweighted, and one subject has little influence on it. Weights on a subject's
    own parameters would have to transform their posterior into their prior.
    """
    from arviz_stats.base import array_stats

    log_evidence_by_chain = np.moveaxis(log_evidence, 2, 0)
    values = log_evidence_by_chain.reshape(len(log_evidence_by_chain), -1)
    log_weights, pareto_k = array_stats.psislw(values)
    elpd = logsumexp(values + log_weights, axis=1)
    # The delta method, for a self-normalised estimate from correlated draws.
    influences = np.exp(log_weights) * np.expm1(values - elpd[:, None])
    ess = array_stats.ess(influences.reshape(log_evidence_by_chain.shape), method="mean")
    mcse = influences.std(axis=1) * values.shape[1] / np.sqrt(ess)
    return {"elpd_loo": elpd, "elpd_mcse": mcse, "pareto_k": pareto_k}
