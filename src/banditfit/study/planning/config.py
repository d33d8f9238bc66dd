"""The config's `plan`: a task or pilot data, a model, and the effect of interest."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from banditfit.inference.options import DEFAULT_MODEL, Method
from banditfit.models.catalog import load_model
from banditfit.study.tasks.config import SubjectCount, TasksConfig, TrialCount, validate_population
from banditfit.study.workflow.dataset_config import DataSource
from banditfit.study.workflow.paths import ModelName
from banditfit.support.errors import InputError
from banditfit.support.schema import Integer, Levels, Number, Section


class Effect(Section):
    """The simulated effect. Its size is in normal scores, on which the population has sd 1."""

    kind: Literal["difference", "correlation", "change"]
    parameter: str
    size: Annotated[Number, Field(ge=-5, le=5)]
    stability: Annotated[Number, Field(ge=0, lt=1)]  # the correlation between a change's sessions

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if self.kind == "correlation" and abs(self.size) > 1:
            raise InputError(f"the size of a correlation must be from -1 to 1, not {self.size:g}.")
        return self


class PlanConfig(Section):
    """The study that `snakemake plan` simulates."""

    task: str
    pilot: DataSource | None
    model: ModelName | None
    population: dict[str, str]
    effect: Effect
    method: Method
    subjects: Levels[SubjectCount]
    trials: Levels[TrialCount]
    replicates: Annotated[Integer, Field(ge=2, le=10_000)]

    def apply_task_defaults(self, tasks: TasksConfig) -> Self:
        """Return a copy with the task's standard model and population, unless it has a pilot."""
        model = self.model or DEFAULT_MODEL
        population = self.population
        if not self.pilot:
            standard = tasks.get_standard(self.task)
            model = self.model or standard.model
            population = standard.population | population
        if population:
            validate_population(model, population)
        agent = load_model(model)
        for name in (self.effect.parameter, *self.population):
            agent.get_parameter(name)
        population = {name: population[name] for name in agent.names if name in population}
        return self.model_copy(update={"model": model, "population": population})
