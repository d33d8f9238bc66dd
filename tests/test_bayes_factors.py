"""Bayes factors, Student's t priors and prior sensitivity, against closed forms and quadrature."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from simulated import constrain_rate, simulate_sessions

import banditfit
from banditfit.inference.hierarchical import bayes_factors
from banditfit.inference.hierarchical.sensitivity import MAX_SENSITIVITY, PowerScaling
from banditfit.models.priors import Prior


def make_quantile_draws(distribution, count=4000):
    return distribution.ppf((np.arange(count) + 0.5) / count)


@pytest.mark.parametrize(
    "posterior",
    [
        stats.norm(0.3, 0.2),
        stats.norm(-0.7, 0.2),
        stats.skewnorm(2, 0.05, 0.3),
        stats.t(8, 0.3, 0.2),
    ],
)
def test_the_density_at_zero_matches_scipy(posterior):
    log_density = bayes_factors.estimate_log_density_at_zero(make_quantile_draws(posterior))
    assert log_density == pytest.approx(posterior.logpdf(0), abs=0.08)


def test_a_difference_has_the_prior_of_two_independent_means():
    draws = make_quantile_draws(stats.norm(0.2, 0.3))
    actual = bayes_factors.compute_difference_bayes_factor(draws, Prior.parse("normal(1, 2)"))
    expected = stats.norm.pdf(0, 0, 2 * np.sqrt(2)) / stats.norm.pdf(0, 0.2, 0.3)
    assert actual == pytest.approx(expected, rel=0.01)


def test_a_distant_null_gives_the_maximum_bayes_factor():
    draws = make_quantile_draws(stats.norm(50, 0.1))
    actual = bayes_factors.compute_effect_bayes_factor(draws, Prior.parse("normal(0, 1)"))
    assert actual == bayes_factors.MAX_BAYES_FACTOR


def test_students_t_matches_scipy_in_numpyro():
    prior = Prior.parse("Student-t(3, 0.5, 2)")
    assert str(prior) == "student_t(3, 0.5, 2)"
    actual = prior.build_numpyro_distribution().log_prob(jax.numpy.array(4.0))
    assert actual == pytest.approx(stats.t.logpdf(4, 3, 0.5, 2))


@pytest.mark.parametrize(
    ("observation", "prior_sd", "is_driven"), [(2.5, 1.0, True), (2.5, 10.0, False)]
)
def test_power_scaling_finds_a_conclusion_that_the_prior_drives(observation, prior_sd, is_driven):
    """With a unit error, the interval excludes 0 under a prior sd of √2, but not under 1."""
    variance = 1 / (1 + prior_sd**-2)
    draws = np.random.default_rng(0).normal(observation * variance, np.sqrt(variance), (4, 5000))
    scaling = PowerScaling(stats.norm.logpdf(draws, 0, prior_sd))
    assert scaling.changes_conclusion(draws) == is_driven
    assert (scaling.compute_sensitivity(draws) > MAX_SENSITIVITY) == is_driven


def compute_subject_likelihoods(table, latent_alphas, beta):
    """Return (subjects, nodes) likelihoods of the delta rule, relative to uniform choice."""
    choices, rewards = (
        table.pivot(index="subject", columns="trial")[x] for x in ("choice", "reward")
    )
    values = np.zeros((2, len(choices), len(latent_alphas)))
    likelihoods = np.ones_like(values[0])
    for trial in choices:
        is_chosen = (choices[trial].to_numpy() == np.array([[1], [2]]))[..., None]
        likelihoods *= 2 * (special.softmax(beta * values, axis=0) * is_chosen).sum(axis=0)
        errors = rewards[trial].to_numpy()[:, None] - values
        values += is_chosen * constrain_rate(latent_alphas) * errors
    return likelihoods


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    is_patient = np.arange(16) % 2
    sessions = pd.DataFrame(
        {
            "subject": np.arange(16),
            "group": np.where(is_patient, "patient", "control"),
            "score": stats.zscore(is_patient + rng.normal(size=16)),
            "alpha": constrain_rate(rng.normal(0.5 * is_patient - 0.5, 0.4)),
            "beta": 5.0,
        }
    )
    return simulate_sessions(sessions, seed=0, trial_count=40)


NODES = np.linspace(-8, 8, 801)
MEANS = np.linspace(-4, 4, 81)
SDS = np.linspace(0.05, 3.95, 40)
OPTIONS = {"fix": "beta=5", "initial_value": 0, "population": "normal", "verbose": False}
HYPERPRIORS = "alpha_mu=normal(0, 1); alpha_sigma=halfnormal(1)"


KERNEL = stats.norm.pdf(NODES, MEANS[:, None, None], SDS[:, None]) * (NODES[1] - NODES[0])


def integrate_subjects(likelihoods, offsets):
    """Return the (means, sds) likelihood of all subjects, whose means are shifted by `offsets`."""
    shifted = [np.interp(NODES + x, NODES, y) for x, y in zip(offsets, likelihoods, strict=True)]
    return (KERNEL @ np.transpose(shifted)).prod(axis=2)


@pytest.mark.parametrize(
    ("text", "prior"),
    [("normal(0, 1)", stats.norm()), ("student_t(3, 0, 0.3)", stats.t(3, 0, 0.3))],
)
def test_an_effects_bayes_factor_matches_quadrature(table, text, prior):
    likelihoods = compute_subject_likelihoods(table, NODES, 5.0)
    scores = table.groupby("subject")["score"].first().to_numpy()
    weights = np.outer(stats.norm.pdf(MEANS), stats.halfnorm.pdf(SDS))
    effects = np.linspace(-2, 2, 41)
    evidence = np.array(
        [(weights * integrate_subjects(likelihoods, x * scores)).sum() for x in effects]
    )
    expected = np.trapezoid(evidence * prior.pdf(effects), effects) / evidence[20]

    hyperpriors = f"{HYPERPRIORS}; alpha_effect={text}"
    fit = banditfit.fit(table, formula="~ score", hyperpriors=hyperpriors, **OPTIONS)
    assert fit.effects["bayes_factor"].item() == pytest.approx(expected, rel=0.1)
    assert fit.effects["prior"].item() == f"{text} for one sd"
    assert text in fit.methods


def test_a_differences_bayes_factor_matches_quadrature(table):
    likelihoods = compute_subject_likelihoods(table, NODES, 5.0)
    first, second = (
        integrate_subjects(likelihoods[start::2], np.zeros(8)) @ stats.halfnorm.pdf(SDS)
        for start in (0, 1)
    )
    prior = stats.norm.pdf(MEANS) / stats.norm.pdf(MEANS).sum()
    common_prior = prior**2 / (prior**2).sum()
    expected = (first @ prior) * (second @ prior) / ((first * second) @ common_prior)

    fit = banditfit.fit(table, group="group", hyperpriors=HYPERPRIORS, **OPTIONS)
    assert fit.differences["bayes_factor"].item() == pytest.approx(expected, rel=0.1)
