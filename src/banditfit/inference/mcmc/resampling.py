"""Importance resampling of draws from a close approximation of the posterior."""

from collections.abc import Callable

import numpy as np

from banditfit.data.trials import Floats, Integers
from banditfit.inference.mcmc.chains import Columns, Resampler

# Weights this even are far from the heavy tails that make importance sampling unreliable.
MIN_EFFICIENCY = 0.95


class UnevenWeightsError(Exception):
    """The approximation is too inaccurate to be corrected by resampling."""


def resample_systematically(
    log_weights: Floats, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Return an index into (chains, draws) that keeps each draw in proportion to its weight.

    Draws stay in order, so R-hat and ESS describe the resampled chains.
    """
    weights = np.exp(log_weights - log_weights.max())
    if not weights.mean() ** 2 / (weights**2).mean() >= MIN_EFFICIENCY:
        raise UnevenWeightsError
    chain_count, draw_count = weights.shape
    cumulative_weights = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    quantiles = (np.arange(draw_count) + rng.random((chain_count, 1))) / draw_count
    indices = [np.searchsorted(*pair) for pair in zip(cumulative_weights, quantiles, strict=True)]
    return np.arange(chain_count)[:, None], np.minimum(indices, draw_count - 1)


def make_resampler(
    compute_log_weights: Callable[[Columns, Columns], Floats], rng: np.random.Generator
) -> Resampler:
    """`compute_log_weights` takes draws and statistics, and returns (chains, draws)."""
    return lambda draws, stats: resample_systematically(compute_log_weights(draws, stats), rng)
