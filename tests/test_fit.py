"""Fitting end to end: parameter recovery, the estimators, output files and option errors."""

import csv
import json
import re
from dataclasses import replace

import arviz
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, KALMAN, compute_reference_log_likelihood, make_trial_table
from scipy import optimize, stats

import banditfit
from banditfit import InputError
from banditfit.cli import main
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading
from banditfit.evaluation.comparison import generate_folds
from banditfit.models.catalog import load_model
from banditfit.report import pages

PARAMETER_RANGES = {
    "alpha": (0.1, 0.8),
    "alpha_pos": (0.1, 0.8),
    "alpha_neg": (0.1, 0.8),
    "beta": (3, 8),
    "kappa": (-1, 1),
    "phi": (0.05, 0.6),
    "xi": (0, 0.4),
    "drift": (0.01, 1),
}
ADDITIONS = ["two_rates", "perseveration", "forgetting", "lapse"]


def simulate_dataset(model, subject_count, trial_count):
    """Return true parameters drawn from `PARAMETER_RANGES`, and trials simulated from them."""
    rng = np.random.default_rng(0)
    names = load_model(model).names
    truth = pd.DataFrame(
        {name: rng.uniform(*PARAMETER_RANGES[name], subject_count) for name in names}
    )
    table = banditfit.simulate(truth.to_dict("series"), model, trials=trial_count, volatility=1)
    return truth, table


def read_csv_cells(path):
    return {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}


def get_bic_recovery_rates(recovery, models):
    """Return the diagonal of the confusion matrix for BIC."""
    return np.diag(recovery.confusion.query("criterion == 'bic'")[models])


@pytest.mark.parametrize(
    "model", ["delta", KALMAN, *(pytest.param(name, marks=pytest.mark.slow) for name in ADDITIONS)]
)
def test_map_estimates_recover_the_true_parameters(model):
    truth, table = simulate_dataset(model, 20, 3000)
    estimates = banditfit.fit(table, "map", model).subjects
    for name, true_values in truth.items():
        assert np.corrcoef(true_values, estimates[name])[0, 1] > 0.8, name
        is_covered = true_values.between(estimates[f"{name}_low"], estimates[f"{name}_high"])
        assert is_covered.mean() >= 0.8, name


def test_information_criteria_of_a_map_fit_use_the_maximum_likelihood():
    fit = banditfit.fit(EXAMPLE, "map")
    trials = fit.estimator.likelihood.trials

    def compute_nll(x, subject):
        return -compute_reference_log_likelihood({"alpha": x[0], "beta": x[1]}, trials, subject)

    for subject, row in fit.subjects.head(2).iterrows():
        min_nll = optimize.minimize(
            compute_nll, [0.3, 3], (subject,), bounds=[(0, 1), (0, 100)]
        ).fun
        map_nll = compute_nll([row["alpha"], row["beta"]], subject)
        assert row["log_likelihood"] == pytest.approx(-map_nll)
        assert row["aic"] == pytest.approx(2 * min_nll + 4, abs=1e-4)
        assert row["bic"] == pytest.approx(2 * min_nll + 2 * np.log(100), abs=1e-4)


def test_quadrature_resolves_a_narrow_posterior():
    # With 3,000 trials the posterior is nearly normal, and centred on the MAP estimate.
    _, table = simulate_dataset("delta", 20, 3000)
    mode = banditfit.fit(table, "map").subjects
    posterior = banditfit.fit(table, "posterior").subjects
    for name in ("alpha", "beta"):
        sd = mode[f"{name}_sd"]
        np.testing.assert_allclose(posterior[f"{name}_sd"], sd, rtol=0.15)
        for suffix in ("", "_low", "_high"):
            assert ((posterior[name + suffix] - mode[name + suffix]).abs() < 0.6 * sd).all()


def test_posterior_equals_the_prior_for_uninformative_data():
    row = banditfit.fit(make_trial_table(("A", 0), ("B", 0)), "posterior").subjects.iloc[0]
    prior = stats.gamma(1.2, scale=5)
    expected = [prior.mean(), prior.std(), *prior.interval(0.95)]
    np.testing.assert_allclose(
        row[["beta", "beta_sd", "beta_low", "beta_high"]].astype(float), expected, rtol=2e-3
    )


def test_sampled_posterior_matches_quadrature_when_the_prior_fixes_kappa_at_zero():
    table = pd.read_csv(EXAMPLE).query("subject <= 3")
    expected = banditfit.fit(table, "posterior").subjects
    fit = banditfit.fit(table, "posterior", "perseveration", priors={"kappa": "normal(0, 0.01)"})
    assert fit.converged and (fit.subjects["min_ess"] >= 1000).all()
    for name in ("alpha", "beta"):
        assert ((fit.subjects[name] - expected[name]).abs() < 0.15 * expected[f"{name}_sd"]).all()


@pytest.mark.parametrize("method", ["mle", "posterior", "hierarchical"])
def test_custom_model_works_with_every_estimator(method):
    truth, table = simulate_dataset(KALMAN, 20, 300)
    fit = banditfit.fit(table, method, KALMAN)
    assert fit.converged
    assert stats.spearmanr(truth["beta"], fit.subjects["beta"]).statistic > 0.6


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"independent_arms": True},
        {"policy": lambda p, state, trial: p["beta"] * state["value"] / state["variance"].mean()},
    ],
)
def test_model_that_fails_verification_is_rejected(invalid_fields):
    with pytest.raises(InputError, match="different answers"):
        banditfit.fit(EXAMPLE, "map", replace(load_model(KALMAN), **invalid_fields))


def test_grouped_fit_writes_consistent_and_escaped_output_files(tmp_path, capsys):
    table = (
        pd.read_csv(EXAMPLE)
        .astype({"subject": str})
        .replace({"1": "=1+1", "2": "<b>", "slow": "@slow"})
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    assert main(["fit", str(tmp_path / "in.csv"), "--group", "group", "--out", str(tmp_path)]) == 0
    assert "Converged" in capsys.readouterr().out

    differences = pd.read_csv(tmp_path / "differences.csv").set_index("parameter")
    assert differences.loc["alpha", ["group", "versus"]].tolist() == ["fast", "'@slow"]
    assert differences.loc["alpha", "low"] > 0 > differences.loc["beta", "low"]
    draws = arviz.from_netcdf(tmp_path / "posterior.nc")
    assert "=1+1" in draws.posterior["alpha"].coords["subject"] and draws.attrs["converged"] == 1
    subjects = pd.read_csv(tmp_path / "subjects.csv")
    sample_dims = ["chain", "draw"]
    following_draws = draws.posterior.to_dataset().where(~draws.sample_stats["is_guessing"])
    np.testing.assert_allclose(subjects["alpha"], following_draws["alpha"].mean(sample_dims))
    np.testing.assert_allclose(subjects["beta"], following_draws["beta"].median(sample_dims))
    for name in ("subjects", "trial_values", "groups"):
        cells = read_csv_cells(tmp_path / f"{name}.csv")
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))

    assert main(["fit", str(tmp_path / "in.csv"), "--method", "map", "--out", str(tmp_path)]) == 0
    assert not (tmp_path / "posterior.nc").exists()


def test_trial_values_are_in_the_input_reward_units():
    fit = banditfit.fit(make_trial_table(("A", 10), ("A", 0), ("B", 10)), "map", initial_value=0)
    alpha, beta = fit.subjects.loc[0, ["alpha", "beta"]]
    np.testing.assert_allclose(fit.trials["value_a"], [0, 10 * alpha, 10 * alpha * (1 - alpha)])
    np.testing.assert_allclose(fit.trials["prediction_error"], [10, -10 * alpha, 10])
    assert fit.trials["choice_probability"][1] == pytest.approx(
        1 / (1 + np.exp(-beta * 10 * alpha))
    )


def test_nonconvergence_is_reported_in_the_exit_status_and_outputs(tmp_path, capsys):
    arguments = ["fit", str(EXAMPLE), "--group", "group", "--draws", "20", "--out", str(tmp_path)]
    assert main([*arguments, "--retries", "0"]) == 3
    assert "NOT CONVERGED" in capsys.readouterr().out
    assert "NOT CONVERGED" in (tmp_path / "report.html").read_text()
    assert pd.read_csv(tmp_path / "subjects.csv")["flag"].str.contains("not converged").all()
    assert main([*arguments, "--retries", "6"]) == 0
    assert json.loads((tmp_path / "fit.json").read_text())["sampler"]["attempts"] > 1


def test_failed_run_leaves_existing_output_unchanged(tmp_path, monkeypatch):
    banditfit.fit(EXAMPLE, "map", out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    monkeypatch.setattr(pages, "render_page", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        banditfit.fit(EXAMPLE, "mle", out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    with pytest.raises(InputError, match="would overwrite"):
        banditfit.fit(tmp_path / "trial_values.csv", "map", out=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "delta+lapses"], "did you mean 'lapse'"),
        (["--priors", "beta=gamma(0,1)"], "shape must be above 0"),
        (["--priors", "alpha=normal(0,1)"], "impossible for alpha"),
        (["--priors", "betta=gamma(2,1)"], "did you mean 'beta'"),
        (["--bounds", "beta=5,1"], "low to high"),
        (["--hyperpriors", "beta_sigma=normal(0,1)"], "positive"),
        (["--arms", "1"], "from 2 to 100"),
        (["--reward-scale", "0"], "greater than 0"),
        (["--chains", "1"], "chains must be from 2"),
        (["--group", "trial"], "row 3: '2' is a second group"),
    ],
)
def test_invalid_option_prints_a_one_line_error(arguments, message, tmp_path, capsys):
    assert main(["fit", str(EXAMPLE), "--out", str(tmp_path), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_folds_hold_out_whole_blocks_or_later_trials():
    table = pd.read_csv(EXAMPLE).query("subject <= 2")
    table["block"] = np.where(table["subject"] == 1, table["trial"] // 20, 0)
    trials = read_dataset(table, Reading()).trials
    score_counts = np.zeros(200, int)
    for held_out_mask, scored_mask in generate_folds(trials):
        # The first 100 rows are a subject with several blocks; the rest, a subject with one.
        blocks = trials.block[:100]
        assert not set(blocks[held_out_mask[:100]]) & set(blocks[~held_out_mask[:100]])
        assert np.flatnonzero(~held_out_mask[100:]).max() < np.flatnonzero(scored_mask[100:]).min()
        assert held_out_mask[scored_mask].all()
        score_counts += scored_mask
    np.testing.assert_array_equal(score_counts, [1] * 100 + [0] * 50 + [1] * 50)


def test_comparison_and_recovery_identify_the_generating_model():
    models = ["delta", "delta+perseveration"]
    table = banditfit.simulate(
        {"alpha": np.full(20, 0.3), "beta": 4, "kappa": -1}, models[1], trials=200
    )
    best = banditfit.compare(table, models, evidence=False).models.iloc[0]
    assert (best["model"], best["cv_trials"]) == (models[1], 2000) and best["best_by_bic"] > 0.8
    with pytest.raises(InputError, match="--payoffs"):
        banditfit.recover(table, models)
    recovery = banditfit.recover(table, models, payoffs="resample")
    assert get_bic_recovery_rates(recovery, models).min() > 0.8

    table_with_payoffs = table.assign(reward_1=table["reward"], reward_2=table["reward"])
    recovery = banditfit.recover(table_with_payoffs, models)
    assert get_bic_recovery_rates(recovery, models).min() > 0.8
    with pytest.raises(InputError, match="'reward_2', row"):
        banditfit.recover(table_with_payoffs.assign(reward_2=5), models)
