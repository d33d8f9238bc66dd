"""Evidence, elpd, selection and cross-validation, against quadrature, refits and SciPy."""

from itertools import pairwise

import arviz
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE
from scipy import optimize, stats
from scipy.special import betaln, expit, log_expit, logsumexp, ndtr

import banditfit
from banditfit.evaluation.elpd import compute_loo_elpd
from banditfit.evaluation.selection import compute_exceedance_probabilities, select_models

TABLE = pd.read_csv(EXAMPLE)
FIT_OPTIONS = {"initial_value": 0, "verbose": False}


def compute_trial_log_likelihoods(rows, alpha, beta):
    """Return each trial's log likelihood under the two-armed delta rule.

    `alpha` and `beta` may be arrays, which are broadcast.
    """
    values = [0 * alpha, 0 * alpha]
    log_likelihoods = []
    for arm, reward in zip(rows["choice"] - 1, rows["reward"], strict=True):
        log_likelihoods.append(log_expit(beta * (values[arm] - values[1 - arm])))
        values[arm] = values[arm] + alpha * (reward - values[arm])
    return np.array(log_likelihoods)


def compute_bin_probabilities(grid, posterior, name):
    """Return the population probability of each bin of `grid`, with shape (draws, bins)."""
    edges = np.append(grid, 2 * grid[-1] - grid[-2]) - (grid[1] - grid[0]) / 2
    mu = posterior[f"{name}_mu"].values.reshape(-1, 1)
    sigma = posterior[f"{name}_sigma"].values.reshape(-1, 1)
    return np.diff(ndtr((edges - mu) / sigma))


def integrate_log_evidence(rows, posterior):
    """Return one subject's log evidence for each posterior draw, by latent-scale quadrature."""
    alpha_grid = np.linspace(-5, 5, 301)
    beta_grid = np.linspace(-2, 5, 301)
    alpha = expit(1.702 * alpha_grid)[:, None]
    beta = np.exp(beta_grid)
    log_likelihood = compute_trial_log_likelihoods(rows, alpha, beta).sum(axis=0)
    scaled_likelihood = np.exp(log_likelihood - log_likelihood.max())
    alpha_weights = compute_bin_probabilities(alpha_grid, posterior, "alpha")
    beta_weights = compute_bin_probabilities(beta_grid, posterior, "beta")
    scaled_evidence = np.sum(alpha_weights @ scaled_likelihood * beta_weights, axis=1)
    log_evidence = log_likelihood.max() + np.log(scaled_evidence)
    counts = np.bincount(rows["choice"] - 1, minlength=2)
    guesser = np.logaddexp(-len(rows) * np.log(2), betaln(*counts + 1)) - np.log(2)
    log_odds = posterior["guessing_mu"].values.ravel()
    return np.logaddexp(log_expit(-log_odds) + log_evidence, log_expit(log_odds) + guesser)


def find_map_estimate(blocks):
    """Return the MAP estimate of (alpha, beta) for a list of blocks, found by SciPy."""

    def compute_objective(x):
        log_prior = stats.beta.logpdf(x[0], 1.1, 1.1) + stats.gamma.logpdf(x[1], 1.2, scale=5)
        return -log_prior - sum(compute_trial_log_likelihoods(rows, *x).sum() for rows in blocks)

    bounds = [(1e-6, 1 - 1e-6), (1e-6, 100)]
    tolerances = {"xatol": 1e-7, "fatol": 1e-10}
    result = optimize.minimize(
        compute_objective, [0.3, 3], method="Nelder-Mead", bounds=bounds, options=tolerances
    )
    return result.x


@pytest.fixture(scope="module")
def saved_comparison(tmp_path_factory):
    """A comparison of one model, and its output directory."""
    directory = tmp_path_factory.mktemp("comparison")
    return banditfit.compare(TABLE, ["delta"], out=directory, **FIT_OPTIONS), directory


def test_evidence_matches_quadrature(saved_comparison):
    comparison, _ = saved_comparison
    tree = comparison.fits["delta"].posterior
    log_evidence = tree.log_likelihood["choices"]
    draws = tree.posterior.to_dataset().sel(draw=log_evidence["draw"])
    for subject, rows in TABLE.query("subject % 3 == 1").groupby("subject"):
        expected = integrate_log_evidence(rows, draws)
        actual = log_evidence.sel(subject=str(subject)).values.ravel()
        assert abs(logsumexp(actual) - logsumexp(expected)) < 0.02
        assert np.abs(actual - expected).mean() < 0.02


def test_elpd_matches_arviz_and_the_comparison_reloads(saved_comparison):
    comparison, directory = saved_comparison
    loo = arviz.loo(comparison.fits["delta"].posterior, pointwise=True)
    np.testing.assert_allclose(comparison.subjects["elpd_loo"], loo.elpd_i, atol=0.01)
    # One outlying subject's k varies from 0.4 to 0.8 between seeds.
    assert comparison.subjects["pareto_k"].nlargest(2).iloc[1] < 0.7
    loaded = banditfit.load(directory).comparison
    pd.testing.assert_frame_equal(loaded.models, comparison.models)
    assert loaded.methods == comparison.methods and "Rigoux" in loaded.methods


def test_leave_one_out_matches_the_closed_form_for_a_normal_mean():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    mean_draws = rng.normal(y.mean(), 30**-0.5, (4, 500, 1))
    loo = compute_loo_elpd(stats.norm.logpdf(y, mean_draws))
    expected = stats.norm.logpdf(y, (y.sum() - y) / 29, (1 + 1 / 29) ** 0.5)
    assert (np.abs(loo["elpd_loo"] - expected) < 4 * loo["elpd_mcse"]).all()
    assert loo["elpd_mcse"].max() < 0.02


@pytest.mark.slow
def test_elpd_matches_exact_leave_one_subject_out_refits():
    table = TABLE.query("subject <= 20")
    loo = banditfit.compare(table, ["delta"], **FIT_OPTIONS).subjects.set_index("subject")
    z_scores = []
    for subject, rows in table.groupby("subject"):
        refit = banditfit.fit(table.drop(rows.index), seed=subject, **FIT_OPTIONS)
        draws = refit.posterior.posterior
        log_evidence = integrate_log_evidence(rows, draws)
        evidence = np.exp(log_evidence - log_evidence.max()).reshape(draws.sizes["chain"], -1)
        mcse = np.hypot(arviz.mcse(evidence) / evidence.mean(), loo["elpd_mcse"][subject])
        refit_elpd = np.log(evidence.mean()) + log_evidence.max()
        # 0.01 is the error of marginalising the subject's parameters, common to all draws.
        z_scores.append((loo["elpd_loo"][subject] - refit_elpd) / np.hypot(mcse, 0.01))
    assert np.abs(z_scores).max() < 3.5 and np.std(z_scores) < 1.5


def draw_importance_sample(fit, subject_index, subject, rng):
    """Draw latent points from a multivariate t fitted to one subject's posterior.

    Returns the points and their log ratios of likelihood to proposal density.
    """
    draws = fit.posterior.posterior
    populations = fit.hierarchy.populations
    grid = np.linspace(-15, 15, 30_001)
    latent_draws = [
        np.interp(draws[p.name].sel(subject=subject).values.ravel(), p.constrain(grid), grid)
        for p in populations
    ]
    proposal = stats.multivariate_t(
        np.mean(latent_draws, axis=1), np.cov(latent_draws), df=4, seed=rng
    )
    points = proposal.rvs(100_000)
    theta = np.column_stack([p.constrain(x) for p, x in zip(populations, points.T, strict=True)])
    likelihood = fit.estimator.likelihood.select_subjects([subject_index])
    log_likelihoods = likelihood.evaluate(theta[None])[0]
    log_ratios = log_likelihoods - proposal.logpdf(points)
    log_ratios[np.isnan(log_ratios)] = -np.inf  # exp overflows far in the tails
    return points, log_ratios


@pytest.mark.slow
def test_five_parameter_evidence_matches_a_large_importance_sample(reference_directory):
    fit = banditfit.fit(
        reference_directory / "data" / "guitartmasip2012.csv.gz",
        model="gonogo",
        population="normal",
        verbose=False,
    )
    log_evidence = fit.posterior.log_likelihood["choices"]
    assert (compute_loo_elpd(log_evidence.values)["pareto_k"] < 0.7).mean() >= 0.95

    def get_thinned_draws(suffix):
        draws = [fit.posterior.posterior[f"{name}_{suffix}"] for name in fit.parameter_names]
        return np.column_stack([x.sel(draw=log_evidence["draw"])[0] for x in draws])[::10]

    mu_draws = get_thinned_draws("mu")
    sigma_draws = get_thinned_draws("sigma")
    rng = np.random.default_rng(0)
    errors = []
    for index, subject in enumerate(log_evidence["subject"].values):
        points, log_ratios = draw_importance_sample(fit, index, subject, rng)
        expected = []
        for mu, sigma in zip(mu_draws, sigma_draws, strict=True):
            log_prior = stats.norm.logpdf(points, mu, sigma).sum(axis=1)
            expected.append(logsumexp(log_ratios + log_prior, b=1 / len(points)))
        errors.append(log_evidence.values[0, ::10, index] - np.array(expected))
    assert np.abs(errors).mean(axis=1).max() < 0.1


def test_model_selection_reproduces_the_reference_example(reference_directory):
    table = pd.read_csv(reference_directory / "reference" / "log_evidence.csv")
    selection = select_models(table.iloc[:, -3:].to_numpy())
    np.testing.assert_allclose(selection.concentration, [2.3564, 17.1524, 13.4912], atol=2e-3)
    assert selection.omnibus_risk == pytest.approx(0.024964, abs=1e-5)
    np.testing.assert_allclose(selection.pxp, [0.008, 0.738, 0.254], atol=1e-3)


def test_exceedance_matches_the_beta_distribution_and_monte_carlo():
    assert compute_exceedance_probabilities(np.array([7.5, 3.0]))[0] == pytest.approx(
        stats.beta.sf(0.5, 7.5, 3)
    )
    counts = np.array([1.2, 400, 380, 390])
    best_models = np.random.default_rng(0).dirichlet(counts, 100_000).argmax(axis=1)
    np.testing.assert_allclose(
        compute_exceedance_probabilities(counts), np.bincount(best_models) / 100_000, atol=0.005
    )
    np.testing.assert_allclose(select_models(np.zeros((40, 3))).pxp, 1 / 3)


@pytest.mark.slow
def test_model_selection_recovers_a_mixture_of_two_models():
    rng = np.random.default_rng(0)
    models = ["delta+perseveration", "delta+forgetting"]
    specific_parameters = [{"kappa": rng.normal(1.5, 0.3, 42)}, {"phi": rng.uniform(0.3, 0.6, 18)}]
    tables = []
    for index, subject_count in enumerate((42, 18)):
        common_parameters = {
            "alpha": rng.uniform(0.2, 0.6, subject_count),
            "beta": rng.uniform(3, 6, subject_count),
        }
        parameters = common_parameters | specific_parameters[index]
        table = banditfit.simulate(parameters, models[index], index, trials=300, volatility=1)
        tables.append(table.assign(subject=table["subject"] + 100 * index))
    comparison = banditfit.compare(pd.concat(tables), models, **FIT_OPTIONS)
    model_rows = comparison.models.set_index("model").loc[models]
    np.testing.assert_allclose(model_rows["frequency"], [0.7, 0.3], atol=0.1)
    assert model_rows["pxp"].iloc[0] > 0.8
    subject_rows = comparison.subjects.query(f"model == '{models[0]}'")
    assert ((subject_rows["probability"] > 0.5) == (subject_rows["subject"] < 100)).mean() > 0.85


def test_cross_validation_matches_scipy():
    table = TABLE.query("subject <= 2").assign(block=lambda t: (t["subject"] - 1) * (t.index // 25))
    comparison = banditfit.compare(table, ["delta"], evidence=False, block="block", **FIT_OPTIONS)

    # Subject 1 has one block, so each fold predicts later trials from earlier ones.
    rows = table.query("subject == 1")
    forward_score = 0
    for start, end in pairwise([50, 63, 75, 88, 100]):
        estimate = find_map_estimate([rows[:start]])
        forward_score += compute_trial_log_likelihoods(rows, *estimate)[start:end].sum()

    # Subject 2 has several blocks, so each fold holds out one.
    blocks = [block for _, block in table.query("subject == 2").groupby("block")]
    block_score = 0
    for index, block in enumerate(blocks):
        estimate = find_map_estimate(blocks[:index] + blocks[index + 1 :])
        block_score += compute_trial_log_likelihoods(block, *estimate).sum()

    scores = comparison.subjects
    np.testing.assert_allclose(scores["cv_log_likelihood"], [forward_score, block_score], atol=1e-3)
    assert scores["cv_trials"].tolist() == [50, 100]
