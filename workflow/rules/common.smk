# Constants and input functions for the rules.
#
# A `run` block imports its own function, so that a dry run does not load JAX, and passes it
# to `Job.run`, which writes the result to the outputs. Jobs are threads of one process, and so
# share compiled code.

import time
from functools import cache

from banditfit.study.paper.published import is_papers_design
from banditfit.study.samplers.variants import list_run_files
from banditfit.study.workflow.digests import compute_digest
from banditfit.study.workflow.job import Job, load_script
from banditfit.study.workflow.settings import SettingsTracker, describe_rule
from banditfit.study.workflow.shards import build_shard_plan, pack_shards, run_shard
from banditfit.study.workflow.stages import build_stages

CELLS = [str(cell) for cell in STUDY.list_cells()]
STAGES = build_stages(STUDY)
IS_PAPERS_DESIGN = is_papers_design(config)
# The account and partition are set per job, since --default-resources would replace the rest.
SLURM_RESOURCES = STUDY.slurm.resources
SETTINGS_TRACKER = SettingsTracker()
START_TIME = time.time()


def track_settings(rule_name):
    """Return an input function for a file that changes with the rule's parameters, data and code."""
    get_settings_file = SETTINGS_TRACKER.register_rule(rule_name)
    return lambda wildcards: local(get_settings_file(wildcards))


def add_to_report(path):
    """Flag `path` for the report, with the caption in workflow/report/ of the same name."""
    path = Path(path)
    return report(
        path.as_posix(),
        caption=f"../report/{path.parts[1]}/{path.stem}.rst",
        category=" ".join(path.parts[1:-1]).capitalize(),
        labels={
            "result": path.stem.replace("_", " "),
            "kind": {".png": "figure", ".html": "table"}.get(path.suffix, "data"),
        },
    )


def validate_cell(wildcards):
    """Exit if the wildcard `cell` is not a valid cell. As an input function, add no file."""
    try:
        STUDY.validate_cell(wildcards.cell)
    except InputError as error:
        sys.exit(str(error))
    return []


# Per-cell files, and the shards that build them on a cluster.


def get_cell_files(stage, pattern=None, extra=()):
    """Return an input function for the files of `stage` that match `pattern`, and `extra`.

    On a cluster, the function waits for the stage's shards.
    """

    def list_cell_files(wildcards):
        paths = STAGES[stage].list_files(pattern)
        is_submitting = workflow.non_local_exec and workflow.is_main_process
        if is_submitting and hasattr(checkpoints, "shards_done"):
            marker_path = checkpoints.shards_done.get(stage=stage).output[0]
            if any(map(list_forced_rules, STAGES)):
                # The shards have rerun the forced jobs. No output matches an absolute path, so
                # Snakemake does not submit each of them again.
                root_directory = Path(marker_path).absolute().parents[4]
                paths = [(root_directory / path).as_posix() for path in paths]
        return [*paths, *extra]

    return list_cell_files


def list_forced_rules(stage):
    """Return the rules of `stage` that --forceall or --forcerun selects, by their imported names."""
    names = [SETTINGS_TRACKER.rules[name].rule.name for name in STAGES[stage].rule_names]
    settings = workflow.dag_settings
    return [name for name in names if settings.forceall or name in settings.forcerun]


@cache
def list_shards(stage):
    return pack_shards(STAGES[stage].items, STUDY.slurm.shards)


def get_shard(wildcards):
    return list_shards(wildcards.stage)[int(wildcards.shard)]


def compute_shard_digest(wildcards):
    """Return a digest that changes when one of the shard's jobs has to run again."""
    stage = STAGES[wildcards.stage]
    settings = [describe_rule(SETTINGS_TRACKER.rules[name]) for name in stage.rule_names]
    is_forced_by_name = list_forced_rules(wildcards.stage) and not workflow.dag_settings.forceall
    forced_time = START_TIME if is_forced_by_name else None
    targets = get_shard(wildcards).targets
    return compute_digest([targets, settings, stage.wildcard_settings, forced_time])


# A lab's data sets.


def list_data_files(source):
    """Return the files of `source`, flagged so that only their contents cause a rerun."""
    paths = source.list_files() if source else []
    return [local(ancient(path.as_posix())) for path in paths]


def get_dataset(wildcards):
    return STUDY.datasets[wildcards.dataset]


def get_dataset_files(wildcards):
    return list_data_files(get_dataset(wildcards))


def get_pilot_files(wildcards):
    return list_data_files(STUDY.plan.pilot)


def list_fit_files(file_name, dataset_names=STUDY.datasets):
    """Return the path of `file_name` for each model and method of the data sets."""
    return [
        f"results/datasets/{name}/{model}/{method}/{file_name}"
        for name in dataset_names
        for model in STUDY.datasets[name].models_by_label
        for method in STUDY.datasets[name].methods
    ]


def list_analysis_files(suffix, *analyses):
    """Return the file with `suffix` for each of `analyses` that a data set enables."""
    return [
        f"results/datasets/{name}/{analysis}.{suffix}"
        for name, dataset in STUDY.datasets.items()
        for analysis in dataset.analyses
        if analysis in analyses
    ]


def add_page_to_report(path, **labels):
    """Flag a data set's page for the report, and keep the previous one until it is replaced."""
    caption = f"../report/datasets/{Path(path).stem}.rst"
    return report(update(path), caption=caption, category="Datasets {dataset}", labels=labels)
