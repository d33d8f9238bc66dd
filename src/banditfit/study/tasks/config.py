"""The config's `tasks`: each task's model, population and trial counts."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from banditfit.models.catalog import load_model
from banditfit.models.priors import Prior
from banditfit.study.workflow.paths import ModelName
from banditfit.support.errors import InputError
from banditfit.support.schema import Integer, Levels, Number, Section
from banditfit.tasks.catalog import load_task

TrialCount = Annotated[Integer, Field(ge=4, le=5000)]
SubjectCount = Annotated[Integer, Field(ge=4, le=1000)]


def validate_population(model: str, population: Mapping[str, str]) -> None:
    """Raise unless `population` has a distribution within the support of each parameter."""
    for parameter in load_model(model).parameters:
        if parameter.name not in population:
            raise InputError(f"population needs a distribution for {parameter.name}.")
        low, high = Prior.parse(population[parameter.name]).support
        if low < parameter.support[0] or high > parameter.support[1]:
            raise InputError(
                f"the population of {parameter.name} must lie within {list(parameter.support)}."
            )


class TaskStandard(Section):
    """The usual model of a task, and a typical distribution of each of its parameters."""

    model: ModelName
    population: dict[str, str]
    source: str = ""
    choice_model: ModelName | None = None  # for a model of response times, its learner alone

    @model_validator(mode="after")
    def _validate_population(self) -> Self:
        validate_population(self.model, self.population)
        if self.choice_model is not None:
            for name in load_model(self.choice_model).names:
                load_model(self.model).get_parameter(name)
        return self


class TasksConfig(Section):
    """The design of `snakemake tasks`."""

    names: Levels[str]
    lengths: Levels[Annotated[Number, Field(ge=0.1, le=10)]]
    replicates: Annotated[Integer, Field(ge=2, le=10_000)]
    subjects: SubjectCount
    standard: dict[str, TaskStandard]

    @model_validator(mode="after")
    def _validate_names(self) -> Self:
        for name in self.names:
            self.get_standard(name)
        return self

    def get_standard(self, name: str) -> TaskStandard:
        """Return the standard of the task `name`, or raise if it is unknown or has none."""
        load_task(name)
        if name not in self.standard:
            raise InputError(f"tasks.standard needs an entry for {name}.")
        return self.standard[name]

    def list_trial_counts(self, name: str) -> list[int]:
        """Return the distinct trial counts of the task `name`, in increasing order."""
        return sorted({round(length * load_task(name).trials) for length in self.lengths})
