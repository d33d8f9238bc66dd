"""Diagnostics, links and the reference NUTS, against closed forms."""

import warnings
from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import compute_reference_log_likelihood
from numpyro.infer.util import potential_energy
from scipy import signal, special, stats

from banditfit.inference.hierarchical.reference_nuts import run_hierarchical_model
from banditfit.inference.mcmc.diagnostics import Diagnostics, compute_rhat_and_ess, diagnose_chains
from banditfit.inference.mcmc.nuts import Target, make_uniform_initializer, run_nuts
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.models.population import build_populations
from banditfit.support.runtime import map_in_parallel
from banditfit.tasks.testbed import Testbed


def test_diagnostics_match_the_closed_form_of_an_ar1_process():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4, 20_000, 3))
    draws = signal.lfilter([1], [1, -0.5], noise, axis=1)
    draws[..., 0] = noise[..., 0]
    draws[0, :, 2] += 1
    rhat, bulk_ess, tail_ess = compute_rhat_and_ess(draws)
    np.testing.assert_allclose(bulk_ess[:2], [80_000, 80_000 / 3], rtol=0.06)
    assert tail_ess[0] == pytest.approx(80_000, rel=0.06)
    assert rhat[:2].max() < 1.001 and rhat[2] > 1.05


@pytest.mark.parametrize(
    "failure",
    [
        {"divergences": 1},
        {"max_rhat": 1.02},
        {"max_rhat": np.nan},
        {"min_ess": 399},
        {"min_tail_ess": 99},
        {"min_bfmi": 0.2},
        {"saturated": 0.1},
    ],
)
def test_each_diagnostic_can_fail_a_fit(failure):
    passing = Diagnostics(0, 1.0, 1000, 1000, 1.0, 0.0)
    assert passing.passed and len(replace(passing, **failure).problems) == 1


def test_the_four_transforms_follow_the_range():
    model = load_model("two_rates+perseveration")
    x = np.linspace(-3, 3, 7)
    unit, shifted, positive, unbounded = build_populations(
        model, ranges={"alpha_neg": (0.2, 0.7)}, link="probit"
    )
    np.testing.assert_allclose(unit.constrain(x), special.ndtr(x))
    np.testing.assert_allclose(shifted.constrain(x), 0.2 + 0.5 * special.ndtr(x))
    np.testing.assert_allclose(positive.constrain(x), np.exp(x))
    np.testing.assert_allclose(unbounded.constrain(x), x)
    np.testing.assert_allclose(build_populations(model)[0].constrain(x), special.ndtr(x), atol=0.01)


@pytest.mark.parametrize("form", ["centred", "noncentred"])
def test_each_reference_form_has_the_documented_density(form):
    model = load_model("delta")
    rng = np.random.default_rng(0)
    trials = Testbed().simulate(model, rng.uniform([0.2, 2], [0.8, 6], (4, 2)), rng)
    priors = build_populations(model, link="probit")
    membership = np.repeat(np.eye(2), 2, axis=1)
    mu, log_sigma, z_scores = (rng.normal(0, 0.5, (2, count)) for count in (2, 2, 4))
    means = mu @ membership
    sds = np.exp(log_sigma) @ membership
    latent = means + sds * z_scores

    expected = stats.norm.logpdf(z_scores).sum() + log_sigma.sum()
    position = {"subjects": z_scores}
    if form == "centred":
        expected -= np.log(sds).sum()
        position = {"subjects": latent}
    for index, prior in enumerate(priors):
        position |= {f"{prior.name}_mu": mu[index], f"{prior.name}_sigma": log_sigma[index]}
        expected += stats.norm.logpdf(mu[index], *prior.mu.arguments).sum()
        expected += stats.halfnorm.logpdf(np.exp(log_sigma[index]), 0, *prior.sigma.arguments).sum()
    for subject, (alpha, beta) in enumerate(latent.T):
        parameters = {"alpha": special.ndtr(alpha), "beta": np.exp(beta)}
        expected += compute_reference_log_likelihood(parameters, trials, subject)

    arguments = priors, form, (Likelihood(model, trials).batch_subjects(), membership, None)
    energy = jax.jit(lambda x: potential_energy(run_hierarchical_model, arguments, {}, x))(position)
    assert -energy == pytest.approx(expected, abs=1e-7)


def test_one_trace_serves_all_chains_data_sets_and_threads():
    import numpyro

    traces = []

    def run_model(mean):
        traces.append(mean)
        numpyro.sample("x", numpyro.distributions.Normal(mean))

    def sample_mean(mean):
        chains = run_nuts(
            Target(run_model, reported=("x",)),
            np.float64(mean),
            make_uniform_initializer(x=()),
            SamplerConfig(),
            np.random.default_rng(0),
        )
        return chains.draws["x"].mean()

    sample_mean(0)
    count = len(traces)
    np.testing.assert_allclose(list(map_in_parallel(sample_mean, [5, -5])), [5, -5], atol=0.15)
    assert len(traces) == count < 12


def test_concurrent_diagnostics_leave_the_warning_filters_unchanged():
    draws = np.random.default_rng(0).normal(size=(4, 2000, 20))
    compute_rhat_and_ess(draws)  # importing ArviZ may add filters
    filters = list(warnings.filters)
    list(map_in_parallel(compute_rhat_and_ess, [draws] * 8))
    assert warnings.filters == filters


def test_energy_statistics_match_their_closed_form():
    # An AR(1) energy has a mean squared step of 2(1 - ρ) times its variance.
    rng = np.random.default_rng(0)
    energy = signal.lfilter([1], [1, -0.9], rng.normal(size=(2, 50_000)))
    never = np.zeros(energy.shape, bool)
    statistics = {"energy": energy, "diverging": never, "reached_max_treedepth": never}
    diagnostics, _ = diagnose_chains({"x": rng.normal(size=energy.shape)}, statistics)
    assert diagnostics.min_bfmi == pytest.approx(0.2, rel=0.06)
    assert diagnostics.problems == [f"E-BFMI {diagnostics.min_bfmi:.2f} < 0.3"]
