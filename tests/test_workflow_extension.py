"""A lab's workflow that imports ours, and a lab's own directory layout."""

import json
import shutil

import pandas as pd
import pytest
import yaml
from helpers import EXAMPLE, KALMAN, ROOT, count_planned_jobs, run_snakemake

from banditfit.study.simulation import simulate_cell
from banditfit.study.workflow import SNAKEFILE

pytestmark = pytest.mark.slow
CELL = "arms2_contexts1_trials20_volatility0.1_noisy"
TRIALS = f"results/cells/{CELL}/trials.parquet"
DEFAULTS = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
LAB_RULES = """
rule lab_all:
    input: "notes.txt", "params.txt", "north/x.csv", "plot.svg", "trials_many.txt"

rule lab_notes:
    output: "notes.txt"
    shell: "echo overwritten > {output}"

rule lab_params:
    output: "params.txt"
    params: config["custom"]["word"]
    shell: "echo {params} > {output}"

rule lab_site:
    output: "{site}/x.csv"
    shell: "echo {wildcards.site} > {output}"

rule lab_plot:
    output: "plot.{ext}"
    shell: "echo {wildcards.ext} > {output}"

rule lab_wildcard_name:
    output: "trials_{trials}.txt"
    shell: "echo {wildcards.trials} > {output}"
"""


def declare_module(name, **directives):
    lines = [f"    {key}: {value!r}\n" for key, value in directives.items()]
    return f"module {name}:\n    snakefile: {SNAKEFILE!r}\n{''.join(lines)}\n"


def write_snakefile(directory, text):
    (directory / "Snakefile").write_text(text)
    return directory / "Snakefile"


def assert_simulated_with(path, seed, subject_count):
    ranges = DEFAULTS["true_ranges"]
    expected = simulate_cell(CELL, seed, "delta", subject_count, ranges, "per_subject")
    pd.testing.assert_frame_equal(pd.read_parquet(path), expected, check_exact=True)


@pytest.mark.parametrize("style", ["module", "include", "appended"])
def test_importing_the_workflow_leaves_a_labs_rules_unchanged(tmp_path, style):
    if style == "appended":
        for name in ("workflow", "config"):
            shutil.copytree(ROOT / name, tmp_path / name)
    header = {
        "module": f"{declare_module('study')}use rule * from study\n",
        "include": f"include: {SNAKEFILE!r}\n",
        "appended": (ROOT / "Snakefile").read_text(),
    }[style]
    snakefile = write_snakefile(tmp_path, header + LAB_RULES)
    (tmp_path / "notes.txt").write_text("original\n")
    run_snakemake(tmp_path, "lab_all", "--config", "custom={word: hello}", snakefile=snakefile)
    expected = {
        "notes.txt": "original",
        "params.txt": "hello",
        "north/x.csv": "north",
        "plot.svg": "svg",
        "trials_many.txt": "many",
    }
    assert {name: (tmp_path / name).read_text().strip() for name in expected} == expected
    assert not (tmp_path / "results").exists()


def test_modules_take_no_config_a_partial_one_a_prefix_or_a_single_rule(tmp_path):
    targets = [TRIALS, f"partial/{TRIALS}", f"single/{TRIALS}", f"results/other/{CELL}.parquet"]

    def write_workflow(partial_seed):
        return write_snakefile(
            tmp_path,
            f"rule all:\n    input: {targets}\n"
            + declare_module("default")
            + declare_module("partial", config={"seed": partial_seed}, prefix="partial")
            + declare_module("single", config={"subjects": 5}, prefix="single")
            + "use rule * from default\n"
            + "use rule * from partial as partial_*\n"
            + "use rule simulate from single as single_simulate\n"
            + "use rule simulate from default as other_simulate with:\n"
            + "    output: 'results/other/{cell}.parquet'\n"
            + "    log: 'logs/other/{cell}.log'\n"
            + "    params: seed=9\n",
        )

    run_snakemake(tmp_path, "--force-use-threads", snakefile=write_workflow(2))
    for target, settings in zip(targets, [(1, 30), (2, 30), (1, 5), (9, 30)], strict=True):
        assert_simulated_with(tmp_path / target, *settings)
    shutil.rmtree(tmp_path / ".snakemake")
    jobs = count_planned_jobs(tmp_path, snakefile=write_workflow(3))
    assert jobs == {"partial_simulate": 1, "all": 1}


def test_include_keeps_the_labs_config_and_handlers_and_runs_its_own_module(tmp_path):
    (tmp_path / "lab.yaml").write_text("seed: 2\nsubjects: 5\n")
    (tmp_path / "lab_steps.py").write_text(
        "import pandas as pd\n\n"
        "def count_rows(path):\n    return {'rows': len(pd.read_parquet(path))}\n"
    )
    text = f"""
from lab_steps import count_rows
configfile: "lab.yaml"
onsuccess:
    print("The lab's handler ran.")
include: {SNAKEFILE!r}
rule count_rows:
    input: {TRIALS!r}
    output: "rows.json"
    log: "rows.log"
    run: Job(input, output, log, threads).run(count_rows, input[0])
"""
    # With no profile, each job is a process of its own.
    output = run_snakemake(tmp_path, snakefile=write_snakefile(tmp_path, text))
    assert_simulated_with(tmp_path / TRIALS, 2, 5)
    assert json.loads((tmp_path / "rows.json").read_text()) == {"rows": 5 * 20}
    assert "The lab's handler ran." in output


def test_relative_paths_are_found_from_the_launch_directory(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "data.csv")
    shutil.copy(KALMAN.rpartition(":")[0], tmp_path / "model.py")
    config = "datasets={mine: {file: data.csv, methods: map, models: 'model.py:kalman'}}"
    target = "results/datasets/mine/kalman/map/subjects.csv"
    run_snakemake(tmp_path, target, "--directory", "second design", "--config", config)
    assert len(pd.read_csv(tmp_path / "second design" / target)) == 24


def test_only_the_tables_of_a_bids_data_set_are_inputs(tmp_path):
    shutil.copytree(ROOT / "examples" / "bids", tmp_path / "bids")
    (tmp_path / "bids" / ".git").mkdir()
    (tmp_path / "bids" / ".git" / "annex.txt").write_text("not data")
    with (tmp_path / "bids" / "sub-01" / "func" / "sub-01_bold.nii.gz").open("wb") as image:
        image.truncate(600_000_000)  # a sparse file
    slurm_profile = yaml.safe_load((ROOT / "profiles" / "slurm" / "config.yaml").read_text())
    memory = f"mem_mb={slurm_profile['default-resources']['mem_mb']}"
    arguments = ["--default-resources", memory, "--config", "datasets={mine: {file: bids}}"]
    output = run_snakemake(tmp_path, "datasets", "--dry-run", *arguments)
    assert output.count("mem_mb=4000") >= 1 and "mem_mb=12" not in output
    (settings_path,) = tmp_path.glob("results/.settings/datasets/mine/**/*.json")
    hashed_paths = json.loads(settings_path.read_text())["files"]
    assert sum(path.endswith("_events.tsv") for path in hashed_paths) == 3
    assert all(path.endswith(".tsv") for path in hashed_paths)
