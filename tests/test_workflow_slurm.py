"""The SLURM profile as it is shipped, on a real one-node cluster."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT, build_snakemake_command, run_snakemake

from banditfit.study.workflow import SNAKEFILE

ESTIMATES = "results/paper/estimates.csv"
CONFIG = [
    "--configfile",
    ROOT / "config" / "quick.yaml",
    "--config",
    "seed=7",
    "slurm={shards: 2, partition: other}",
    f"datasets={{example: {{file: {EXAMPLE}, methods: [map]}}}}",
]
# The cluster has no other users, so its status can be polled early.
PROFILE = ["--profile", ROOT / "profiles" / "slurm", "--slurm-init-seconds-before-status-checks", 2]
needs_slurm = pytest.mark.skipif(
    not (shutil.which("slurmctld") and shutil.which("munged") and os.geteuid() == 0),
    reason="needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2",
)


def run_on_slurm(directory, *arguments, setup_script="", snakefile=None, expect_success=True):
    """Run the profile, and return SLURM's record of each job."""
    command = shlex.join(
        build_snakemake_command(*arguments, *PROFILE, *CONFIG, snakefile=snakefile)
    )
    with tempfile.TemporaryDirectory() as state_directory:  # a socket's path must be short
        process = subprocess.run(
            [
                ROOT / "scripts" / "one_node_slurm.sh",
                state_directory,
                "bash",
                "-c",
                f"{setup_script}\n{command}",
            ],
            cwd=directory,
            capture_output=True,
            text=True,
            timeout=500 if expect_success else 200,
        )
        assert (process.returncode == 0) == expect_success, process.stderr[-6000:]
        return Path(state_directory, "jobs.txt").read_text().splitlines()


@needs_slurm
@pytest.mark.slow
def test_slurm_gives_the_local_estimates_and_reruns_only_missing_or_forced_cells(tmp_path):
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    local.mkdir(), cluster.mkdir()
    run_snakemake(local, ESTIMATES, *CONFIG)

    jobs = run_on_slurm(cluster, ESTIMATES)
    assert len(jobs) == 2 and all("Partition=other" in job for job in jobs)
    assert (cluster / ESTIMATES).read_bytes() == (local / ESTIMATES).read_bytes()

    deleted, *other_fits = sorted(cluster.glob("results/cells/*/fits.parquet"))
    times = [path.stat().st_mtime_ns for path in other_fits]
    deleted.unlink()
    (cluster / ESTIMATES).unlink()
    assert len(run_on_slurm(cluster, ESTIMATES)) == 1
    assert (cluster / ESTIMATES).read_bytes() == (local / ESTIMATES).read_bytes()
    assert [path.stat().st_mtime_ns for path in other_fits] == times

    assert len(run_on_slurm(cluster, ESTIMATES, "--forceall")) == 2
    assert min(path.stat().st_mtime_ns for path in other_fits) > max(times)
    assert (cluster / ESTIMATES).read_bytes() == (local / ESTIMATES).read_bytes()


@needs_slurm
@pytest.mark.slow
def test_the_other_studies_give_the_local_tables_on_slurm(tmp_path):
    names = ["tasks/recovery", "estimators/recovery", "power/power", "plan/power"]
    names.append("datasets/example/delta/map/subjects")
    targets = [f"results/{name}.csv" for name in names]
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    local.mkdir(), cluster.mkdir()
    run_snakemake(local, *targets, *CONFIG)
    # Two shards for each and for the paper, a job for each table, and the plan's population.
    assert len(run_on_slurm(cluster, *targets)) == 2 * 5 + 5 + 1
    for target in targets:
        local_table, cluster_table = (
            pd.read_csv(directory / target).drop(columns="cpu_ms", errors="ignore")
            for directory in (local, cluster)
        )
        pd.testing.assert_frame_equal(local_table, cluster_table, check_exact=True)


# This cluster has no accounting database, so a script answers as a cluster's sacct does.
SACCT_STUB = """#!/bin/sh
squeue --noheader --states=all --format='%i|%T' | sed 's/CANCELLED/CANCELLED by 0/'
"""


@needs_slurm
@pytest.mark.slow
def test_a_cancelled_shard_fails_the_run(tmp_path):
    (tmp_path / "sacct").write_text(SACCT_STUB)
    (tmp_path / "sacct").chmod(0o755)
    cancel_loop = "while sleep 0.5; do squeue --noheader --format=%i | xargs -r scancel; done &"
    jobs = run_on_slurm(
        tmp_path, ESTIMATES, setup_script=f"PATH=$PWD:$PATH\n{cancel_loop}", expect_success=False
    )
    assert len(jobs) == 2 and all("JobState=CANCELLED" in job for job in jobs)


@pytest.mark.slow
def test_a_retried_shard_requests_twice_the_time_and_memory(tmp_path):
    cell = "arms2_contexts1_trials20_volatility0.1_noisy"
    (tmp_path / "results" / "cells").mkdir(parents=True)
    (tmp_path / "results" / "cells" / cell).touch()  # a file in place of the cell's directory
    design = ["arms=2", "contexts=1", "trials=20", "volatility=0.1", "reward=noisy"]
    target = "results/cells/.shards/paper/0.done"
    run_snakemake(tmp_path, target, "--retries", 1, "--config", *design, expect_success=False)
    log = max((path.read_text() for path in tmp_path.glob(".snakemake/log/*")), key=len)
    for resource in ("runtime", "mem_mb"):
        first, second = map(int, re.findall(rf"\b{resource}=(\d+)", log))
        assert second == 2 * first
    assert cell in (tmp_path / "logs" / "shards" / "paper" / "0.log").read_text()


@needs_slurm
@pytest.mark.slow
def test_a_prefixed_module_runs_in_shards(tmp_path):
    design = {"arms": 2, "contexts": 1, "trials": 20, "volatility": 0.1, "slurm": {"shards": 1}}
    snakefile = tmp_path / "Snakefile"
    snakefile.write_text(
        f"module study:\n    snakefile: {SNAKEFILE!r}\n    config: {design}\n    prefix: 'lab'\n"
        "use rule * from study as study_*\n"
    )
    assert len(run_on_slurm(tmp_path, f"lab/{ESTIMATES}", "--forceall", snakefile=snakefile)) == 1
    assert len(pd.read_csv(tmp_path / "lab" / ESTIMATES)) == 2 * 30 * 4
    assert not (tmp_path / "results").exists()
