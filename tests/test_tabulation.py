"""The sampler gives the exact posterior, with or without a tabulated likelihood."""

import numpy as np
import pytest
from helpers import compute_reference_log_likelihood, make_irregular_trials
from scipy import special, stats

from banditfit import Model, Parameter
from banditfit.inference.hierarchical import fit as hierarchical
from banditfit.inference.hierarchical import tabulation
from banditfit.inference.mcmc import resampling
from banditfit.inference.mcmc.resampling import UnevenWeightsError, resample_systematically
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.models.population import build_populations
from banditfit.tasks.testbed import Testbed

DELTA = load_model("delta")
# β is the square of `root`, or of twice a negative one: two modes, one half as wide as the other.
MIRRORED = Model(
    "mirrored",
    (Parameter("root", (-np.inf, np.inf), (-5, 5), "normal(0, 2)"),),
    logits=lambda p, state: (p["root"] * (1 + (p["root"] < 0))) ** 2 * state["value"],
    learn=lambda p, state, chosen, reward: {
        "value": state["value"] + 0.4 * chosen * (reward - state["value"])
    },
).agent


def make_mesh(parameter_count, subject_count):
    shape = parameter_count, subject_count
    return tabulation.Mesh(np.full(shape, 0.5), np.full(shape, 0.8), np.full(shape, 3.2))


def test_the_table_interpolates_the_likelihood_and_its_gradient():
    trials = make_irregular_trials(0, arms=3)
    table = tabulation.tabulate_likelihood(
        Likelihood(DELTA, trials), build_populations(DELTA), make_mesh(2, 4)
    )

    def compute_expected(latent):
        parameters = [{"alpha": special.expit(1.702 * a), "beta": np.exp(b)} for a, b in latent.T]
        return np.array(
            [compute_reference_log_likelihood(x, trials, i) for i, x in enumerate(parameters)]
        )

    for latent in np.random.default_rng(0).normal(size=(5, 2, 4)):
        values, gradients = table.compute_values_and_gradients(latent)
        np.testing.assert_allclose(values, compute_expected(latent), atol=1e-4)
        np.testing.assert_allclose(table(latent), values)
        for gradient, step in zip(gradients, 1e-5 * np.eye(2)[..., None], strict=True):
            difference = compute_expected(latent + step) - compute_expected(latent - step)
            np.testing.assert_allclose(gradient, difference / 2e-5, atol=1e-2)


def test_a_table_can_hold_positive_log_densities():
    mesh = make_mesh(1, 2)
    knots = mesh.compute_knots()[0].T
    table = tabulation.interpolate_table(mesh, [[50], [-50]] - 4 * knots**2)
    np.testing.assert_allclose(table(np.array([[0.3, -1.0]])), [50 - 0.36, -54], atol=1e-4)


def test_resampling_removes_a_known_bias_and_rejects_a_large_one():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 20_000))
    assert draws[resample_systematically(0.2 * draws, rng)].mean() == pytest.approx(0.2, abs=0.015)
    with pytest.raises(UnevenWeightsError):
        resample_systematically(draws, rng)


@pytest.mark.parametrize("likelihood_kind", ["tabulated", "inaccurate table", "exact"])
def test_two_modes_get_the_probabilities_that_quadrature_gives(likelihood_kind, monkeypatch):
    if likelihood_kind == "inaccurate table":
        monkeypatch.setattr(resampling, "MIN_EFFICIENCY", 2)
    if likelihood_kind == "exact":
        monkeypatch.setattr(tabulation, "MAX_TABULATED_PARAMETERS", 0)
    rng = np.random.default_rng(0)
    trials = Testbed(trials=300, volatility=1).simulate(MIRRORED, np.full((3, 1), 2.0), rng)
    hyperpriors = {"root_mu": "normal(1, 1)", "root_sigma": "lognormal(0.7, 0.2)"}
    hierarchy = hierarchical.fit_hierarchy(
        Likelihood(MIRRORED, trials), build_populations(MIRRORED, hyperpriors), rng
    )
    chains = hierarchy.chains

    positive_roots = np.linspace(1, 3, 41)
    log_likelihoods = [
        [
            compute_reference_log_likelihood({"alpha": 0.4, "beta": x**2}, trials, i)
            for x in positive_roots
        ]
        for i in range(3)
    ]
    roots = np.concatenate([-positive_roots / 2, positive_roots])
    likelihood = np.kron([0.5, 1], special.softmax(log_likelihoods, axis=1))
    z_scores = stats.norm.ppf(np.arange(0.5, 200) / 200)
    mu, sigma = (x.ravel() for x in np.meshgrid(1 + z_scores, np.exp(0.7 + 0.2 * z_scores)))
    prior = stats.norm.pdf(roots[:, None], mu, sigma)
    evidence = likelihood @ prior
    posterior = evidence.prod(axis=0) / evidence.prod(axis=0).sum()
    negative_probabilities = (likelihood * (roots < 0)) @ prior / evidence @ posterior

    assert (hierarchy.sampler_kind == "tabulated_gibbs") == (likelihood_kind == "tabulated")
    assert chains.diagnostics.passed and (negative_probabilities > 0.1).all()
    np.testing.assert_allclose(
        (chains.draws["theta"] < 0).mean(axis=(0, 1, 2)), negative_probabilities, atol=0.04
    )
    assert chains.draws["mu"].mean() == pytest.approx(mu @ posterior, abs=0.08)


@pytest.mark.slow
def test_many_short_sessions_get_the_same_posterior_with_and_without_a_table(monkeypatch):
    rng = np.random.default_rng(0)
    trials = Testbed(trials=10).simulate(DELTA, rng.uniform([0.1, 1], [0.9, 8], (100, 2)), rng)
    arguments = Likelihood(DELTA, trials), build_populations(DELTA), rng
    exact = hierarchical.fit_hierarchy(*arguments)
    monkeypatch.setattr(hierarchical, "_MAX_TABULATED_SUBJECTS_PER_TRIAL", np.inf)
    tabulated = hierarchical.fit_hierarchy(*arguments)
    assert (exact.sampler_kind, tabulated.sampler_kind) == ("gibbs", "tabulated_gibbs")
    for name in ("mu", "sigma"):
        expected, actual = (np.concatenate(x.chains.draws[name]) for x in (exact, tabulated))
        assert (np.abs(actual.mean(0) - expected.mean(0)) < 0.2 * actual.std(0)).all()
