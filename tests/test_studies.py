"""The analyses of the simulation studies, on inputs with known results."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from banditfit.inference.estimator import Estimator
from banditfit.inference.options import Options
from banditfit.models.catalog import load_model
from banditfit.study.estimators import power, robustness, tables
from banditfit.study.estimators.candidates import CandidateFit, tabulate_candidates
from banditfit.study.estimators.cells import fit_reparameterised
from banditfit.study.estimators.custom import apply_estimator
from banditfit.study.estimators.defaults import tabulate_worst_cases
from banditfit.study.paper import regression
from banditfit.study.paper.design_matrix import build_design_matrix, compute_log_error
from banditfit.study.paper.fitting import draw_starts, is_stuck
from banditfit.study.samplers import calibration
from banditfit.study.scores import score_accuracy
from banditfit.study.simulation import simulate_cell
from banditfit.support.errors import InputError
from banditfit.tasks.testbed import Testbed

DELTA = load_model("delta")
PAPER_OPTIONS = Options(priors="paper")
KEYS = ["method", "parameter"]


def write_parquet(table, path):
    """Write `table` to `path`, and return the list of input paths that an analysis takes."""
    path.parent.mkdir(exist_ok=True)
    table.to_parquet(path)
    return [path]


def make_synthetic_fits(effect, seed=0, subject_count=300):
    """Return estimates whose errors are scaled by exp(effect) under the bound constraint.

    Both optimisers have identical errors.
    """
    rng = np.random.default_rng(seed)
    fits = []
    for trial_count, arm_count in product([20, 100], [2, 4]):
        truth = rng.random((subject_count, 2))
        levels = {
            "arms": arm_count,
            "contexts": 1,
            "trials": trial_count,
            "volatility": 0.1,
            "reward": "noisy",
        }
        for constraint, scale in {"bound": np.exp(effect), "smooth": 1}.items():
            estimates = truth + 0.02 * scale * rng.normal(size=truth.shape)
            columns = {
                "alpha_true": truth[:, 0],
                "beta_true": truth[:, 1],
                "alpha": estimates[:, 0],
                "beta": estimates[:, 1],
                "subject": range(subject_count),
            }
            for optimizer in ("interior_point", "pattern_search"):
                method = {
                    "optimizer": optimizer,
                    "constraint": constraint,
                    "stuck": constraint == "bound",
                }
                fits.append(pd.DataFrame(levels | method | columns))
    return pd.concat(fits, ignore_index=True)


def test_regression_matches_its_closed_form():
    fits = make_synthetic_fits(0.3)
    rng = np.random.default_rng(0)
    design = build_design_matrix(fits)
    response = compute_log_error(fits)
    assert list(design) == [
        "intercept",
        "trials",
        "arms",
        "pattern_search",
        "bound",
        "bound_x_pattern_search",
    ]
    precision = design.to_numpy().T @ design.to_numpy() + np.eye(6)
    mean = np.linalg.solve(precision, design.T @ response)
    sd = np.sqrt(np.diag(np.linalg.inv(precision)))
    assert mean[4] == pytest.approx(0.3, abs=0.08)
    data = regression.reduce_by_qr(design.to_numpy(), response)
    expected_sds = {
        regression.sample_nuts: sd,
        regression.sample_mean_field: np.diag(precision) ** -0.5,
    }
    for sample_posterior, expected_sd in expected_sds.items():
        summary = regression.summarise_draws(sample_posterior(data, rng))
        assert (np.abs(summary["median"] - mean) < 0.06 * sd).all()
        np.testing.assert_allclose(
            summary["hdi_high"] - summary["hdi_low"], 2 * 1.96 * expected_sd, rtol=0.04
        )


def test_estimates_close_to_a_bound_are_classified_as_stuck():
    model = DELTA.override(bounds={"beta": (10, 20)})
    estimates = np.array(
        [[0.5, 15], [0.009, 15], [0.011, 15], [0.5, 19.95], [0.5, 20.05], [0.5, 25]]
    )
    assert is_stuck(model, estimates).tolist() == [False, True, False, True, True, False]


def test_starts_are_feasible_when_the_true_range_is_outside_the_bounds():
    model = PAPER_OPTIONS.configure_model(DELTA)
    starts = draw_starts(
        model, {"alpha": (0.2, 0.3), "beta": (15, 20)}, 5, np.random.default_rng(0)
    )
    assert ((starts > [0.2, 1.279]) & (starts < [0.3, 11.605])).all()


def test_accuracy_matches_scipy():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.random(2000))
    estimates = truth + rng.normal(0, 0.2, 2000)
    scores = score_accuracy(truth, estimates)
    expected_spearman = stats.spearmanr(truth, estimates).statistic
    assert scores["spearman"] == pytest.approx(expected_spearman, abs=1e-5)
    assert scores["rmse"] == pytest.approx(0.2, abs=0.01)
    assert scores["rmse_mcse"] == pytest.approx(0.2 / np.sqrt(4000), rel=0.15)


def simulate_and_fit(truth, methods, labels):
    """Simulate subjects from `truth`, fit them by each method, and return the estimate rows."""
    rng = np.random.default_rng(1)
    estimator = Estimator(DELTA, Testbed().simulate(DELTA, truth, rng), PAPER_OPTIONS)
    fits = (
        CandidateFit(method, estimator, estimator.get_estimates(method), 0.0) for method in methods
    )
    rows = tabulate_candidates(fits, truth, labels)
    return rows.assign(sample=rows["subject"] % 10)


@pytest.mark.slow
def test_coverage_is_nominal_when_the_truth_is_drawn_from_the_prior(tmp_path):
    rng = np.random.default_rng(0)
    truth = np.column_stack([rng.beta(1.1, 1.1, 600), rng.gamma(5, 1, 600)])
    rows = simulate_and_fit(truth, ["mle", "posterior"], {"trials": 100})
    paths = write_parquet(rows, tmp_path / "a.parquet")
    table = tables.tabulate_recovery(paths, KEYS).set_index(KEYS)
    np.testing.assert_allclose(table.loc["posterior", "coverage"], 0.95, atol=0.025)
    # Under the true prior, the posterior mean minimises the expected squared error.
    assert (table.loc["posterior", "rmse"] < table.loc["mle", "rmse"]).all()


def test_misspecified_prior_biases_map_estimates(tmp_path):
    truth = np.column_stack([np.linspace(0.1, 0.9, 40), np.linspace(25, 35, 40)])
    rows = simulate_and_fit(truth, ["map"], {"median_beta": 30})
    paths = write_parquet(rows, tmp_path / "a.parquet")
    table = tables.tabulate_recovery(paths, KEYS).set_index(KEYS)
    assert table.loc[("map", "beta"), "bias"] < -15 and table.loc[("map", "beta"), "coverage"] == 0


def test_reparameterised_mle_reaches_the_bounded_optimum():
    rng = np.random.default_rng(0)
    truth = rng.uniform([0.1, 2], [0.9, 11], (60, 2))
    estimator = Estimator(DELTA, Testbed().simulate(DELTA, truth, rng), PAPER_OPTIONS)
    starts = draw_starts(estimator.model, {"alpha": (0.1, 0.9), "beta": (2, 11)}, 60, rng)
    objectives = fit_reparameterised(estimator.likelihood, starts)[1]
    differences = objectives - estimator.mle.details["objective"]
    assert differences.min() > -1e-6 and (differences < 1e-4).mean() > 0.8


def test_power_counts_only_the_true_direction_and_includes_unconverged_fits(tmp_path):
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(400):
        values = rng.normal(np.repeat([[0, 0], [0.8, 0]], 20, axis=0))
        fit = CandidateFit(
            "mle",
            SimpleNamespace(model=DELTA),
            SimpleNamespace(value=values, unconverged=np.ones(1, bool)),
            0,
        )
        rows += [
            row | {"scenario": "alpha", "planted": row["parameter"] == "alpha"}
            for row in power.run_group_tests(fit)
        ]
    tests = pd.DataFrame(rows).astype({"planted": int})
    table = tables.tabulate_power(write_parquet(tests, tmp_path / "a.parquet"))
    # 0.69 is the power of a t-test at d = 0.8 with 20 subjects per group.
    np.testing.assert_allclose(table["rate"], [0.69, 0.05], atol=0.05)
    assert table["unconverged"].tolist() == [400, 400]

    reversed_tests = tests.assign(planted=-tests["planted"])
    reversed_table = tables.tabulate_power(write_parquet(reversed_tests, tmp_path / "a.parquet"))
    assert reversed_table["rate"][0] == 0


def test_bound_effect_is_recovered_with_a_calibrated_clustered_standard_error(tmp_path):
    replicates = [make_synthetic_fits(0.3, seed, 50) for seed in range(60)]
    effects = pd.DataFrame(
        robustness.estimate_bound_effect(fits, compute_log_error(fits), "clustered")
        for fits in replicates
    )
    assert effects["bound"].mean() == pytest.approx(0.3, abs=0.04)
    assert effects["bound_mcse"].mean() == pytest.approx(effects["bound"].std(), rel=0.25)

    make_synthetic_fits(0.3).to_csv(tmp_path / "estimates.csv")
    variant_paths = write_parquet(make_synthetic_fits(-0.3), tmp_path / "model" / "a.parquet")
    table = robustness.tabulate_robustness(tmp_path / "estimates.csv", variant_paths, "delta", {})
    bound_effects = table.set_index("analysis")["bound"]
    expected = np.where(bound_effects.index == "the text's settings", -0.3, 0.3)
    np.testing.assert_allclose(bound_effects, expected, atol=0.1)

    model_table = robustness.tabulate_richer_models(variant_paths)
    assert model_table[["stuck_bound", "stuck_smooth"]].to_numpy().tolist() == [[1, 0]] * 2
    assert (model_table["high"] < 0).all()


def test_methods_are_ranked_by_their_worst_case_ratio(tmp_path):
    errors = {
        "method": list("abab"),
        "median_beta": [1, 1, 2, 2],
        "parameter": "beta",
        "rmse": [1, 2, 6, 2],
    }
    tests = {
        "method": list("abab"),
        "scenario": list("xxyy"),
        "parameter": "beta",
        "test": "Welch",
        "measure": ["power"] * 2 + ["false_positives"] * 2,
        "rate": [0.8, 0.5, 0.2, 0.05],
    }
    misspecified = {"method": list("ab"), "population": "wide", "parameter": "beta", "rmse": [1, 3]}
    for name, table in {"errors": errors, "tests": tests, "misspecified": misspecified}.items():
        pd.DataFrame(table).to_csv(tmp_path / name)
    table = tabulate_worst_cases(tmp_path / "errors", tmp_path / "tests", tmp_path / "misspecified")
    assert table[["method", "worst_ratio"]].to_numpy().tolist() == [["b", 3], ["a", 4]]


def test_calibration_test_has_nominal_size_and_detects_underdispersion():
    rng = np.random.default_rng(0)
    passed = [
        calibration.compute_uniformity_p_value(rng.integers(100, size=200)) > 0.01
        for _ in range(600)
    ]
    assert 0.975 < np.mean(passed) < 1
    underdispersed_draws = rng.normal(0, 0.6, (200, 99))
    truth = rng.normal(size=(200, 1))
    ranks = (underdispersed_draws < truth).sum(axis=1)
    assert calibration.compute_uniformity_p_value(ranks) < 0.01


def test_custom_estimator_is_scored_without_access_to_the_truth(tmp_path):
    cell = "arms3_contexts1_trials20_volatility0.1_noisy"
    trials = simulate_cell(cell, 1, "delta", 8, {"alpha": (0, 1), "beta": (1, 5)}, "per_subject")
    (trials_path,) = write_parquet(trials, tmp_path / "trials.parquet")

    def estimate_constants(subject_trials, arm_count):
        assert len(subject_trials) == 20 and "alpha_true" not in subject_trials
        return {"alpha": 0.5, "beta": arm_count, "beta_low": 0, "beta_high": 3}

    rows = apply_estimator(trials_path, cell, estimate_constants, "constant")
    paths = write_parquet(rows, tmp_path / "a.parquet")
    scores = tables.tabulate_recovery(paths, KEYS).set_index("parameter")
    assert scores["rmse"]["beta"] == pytest.approx(np.sqrt(np.mean((trials["beta_true"] - 3) ** 2)))
    assert scores["coverage"]["beta"] == (trials["beta_true"] <= 3).mean()
    assert np.isnan(scores["coverage"]["alpha"])
    with pytest.raises(InputError, match="no finite 'beta' for subject 1"):
        apply_estimator(trials_path, cell, lambda *_: {"alpha": 0.5}, "partial")
