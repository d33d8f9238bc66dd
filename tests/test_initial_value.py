"""The default initial value and reward scale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import banditfit
from banditfit.data.rewards import compute_reward_units
from banditfit.evaluation import comparison
from banditfit.inference import estimator as estimator_module
from banditfit.inference.initial_value import _estimate_hierarchical_log_evidence

TRUE_PARAMETERS = {"alpha": np.linspace(0.15, 0.45, 20), "beta": 5}


def fit_map(table, **options):
    return banditfit.fit(table, "map", verbose=False, **options)


@pytest.fixture(scope="module")
def midpoint_table():
    """Trials simulated with an initial value of 0.5, the midpoint of the rewards."""
    return banditfit.simulate(TRUE_PARAMETERS, trials=200, initial_value=0.5)


@pytest.mark.parametrize("initial_value", [0, 0.5])
def test_initial_value_is_inferred_from_the_choices(initial_value):
    table = banditfit.simulate(TRUE_PARAMETERS, contexts=4, initial_value=initial_value)
    for model in ("delta", "delta+two_rates"):
        record = fit_map(table, model=model).record
        assert record["initial_value"] == initial_value
        assert f"by {record['initial_value_margin']:.1f} in log" in " ".join(record["assumptions"])


def test_evidence_matches_the_closed_form_for_a_normal_population():
    """Each subject's likelihood is normal, so the marginal likelihood is normal too."""
    observations = 0.5 + stats.norm.ppf((np.arange(400) + 0.5) / 400) * np.hypot(0.6, 0.3)
    z_scores = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    actual = _estimate_hierarchical_log_evidence(
        stats.norm.logpdf(observations[:, None], z_scores, 0.3),
        z_scores[:, None],
        np.full(400, -np.inf),
    )
    expected = stats.norm.logpdf(observations, 0.5, observations.std()).sum()
    assert actual == pytest.approx(expected, abs=0.1)


def test_midpoint_is_per_subject_and_independent_of_other_subjects(midpoint_table):
    reward_multipliers = np.where(midpoint_table["subject"] > 10, 5, 1)
    table = midpoint_table.assign(reward=(1 + midpoint_table["reward"]) * reward_multipliers)
    before = fit_map(table).subjects
    np.testing.assert_allclose(before["initial_value"], np.repeat([1.5, 7.5], 10))
    table.loc[0, "reward"] = 0
    after = fit_map(table).subjects
    np.testing.assert_allclose(after[["alpha", "beta"]][1:], before[["alpha", "beta"]][1:], 1e-3)


def test_fitted_initial_value_is_in_the_input_reward_units():
    table = banditfit.simulate(TRUE_PARAMETERS, contexts=10, trials=200, initial_value=0.8)
    fit = fit_map(table.assign(reward=10 * table["reward"]), initial_value="fit")
    assert fit.subjects["initial_value"].median() == pytest.approx(8, abs=1)
    first_values = fit.trials.groupby("subject")["value_1"].first()
    np.testing.assert_allclose(first_values, fit.subjects["initial_value"])


def test_each_fold_selects_its_initial_value_from_its_training_trials(midpoint_table, monkeypatch):
    estimator = fit_map(midpoint_table).estimator
    calls = []

    def select_zero(model, trials, groups, guesser):
        calls.append((trials.initial_value, trials.scored_counts.max()))
        return estimator.selected_initial_value._replace(value=0.0)

    zero_trials = replace(estimator.trials, initial_value=0.0)
    zero_estimator = estimator_module.Estimator(estimator.model, zero_trials, estimator.options)
    expected = comparison.cross_validate(zero_estimator, "map")["cv_log_likelihood"]
    monkeypatch.setattr(estimator_module, "select_initial_value", select_zero)
    actual = comparison.cross_validate(estimator, "map")["cv_log_likelihood"]
    assert np.all(estimator.selected_initial_value.value == 0.5)
    assert calls == [(None, trial_count) for trial_count in (100, 125, 150, 175)]
    np.testing.assert_allclose(actual, expected)


def test_reward_scale_is_continuous_and_robust_to_outliers():
    def compute_scale(*rewards):
        return compute_reward_units(np.concatenate(rewards).astype(float), None).scale

    assert compute_scale([0, 1] * 9) == compute_scale([-1, 1] * 9) == compute_scale([0]) == 1
    mostly_gains_scale = compute_scale([50] * 101, [-250] * 99)
    mostly_losses_scale = compute_scale([50] * 99, [-250] * 101)
    assert mostly_gains_scale == pytest.approx(mostly_losses_scale, rel=0.02)
    assert compute_scale([1] * 999, [9999]) == pytest.approx(1, abs=0.01)
    magnitudes = np.random.default_rng(0).lognormal(0, 2, 500)
    fixed_point = optimize.brentq(lambda s: np.minimum(magnitudes, 5 * s).mean() - s, 1e-9, 1e9)
    assert compute_scale(magnitudes) == pytest.approx(fixed_point)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "truth"),
    [
        ("starts_at_half", {}, {"alpha": 0.28, "beta": 4.45}),
        ("stakes", {"group": "group"}, {"alpha": 0.3}),
        ("points", {}, {"beta": 0.127}),
        ("points_one_zero", {}, {"beta": 0.127}),
    ],
)
def test_default_intervals_cover_the_true_values(reference_directory, name, options, truth):
    fit = banditfit.fit(
        reference_directory / f"inputs/defaults/{name}.csv", verbose=False, **options
    )
    rows = fit.groups.join(pd.Series(truth, name="truth"), on="parameter").dropna(subset="truth")
    assert rows["truth"].between(rows["low"], rows["high"]).all()


def test_removing_one_subject_barely_changes_the_other_estimates(reference_directory):
    directory = reference_directory / "inputs/defaults"
    full = fit_map(directory / "two_sizes.csv").subjects.set_index("subject")["beta"]
    reduced = fit_map(directory / "two_sizes_less_one.csv").subjects.set_index("subject")["beta"]
    np.testing.assert_allclose(full[reduced.index], reduced, rtol=0.05)
