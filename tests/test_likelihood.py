"""The likelihood kernels, priors and testbed, against NumPy and SciPy."""

from functools import partial

import jax
import numpy as np
import pytest
from helpers import compute_reference_log_likelihood, make_irregular_trials
from scipy import stats

import banditfit
from banditfit.inference.point.objective import compute_prior_penalty
from banditfit.likelihood.batched import select_batched_subjects
from banditfit.likelihood.independent_arms import compute_independent_log_likelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.models.priors import Prior
from banditfit.tasks.testbed import Testbed

FULL_MODEL = "delta+two_rates+perseveration+forgetting+lapse"
MODELS = ["delta", "two_rates", "perseveration", "forgetting", "lapse", FULL_MODEL]


def draw_parameters(model, rng, *shape):
    return np.stack(
        [p.prior.compute_quantile(rng.normal(size=shape)) for p in model.parameters], axis=-1
    )


def compute_reference(model, theta, trials):
    """Return the NumPy log-likelihoods at (subjects, points, parameters) `theta`."""

    def evaluate(point, subject):
        return compute_reference_log_likelihood(
            dict(zip(model.names, point, strict=True)), trials, subject
        )

    return np.array(
        [[evaluate(x, subject) for x in points] for subject, points in enumerate(theta)]
    )


@pytest.mark.parametrize(
    ("name", "arms"), [*((name, 3) for name in MODELS), ("delta", 2), ("delta", 10)]
)
def test_log_likelihood_matches_numpy(name, arms):
    model = load_model(name)
    for seed in range(4):
        trials = make_irregular_trials(seed, arms)
        theta = draw_parameters(model, np.random.default_rng(seed), 4, 3)
        likelihood = Likelihood(model, trials)
        expected = compute_reference(model, theta, trials)
        np.testing.assert_allclose(likelihood.evaluate(theta), expected, rtol=0, atol=1e-9)
        replayed = np.nan_to_num(likelihood.replay(theta[:, 0]).log_likelihood)
        np.testing.assert_allclose(
            np.bincount(trials.subject, replayed), expected[:, 0], rtol=0, atol=1e-9
        )


def test_independent_arms_kernel_is_exact_or_falls_back():
    model = load_model("delta")
    trials = make_irregular_trials(1, 3)
    likelihood = Likelihood(model, trials)
    betas = np.geomspace(1, 3000, 32)
    theta = np.column_stack([np.resize([0.3, 1.0], 32), betas])
    expected = compute_reference(model, [theta] * 4, trials)
    rows = likelihood.layout.rows
    spans = likelihood.layout.spans
    values = np.asarray(
        compute_independent_log_likelihood(model, jax.numpy.array(theta.T), rows, spans[0])
    )
    assert np.isfinite(values[betas < 20]).all() and np.isnan(values[-1])
    np.testing.assert_allclose(
        values[np.isfinite(values)], expected[0][np.isfinite(values)], rtol=0, atol=1e-9
    )
    np.testing.assert_allclose(
        likelihood.evaluate(np.array([theta] * 4)), expected, rtol=0, atol=1e-9
    )


@pytest.mark.parametrize(("name", "is_batched"), [("delta", False), (FULL_MODEL, True)])
def test_gradients_match_finite_differences_of_numpy(name, is_batched):
    model = load_model(name)
    trials = make_irregular_trials(2, 2 if is_batched else 8, subjects=20)
    batched_likelihood = Likelihood(model, trials).batch_subjects()
    assert (batched_likelihood.batches is not None) == is_batched
    theta = draw_parameters(model, np.random.default_rng(0), 20)
    gradient = jax.jit(jax.grad(lambda x: batched_likelihood(x).sum()))(theta.T)
    above, below = (
        compute_reference(model, theta[:, None] + h * np.eye(len(model.names)), trials)
        for h in (1e-6, -1e-6)
    )
    np.testing.assert_allclose(gradient.T, (above - below) / 2e-6, rtol=1e-5, atol=1e-5)


def shift_by_covariate(coefficients, covariates):
    alpha, beta, slope = coefficients
    return jax.numpy.stack([alpha, beta + slope * covariates[0]])


@pytest.mark.parametrize("varies_in_episodes", [False, True])
def test_covariates_give_the_likelihood_of_each_trials_parameters(varies_in_episodes):
    """Subjects have unequal numbers of segments, because some lack a block or a context."""
    trials = make_irregular_trials(3, 2, subjects=20)
    rng = np.random.default_rng(0)
    covariate = trials.block + 0.5 * (trials.context == 1) + 0.1 * trials.subject
    covariate += varies_in_episodes * rng.random(len(covariate))
    likelihood = Likelihood(load_model("delta"), trials)
    batched = likelihood.batch_subjects(shift_by_covariate, covariate[:, None])
    assert (batched.batches.covariates is None) == varies_in_episodes

    def compute_expected(x):
        alpha, beta, slope = x[:, trials.subject]
        replay = likelihood.replay(np.column_stack([alpha, beta + slope * covariate]))
        return np.bincount(trials.subject, np.nan_to_num(replay.log_likelihood))

    x = rng.uniform(0.1, 0.9, (3, 20))
    steps = 1e-6 * np.eye(3)[..., None]
    slopes = np.array([compute_expected(x + h) - compute_expected(x - h) for h in steps]) / 2e-6
    indices = np.array([7, 0, 13])
    selected = select_batched_subjects(batched, indices)
    for subset, columns in [(batched, slice(None)), (selected, indices)]:
        values, gradients = jax.jit(type(subset).compute_values_and_gradients)(
            subset, x[:, columns]
        )
        np.testing.assert_allclose(values, compute_expected(x)[columns], rtol=0, atol=1e-9)
        np.testing.assert_allclose(gradients, slopes[:, columns], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Beta(1.1, 2)", stats.beta(1.1, 2)),
        ("gamma(1.2, 5)", stats.gamma(1.2, scale=5)),
        ("normal(-1, 2)", stats.norm(-1, 2)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
        ("half-normal(2)", stats.halfnorm(scale=2)),
        ("halfcauchy(3)", stats.halfcauchy(scale=3)),
        ("uniform(1, 3)", stats.uniform(1, 2)),
    ],
)
def test_priors_match_scipy(text, expected):
    prior = Prior.parse(text)
    scores = np.linspace(-3, 3, 7)
    values = prior.compute_quantile(scores)
    np.testing.assert_allclose(expected.cdf(values), stats.norm.cdf(scores))
    np.testing.assert_allclose(prior.compute_z_score(values), scores, atol=1e-9)
    np.testing.assert_allclose(
        prior.build_numpyro_distribution().log_prob(values), expected.logpdf(values)
    )


def test_penalty_is_infinite_outside_the_support():
    outside = np.array([[-0.1, 1.1, 0.5, 0.0], [1, 1, -1, 1]])
    assert np.isposinf(jax.jit(partial(compute_prior_penalty, load_model("delta")))(outside)).all()


def test_testbed_follows_the_paper():
    rng = np.random.default_rng(0)
    _, paths = Testbed(trials=100, volatility=0.01, noisy=False).draw_trials(200, rng)
    assert np.diff(paths.reshape(200, 100, 2), axis=1).std() == pytest.approx(0.01 / 10, rel=0.03)
    design, paths = Testbed(contexts=5, volatility=1, noisy=False).draw_trials(50, rng)
    assert (paths.min(), paths.max()) == (0.2, 0.8)
    assert stats.chisquare(np.bincount(design.context)).pvalue > 0.001
    _, paths = Testbed(noisy=False, shared_paths=True).draw_trials(3, rng)
    assert np.ptp(paths.reshape(3, -1), axis=0).max() == 0
    assert set(np.unique(Testbed().draw_trials(3, rng)[1])) == {0, 1}


def test_simulated_choices_follow_the_softmax():
    table = banditfit.simulate({"alpha": np.full(5000, 0.5), "beta": 2}, trials=2)
    first, second = (table[table["trial"] == trial].reset_index() for trial in (1, 2))
    repeated = (first["choice"] == second["choice"]).groupby(first["reward"]).mean()
    np.testing.assert_allclose(repeated, [0.5, 1 / (1 + np.exp(-1))], atol=0.03)
