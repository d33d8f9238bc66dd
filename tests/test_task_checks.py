"""The checks that derive a task's structure from its outcomes: reversals and go/no-go cues."""

from dataclasses import replace

import numpy as np
import pytest

import banditfit
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.checks.summary import EXCLUDED, CheckInputs
from banditfit.models.library.gonogo import summarise_go_rate
from banditfit.tasks.catalog import load_task


def play_task(design, payoffs, choice):
    reward = payoffs[np.arange(len(choice)), choice]
    return replace(design, choice=choice, reward=reward, columns={})


def compute_proportions(summary, trials):
    hits = {}
    for level, is_target in summary.classify(trials):
        for row in np.flatnonzero(level != EXCLUDED):
            hits.setdefault(summary.levels[level[row]], []).append(
                is_target[row, trials.choice[row]]
            )
    return {level: np.mean(values) for level, values in hits.items()}


@pytest.mark.parametrize("knows_rewards", [False, True])
def test_reversal_curve_of_a_subject_who_is_three_trials_late(knows_rewards):
    task = load_task("volatile", stable_probability=1, volatile_probability=1)
    design, payoffs = task.draw_trials(4, np.random.default_rng(0))
    choice = np.roll(payoffs.argmax(axis=1).reshape(4, -1), 3, axis=1).ravel()
    trials = play_task(design, payoffs, choice)
    inputs = CheckInputs(trials, expected_rewards=payoffs if knows_rewards else None)
    summary = summarise_reversals(inputs._replace(rewards_drift=True))
    proportions = compute_proportions(summary, trials)
    assert [proportions[level] for level in summary.levels] == list(summary.trial >= 3)


def test_reversals_are_found_in_noisy_outcomes():
    rng = np.random.default_rng(0)
    design, payoffs = load_task("volatile", trials=160).draw_trials(50, rng)
    trials = play_task(design, payoffs, rng.integers(2, size=len(payoffs)))
    summary = summarise_reversals(CheckInputs(trials, rewards_drift=True))
    level = summary.classify(trials)[1].level
    positions = trials.compute_positions()[level == list(summary.trial).index(0)]
    assert len(positions) == pytest.approx(50 * 4, rel=0.15)
    assert np.mean(np.abs((positions + 10) % 20 - 10) <= 3) > 0.75  # 35% by chance


def test_reversals_are_not_inferred_unless_the_options_pay_in_opposition():
    rng = np.random.default_rng(0)
    design, _ = load_task("volatile").draw_trials(10, rng)
    choice = np.cumsum(rng.random(1800) < 0.1) % 2
    trials = play_task(design, 1.0 * (rng.random((1800, 2)) < 0.8), choice)
    assert not summarise_reversals(CheckInputs(trials, rewards_drift=True)).classify(trials)


def test_fit_reports_the_reversal_check_and_the_regressors():
    table = banditfit.simulate({"omega2": np.linspace(-2, 0, 12), "beta": 2}, "hgf")
    fit = banditfit.fit(table, "map", "hgf")
    curve = fit.checks[fit.checks["check"] == "reversal"].set_index("trial")
    assert "whole session" in fit.record["checks"]
    assert curve.loc[-1, "observed"] < 0.3 < 0.7 < curve.loc[8, "observed"]
    assert not fit.checks["missed"].any()
    assert {"belief", "uncertainty", "learning_rate", "weighted_error"} <= set(fit.trials)


def test_go_rate_has_a_level_for_each_condition_whatever_the_cues_labels():
    rng = np.random.default_rng(0)
    design, payoffs = load_task("gonogo").draw_trials(6, rng)
    go_probability = np.array([0.9, 0.7, 0.5, 0.1])[design.context]
    trials = play_task(design, payoffs, 1 * (rng.random(len(payoffs)) > go_probability))
    names = ["go to win", "go to avoid", "no-go to win", "no-go to avoid"]
    expected = {
        name: np.mean(trials.choice[design.context == i] == 0) for i, name in enumerate(names)
    }
    for context in (trials.context, (trials.context + trials.subject) % 8):
        relabelled = replace(trials, context=context)
        summary = summarise_go_rate(CheckInputs(relabelled, context_labels="ABCDEFGH"))
        assert compute_proportions(summary, relabelled) == expected

    accuracy_coded = replace(trials, reward=trials.reward + trials.context % 2)
    summary = summarise_go_rate(CheckInputs(accuracy_coded, context_labels="ABCD"))
    assert summary.levels == ["go is correct", "no-go is correct"]
    uninformative = replace(trials, reward=1.0 * rng.integers(2, size=len(payoffs)))
    assert summarise_go_rate(CheckInputs(uninformative, context_labels="ABCD")).levels[0] == "cue A"
