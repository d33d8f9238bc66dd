"""The diffusion and the race, against quadrature, SciPy and 60-digit reference values."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.integrate import cumulative_simpson

from banditfit.models.observations.outliers import mix_outliers
from banditfit.models.observations.softplus import compute_softplus
from banditfit.models.observations.wald import WaldRace, compute_wald_survival
from banditfit.models.observations.wiener import WienerProcess

LOG_TIMES = np.linspace(-14, 5, 4001)
TIMES = np.exp(LOG_TIMES)


def make_diffusion(separation, drift, start):
    start = None if start is None else np.array([start])
    return WienerProcess(np.array([separation]), np.array([drift]), start), 2


def make_race(threshold, *drifts):
    race = WaldRace(np.array([threshold]), list(np.array(drifts)[:, None]), [True] * len(drifts))
    return race, len(drifts)


PROCESSES = {
    "centred": make_diffusion(1.8, 1.2, None),
    "no drift": make_diffusion(1.0, 0.0, None),
    "biased against the drift": make_diffusion(2.5, -2.0, 0.85),
    "near the lower bound": make_diffusion(0.8, 6.0, 0.1),
    "race of two": make_race(1.7, 2.5, 1.0),
    "race of four with a negative drift": make_race(1.2, 3.0, -0.8, 0.0, 1.5),
}


@cache
def integrate_densities(name):
    """Return the (options, times) probabilities of having decided for each option."""
    process, option_count = PROCESSES[name]
    compute_density = jax.jit(lambda time, option: process.compute_density(time, option).value)
    densities = [compute_density(TIMES, option) for option in range(option_count)]
    return cumulative_simpson(TIMES * np.array(densities), x=LOG_TIMES, initial=0)


def evaluate_with_gradients(function, *columns):
    values, pullback = jax.vjp(jax.jit(function), *(column.to_numpy() for column in columns))
    return values, np.array(pullback(jnp.ones_like(values)))


@pytest.mark.parametrize("is_centred", [False, True])
def test_wiener_density_matches_mpmath(reference_directory, is_centred):
    table = pd.read_csv(reference_directory / "reference/response-times/wiener_density.csv")
    table = table[table["w"] == 0.5] if is_centred else table

    def compute_log_density(time, separation, drift, start):
        process = WienerProcess(separation, drift, None if is_centred else start)
        return process.compute_density(time, 0).log

    values, gradients = evaluate_with_gradients(
        compute_log_density, table["rt"] - table["ndt"], table["a"], table["v"], table["w"]
    )
    np.testing.assert_allclose(values, table["mpmath"], rtol=1e-12, atol=1e-9)
    assert np.isfinite(gradients).all()


def test_wiener_survival_matches_mpmath(reference_directory):
    table = pd.read_csv(reference_directory / "reference/response-times/wiener_survival.csv")
    values, gradients = evaluate_with_gradients(
        lambda time, *parameters: WienerProcess(*parameters).compute_survival(time).log,
        *(table[name] for name in ("decision_time", "a", "v", "w")),
    )
    np.testing.assert_allclose(values, table["log_survival"], rtol=0, atol=1e-9)
    assert np.isfinite(gradients).all()


def test_wiener_survival_declines_at_the_rate_of_the_densities():
    """This holds far into both tails, and on either side of each series' switch."""
    rng = np.random.default_rng(0)
    time = np.exp(rng.uniform(-5, 3, 2000))
    process = WienerProcess(*rng.uniform([[0.3], [-10], [0.02]], [[6], [10], [0.98]], (3, 2000)))
    compute_log_survival = jax.jit(lambda time: process.compute_survival(time).log)
    log_survival, slope = jax.jvp(compute_log_survival, (time,), (np.ones(2000),))
    hazard = sum(np.exp(process.compute_density(time, i).log - log_survival) for i in (0, 1))
    np.testing.assert_allclose(-slope, hazard, rtol=1e-8, atol=1e-10)


def test_wald_survival_matches_scipy_far_into_the_tail():
    rng = np.random.default_rng(0)
    time, threshold, drift = rng.uniform([[0.01], [0.2], [0.1]], [[20], [5], [12]], (3, 500))
    expected = stats.invgauss(1 / (drift * threshold), scale=threshold**2).logsf(time)
    assert expected.min() < -800
    actual = jax.jit(compute_wald_survival)(time, threshold, drift).log
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("quantity", ["density", "survival"])
@pytest.mark.parametrize("name", ["centred", "biased", "race"])
def test_first_and_second_derivatives_match_finite_differences(name, quantity):
    """The points cover both forms of each series, both signs of the drift, and no outliers."""
    rng = np.random.default_rng(0)
    points = rng.uniform([-4, 0.5, -6, 0.1, 0.01], [2, 4, 6, 0.9, 0.3], (300, 5)).T
    direction = rng.normal(size=points.shape)
    option, has_outliers = rng.integers(2, size=(2, 300))

    def compute_log_probability(points):
        log_time, threshold, drift, start, rate = points
        process = WienerProcess(threshold, drift, start if name == "biased" else None)
        if name == "race":
            process = WaldRace(threshold, [drift, 3 * start], [True, True])
        if quantity == "density":
            probability = process.compute_density(jnp.exp(log_time), option)
        else:
            probability = process.compute_survival(jnp.exp(log_time))
        return mix_outliers(*probability, start / 4, has_outliers * rate).log

    def compute_slope(points):
        return jax.jvp(compute_log_probability, (points,), (direction,))

    differentiate = jax.jit(lambda points: jax.jvp(compute_slope, (points,), (direction,)))
    step = 1e-6
    above, below = (np.array(differentiate(points + x * direction)[0]) for x in (step, -step))
    (_, slope), (_, curvature) = differentiate(points)
    np.testing.assert_allclose([slope, curvature], (above - below) / (2 * step), 1e-5, 1e-6)


def test_a_mixture_that_underflows_keeps_an_exact_value_and_gradient():
    evaluate = jax.value_and_grad(lambda x: mix_outliers(x[0], x[1], 0.0, x[2]).log)
    value, gradient = evaluate(np.array([-2000, 0.25, 0.2]))
    np.testing.assert_allclose(value, -2000 + np.log(0.25 * 0.8), rtol=1e-15)
    np.testing.assert_allclose(gradient, [1, 1 / 0.25, -1 / 0.8], rtol=1e-15)


def test_softplus_matches_numpy():
    x = np.linspace(-50, 50, 2001)
    values, slopes = jax.jvp(compute_softplus, (x,), (np.ones_like(x),))
    np.testing.assert_allclose(values, np.logaddexp(0, x), rtol=2e-15)
    np.testing.assert_allclose(slopes, special.expit(x), rtol=2e-15)


@pytest.mark.parametrize("name", PROCESSES)
def test_density_and_survival_sum_to_one(name):
    process = PROCESSES[name][0]
    masses = integrate_densities(name)
    survival = jax.jit(lambda time: process.compute_survival(time).value)(TIMES)
    np.testing.assert_allclose(masses.sum(axis=0) + survival, 1, rtol=0, atol=1e-8)
    probabilities = jax.jit(process.compute_option_probabilities)()
    np.testing.assert_allclose(probabilities[:, 0], masses[:, -1], rtol=1e-6)


@pytest.mark.parametrize("name", PROCESSES)
def test_samples_follow_the_density(name):
    process = PROCESSES[name][0]
    masses = integrate_densities(name)
    options, times = jax.jit(jax.vmap(process.sample))(jax.random.split(jax.random.key(0), 50_000))
    # The options' distribution functions, laid end to end, transform the samples to uniform ones.
    uniforms = np.append(0, np.cumsum(masses[:, -1]))[options]
    for option, mass in enumerate(masses):
        uniforms += np.where(options == option, np.interp(np.log(times), LOG_TIMES, mass), 0)
    assert stats.kstest(uniforms, "uniform").pvalue > 0.001
