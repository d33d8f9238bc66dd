"""The robust population: the guesser, its sampler, and what a fit reports of it."""

from dataclasses import replace
from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import banditfit
from banditfit.data.trials import MISSED, Trials
from banditfit.evaluation.comparison import cross_validate
from banditfit.inference.hierarchical.gibbs.guessing_update import (
    draw_guessing_noise,
    update_guessing,
)
from banditfit.inference.hierarchical.guessing import GuessingRegression
from banditfit.inference.hierarchical.weight_prior import build_weight_prior
from banditfit.models.catalog import load_model
from banditfit.models.guesser import Guesser, find_better_options
from banditfit.models.priors import Prior
from banditfit.support.errors import InputError


def build_guesser(trials, model="delta", better_options=()):
    is_better = np.isin(np.arange(trials.arms), better_options)
    return Guesser(trials, load_model(model).get_observation(), is_better)


def build_trials(choices, arm_count, **columns):
    """`choices` has a row for each subject."""
    choices = np.array(choices)
    subject = np.repeat(np.arange(len(choices)), choices.shape[1])
    zeros = np.zeros_like(subject)
    ids = tuple(map(str, range(len(choices))))
    return Trials(subject, zeros, zeros, choices.ravel(), 1.0 * zeros, arm_count, ids, 0.0, columns)


def simulate_sample(rng, learner_count=36, random_count=2, one_key_count=2, trial_count=100):
    """Return a table whose last subjects choose at random, and then those who press one key."""
    count = learner_count + random_count + one_key_count
    alpha = special.expit(rng.normal(-0.3, 0.5, count))
    beta = np.exp(rng.normal(np.log(6), 0.25, count))
    table = banditfit.simulate(
        {"alpha": alpha, "beta": beta}, "delta", task="reversal", trials=trial_count
    )
    index = pd.factorize(table["subject"])[0]
    first, second = sorted(table["choice"].unique())
    is_guesser = index >= learner_count
    table.loc[is_guesser, "choice"] = rng.choice([first, second], is_guesser.sum())
    table.loc[index >= learner_count + random_count, "choice"] = first
    rewards = rng.permutation(table["reward"].to_numpy())
    table.loc[is_guesser, "reward"] = rewards[is_guesser]
    table["group"] = np.where(index % 2 | is_guesser, "patient", "control")
    table["score"] = (rng.normal(size=count) + 2 * (np.arange(count) >= learner_count))[index]
    return table[["subject", "trial", "choice", "reward", "group", "score"]]


def test_the_guessers_likelihood_matches_numerical_integration():
    guesser = build_guesser(build_trials([[0, 0, 1, 0, MISSED, 0, 0]], 2))
    with_preferences, _ = integrate.quad(lambda p: p**5 * (1 - p), 0, 1)
    assert np.exp(guesser.log_likelihood[0]) == pytest.approx((0.5**6 + with_preferences) / 2)


@pytest.mark.parametrize("better_options", [[], [1], [0, 2]])
def test_the_guessers_likelihood_sums_to_one_with_changing_offers(better_options):
    offered = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1], [1, 1, 1]], bool)
    sequences = list(product(*map(np.flatnonzero, offered)))
    trials = build_trials(sequences, 3, offered=np.tile(offered, (len(sequences), 1)))
    assert np.exp(
        build_guesser(trials, "delta", better_options).log_likelihood
    ).sum() == pytest.approx(1)


def test_the_guessers_likelihood_sums_to_one_over_two_stages():
    sequences = np.array(list(product(range(2), repeat=6)))
    trials = build_trials(sequences[:, :3], 2, choice2=sequences[:, 3:].ravel())
    guesser = build_guesser(trials, "two_step")
    assert np.exp(guesser.log_likelihood).sum() == pytest.approx(1)


def test_simulated_guesses_follow_the_posterior_predictive_distribution():
    subject_count = 20_000
    guesser = build_guesser(build_trials([[0, 0, 0, 0]] * subject_count, 2))
    is_guessing = np.arange(subject_count) > 0
    choices = guesser.draw_choices(is_guessing, np.random.default_rng(0))["choice"]
    preference_probability = (1 / 5) / (1 / 5 + 1 / 16)
    expected = preference_probability / 6 + (1 - preference_probability) / 2
    assert np.all(choices[:4] == MISSED)
    assert choices[4:].mean() == pytest.approx(expected, abs=0.01)


def test_a_guesser_does_not_prefer_the_better_option():
    guesser = build_guesser(build_trials([[0, 0, 1, 0]] * 20_000, 2), better_options=[0])
    mass, moment = (integrate.quad(lambda p, k=k: 2 * p**k * (1 - p), 0, 0.5)[0] for k in (3, 4))
    assert np.exp(guesser.log_likelihood[0]) == pytest.approx((1 / 16 + mass) / 2)
    choices = guesser.draw_choices(np.ones(20_000, bool), np.random.default_rng(0))["choice"]
    assert (choices == 0).mean() == pytest.approx((1 / 32 + moment) / (1 / 16 + mass), abs=0.01)


@pytest.mark.parametrize(
    ("last_block_rate", "expected"), [(0.8, [True, False]), (0.2, [False] * 2)]
)
def test_an_option_is_better_only_if_it_never_reverses(last_block_rate, expected):
    rng = np.random.default_rng(0)
    choices = rng.integers(2, size=(20, 100))
    first_rate = np.repeat([0.8, last_block_rate], [80, 20])
    rewards = rng.random(choices.shape) < np.where(choices, 1 - first_rate, first_rate)
    trials = replace(build_trials(choices, 2), reward=1.0 * rewards.ravel())
    assert list(find_better_options(trials)) == expected


def test_the_guessing_update_matches_quadrature():
    log_ratios = np.array([-30.0, -3.0, -1.0, 0.0, 0.5, 2.0, 4.0, 30.0])  # guesser minus model
    score = np.linspace(-1.5, 1.5, 8)
    priors = [Prior.parse("normal(-1, 1.5)"), Prior.parse("student_t(5, 0, 1)")]
    guessing = GuessingRegression(
        np.stack([np.ones(8), score]), build_weight_prior(priors), log_ratios
    )
    noise = draw_guessing_noise(40_000, guessing, np.random.default_rng(0))

    def update_state(weights, noise):
        weights, is_guessing = update_guessing(guessing, weights, np.zeros(8), noise)
        return weights, (weights, is_guessing)

    _, (weights, is_guessing) = jax.lax.scan(update_state, np.zeros(2), noise)

    grid = np.stack(np.meshgrid(np.linspace(-8, 6, 300), np.linspace(-15, 25, 600)), axis=-1)
    rate = special.expit(grid[..., :1] + grid[..., 1:] * score)
    mixture = 1 - rate + rate * np.exp(log_ratios)
    density = mixture.prod(axis=-1) * stats.norm.pdf(grid[..., 0], -1, 1.5)
    density *= stats.t.pdf(grid[..., 1], 5)
    density /= density.sum()
    np.testing.assert_allclose(weights.mean(axis=0), np.tensordot(density, grid, 2), atol=0.04)
    expected = np.tensordot(density, rate * np.exp(log_ratios) / mixture, 2)
    np.testing.assert_allclose(is_guessing.mean(axis=0), expected, atol=0.012)


@pytest.fixture(scope="module")
def table():
    return simulate_sample(np.random.default_rng(0))


@pytest.fixture(scope="module")
def fit(table):
    return banditfit.fit(table, group="group", formula="~ score", verbose=False)


def test_guessers_are_found_and_get_no_estimates(fit):
    assert fit.converged
    learners = fit.subjects[:-4]
    guessers = fit.subjects[-4:]
    assert (learners["guessing_probability"] < 0.5).all()
    assert (guessers["guessing_probability"] > 0.9).all()
    assert guessers["flag"].str.startswith("guessing").all()
    assert guessers[["alpha", "beta", "beta_low", "log_likelihood"]].isna().all(axis=None)
    assert learners[["alpha", "beta", "beta_low", "log_likelihood"]].notna().all(axis=None)
    assert "Classed as guessing: 4 of 40 subjects" in str(fit)
    assert "guessing was above 0.5 for 4 subjects" in fit.methods


def test_guessers_affect_guessing_and_not_the_parameters(fit, table):
    learners = table[table["subject"].isin(fit.subjects["subject"][:-4])]
    reference = banditfit.fit(
        learners, group="group", formula="~ score", population="normal", verbose=False
    )
    assert "guessing_probability" not in reference.subjects
    assert fit.effects.set_index("parameter").loc["guessing", "low"] > 0
    for name in ("effects", "differences"):
        expected = getattr(reference, name)
        assert list(expected["parameter"]) == ["alpha", "beta"]
        gap = (getattr(fit, name)["mean"][:2] - expected["mean"]).abs()
        assert (gap < 0.2 * expected["sd"]).all()
    beta = fit.groups[fit.groups["parameter"] == "beta"]
    assert (beta["low"] < 6).all() and (beta["high"] > 6).all()
    assert (beta["population_sd"] < 0.5).all()


def test_the_checks_simulate_guessers_as_guessers(fit):
    simulated = fit.simulate(repeats=3)
    one_key = simulated[simulated["subject"] == fit.subjects["subject"].iloc[-1]]
    assert one_key["choice"].value_counts(normalize=True).max() > 0.9
    assert not fit.checks["missed"].any()


def test_cross_validation_predicts_guessers_as_guessers(table):
    estimator = banditfit.fit(table, "map", verbose=False, chains=2, draws=100, retries=0).estimator
    scores = cross_validate(estimator, "hierarchical")
    per_trial = scores["cv_log_likelihood"] / scores["cv_trials"]
    np.testing.assert_allclose(per_trial[-4:-2], -np.log(2), atol=0.03)
    assert (per_trial[-2:] > -0.03).all()


def test_the_normal_population_has_no_prior_on_guessing(table):
    with pytest.raises(InputError, match="no parameter 'guessing'"):
        banditfit.fit(table, population="normal", hyperpriors="guessing_mu=normal(0, 1)")


def test_the_summary_opens_with_a_high_rate_of_guessing():
    table = simulate_sample(np.random.default_rng(1), learner_count=28, random_count=10)
    first, *_ = banditfit.fit(table, verbose=False).list_findings()
    assert first.is_alarm
    assert first.text.startswith("Over a fifth of the subjects")
    assert "wrong model" in first.text


def test_a_sample_of_guessers_only_is_saved_without_estimates(tmp_path):
    table = simulate_sample(np.random.default_rng(1), 0, random_count=0, one_key_count=8)
    table.loc[table["trial"] % 17 == 0, "choice"] = table["choice"].max() + 1
    table["group"] = table["subject"] % 2
    fit = banditfit.fit(table, group="group", out=tmp_path, verbose=False)
    assert banditfit.load(tmp_path).subjects["alpha"].isna().all()
    assert "(8 of 8) are classed as guessing" in str(fit)


def test_the_summary_opens_with_most_subjects_at_chance():
    table = simulate_sample(np.random.default_rng(1), learner_count=4, random_count=34)
    first, *_ = banditfit.fit(table, "map", verbose=False).list_findings()
    assert first.is_alarm
    assert "no better than chance. A likely cause is the table" in first.text


@pytest.mark.slow
def test_nuts_samples_the_same_robust_posterior():
    """Sessions are short, so that membership is uncertain."""
    table = simulate_sample(np.random.default_rng(2), 10, 2, 1, trial_count=30)
    gibbs, nuts = (
        banditfit.fit(table, form=form, verbose=False) for form in ("adaptive", "noncentred")
    )
    assert gibbs.converged and nuts.converged
    probability = gibbs.subjects["guessing_probability"]
    assert probability.between(0.1, 0.9).any()
    np.testing.assert_allclose(nuts.subjects["guessing_probability"], probability, atol=0.07)
    gap = (gibbs.groups["mean"] - nuts.groups["mean"]).abs() / nuts.groups["sd"]
    assert gap.max() < 0.15
