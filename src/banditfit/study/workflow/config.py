"""The config's schema. An invalid config raises a one-sentence error when it is loaded."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from banditfit.inference.options import PriorText
from banditfit.models.catalog import list_built_in_parameters, load_model
from banditfit.models.parameter import validate_range
from banditfit.study.cell import FACTORS, Cell
from banditfit.study.planning.config import PlanConfig
from banditfit.study.tasks.config import TasksConfig
from banditfit.study.workflow.dataset_config import DatasetConfig
from banditfit.study.workflow.paths import ModelName, use_launch_directory
from banditfit.support.errors import InputError, format_suggestion
from banditfit.support.schema import Integer, Levels, Number, Section, validate_options

MAX_CELLS = 10_000
MAX_CELL_SIZE = 50_000_000  # subjects × trials × arms
MAX_FITTED_SUBJECTS = 2_000_000


class FactorialDesign(Section):
    """Every combination of these levels is a cell."""

    arms: Levels[Annotated[Integer, Field(ge=2, le=100)]]
    contexts: Levels[Annotated[Integer, Field(ge=1, le=1000)]]
    trials: Levels[Annotated[Integer, Field(ge=2, le=100_000)]]
    volatility: Levels[Annotated[Number, Field(ge=0, le=1000)]]
    reward: Levels[Literal["noisy", "noisefree"]]
    subjects: Annotated[Integer, Field(ge=4, le=100_000)]

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        cell_count = prod(len(getattr(self, factor)) for factor in FACTORS)
        # The reward paths of every context drift on every trial.
        context_factor = max(1, max(self.contexts) / 50)
        cell_size = round(self.subjects * max(self.trials) * max(self.arms) * context_factor)
        sizes = {
            "cells": (cell_count, MAX_CELLS),
            "subjects in all": (cell_count * self.subjects, MAX_FITTED_SUBJECTS),
            "subjects × trials × arms in a cell": (cell_size, MAX_CELL_SIZE),
        }
        for unit, (size, limit) in sizes.items():
            if size > limit:
                raise InputError(f"the design has {size:,} {unit}, and the limit is {limit:,}.")
        return self

    def list_cells(self) -> list[Cell]:
        """Return the cells in sorted order, so that reordering levels changes no result."""
        sorted_levels = (sorted(getattr(self, factor)) for factor in FACTORS)
        return [Cell(*levels) for levels in product(*sorted_levels)]


class SlurmConfig(Section):
    """The number of cluster jobs for each study, their cores, and where they are submitted."""

    shards: Annotated[Integer, Field(ge=1, le=1000)]
    threads: Annotated[Integer, Field(ge=1, le=256)]
    account: str | None
    partition: str | None

    @property
    def resources(self) -> dict[str, str]:
        """The account and the partition, if set, as resources of Snakemake's SLURM executor."""
        resources = {"slurm_account": self.account, "slurm_partition": self.partition}
        return {name: value for name, value in resources.items() if value}


class RunLengths(Section):
    """The run lengths of the studies' hierarchical fits."""

    chains: Annotated[Integer, Field(ge=2, le=64)]
    warmup: Annotated[Integer, Field(ge=20, le=100_000)]
    draws: Annotated[Integer, Field(ge=10, le=100_000)]


class ReplicatedDesign(Section):
    """Replicates of one sample on a two-armed bandit."""

    replicates: Annotated[Integer, Field(ge=2, le=10_000)]
    subjects: Annotated[Integer, Field(ge=4, le=1000)]
    trials: Annotated[Integer, Field(ge=2, le=5000)]


class RichCalibrationDesign(ReplicatedDesign):
    """Replicates of each case."""

    cases: Levels[Literal["four_parameters", "formula", "guessing", "ddm", "race"]]


class WrongPriorDesign(ReplicatedDesign):
    """Replicates at each median β."""

    betas: Levels[Annotated[Number, Field(gt=0, le=1000)]]


def _normalise_delta_variant(name: str) -> str:
    family, *variants = load_model(name).name.split("+")
    if family != "delta":
        raise InputError(f"'{name}' is not a variant of delta.")
    return "+".join([family, *sorted(variants)])


class RicherDesign(FactorialDesign):
    """The cells on which the paper's comparison is repeated for each of these models."""

    models: Levels[Annotated[str, AfterValidator(_normalise_delta_variant)]]


def _validate_directory_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f"'{name}' will name a directory, so use only letters, digits, '_', '-' and '.'."
        )
    return name


class Config(FactorialDesign):
    """The config of the banditfit workflow. config/README.md describes its keys."""

    seed: Annotated[Integer, Field(ge=0)]
    model: ModelName
    reward_paths: Literal["per_subject", "shared"]
    true_ranges: dict[str, list[Number]]
    bounds: dict[str, list[Number]]
    priors: dict[str, PriorText]
    slurm: SlurmConfig
    sampler: RunLengths
    wrong_prior: WrongPriorDesign
    power: ReplicatedDesign
    careless: ReplicatedDesign
    calibration: ReplicatedDesign
    rich_calibration: RichCalibrationDesign
    effects: ReplicatedDesign
    confounds: ReplicatedDesign
    richer: RicherDesign
    populations: ReplicatedDesign
    tasks: TasksConfig
    plan: PlanConfig
    datasets: dict[Annotated[str, AfterValidator(_validate_directory_name)], DatasetConfig]
    custom: dict[Any, Any]  # for a lab's own rules

    @model_validator(mode="after")
    def _validate_parameters(self) -> Self:
        parameters = load_model(self.model).parameters
        model_names = [parameter.name for parameter in parameters]
        valid_names = dict.fromkeys([*model_names, *list_built_in_parameters()])
        for key in ("true_ranges", "bounds", "priors"):
            for name in getattr(self, key).keys() - valid_names:
                raise InputError(
                    f"{key} names no parameter '{name}'; {format_suggestion(name, valid_names)}"
                )
        for default in parameters:
            name = default.name
            parameter = default.override(self.priors.get(name), self.bounds.get(name))
            if name not in self.true_ranges:
                raise InputError(f"true_ranges needs a range for {name}.")
            validate_range(self.true_ranges[name], parameter.support, f"The true range of {name}")
            low, high = parameter.prior.support
            if parameter.bounds[1] <= low or parameter.bounds[0] >= high:
                raise InputError(f"The prior of {name} is zero everywhere within its bounds.")
        return self

    @field_validator("plan")
    @classmethod
    def _apply_task_defaults(cls, plan: PlanConfig, info: ValidationInfo) -> PlanConfig:
        return plan.apply_task_defaults(info.data["tasks"]) if "tasks" in info.data else plan

    def validate_cell(self, name: str) -> None:
        """Raise if the cell `name`, which need not be in the config, exceeds its limits."""
        levels = Cell.parse(name)._asdict() | {"subjects": self.subjects}
        validate_options(FactorialDesign, levels, f"the cell {name}")


def load_config(raw_config: Mapping[str, Any], launch_directory: Path | None = None) -> Config:
    """Return the validated config. Relative paths may also be relative to `launch_directory`."""
    for key in raw_config:
        if key not in Config.model_fields:
            raise InputError(
                f"In the config: there is no key '{key}'; "
                f"{format_suggestion(str(key), Config.model_fields)} "
                "Keys for your own rules belong under 'custom'."
            )
    with use_launch_directory(launch_directory):
        return validate_options(Config, raw_config, "the config")
