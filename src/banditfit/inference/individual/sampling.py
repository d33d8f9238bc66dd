"""Per-subject posteriors by importance sampling, for models with over two parameters.

Sampling is in the priors' normal scores, where every prior is N(0, 1).
"""

from functools import partial

import numpy as np

from banditfit.data.trials import Floats
from banditfit.inference import importance
from banditfit.inference.estimates import INTERVAL_QUANTILES, Estimates
from banditfit.inference.importance import Normal, take_subject_rows
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.likelihood import Likelihood, split_subjects
from banditfit.models.priors import MAX_Z_SCORE
from banditfit.support.progress import track_progress

MIN_ESS = 1000  # of the importance weights, so that no weight exceeds about 3%
_SCORE_GRID = np.linspace(-1, 1, 37_001) * MAX_Z_SCORE  # relative interpolation error: 1e-6


def _summarise_weighted_draws(theta: Floats, weights: Floats) -> Floats:
    """Return the stacked mean, sd and interval limits of `theta` (subjects, draws, parameters)."""
    mean = np.vecmat(weights, theta)
    sd = np.sqrt(np.vecmat(weights, (theta - mean[:, None]) ** 2))
    broadcast_weights = np.broadcast_to(weights[..., None], theta.shape)
    low, high = np.quantile(
        theta, INTERVAL_QUANTILES, 1, weights=broadcast_weights, method="inverted_cdf"
    )
    return np.stack([mean, sd, low, high])


def sample_subject_posteriors(
    likelihood: Likelihood, sampler: SamplerConfig, rng: np.random.Generator
) -> Estimates:
    """Return posterior means, sds and equal-tailed intervals under the model's priors.

    A subject whose ESS is below `MIN_ESS` is resampled up to `sampler.retries` times, each time
    with a readapted proposal and twice the draws.
    """
    quantiles = [
        parameter.prior.compute_quantile(_SCORE_GRID) for parameter in likelihood.model.parameters
    ]
    subject_count = len(likelihood)
    dimension = len(quantiles)

    def to_parameters(scores: Floats) -> Floats:
        columns = [np.interp(scores[..., i], _SCORE_GRID, quantiles[i]) for i in range(dimension)]
        return np.stack(columns, axis=-1)

    def compute_log_likelihood(subject_indices: np.ndarray, scores: Floats) -> Floats:
        return likelihood.select_subjects(subject_indices).evaluate(to_parameters(scores))

    covariances = np.tile(np.eye(dimension), (subject_count, 1, 1))
    prior = Normal(np.zeros((subject_count, dimension)), covariances)
    mixture = importance.initialise_mixture(prior, rng)
    round_count = importance.get_initial_round_count(dimension)
    summaries = np.empty((4, subject_count, dimension))
    ess = np.zeros(subject_count)
    for attempt in range(sampler.retries + 1):
        draw_count = sampler.chains * sampler.draws * 2**attempt
        batches = split_subjects(np.flatnonzero(~(ess >= MIN_ESS)), max(draw_count, 2048))
        for batch in track_progress(batches, "Sampling", len(batches)):
            log_likelihood = partial(compute_log_likelihood, batch)
            batch_prior = take_subject_rows(prior, batch)
            batch_mixture, _ = importance.adapt_mixture(
                log_likelihood, take_subject_rows(mixture, batch), batch_prior, round_count, rng
            )
            importance.assign_subject_mixtures(mixture, batch, batch_mixture)
            sample = importance.draw_importance_sample(
                log_likelihood, batch_mixture, batch_prior, draw_count, rng
            )
            weights = importance.normalise_log_weights(sample.compute_log_weights(batch_prior))
            summaries[:, batch] = _summarise_weighted_draws(to_parameters(sample.points), weights)
            ess[batch] = importance.compute_importance_ess(weights)
    mean, sd, low, high = summaries
    return Estimates(mean, sd, low, high, ~(ess >= MIN_ESS), None, {"min_ess": ess})
