"""Predictive checks and recovery, against pandas and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT
from scipy import stats
from scipy.special import expit

import banditfit
from banditfit import InputError
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading
from banditfit.data.trials import Trials
from banditfit.evaluation.checks import count_replicates
from banditfit.evaluation.resampling import Resampler, resample_states
from banditfit.models.checks.staying import summarise_staying_by_transition
from banditfit.models.checks.summary import CheckInputs
from banditfit.models.library.gonogo import summarise_go_rate
from banditfit.models.library.iowa import summarise_deck_shares
from banditfit.models.library.rlwm import summarise_accuracy

OPTIONS = {"initial_value": 0, "verbose": False}


def simulate_learners(schedule, seed=0, subject_count=24, kappa=0.0):
    """Simulate delta-rule learners on two arms, with (trials, 2) reward probabilities."""
    rng = np.random.default_rng(seed)
    subjects = np.arange(subject_count)
    alpha = rng.uniform(0.2, 0.6, subject_count)
    beta = rng.uniform(2, 6, subject_count)
    values = np.zeros((subject_count, 2))
    previous_sign = 0
    frames = []
    for trial, probabilities in enumerate(schedule):
        logit = beta * (values @ [-1, 1]) + kappa * previous_sign
        choice = (rng.random(subject_count) < expit(logit)).astype(int)
        payoffs = (rng.random((subject_count, 2)) < probabilities).astype(int)
        reward = payoffs[subjects, choice]
        previous_sign = 2 * choice - 1
        values[subjects, choice] += alpha * (reward - values[subjects, choice])
        design = {
            "subject": subjects,
            "trial": trial,
            "p1": probabilities[0],
            "p2": probabilities[1],
        }
        results = {"choice": choice + 1, "reward": reward, "r1": payoffs[:, 0], "r2": payoffs[:, 1]}
        frames.append(pd.DataFrame(design | results))
    return pd.concat(frames).sort_values(["subject", "trial"], ignore_index=True)


STATIONARY = np.tile([0.7, 0.3], (100, 1))
REVERSING = np.repeat([[0.8, 0.2], [0.2, 0.8]] * 2, 25, axis=0)
BASIC_COLUMNS = ["subject", "trial", "choice", "reward"]


def test_one_step_checks_are_the_mean_probability_of_staying():
    table = pd.read_csv(EXAMPLE)
    fit = banditfit.fit(table, "map", **OPTIONS)
    assert "one-step" in fit.record["checks"] and "one-step" in fit.methods
    previous = table.groupby("subject").shift()
    stay = np.where(
        previous["choice"] == 1, fit.trials["probability_1"], fit.trials["probability_2"]
    )
    by_reward = table.assign(stay=stay, stayed=table["choice"] == previous["choice"])
    by_reward = by_reward.assign(variance=stay * (1 - stay)).groupby(-previous["reward"])
    actual = fit.checks.query("check == 'staying'")
    np.testing.assert_allclose(actual["observed"], by_reward["stayed"].mean())
    np.testing.assert_array_equal(actual["choices"], by_reward.size())
    sd = (by_reward["variance"].sum() ** 0.5 / by_reward.size()).to_numpy()
    assert (
        abs(actual["predicted"].to_numpy() - by_reward["stay"].mean()) < 4 * sd / 200**0.5
    ).all()
    np.testing.assert_allclose(actual["high"] - actual["low"], 2 * 1.96 * sd, rtol=0.2)


@pytest.mark.parametrize(
    ("schedule", "payoffs"),
    [(STATIONARY, []), (REVERSING, ["r1", "r2"]), (REVERSING, ["p1", "p2"])],
)
def test_whole_sessions_match_an_independent_simulation(schedule, payoffs):
    table = simulate_learners(schedule)[BASIC_COLUMNS + payoffs]
    fit = banditfit.fit(table, "map", payoffs=payoffs, **OPTIONS)
    assert "whole session" in fit.record["checks"]

    rng = np.random.default_rng(1)
    copy_count = 200
    alpha = np.tile(fit.subjects["alpha"], copy_count)
    beta = np.tile(fit.subjects["beta"], copy_count)
    values = np.zeros((len(alpha), 2))
    subjects = np.arange(len(alpha))
    choices = []
    rewards = []
    for trial, probabilities in enumerate(schedule):
        choice = (rng.random(len(alpha)) < expit(beta * (values @ [-1, 1]))).astype(int)
        if "r1" in payoffs:
            probabilities = table.query(f"trial == {trial}")[payoffs].to_numpy()
        elif not payoffs:
            probabilities = table.groupby("choice")["reward"].mean().to_numpy()
        probabilities = np.tile(np.broadcast_to(probabilities, (24, 2)), (copy_count, 1))[
            subjects, choice
        ]
        reward = rng.random(len(alpha)) < probabilities
        values[subjects, choice] += alpha * (reward - values[subjects, choice])
        choices.append(choice)
        rewards.append(reward)
    stayed = np.diff(choices, axis=0) == 0
    is_win = np.array(rewards[:-1])
    checks = dict(list(fit.checks.groupby("check")))
    expected = [stayed[is_win].mean(), stayed[~is_win].mean()]
    np.testing.assert_allclose(checks["staying"]["predicted"], expected, atol=0.007)
    if "r1" not in payoffs:
        best = (np.array(choices) == schedule.argmax(axis=1)[:, None]).mean(axis=1)
        observed = (table["choice"].to_numpy().reshape(24, -1) - 1 == schedule.argmax(axis=1)).mean(
            0
        )
        ends = checks["learning"]["choices"].cumsum()[:-1] // 24
        for column, curve, atol in (("predicted", best, 0.015), ("observed", observed, 1e-12)):
            means = [part.mean() for part in np.split(curve, ends)]
            np.testing.assert_allclose(checks["learning"][column], means, atol=atol)


def test_intervals_are_calibrated_for_the_true_model():
    tables = (simulate_learners(REVERSING, seed)[[*BASIC_COLUMNS, "p1", "p2"]] for seed in range(8))
    fits = (banditfit.fit(table, "map", payoffs="p1,p2", **OPTIONS) for table in tables)
    checks = pd.concat(fit.checks for fit in fits)
    assert 0.8 < ((checks["observed"] - checks["predicted"]) / checks["sd"]).std() < 1.2
    assert checks["observed"].between(checks["low"], checks["high"]).mean() > 0.88
    assert checks["missed"].sum() <= 1


def test_report_starts_with_a_failed_check(tmp_path):
    table = simulate_learners(STATIONARY, kappa=1.5)[BASIC_COLUMNS]
    fit = banditfit.fit(table, "map", out=tmp_path, **OPTIONS)
    assert fit.list_findings()[0].is_alarm
    assert "the staying, after a loss" in repr(fit).splitlines()[1]
    page = (tmp_path / "report.html").read_text()
    assert page.index("delta misses") < page.index("Converged")
    assert not banditfit.fit(table, "map", "delta+perseveration", **OPTIONS).checks["missed"].any()


def test_rewards_that_drift_are_not_resampled():
    table = simulate_learners(REVERSING)
    with pytest.raises(InputError, match="do not drift, and these do"):
        banditfit.recover(table[BASIC_COLUMNS], ["delta"], payoffs="resample", **OPTIONS)
    assert "one-step" in banditfit.fit(table[BASIC_COLUMNS], "map", **OPTIONS).record["checks"]
    with pytest.raises(InputError, match="'r2', row"):
        banditfit.fit(table[[*BASIC_COLUMNS, "r1", "r2"]], "map", payoffs="r2,r1", **OPTIONS)


def test_resampling_pools_only_one_schedule():
    original = simulate_learners(STATIONARY)[BASIC_COLUMNS]
    mirrored = simulate_learners(STATIONARY[:, ::-1], seed=1)[BASIC_COLUMNS]
    mixed = pd.concat([original, mirrored.assign(subject=mirrored["subject"] + 100)])
    for table, keys in ((original, ["choice"]), (mixed, ["subject", "choice"])):
        trials = read_dataset(table, Reading()).trials
        resampler = Resampler(trials, trials.choice, 2)
        rng = np.random.default_rng(0)
        drawn = np.mean([trials.reward[resampler.draw_rows(rng)] for _ in range(400)], axis=0)
        chosen_means = drawn[np.arange(len(drawn)), trials.choice]
        expected = table.groupby(keys)["reward"].transform("mean")
        assert (
            np.abs(chosen_means - expected).max() < 0.12
            and abs((chosen_means - expected).mean()) < 0.002
        )


def compute_proportions(summary, trials):
    rows = np.arange(len(trials.choice))
    parts = [
        pd.DataFrame({"level": level, "hit": target[rows, trials.choice]})
        for level, target in summary.classify(trials)
    ]
    means = pd.concat(parts).query("level >= 0").groupby("level")["hit"].mean()
    return {summary.levels[level]: mean for level, mean in means.items()}


def test_task_specific_summaries():
    rng = np.random.default_rng(0)
    size = 4000
    subject = np.repeat([0, 1], size // 2)
    zeros = np.zeros(size, int)
    is_rare, is_win = rng.random((2, size)) < [[0.3], [0.5]]
    choice = np.cumsum(np.append(0, (is_win == is_rare)[:-1])) % 2  # a purely model-based learner
    columns = {"state": choice ^ is_rare ^ subject}  # the second subject's transitions are swapped
    trials = Trials(subject, zeros, zeros, choice, 1.0 * is_win, 2, ("a", "b"), columns=columns)
    staying = summarise_staying_by_transition(CheckInputs(trials))
    expected = {"win, common": 1, "win, rare": 0, "loss, common": 0, "loss, rare": 1}
    assert compute_proportions(staying, trials) == expected
    swapped = resample_states(trials, rng) != np.array([0, 1]) ^ subject[:, None]
    assert swapped.mean() == pytest.approx(is_rare.mean(), abs=0.02)

    cued = replace(trials, context=1 * is_win, choice=1 * (is_win & is_rare))
    rates = compute_proportions(summarise_go_rate(CheckInputs(cued, context_labels="AB")), cued)
    assert rates == pytest.approx({"cue A": 1, "cue B": 1 - is_rare[is_win].mean()})
    shares = compute_proportions(summarise_deck_shares(CheckInputs(cued, "AB")), cued)
    assert shares["deck B"] == pytest.approx((is_win & is_rare).mean())

    block = np.tile(np.repeat([0, 1], size // 4), 2)
    context = rng.integers(2 + 3 * block)
    is_error = is_rare & (block == 1)
    sets = Trials(subject, block, context, (context + is_error) % 3, 1.0 - is_error, 3, ("a", "b"))
    accuracy = compute_proportions(summarise_accuracy(CheckInputs(sets)), sets)
    assert accuracy == pytest.approx(
        {"set size 2": 1, "set size 5": 1 - is_rare[block == 1].mean()}
    )


def test_recovery_scores_one_models_parameters(tmp_path):
    table = simulate_learners(STATIONARY)[BASIC_COLUMNS].assign(reward=lambda t: 10 * t["reward"])
    recovery = banditfit.recover(table, "delta", "resample", repeats=5, out=tmp_path, **OPTIONS)
    fitted = banditfit.fit(table, "map", **OPTIONS).subjects
    scores = pd.read_csv(tmp_path / "parameter_recovery.csv").set_index("parameter")
    errors = {}
    for name, rows in recovery.subjects.groupby("parameter"):
        np.testing.assert_allclose(rows["true"], np.tile(fitted[name], 5))
        errors[name] = (rows["estimate"] - rows["true"]).to_numpy()
        assert scores["rmse"][name] == pytest.approx(np.sqrt(np.mean(errors[name] ** 2)))
        rank = stats.spearmanr(rows["true"], rows["estimate"]).statistic
        assert scores["spearman"][name] == pytest.approx(rank) and rank > 0.6
        assert 0.85 < scores["coverage"][name] <= 1
    tradeoff = stats.spearmanr(*errors.values()).statistic
    assert recovery.tradeoffs["correlation"].item() == pytest.approx(tradeoff)
    assert repr(banditfit.load(tmp_path)) == repr(recovery)
    assert (tmp_path / "figures" / "parameter_recovery.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture(scope="module")
def split_table():
    table = pd.read_csv(ROOT / "examples" / "reversal.csv")
    return table.assign(half=np.where(table["trial"] > table["trial"].median(), "late", "early"))


def test_checks_are_split_by_the_named_columns(split_table):
    options = {"model": "delta+perseveration", "block": "none", "context": "none", "verbose": False}
    whole = banditfit.fit(split_table, "map", **options).checks
    split = banditfit.fit(split_table, "map", check_by="half", **options).checks
    pd.testing.assert_frame_equal(
        split.loc[split["whole"], ["level", "observed", "predicted"]].reset_index(drop=True),
        whole[["level", "observed", "predicted"]],
    )
    staying = split[split["check"] == "staying"].groupby("group")["choices"].sum()
    late_count = (split_table["half"] == "late").sum()
    assert staying["half=late"] == late_count
    assert staying["half=early"] == staying["all"] - late_count
    with pytest.raises(banditfit.InputError, match="combinations of values; the maximum is 24"):
        banditfit.fit(split_table, "map", check_by="trial", **options)


def test_simulated_trials_have_the_inputs_columns_and_reproduce_the_checks(split_table):
    table = split_table.sample(frac=1, random_state=0).rename(
        columns={"response": "key", "participant": "subject"}
    )
    table["key"] = table["key"].str.upper()
    fit = banditfit.fit(table, "map", choice="key", block="none", context="none", verbose=False)
    simulated = fit.simulate(repeats=count_replicates(fit.estimator.trials))
    assert list(simulated) == [*table, "repeat"]
    first = simulated[simulated["repeat"] == 1]
    unchanged = table.columns.drop(["key", "outcome"])
    pd.testing.assert_frame_equal(first[unchanged], table[unchanged])
    assert set(first["key"]) == set(table["key"])

    ordered = simulated.sort_values(["repeat", "subject", "trial"])
    previous = ordered.groupby(["repeat", "subject"])[["key", "outcome"]].shift()
    after_win = ordered.assign(stays=ordered["key"] == previous["key"])[
        previous["outcome"].gt(0).array
    ]
    expected = after_win.groupby("repeat")["stays"].mean().mean()
    staying = fit.checks[fit.checks["check"] == "staying"]
    assert staying["predicted"].iloc[0] == pytest.approx(expected)
