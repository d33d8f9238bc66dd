"""Bayes factors against a point null, by the Savage-Dickey density ratio."""

import numpy as np
from scipy.special import ndtri

from banditfit.data.trials import Floats
from banditfit.inference.importance import compute_importance_ess, normalise_log_weights
from banditfit.models.priors import Prior

MAX_BAYES_FACTOR = 1000.0  # beyond it, the posterior density at 0 is an extrapolation
_BANDWIDTHS = 0.6 * 1.2 ** np.arange(30)  # in posterior sds
_MIN_WEIGHTED_FRACTION = 0.1  # the effective fraction of the draws under the kernel
_QUADRATURE_NODE_COUNT = 4096


def estimate_log_density_at_zero(draws: Floats) -> float:
    """Estimate it by local likelihood, with a quadratic log density (Hjort & Jones, 1996).

    Unlike a kernel estimate, that is unbiased for a normal posterior at any bandwidth, and it
    extends to a null in the tail.
    """
    draws = np.ravel(draws)
    for bandwidth in draws.std() * _BANDWIDTHS:
        log_kernels = -((draws / bandwidth) ** 2) / 2
        weights = normalise_log_weights(log_kernels)
        if compute_importance_ess(weights) >= _MIN_WEIGHTED_FRACTION * len(draws):
            break
    mean = weights @ draws
    variance = weights @ (draws - mean) ** 2
    log_mass = np.logaddexp.reduce(log_kernels) - np.log(len(draws))
    return float(log_mass - mean**2 / variance / 2 - np.log(2 * np.pi * variance) / 2)


def _compute_ratio(log_prior_density: float, draws: Floats) -> float:
    log_ratio = log_prior_density - estimate_log_density_at_zero(draws)
    return MAX_BAYES_FACTOR if log_ratio > np.log(MAX_BAYES_FACTOR) else float(np.exp(log_ratio))


def compute_effect_bayes_factor(draws: Floats, prior: Prior) -> float:
    """Return the evidence for an effect with `prior`, against an effect of exactly 0."""
    return _compute_ratio(float(prior.log_prob(0.0)), draws)


def compute_difference_bayes_factor(draws: Floats, prior: Prior) -> float:
    """Return the evidence for two means with independent `prior`s, against equal means.

    The prior density of their difference at 0 is the expectation of the prior's own density.
    """
    levels = (np.arange(_QUADRATURE_NODE_COUNT) + 0.5) / _QUADRATURE_NODE_COUNT
    density = np.exp(prior.log_prob(prior.compute_quantile(ndtri(levels)))).mean()
    return _compute_ratio(np.log(density), draws)
