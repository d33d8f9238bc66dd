"""The workflow's config: defaults, validation, sharding and import cost."""

import runpy
import subprocess
import sys

import jsonschema
import pytest
import yaml
from helpers import ROOT
from scipy import stats
from snakemake.cli import parse_args
from snakemake.utils import update_config

from banditfit import InputError
from banditfit.inference.options import PAPER_BOUNDS, PAPER_PRIORS
from banditfit.study.cell import Cell
from banditfit.study.paper.published import is_papers_design
from banditfit.study.workflow.config import load_config
from banditfit.study.workflow.shards import WorkItem, pack_shards


def build_config(*file_stems, **overrides):
    """Load the default config, updated by each file in `config/` named, then by `overrides`."""
    merged = {}
    for name in ("config", *file_stems):
        update_config(merged, yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text()))
    update_config(merged, overrides)
    return load_config(merged)


def test_default_config_is_the_papers_design():
    default = build_config()
    assert len(default.list_cells()) == 288
    assert default.bounds["beta"] == pytest.approx(stats.gamma(5).ppf([0.01, 0.99]), rel=1e-14)
    assert default.bounds == PAPER_BOUNDS and PAPER_PRIORS.items() <= default.priors.items()


def test_only_matching_configs_count_as_the_papers_design():
    matching_configs = [
        build_config(),
        build_config(seed=7),
        build_config("as-written"),
        build_config(trials=[200, 100, 20]),
    ]
    differing_configs = [
        build_config("quick"),
        build_config("plan-trials"),
        build_config(subjects=31),
        build_config(priors={"beta": "gamma(2, 1)"}),
        build_config(bounds={"beta": [0, 20]}),
        build_config(true_ranges={"alpha": [0.3, 0.5]}),
    ]
    configs = matching_configs + differing_configs
    assert [is_papers_design(config.model_dump()) for config in configs] == [True] * 4 + [False] * 6


def test_int_float_and_string_levels_give_the_same_cell_name():
    names = {str(build_config(volatility=[level]).list_cells()[0]) for level in (1, 1.0, "1")}
    assert names == {str(Cell.parse("arms2_contexts1_trials20_volatility1.0_noisefree"))}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"trails": [20]}, "no key 'trails'; did you mean 'trials'"),
        ({"lab_key": 1}, "belong under 'custom'"),
        ({"slurm": {"shard": 2}}, "at slurm: there is no key 'shard'"),
        ({"trials": []}, "at trials: it needs at least one"),
        ({"trials": [20, None]}, "at trials: it should be a valid integer"),
        ({"volatility": [1, 1.0]}, "at volatility: 1.0 is listed twice"),
        ({"arms": [1]}, "at arms: it should be greater than or equal to 2"),
        ({"seed": True}, "must be a number"),
        ({"bounds": {"beta": [5, 1]}}, "bounds of beta must run from low to high"),
        ({"true_ranges": {"alpha": [0, 2]}}, "true range of alpha must lie within"),
        ({"priors": {"beta": "gamma(-1, 1)"}}, "at priors.beta: .* shape must be above 0"),
        ({"priors": {"alpha": "gamma(2, 1)"}}, "impossible for alpha"),
        ({"priors": {"bet": "gamma(2, 1)"}}, "did you mean 'beta'"),
        ({"priors": {"beta": "uniform(20, 30)"}}, "zero everywhere within its bounds"),
        ({"model": "missing.py:model"}, "does not exist"),
        ({"subjects": 100_000}, "the limit is"),
        ({"trials": list(range(2, 500))}, "cells, and the limit is 10,000"),
        ({"tasks": {"names": ["iwoa"]}}, "did you mean 'iowa'"),
        ({"plan": {"task": "iowa"}}, "at plan: .*alpha"),
        ({"plan": {"model": "delta+lapse"}}, "population needs a distribution for xi"),
        ({"plan": {"population": {"alpha": "normal(0, 1)"}}}, "alpha must lie within"),
        ({"plan": {"effect": {"kind": "correlation", "size": 2}}}, "from -1 to 1"),
        ({"datasets": {"a/b": {"file": "x.csv"}}}, "will name a directory"),
        ({"datasets": {"a": {"file": "x.csv", "methods": ["mpa"]}}}, "at datasets.a.methods"),
    ],
)
def test_invalid_config_raises_a_one_line_error(overrides, message):
    with pytest.raises(InputError, match=message) as error:
        build_config(**overrides)
    assert "\n" not in str(error.value)


def test_shards_are_balanced_and_their_resources_scale_with_the_work():
    cells = build_config().list_cells()
    work_items = [WorkItem([str(cell)], {}, cell.trials * cell.arms, cell.trials) for cell in cells]
    shards = pack_shards(work_items, 16)
    packed_targets = [target for shard in shards for target in shard.targets]
    assert sorted(packed_targets) == sorted(item.targets[0] for item in work_items)
    shard_seconds = [sum(item.seconds for item in shard.items) for shard in shards]
    assert max(shard_seconds) < 1.05 * min(shard_seconds)
    (large_shard,) = pack_shards([WorkItem(["a"], {}, 1e6, 10**7)], 16)
    assert large_shard.estimate_minutes() > shards[0].estimate_minutes()
    assert large_shard.estimate_megabytes() > shards[0].estimate_megabytes()


def test_default_profile_does_not_override_the_slurm_rate_limit(monkeypatch):
    monkeypatch.chdir(ROOT)
    _, arguments = parse_args(["--profile", "profiles/slurm"])
    assert (arguments.executor, arguments.max_jobs_per_timespan.max_jobs) == ("slurm", 10)


def test_config_and_cli_modules_import_no_heavy_dependency():
    code = (
        "import sys, banditfit.cli, banditfit.study.workflow.config, banditfit.study.workflow.job"
    )
    code += "; print(*sys.modules)"
    command = [sys.executable, "-c", code]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = set(process.stdout.split())
    assert not {"jax", "pandas", "scipy", "snakemake"} & imported_modules


def test_generated_schema_and_environment_are_current():
    render_files = runpy.run_path(ROOT / "scripts" / "make_workflow_files.py")["render_files"]
    for path, text in render_files().items():
        assert path.read_text("utf-8") == text, "Run scripts/make_workflow_files.py."


def test_schema_accepts_the_shipped_configs_and_rejects_invalid_ones():
    schema = yaml.safe_load((ROOT / "workflow/schemas/config.schema.yaml").read_text("utf-8"))
    validator = jsonschema.Draft202012Validator(schema)
    for path in [*ROOT.glob("config/*.yaml"), ROOT / "examples" / "lab" / "config.yaml"]:
        validator.validate(yaml.safe_load(path.read_text("utf-8")))
    validator.validate({"trials": 20, "datasets": {"a": {"file": "a.csv", "recovery": True}}})
    for config in [{"trails": [20]}, {"arms": [1]}, {"reward": "loud"}, {"slurm": {"shard": 2}}]:
        assert not validator.is_valid(config), config
