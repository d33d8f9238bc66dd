"""The per-cell jobs of each study: their output files, and their cost for packing into shards."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from banditfit.study.cell import BATCH_SIZE, Cell, list_batch_starts
from banditfit.study.workflow.config import Config, ReplicatedDesign
from banditfit.study.workflow.shards import WorkItem


class Stage(NamedTuple):
    """The per-cell jobs of one study."""

    rule_names: Sequence[str]
    items: list[WorkItem]
    prerequisites: Sequence[str] = ()  # stages whose files these jobs read
    input_files: Sequence[str] = ()  # other files that they read
    wildcard_settings: object = None  # the config behind any parameter that depends on wildcards

    def list_files(self, pattern: str | None = None) -> list[str]:
        """Return the output files that match one of the items' patterns, or else all of them."""
        if pattern is None:
            return [target for item in self.items for target in item.targets]
        items = [item for item in self.items if pattern in item.patterns]
        if not items:
            raise ValueError(f"The rules {', '.join(self.rule_names)} have no output {pattern}.")
        return [pattern.format_map(item.wildcards) for item in items]


def _make_cell_item(
    patterns: list[str], cell: Cell, subject_count: int, seconds_per_trial: float, **wildcards: str
) -> WorkItem:
    """`seconds_per_trial` was measured with two arms. Ten arms cost about twice as much."""
    trial_count = subject_count * cell.trials
    seconds = 0.05 + trial_count * seconds_per_trial * (0.8 + cell.arms / 10)
    return WorkItem(patterns, {"cell": str(cell), **wildcards}, seconds, trial_count * cell.arms)


def _make_sample_item(
    patterns: list[str], subject_count: int, trial_count: int, fit_count: float, **wildcards: object
) -> WorkItem:
    """Return an item that costs about as much as `fit_count` hierarchical fits."""
    seconds = fit_count * (0.4 + 0.01 * subject_count + 5e-5 * subject_count * trial_count)
    return WorkItem(patterns, wildcards, seconds, 2 * subject_count * trial_count)


def _list_sample_items(
    pattern: str, design: ReplicatedDesign, fit_count: float, **levels: Sequence[object]
) -> list[WorkItem]:
    """Return an item for each combination of the wildcards' `levels`."""
    items = []
    for values in product(*levels.values()):
        wildcards = dict(zip(levels, values, strict=True))
        items.append(
            _make_sample_item([pattern], design.subjects, design.trials, fit_count, **wildcards)
        )
    return items


def _list_batch_items(
    pattern: str, design: ReplicatedDesign, fits_per_replicate: float, **levels: Sequence[object]
) -> list[WorkItem]:
    """Return an item for each combination of `levels`, and each batch of replicates."""
    fit_count = fits_per_replicate * BATCH_SIZE
    batch_starts = list_batch_starts(design.replicates)
    return _list_sample_items(pattern, design, fit_count, **levels, batch_start=batch_starts)


def _build_paper_stage(config: Config) -> Stage:
    patterns = [f"results/cells/{{cell}}/{name}.parquet" for name in ("trials", "fits", "traces")]
    items = [_make_cell_item(patterns, cell, config.subjects, 2e-5) for cell in config.list_cells()]
    return Stage(["simulate", "fit"], items)


def _build_calibration_stage(config: Config) -> Stage:
    items = _list_batch_items(
        "results/calibration/batches/{batch_start}.parquet", config.calibration, 1
    )
    items += _list_batch_items(
        "results/calibration/{case}/{batch_start}.rich.parquet",
        config.rich_calibration,
        4,
        case=config.rich_calibration.cases,
    )
    return Stage(["calibrate", "calibrate_rich"], items)


def _build_estimators_stage(config: Config) -> Stage:
    names = ("estimators", "truncation", "as_written")
    patterns = [f"results/cells/{{cell}}/{name}.parquet" for name in names]
    items = [_make_cell_item(patterns, cell, config.subjects, 4e-4) for cell in config.list_cells()]
    items += _list_sample_items(
        "results/estimators/populations/beta{beta}/{replicate}.population.parquet",
        config.wrong_prior,
        1.5,
        beta=sorted(config.wrong_prior.betas),
        replicate=range(config.wrong_prior.replicates),
    )
    items += _list_sample_items(
        "results/estimators/unsuited/{population}/{replicate}.unsuited.parquet",
        config.populations,
        1.5,
        population=["wide", "two_humps", "random_fifth", "misspecified"],
        replicate=range(config.populations.replicates),
    )
    patterns = ["results/estimators/richer/{model}/{cell}.richer.parquet"]
    for model, cell in product(config.richer.models, config.richer.list_cells()):
        items.append(_make_cell_item(patterns, cell, config.richer.subjects, 3e-4, model=model))
    rule_names = ["estimate", "explain_truncation", "fit_as_written"]
    rule_names += ["fit_population", "fit_unsuited", "fit_richer"]
    return Stage(rule_names, items, prerequisites=["paper"])


def _build_power_stage(config: Config) -> Stage:
    items = _list_batch_items(
        "results/power/batches/{scenario}/{batch_start}.parquet",
        config.power,
        2,
        scenario=["none", "alpha", "beta"],
    )
    items += _list_batch_items(
        "results/power/careless/{case}_{batch_start}.parquet",
        config.careless,
        2,
        case=["careless", "clean", "weak_learners"],
    )
    return Stage(["compare_groups", "simulate_careless"], items)


def _build_effects_stage(config: Config) -> Stage:
    items = _list_batch_items("results/effects/batches/{batch_start}.parquet", config.effects, 4)
    items += _list_batch_items(
        "results/effects/confounds/{case}_{batch_start}.parquet",
        config.confounds,
        4,
        case=["drug", "mood"],
    )
    return Stage(["simulate_effects", "simulate_confounds"], items)


def _build_tasks_stage(config: Config) -> Stage:
    tasks = config.tasks
    patterns = ["results/tasks/cells/{task}/trials{trials}/{replicate}.parquet"]
    items = []
    for task in tasks.names:
        fit_count = 2 * len(tasks.standard[task].population) ** 2
        for trials, replicate in product(tasks.list_trial_counts(task), range(tasks.replicates)):
            wildcards = {"task": task, "trials": trials, "replicate": replicate}
            items.append(
                _make_sample_item(patterns, tasks.subjects, trials, fit_count, **wildcards)
            )
    return Stage(["fit_task"], items, wildcard_settings=tasks.model_dump(include={"standard"}))


def _build_plan_stage(config: Config) -> Stage:
    plan = config.plan
    directory = "results/plan/batches/trials{trials}/{batch_start}"
    patterns = [f"{directory}/estimates.parquet", f"{directory}/tests.parquet"]
    items = [
        _make_sample_item(
            patterns, max(plan.subjects), trials, BATCH_SIZE, trials=trials, batch_start=batch_start
        )
        for trials, batch_start in product(sorted(plan.trials), list_batch_starts(plan.replicates))
    ]
    return Stage(["simulate_plan"], items, input_files=["results/plan/population.csv"])


def build_stages(config: Config) -> dict[str, Stage]:
    """Return the stage of each study that has per-cell jobs, by the name of its target."""
    return {
        "paper": _build_paper_stage(config),
        "calibration": _build_calibration_stage(config),
        "estimators": _build_estimators_stage(config),
        "power": _build_power_stage(config),
        "effects": _build_effects_stage(config),
        "tasks": _build_tasks_stage(config),
        "plan": _build_plan_stage(config),
    }
