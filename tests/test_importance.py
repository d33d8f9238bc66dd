"""Adaptive importance sampling, against posteriors that have a closed form."""

import numpy as np
from scipy import special, stats

from banditfit.inference import importance
from banditfit.inference.compass_search import run_compass_search


def make_standard_normal_prior(subject_count, dimension):
    mean = np.zeros((subject_count, dimension))
    return importance.Normal(mean, np.tile(np.eye(dimension), (subject_count, 1, 1)))


def make_mixture_log_likelihood(centres, sd, weights):
    """Return a log likelihood whose posterior under a standard normal prior is this mixture."""

    def compute_log_likelihood(points):
        component_log_densities = stats.norm.logpdf(points[..., None, :], centres, sd).sum(axis=-1)
        log_posterior = special.logsumexp(component_log_densities, -1, weights)
        return log_posterior - stats.norm.logpdf(points).sum(axis=-1)

    return compute_log_likelihood


def test_compass_search_converges_to_the_nearest_mode():
    starts = np.random.default_rng(0).uniform(1, 5, (50, 3)) * np.repeat([[1], [-1]], 25, 0)
    optima, values = run_compass_search(lambda x: -((np.abs(x) - 2) ** 2).sum(axis=-1), starts)
    np.testing.assert_allclose(optima, 2 * np.sign(starts), atol=0.4)
    np.testing.assert_allclose(values, -((np.abs(optima) - 2) ** 2).sum(axis=1))


def test_distant_minor_mode_receives_its_posterior_mass():
    subject_count = 20
    dimension = 7
    sd = 0.15
    minor_mass = 0.07
    rng = np.random.default_rng(0)
    centres = np.zeros((2, dimension))
    centres[:, 0] = -1, 2
    log_likelihood = make_mixture_log_likelihood(centres, sd, [1 - minor_mass, minor_mass])
    prior = make_standard_normal_prior(subject_count, dimension)

    initial_mixture = importance.initialise_mixture(prior, rng)
    round_count = importance.get_initial_round_count(dimension)
    mixture, _ = importance.adapt_mixture(log_likelihood, initial_mixture, prior, round_count, rng)
    sample = importance.draw_importance_sample(log_likelihood, mixture, prior, 16_384, rng)
    weights = np.exp(sample.compute_log_weights(prior))
    np.testing.assert_allclose(weights.mean(axis=1), 1, atol=0.05)
    estimated_masses = (weights * (sample.points[..., 0] > 0)).mean(axis=1)
    assert estimated_masses.min() > minor_mass / 2
    np.testing.assert_allclose(estimated_masses.mean(), minor_mass, rtol=0.05)


def test_adaptation_keeps_the_component_on_a_minor_mode_when_it_finds_new_modes():
    subject_count = 10
    dimension = 5
    sd = 0.15
    rng = np.random.default_rng(0)
    centres = np.vstack([np.zeros(dimension), 1.5 * np.eye(dimension)[:3]])
    log_likelihood = make_mixture_log_likelihood(centres, sd, [0.79, 0.07, 0.07, 0.07])
    prior = make_standard_normal_prior(subject_count, dimension)

    # Five components cover the major mode, and one covers the first minor mode.
    initial_mixture = importance.Mixture(
        np.tile([0.19] * 5 + [0.05], (subject_count, 1)),
        importance.Normal(
            centres[[0] * 5 + [1]] + rng.normal(0, sd / 3, (subject_count, 6, dimension)),
            np.tile(sd**2 * np.eye(dimension), (subject_count, 6, 1, 1)),
        ),
    )
    mixture, _ = importance.adapt_mixture(log_likelihood, initial_mixture, prior, 1, rng)
    distances = np.linalg.norm(mixture.components.mean - centres[1], axis=2)
    assert (distances.min(axis=1) < 2 * sd).all()
