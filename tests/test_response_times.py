"""`+ddm`, `+race` and a user's own measurement, from the likelihood to the public functions."""

import pickle
import runpy
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import KALMAN, ROOT
from scipy import stats

import banditfit
from banditfit import InputError
from banditfit.data.trials import MISSED, Trials
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.additions import apply_additions
from banditfit.models.catalog import load_model
from banditfit.tasks.catalog import load_task

DIFFUSION = {"alpha": 0.2, "beta": 3.0, "threshold": 1.8, "ndt": 0.4, "outlier_rate": 0.02}
RACE = DIFFUSION | {"beta": 1.5, "urgency": 1.5, "sum_weight": 0.4}
BETTER = ["A", "C", "E"]
OPTIONS = {"verbose": False, "initial_value": 0}


def repeat_parameters(model, values, subject_count):
    return np.tile([values[name] for name in model.names], (subject_count, 1))


def compute_race_log_likelihood(p, trials):
    """Replay one subject of `delta+perseveration+race` with a deadline, in NumPy and SciPy."""
    value = np.zeros(trials.arms)
    previous = MISSED
    total = 0.0
    for row, choice in enumerate(trials.choice):
        arms = np.flatnonzero(trials.columns["offered"][row])
        logit = p["beta"] * value + p["kappa"] * (np.arange(trials.arms) == previous)
        deadline = trials.columns["deadline"][row]
        time = (deadline if choice == MISSED else trials.columns["rt"][row]) - p["ndt"]
        likelihood = 1.0
        for arm in arms:
            others = arms[arms != arm]
            drift = p["urgency"] + logit[arm] - logit[others].mean()
            drift += p["sum_weight"] * (value[arm] + value[others].mean())
            wald = stats.invgauss(1 / (drift * p["threshold"]), scale=p["threshold"] ** 2)
            likelihood *= wald.pdf(time) if arm == choice else wald.sf(time)
        outlier = 0.2 if choice == MISSED else 1 / (1.25 * deadline * len(arms))
        total += np.log((1 - p["outlier_rate"]) * likelihood + p["outlier_rate"] * outlier)
        if choice != MISSED:
            value[choice] += p["alpha"] * (trials.reward[row] - value[choice])
            previous = choice
    return total


def test_race_matches_a_replay_with_varying_offers_outliers_and_timeouts():
    model = load_model("delta+perseveration+race")
    values = RACE | {"kappa": 0.3, "urgency": 2.0, "outlier_rate": 0.1}
    rng = np.random.default_rng(0)
    offered = rng.permuted(np.arange(5) < rng.integers(2, 5, (80, 1)), axis=1)
    zeros = np.zeros(80, int)
    columns = {"offered": offered, "rt": np.ones(80), "deadline": rng.uniform(1, 1.5, 80)}
    design = Trials(zeros, zeros, zeros, offered.argmax(axis=1), 1.0 * zeros, 5, ("1",), 0, columns)
    theta = repeat_parameters(model, values, 1)
    trials = Likelihood(model, design).simulate(theta, rng.random((80, 5)), rng)
    is_missed = trials.choice == MISSED
    assert is_missed.any() and (trials.columns["rt"] < values["ndt"]).any()
    assert offered[np.arange(80), trials.choice][~is_missed].all()
    np.testing.assert_array_equal(np.isnan(trials.columns["rt"]), is_missed)
    likelihood = Likelihood(model, trials)
    expected = compute_race_log_likelihood(values, trials)
    np.testing.assert_allclose(likelihood.evaluate(theta[:, None])[0, 0], expected, rtol=1e-10)
    replay = likelihood.replay(theta)
    np.testing.assert_allclose(likelihood.sum_by_subject(replay.log_likelihood), expected)
    np.testing.assert_allclose(np.exp(replay.log_probabilities).sum(axis=1), 1)
    # A trial that cross-validation holds out is not a timeout.
    is_late = np.arange(80) >= 40
    assert (Likelihood(model, trials.mask_trials(is_late)).is_scored == ~is_late).all()


def test_adjoint_gradient_matches_finite_differences_with_offers_and_timeouts():
    model = load_model("delta+ddm+saturation+threshold_value")
    theta = repeat_parameters(model, DIFFUSION | {"drift_max": 4.0, "threshold_slope": 0.5}, 12)
    rng = np.random.default_rng(0)
    trials = load_task("pairs", trials=20, deadline=2.0).simulate(model, theta, rng)
    assert "offered" in trials.columns and (trials.choice == MISSED).any()
    likelihood = Likelihood(model, trials).batch_subjects()
    assert likelihood.batches is not None
    evaluate = jax.jit(likelihood.compute_values_and_gradients)
    offset = 1e-6 * rng.normal(size=theta.T.shape)
    expected = (evaluate(theta.T + offset)[0] - evaluate(theta.T - offset)[0]) / 2
    np.testing.assert_allclose((evaluate(theta.T)[1] * offset).sum(axis=0), expected, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values", "deadline"),
    [
        ("delta+ddm+start_bias", DIFFUSION | {"start": 0.6, "outlier_rate": 0.1}, 1.5),
        ("delta+race", RACE | {"outlier_rate": 0.1}, 1.8),
    ],
)
def test_simulated_scores_have_mean_zero_and_the_fisher_covariance(name, values, deadline):
    """This fails unless simulation, likelihood, gradient and information describe one model."""
    model = load_model(name)
    theta = repeat_parameters(model, values, 2000)
    task = load_task("pairs", trials=20, deadline=deadline)
    likelihood = Likelihood(model, task.simulate(model, theta, np.random.default_rng(0)))
    scores = np.asarray(likelihood.batch_subjects().compute_values_and_gradients(theta.T)[1])
    information = likelihood.compute_information(theta).mean(axis=0)
    sds = np.sqrt(np.diag(information))
    np.testing.assert_allclose(scores.mean(axis=1) / sds * np.sqrt(2000), 0, atol=4)
    np.testing.assert_allclose((np.cov(scores) - information) / np.outer(sds, sds), 0, atol=0.15)


@pytest.mark.parametrize(
    ("name", "task_name"),
    [
        ("kalman+ucb+kernel+bias+ddm+saturation+threshold_trend+threshold_value", "pairs"),
        ("delta+counterfactual+race", "pairs"),
        ("gain_loss+race", "iowa"),
        ("igt_orl+race", "iowa"),
        ("rlwm+race", "rlwm"),
        (f"{KALMAN}+race", "testbed"),
    ],
)
def test_learners_compose_with_a_decision_process(name, task_name):
    model = load_model(name)
    rng = np.random.default_rng(0)
    task = load_task(task_name, trials=48)
    theta = task.draw_typical_parameters(model, 2, rng)
    likelihood = Likelihood(model, task.simulate(model, theta, rng))
    assert np.isfinite(likelihood.evaluate(theta[:, None])).all()
    assert np.nanstd(likelihood.trials.columns["rt"]) > 0


def test_a_timed_model_compares_by_value():
    name = "gain_loss+ddm+start_bias+threshold_trend"
    model = load_model(name)
    assert len({model, load_model(name), pickle.loads(pickle.dumps(model))}) == 1
    assert "xi" not in model.names


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two_step+ddm", "needs a response of one choice"),
        ("two_step+race", "needs a response of one choice"),
        ("gonogo+ddm", "no-go choice"),
        ("delta+ddm+race", "already has a parameter"),
        ("delta+ddm+lapse", "needs a response of one choice"),
        ("delta+race+start_bias", r"is a variant of \+ddm"),
    ],
)
def test_impossible_combinations_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_model(name)


def test_unsuitable_tables_and_learners_are_refused():
    with pytest.raises(InputError, match=r"Trial 1 of subject '1' has more than two.*\+race"):
        banditfit.simulate(DIFFUSION, "delta+ddm", arms=3)
    with pytest.raises(InputError, match="deadline must be"):
        banditfit.simulate({"alpha": 0.2, "beta": 3}, deadline=2)
    learner = replace(load_model("delta"), learn=lambda p, state, trial: (state, {}))
    model = apply_additions(learner, ["race"])
    with pytest.raises(InputError, match="--fix sum_weight=0"):
        banditfit.simulate(RACE, model)
    others = {name: value for name, value in RACE.items() if name != "sum_weight"}
    assert banditfit.simulate(others, model, fix="sum_weight=0")["rt"].notna().all()


@pytest.fixture(scope="module")
def timed_table():
    parameters = DIFFUSION | {"alpha": np.linspace(0.1, 0.3, 12), "outlier_rate": 0}
    return banditfit.simulate(parameters, task="timed_pairs", seed=1)


def test_a_timeout_needs_the_columns_that_the_policy_reads(timed_table):
    learner = replace(
        load_model("delta"),
        policy=lambda p, value, trial: p["beta"] * value * trial["stake"],
        needs=banditfit.Needs(numbers=("stake",)),
    )
    table = timed_table.assign(stake=1.0)
    table.loc[4, ["choice", "reward", "rt", "stake"]] = None
    with pytest.raises(InputError, match="Trial 5 of subject '1' was missed and has no 'stake'"):
        banditfit.log_likelihood(table, DIFFUSION, apply_additions(learner, ["ddm"]), deadline=20)


def test_outliers_do_not_bias_the_estimates(timed_table):
    rng = np.random.default_rng(0)
    table = timed_table.copy()
    kind = rng.choice(["fast", "slow", "regular"], len(table), p=[0.05, 0.05, 0.9])
    table["rt"] = table["rt"].mask(kind == "fast", rng.uniform(0.1, 0.3, len(table)))
    table["rt"] = table["rt"].mask(kind == "slow", rng.uniform(3, 8, len(table)))
    fit = banditfit.fit(table, "map", "delta+ddm", **OPTIONS)
    assert fit.converged
    names = ["alpha", "beta", "threshold", "ndt"]
    np.testing.assert_allclose(fit.subjects[names].mean(), pd.Series(DIFFUSION)[names], rtol=0.1)


@pytest.mark.parametrize("payoffs", ["resample", "none"])
def test_checks_pass_for_the_true_model_and_report_the_observed_quantiles(timed_table, payoffs):
    fit = banditfit.fit(timed_table, "map", "delta+ddm", payoffs=payoffs, **OPTIONS)
    checks = fit.checks.set_index(["check", "level", "quantile"]).sort_index()
    assert not checks["missed"].any()
    by_offer = timed_table.groupby("offered")["rt"].quantile([0.1, 0.5, 0.9])
    np.testing.assert_allclose(checks.loc["response time by condition", "observed"], by_offer)
    if payoffs == "resample":  # which shows that A, C and E are the better options
        median = checks.loc[("response time by accuracy", "better choices", 0.5), "observed"]
        np.testing.assert_allclose(median, timed_table.query("choice in @BETTER")["rt"].median())
    assert fit.trials["choice_probability"].between(0, 1).all()
    totals = fit.trials.groupby("subject")["response_log_likelihood"].sum()
    np.testing.assert_allclose(totals, fit.subjects["log_likelihood"])
    assert len(fit.plot_checks().axes) == 5


def test_checks_detect_times_that_the_model_cannot_produce(timed_table):
    table = timed_table.assign(rt=timed_table["rt"] * (1.6 - timed_table["trial"] / 240))
    fit = banditfit.fit(table, "map", "delta+ddm", **OPTIONS)
    assert "response time over learning" in " ".join(fit.record["failed_checks"])


def test_choices_alone_are_not_ranked_against_a_joint_model(timed_table):
    with pytest.raises(InputError, match="different responses"):
        banditfit.compare(timed_table, ["delta", "delta+ddm"], verbose=False)


def test_a_confidence_rating_is_simulated_scored_and_recovered():
    model = runpy.run_path(str(ROOT / "examples" / "confidence.py"))["model"]
    truth = {"alpha": [0.3] * 8, "beta": 4, "baseline": 55, "gain": 60, "rating_sd": 8}
    table = banditfit.simulate(truth, model, trials=200)
    table["confidence"] = table["confidence"].mask(table["trial"] % 4 == 0)
    fit = banditfit.fit(table, "map", model, **OPTIONS)
    estimates = fit.subjects.set_index("subject")
    np.testing.assert_allclose(estimates[model.names].mean(), pd.DataFrame(truth).mean(), 0.15)
    trials = fit.trials.join(estimates[model.names], on="subject")
    mean = trials["baseline"] + trials["gain"] * (trials["choice_probability"] - 0.5)
    rating_term = stats.norm.logpdf(trials["confidence"], mean, trials["rating_sd"])
    expected = np.log(trials["choice_probability"]) + np.nan_to_num(rating_term)
    np.testing.assert_allclose(trials["response_log_likelihood"], expected)
    expected_errors = estimates["rating_sd"] / np.sqrt(2 * 150)
    np.testing.assert_allclose(estimates["rating_sd_sd"], expected_errors, rtol=0.1)
    assert "confidence by accuracy" in set(fit.checks["check"])
    assert not fit.checks["missed"].any()
