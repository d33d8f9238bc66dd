"""Edits, interruptions and failures."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT, build_snakemake_command, count_planned_jobs, run_snakemake

from banditfit.study.workflow.settings import record_settings, write_settings_file

QUICK = ["--configfile", ROOT / "config" / "quick.yaml"]
ESTIMATES = "results/paper/estimates.csv"
CELL = "arms2_contexts2_trials100_volatility0.1_noisy"
FITS = f"results/cells/{CELL}/fits.parquet"
TARGETS = [ESTIMATES, "results/paper/qq.png", "results/paper/recovery.html"]


@pytest.fixture(scope="module")
def finished_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    run_snakemake(directory, *TARGETS, *QUICK)
    return directory


def count_jobs_after_edits(finished_directory, tmp_path, *edits):
    for name in ("src", "workflow", "config", "profiles", "scripts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    shutil.copytree(finished_directory / "results", tmp_path / "results")  # without .snakemake/
    for name, old, new in edits:
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new, 1))
    return count_planned_jobs(tmp_path, *TARGETS, *QUICK, root=tmp_path)


def test_editing_comments_in_rules_or_config_reruns_nothing(finished_directory, tmp_path):
    edits = [
        ("workflow/rules/paper.smk", "# Nunes & Rudiuk", "# Nunes and Rudiuk"),
        ("config/config.yaml", "# Every combination", "# Each combination"),
    ]
    assert count_jobs_after_edits(finished_directory, tmp_path, *edits) == {}


def test_editing_a_figure_reruns_no_fit(finished_directory, tmp_path):
    edit = "scripts/paper/qq.py", "Standard normal quantile", "Normal score"
    assert count_jobs_after_edits(finished_directory, tmp_path, edit) == {"paper_qq_figure": 1}


def test_editing_the_likelihood_refits(finished_directory, tmp_path):
    edit = "src/banditfit/likelihood/kernels.py", "\nimport jax", "\nEDITED = 1\nimport jax"
    assert count_jobs_after_edits(finished_directory, tmp_path, edit)["fit"] == 8


@pytest.mark.parametrize(
    ("file", "old", "new", "refits"),
    [
        ("report/templates/page.html", "<", "<!-- edited --><", False),
        ("study/workflow/outputs.py", "to_csv(index=False", "to_csv(index=True", True),
    ],
)
def test_editing_a_template_or_a_writer_rewrites_its_files(
    finished_directory, tmp_path, file, old, new, refits
):
    jobs = count_jobs_after_edits(finished_directory, tmp_path, (f"src/banditfit/{file}", old, new))
    assert jobs["recovery"] == 1 and ("fit" in jobs) == refits


@pytest.mark.slow
def test_results_without_snakemakes_records_are_reused_only_if_current(
    finished_directory, tmp_path
):
    shutil.copytree(finished_directory / "results", tmp_path / "results")
    all_jobs = {"simulate": 8, "fit": 8, "gather_estimates": 1}
    assert count_planned_jobs(tmp_path, ESTIMATES, *QUICK, "--config", "seed=2") == all_jobs
    assert count_planned_jobs(tmp_path, ESTIMATES, *QUICK) == {}
    database = ["--persistence-backend", "db"]
    assert (
        count_planned_jobs(tmp_path, ESTIMATES, *database, *QUICK, "--config", "seed=2") == all_jobs
    )
    fewer_cells = ["--config", "trials=[20]"]
    assert count_planned_jobs(tmp_path, ESTIMATES, *QUICK, *fewer_cells) == {"gather_estimates": 1}
    shutil.rmtree(tmp_path / "results" / ".settings")  # as in results of earlier releases
    assert count_planned_jobs(tmp_path, ESTIMATES, *QUICK) == all_jobs


def test_standalone_script_draws_the_same_figure_as_the_workflow(finished_directory):
    subprocess.run(
        [sys.executable, ROOT / "scripts" / "paper" / "qq.py"], cwd=finished_directory, check=True
    )
    script_figure, workflow_figure = (
        finished_directory / directory / "paper" / "qq.png" for directory in ("figures", "results")
    )
    assert script_figure.read_bytes() == workflow_figure.read_bytes()


@pytest.mark.slow
def test_data_replaced_by_older_data_are_refitted(tmp_path):
    table, data = pd.read_csv(EXAMPLE), tmp_path / "data.csv"
    arguments = ["datasets", "--config", "datasets={mine: {file: data.csv, methods: [map]}}"]
    table.to_csv(data, index=False)
    run_snakemake(tmp_path, *arguments)
    data.touch()
    assert count_planned_jobs(tmp_path, *arguments) == {}
    table.assign(reward=1 - table["reward"]).to_csv(data, index=False)
    os.utime(data, (0, 0))
    assert count_planned_jobs(tmp_path, *arguments)["fit_dataset"] == 1


@pytest.mark.slow
def test_changed_covariates_or_a_deleted_data_file_cause_a_refit(tmp_path):
    (tmp_path / "data").mkdir()
    for subject, rows in pd.read_csv(EXAMPLE).query("subject < 4").groupby("subject"):
        rows.to_csv(tmp_path / "data" / f"{subject}.csv", index=False)
    (tmp_path / "ages.csv").write_text("subject,age\n1,20\n2,30\n3,40\n")
    arguments = ["datasets", "--config", "datasets={mine: {file: data, covariates: ages.csv}}"]
    fit = tmp_path / "results" / "datasets" / "mine" / "delta" / "hierarchical"
    fit.mkdir(parents=True)
    for name in ("subjects.csv", "trial_values.csv", "fit.json", "report.html"):
        (fit / name).touch()
    for change in [
        lambda: (tmp_path / "ages.csv").write_text("subject,age\n1,21\n2,30\n3,40\n"),
        (tmp_path / "data" / "3.csv").unlink,
    ]:
        run_snakemake(tmp_path, *arguments, "--touch", "--forceall")
        assert "fit_dataset" not in count_planned_jobs(tmp_path, *arguments)
        change()
        assert count_planned_jobs(tmp_path, *arguments)["fit_dataset"] == 1


def test_a_changed_prior_refits_without_simulating(finished_directory):
    jobs = count_planned_jobs(
        finished_directory, ESTIMATES, *QUICK, "--config", "priors={beta: 'gamma(2, 2)'}"
    )
    assert jobs == {"fit": 8, "gather_estimates": 1}


def test_a_new_level_runs_only_its_own_cells_and_changes_no_other(finished_directory, tmp_path):
    shutil.copytree(finished_directory, tmp_path, dirs_exist_ok=True)
    arguments = [*QUICK, "--config", "volatility=[1.0, 0.1]"]
    assert count_planned_jobs(tmp_path, ESTIMATES, *arguments) == {
        "simulate": 8,
        "fit": 8,
        "gather_estimates": 1,
    }
    run_snakemake(tmp_path, ESTIMATES, *arguments, "--forceall", cores=1)
    lines = (tmp_path / ESTIMATES).read_text().splitlines()
    assert [line for line in lines if line.split(",")[3] != "1.0"] == (
        finished_directory / ESTIMATES
    ).read_text().splitlines()


def test_a_cell_built_alone_is_identical(finished_directory, tmp_path):
    run_snakemake(tmp_path, FITS, "--config", "subjects=8", cores=1)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(directory / FITS) for directory in (tmp_path, finished_directory)),
        check_exact=True,
    )


def list_finished_fits(directory):
    """Return the modification time of each cell's fits whose job Snakemake has logged."""
    logs = "".join(path.read_text() for path in directory.glob(".snakemake/log/*"))
    fits = sorted(
        directory.glob("results/cells/*/fits.parquet"), key=lambda path: path.stat().st_mtime_ns
    )
    return {path: path.stat().st_mtime_ns for path in fits[: logs.count("(Rule: fit)")]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "signal_number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"]
)
def test_an_interrupted_run_resumes_without_repeating_cells(
    finished_directory, tmp_path, signal_number
):
    arguments = [*QUICK, "--config", "volatility=[0.1, 0.2, 0.3, 0.4]"]
    command = build_snakemake_command(ESTIMATES, *arguments, "--cores", "1")
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        start_new_session=True,
        stderr=subprocess.DEVNULL,
        # A test run that was started in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and len(list_finished_fits(tmp_path)) < 3:
            time.sleep(0.01)
        os.killpg(process.pid, signal_number)
    finished_fits = list_finished_fits(tmp_path)
    assert len(finished_fits) >= 3 and not (tmp_path / ESTIMATES).exists()
    if signal_number == signal.SIGKILL:
        run_snakemake(tmp_path, "--unlock")
    run_snakemake(tmp_path, ESTIMATES, *arguments)
    assert {path: path.stat().st_mtime_ns for path in finished_fits} == finished_fits
    assert set((finished_directory / ESTIMATES).read_text().splitlines()) < set(
        (tmp_path / ESTIMATES).read_text().splitlines()
    )


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_failed_write_names_its_cell_and_leaves_no_result(finished_directory, tmp_path):
    (tmp_path / FITS).parent.mkdir(parents=True)
    (tmp_path / FITS).with_name(".fits.parquet.partial").symlink_to("/dev/full")
    output = run_snakemake(tmp_path, ESTIMATES, *QUICK, "--keep-going", expect_success=False)
    assert f"logs/cells/{CELL}/fit.log" in output and "No space left" in output
    assert not (tmp_path / FITS).exists()
    assert run_snakemake(tmp_path, ESTIMATES, *QUICK).count("2/2")
    assert (tmp_path / ESTIMATES).read_bytes() == (finished_directory / ESTIMATES).read_bytes()


def test_a_bad_config_stops_before_any_job(tmp_path):
    output = run_snakemake(tmp_path, "--config", "arms=[1]", expect_success=False)
    assert (
        "at arms: it should be greater than or equal to 2" in output and "Traceback" not in output
    )
    assert not (tmp_path / "results").exists()


def test_settings_file_is_touched_unless_the_last_job_succeeded_with_it(tmp_path):
    def is_touched(seed):
        os.utime(write_settings_file(tmp_path, {"seed": seed}), (0, 0))
        return write_settings_file(tmp_path, {"seed": seed}).stat().st_mtime > 0

    with record_settings(write_settings_file(tmp_path, {"seed": 1})):
        pass
    assert [is_touched(2), is_touched(1)] == [True, False]
    with record_settings(write_settings_file(tmp_path, {"seed": 2})):
        pass
    assert [is_touched(2), is_touched(1)] == [False, True]
    with pytest.raises(OSError), record_settings(write_settings_file(tmp_path, {"seed": 1})):
        raise OSError
    assert [is_touched(2), is_touched(1)] == [True, True]
