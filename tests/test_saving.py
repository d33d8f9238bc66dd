"""Saved results overwrite no user file, align with the input rows, and load unchanged."""

import hashlib
import json
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT, make_trial_table

import banditfit
from banditfit import InputError, Parameter
from banditfit.cli import main
from banditfit.inference.estimator import Estimator
from banditfit.models.catalog import load_model

FORMAT_1 = ROOT / "tests" / "data" / "format_1"  # release 0.1.0's fit, compare and recover
TABLE = pd.read_csv(EXAMPLE)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def saved_fit(tmp_path_factory):
    """A fit whose subject IDs need escaping in CSV, and its output directory."""
    directory = tmp_path_factory.mktemp("saved")
    table = TABLE.astype({"subject": str}).replace(
        {"1": "007", "2": "=1+1", "3": "'=x", "4": "NAN."}
    )
    table.to_csv(directory / "in.csv", index=False)
    return banditfit.fit(directory / "in.csv", group="group", out=directory), directory


@pytest.mark.parametrize(
    "name", ["groups.csv", "subjects.csv", "report.html", "figures/checks.pdf"]
)
def test_conflicting_user_file_is_rejected_before_fitting(name, tmp_path, monkeypatch, capsys):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("subject,group\n1,patient\n")
    before = read_files(tmp_path)
    monkeypatch.delattr(Estimator, "get_estimates")
    assert main(["fit", str(EXAMPLE), "--method", "map", "--out", str(tmp_path)]) == 2
    assert name in capsys.readouterr().err and read_files(tmp_path) == before


def test_edited_output_file_is_not_overwritten(saved_fit, tmp_path):
    _, directory = saved_fit
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "groups.csv").open("a") as file:
        file.write("a note\n")
    with pytest.raises(InputError, match=r"groups\.csv, which has changed"):
        banditfit.fit(EXAMPLE, "map", out=tmp_path)


def test_format_1_files_are_replaced_unless_edited(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    banditfit.fit(EXAMPLE, "map", out=tmp_path)
    assert not (tmp_path / "posterior.nc").exists() and not (tmp_path / "groups.csv").exists()
    loaded = banditfit.load(tmp_path)
    assert len(loaded.subjects) == 24 and len(loaded.comparison.subjects) == 12

    edited = tmp_path / "edited"
    shutil.copytree(FORMAT_1, edited)
    subjects_path = edited / "subjects.csv"
    pd.read_csv(subjects_path).assign(age=30).to_csv(subjects_path, index=False)
    with pytest.raises(InputError, match=r"subjects\.csv"):
        banditfit.fit(EXAMPLE, "map", out=edited)
    assert "age" in banditfit.load(edited).subjects


def test_format_1_directory_loads_completely():
    loaded = banditfit.load(FORMAT_1)
    tables = {
        "subjects": loaded.subjects,
        "trial_values": loaded.trials,
        "groups": loaded.groups,
        "differences": loaded.differences,
        "comparison": loaded.comparison.models,
        "comparison_by_subject": loaded.comparison.subjects,
        "confusion": loaded.recovery.confusion,
    }
    assert {f"{name}.csv" for name in tables} == {path.name for path in FORMAT_1.glob("*.csv")}
    for name, table in tables.items():
        stored = pd.read_csv(FORMAT_1 / f"{name}.csv")
        assert list(table) == list(stored)
        numeric_table = stored.select_dtypes("number")
        np.testing.assert_array_equal(table[numeric_table.columns].astype(float), numeric_table)
    assert loaded.record.items() >= json.loads((FORMAT_1 / "fit.json").read_text()).items()
    alpha = loaded.posterior.posterior["alpha"].mean(["chain", "draw"]).to_series()
    assert {"007", "=1+1"} < set(alpha.index)
    np.testing.assert_allclose(loaded.subjects["alpha"], alpha[loaded.subjects["subject"]])
    assert all(word in repr(loaded) for word in ("NOT CONVERGED", "Comparison", "Recovery"))
    assert loaded.plot_groups().axes and loaded.comparison.plot_comparison().axes


def test_save_and_load_round_trip(saved_fit):
    fit, directory = saved_fit
    loaded = banditfit.load(directory)
    for name in ("subjects", "groups", "differences", "checks"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(fit, name), check_dtype=False, check_exact=True
        )
    assert loaded.trials["subject"].tolist() == fit.trials["subject"].tolist()
    assert loaded.posterior.posterior.equals(fit.posterior.posterior)
    assert loaded.record == fit.record and loaded.methods == fit.methods
    assert repr(loaded) == repr(fit) and len(repr(fit)) < 2000 and "<table" in fit._repr_html_()
    with pytest.raises(InputError, match="no results"):
        banditfit.load(directory / "figures")


def test_outputs_record_the_input_digest(saved_fit):
    _, directory = saved_fit
    digest = hashlib.sha256((directory / "in.csv").read_bytes()).hexdigest().encode()
    figures = [
        f"figures/{stem}.{suffix}" for stem in ("checks", "effects") for suffix in ("png", "pdf")
    ]
    for name in ("fit.json", "posterior.nc", "report.html", *figures):
        assert digest in (directory / name).read_bytes(), name


def test_write_failure_raises_and_leaves_existing_files_unchanged(saved_fit, tmp_path):
    _, directory = saved_fit
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    before = read_files(tmp_path)
    limit = resource.RLIMIT_FSIZE, (500_000, 500_000)  # only posterior.nc exceeds this size
    script = (
        f"import banditfit, resource; saved = banditfit.load('.'); resource.setrlimit{limit}\n"
        "try: saved.save('.')\nexcept OSError as error: print(error)"
    )
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert process.returncode == 0
    assert process.stdout == b"Cannot write posterior.nc: File too large.\n"
    assert read_files(tmp_path) == before


def test_result_tables_align_with_the_input_rows():
    table = TABLE.sample(frac=1, random_state=0).query("subject != 5")
    fit = banditfit.fit(table, "map")
    columns = ["subject", "trial", "choice", "reward"]
    pd.testing.assert_frame_equal(fit.trials[columns], table[columns])
    table["error"] = fit.trials["prediction_error"]
    first_trials = table.query("trial == 1")
    expected = first_trials["reward"] - fit.record["initial_value"]
    np.testing.assert_allclose(first_trials["error"], expected)
    assert len(table.merge(fit.subjects, on="subject")) == len(table)
    assert len(TABLE.merge(banditfit.fit(EXAMPLE, "map").subjects, on="subject")) == len(TABLE)


def test_log_likelihood_aligns_parameters_by_subject_label():
    estimates = banditfit.fit(TABLE, "map").subjects
    expected = estimates.set_index("subject")["log_likelihood"]
    reversed_estimates = estimates.set_index("subject")[::-1]
    for parameters in (
        dict(reversed_estimates[["alpha", "beta"]]),
        dict(estimates[["alpha", "beta"]]),
        estimates[::-1],
    ):
        pd.testing.assert_series_equal(banditfit.log_likelihood(TABLE, parameters), expected)
    with pytest.raises(InputError, match="no value for subject '24'"):
        banditfit.log_likelihood(TABLE, {"alpha": reversed_estimates["alpha"][1:], "beta": 3})


@pytest.mark.parametrize("name", ["initial_value", "trials", "aic", "alpha_sd", "beta_mu", "chain"])
def test_parameter_name_that_collides_with_an_output_is_rejected(name):
    delta = load_model("delta")
    extra = Parameter(name, (0, 1), (0, 1), "beta(2, 2)")
    with pytest.raises(InputError, match=f"parameter named '{name}'"):
        banditfit.fit(EXAMPLE, "map", replace(delta, parameters=(*delta.parameters, extra)))


def test_subjects_with_constant_or_random_choices_are_flagged():
    rng = np.random.default_rng(0)
    random_subjects = [
        make_trial_table(*rng.integers([1, 0], [3, 2], (100, 2)), subject=100 + i)
        for i in range(40)
    ]
    constant_subject = make_trial_table(
        *((1, reward) for reward in rng.integers(2, size=100)), subject=99
    )
    table = pd.concat([TABLE[["subject", "choice", "reward"]], constant_subject, *random_subjects])
    flags = banditfit.fit(table, "map").subjects.set_index("subject")["flag"]
    assert flags.index[flags.str.contains("never switches")].tolist() == [99]
    is_at_chance = flags.str.contains("no better than chance")
    assert is_at_chance[flags.index >= 100].mean() >= 0.85
    assert is_at_chance[flags.index < 99].mean() <= 0.1


def test_trial_table_uses_the_prediction_error_that_the_model_reports():
    def update_values(p, state, chosen, reward):
        error = 3 * reward - state["value"]
        trial_outputs = {"prediction_error": (chosen * error).sum(axis=0)}
        return {"value": state["value"] + chosen * p["alpha"] * error}, trial_outputs

    def compute_logits(p, state):
        return p["beta"] * state["value"]

    parameters = load_model("delta").parameters
    model = banditfit.Model("sensitive", parameters, compute_logits, update_values)
    trials = banditfit.fit(TABLE, "map", model).trials
    expected = 3 * trials["reward"] - trials["chosen_value"]
    np.testing.assert_allclose(trials["prediction_error"], expected)
