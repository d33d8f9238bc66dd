"""Every rule, on the quick config."""

import json
import re
import shutil

import pandas as pd
import pytest
import yaml
from helpers import EXAMPLE, KALMAN, ROOT, count_planned_jobs, run_snakemake

pytestmark = pytest.mark.slow
QUICK = ["--configfile", ROOT / "config" / "quick.yaml", "data.yaml"]


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    """Return the working directory and the console output of a run of every rule."""
    directory = tmp_path_factory.mktemp("everything")
    table = pd.read_csv(EXAMPLE)
    table.assign(day=1 + (table["trial"] > 50)).to_csv(directory / "days.csv", index=False)
    dataset = {"file": "days.csv", "models": ["delta", "delta+two_rates"], "methods": ["map"]}
    dataset |= {"session": "day", "recovery": True, "payoffs": "resample"}
    (directory / "data.yaml").write_text(yaml.safe_dump({"datasets": {"example": dataset}}))
    return directory, run_snakemake(directory, "everything", *QUICK)


def read_result(finished_run, name):
    return pd.read_csv(finished_run[0] / "results" / f"{name}.csv")


def test_paper_tables_have_the_documented_columns_and_ranges(finished_run):
    estimates = read_result(finished_run, "paper/estimates")
    names = (
        "arms contexts trials volatility reward subject optimizer constraint alpha_true beta_true"
    )
    assert list(estimates)[:16] == f"{names} alpha beta objective evaluations starts stuck".split()
    assert len(estimates) == 8 * 8 * 4 and estimates.notna().all(axis=None)
    assert estimates["alpha"].between(0, 1).all() and (estimates["starts"] >= 2).all()
    assert estimates.query("constraint == 'bound'")["beta"].between(1.279, 11.605).all()
    regression = read_result(finished_run, "paper/regression")
    assert (
        not {"arms", "volatility"} & set(regression["term"])
        and regression["published"].isna().all()
    )


def test_console_shows_summaries_and_omits_job_messages(finished_run):
    assert "ours, NUTS" in finished_run[1] and "Results are in" in finished_run[1]
    assert "published" not in finished_run[1] and "Finished jobid" not in finished_run[1]


def test_provenance_records_the_config_and_the_versions(finished_run):
    record = json.loads((finished_run[0] / "results" / "paper" / "provenance.json").read_text())
    assert record["config"]["subjects"] == 8 and "commit" in record["software"]
    assert all(cells["software"]["packages"]["jax"] for cells in record["cells"])


def test_non_centring_passes_the_diagnostics_of_both_problems(finished_run):
    table = read_result(finished_run, "samplers/diagnostics").set_index(["problem", "variant"])
    direct, noncentred = table.loc["funnel", "direct"], table.loc["funnel", "noncentred"]
    assert not direct["passed"] and noncentred["passed"]
    assert noncentred["ess_per_gradient"] > 100 * direct["ess_per_gradient"]
    draws_path = finished_run[0] / "results/samplers/runs/funnel-noncentred/draws.parquet"
    y = pd.read_parquet(draws_path)["y"]
    assert y.std() == pytest.approx(3, rel=0.05) and abs(y.mean()) < 0.2
    assert (
        table.loc[("learning", "centred"), "divergences"]
        > 0
        == table.loc[("learning", "noncentred"), "divergences"]
    )
    check = read_result(finished_run, "samplers/predictive")
    assert check["observed"].between(check["low"], check["high"]).mean() >= 0.8
    assert read_result(finished_run, "samplers/gradients")["largest_difference"].max() < 1e-9


def test_calibration_rejects_the_prior(finished_run):
    uniformity = read_result(finished_run, "calibration/uniformity")
    table = uniformity.set_index(["sampler", "quantity"])["within_band"]
    assert (
        table["hierarchical", "joint_log_likelihood"] and not table["prior", "joint_log_likelihood"]
    )


def test_the_estimator_studies_cover_every_candidate(finished_run):
    recovery = read_result(finished_run, "estimators/recovery")
    assert list(recovery)[:7] == [
        "method",
        "trials",
        "parameter",
        "rmse",
        "spearman",
        "coverage",
        "stuck",
    ]
    assert len(recovery) == 7 * 2 * 2 and recovery["rmse"].notna().all()
    fits = pd.concat(
        map(pd.read_parquet, finished_run[0].glob("results/cells/*/truncation.parquet"))
    )
    gaps = fits.query("optimizer != 'global_optimum'")["gap"]
    assert gaps.min() > -1e-6 and (gaps < 1e-4).mean() > 0.5  # none beats it, and most find it
    assert (
        len(read_result(finished_run, "power/power")) == 3 * 2 * 8
        and len(read_result(finished_run, "power/worst_cases")) == 7
    )


def test_data_sets_get_the_same_fit_as_from_python(finished_run):
    import banditfit

    workflow_subjects = read_result(finished_run, "datasets/example/delta/map/subjects")
    fit = banditfit.fit(finished_run[0] / "days.csv", "map", session="day")
    assert workflow_subjects["alpha"].to_numpy() == pytest.approx(fit.subjects["alpha"], rel=1e-12)
    saved = banditfit.load(finished_run[0] / "results" / "datasets" / "example")
    assert len(saved.comparison.models) == 2 and len(saved.recovery.parameters) == 2 + 3


def test_retest_reliability_is_the_correlation_of_separate_fits(finished_run):
    import banditfit

    first, second = (
        banditfit.fit(day, "map").subjects["alpha"]
        for _, day in pd.read_csv(finished_run[0] / "days.csv").groupby("day")
    )
    row = read_result(finished_run, "datasets/example/retest").query("parameter == 'alpha'").iloc[0]
    assert row["correlation"] == pytest.approx(first.corr(second), abs=1e-5)
    assert row["low"] < row["correlation"] < row["high"] and row["subjects"] == 24


def test_tasks_and_plan_tables_have_a_row_for_each_condition(finished_run):
    recovery = read_result(finished_run, "tasks/recovery")
    assert list(recovery)[:9] == [
        *("task", "model", "trials", "method", "parameter"),
        *("rmse", "spearman", "coverage", "stuck"),
    ]
    assert recovery["method"].nunique() == 4 and recovery["rmse"].notna().all()
    assert recovery.query("method == 'hierarchical'")["coverage"].mean() > 0.8
    assert len(read_result(finished_run, "plan/power")) == 2 * 2
    errors = read_result(finished_run, "plan/recovery").query("parameter == 'beta'")["rmse"]
    assert errors.is_monotonic_decreasing


def test_second_run_schedules_no_job_and_the_report_has_every_figure(finished_run):
    directory = finished_run[0]
    assert count_planned_jobs(directory, "everything", *QUICK) == {}
    run_snakemake(directory, "everything", *QUICK, "--report", "report.html")
    page = (directory / "report.html").read_text()
    for path in [*directory.glob("results/*/*.png"), *directory.glob("results/*/*.html")]:
        assert path.name in page
    assert not re.search(r'<(script|link)[^>]*(src|href)="http', page)


def test_a_users_model_runs_in_the_study(tmp_path):
    cell = "results/cells/arms2_contexts1_trials100_volatility1_noisy/fits.parquet"
    run_snakemake(tmp_path, cell, "--config", f"model={KALMAN}", "true_ranges={drift: [0.1, 1]}")
    fits = pd.read_parquet(tmp_path / cell)
    assert fits["drift"].notna().all() and fits["beta"].corr(fits["beta_true"]) > 0.5


def test_long_rules_write_benchmarks(finished_run):
    path = finished_run[0] / "logs/benchmarks/datasets/example/delta/map/fit_dataset.tsv"
    assert pd.read_csv(path, sep="\t")["s"].item() > 0


def test_lab_example_adds_an_estimator_and_a_figure(finished_run, tmp_path):
    shutil.copytree(ROOT / "examples" / "lab", tmp_path, dirs_exist_ok=True)
    shutil.copytree(finished_run[0] / "results", tmp_path / "results")
    page = (ROOT / "docs" / "how-to" / "extending.md").read_text()
    assert (tmp_path / "Snakefile").read_text() in page
    output = run_snakemake(tmp_path, *QUICK[:2], snakefile=tmp_path / "Snakefile")
    assert "(Rule: fit_grid)" in output and "(Rule: estimate)" not in output
    scores = pd.read_csv(tmp_path / "results" / "estimators" / "recovery.csv")
    built_in_scores = read_result(finished_run, "estimators/recovery")
    pd.testing.assert_frame_equal(scores.query("method != 'grid'"), built_in_scores)
    grid_scores = scores.query("method == 'grid'")
    assert len(grid_scores) == 2 * 2 and grid_scores["coverage"].mean() > 0.85
    assert (grid_scores.query("trials == 100")["spearman"] > 0.5).all()
    assert (tmp_path / "results" / "lab" / "errors.png").read_bytes().startswith(b"\x89PNG")
