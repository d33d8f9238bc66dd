"""The base class of tasks: a design, and the outcome of each possible choice in it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from banditfit.data.trials import MISSED, Floats, Integers, Outcomes, Trials
from banditfit.models.agent import Agent
from banditfit.models.priors import Range
from banditfit.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SLOWEST_OUTLIER_SECONDS = 5.0  # in a task with no deadline


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A task's fields are its settings. Each has `trials`, which defaults to the usual length."""

    name: ClassVar[str]
    model: ClassVar[str]
    """The name of the task's standard model."""
    typical_ranges: ClassVar[Mapping[str, Range]]
    """Plausible values of that model's parameters."""
    reward_scale: ClassVar[float] = 1.0
    """The multiplier from the rewards that `draw_trials` returns to the table's units."""

    initial_value: float | None = None
    """In the table's units. None uses the model's default, or 0."""
    deadline: float | None = None
    """In seconds, for a model of response times. A slower response is a missed trial."""

    if TYPE_CHECKING:

        @property
        def trials(self) -> int: ...

    @abstractmethod
    def draw_trials(
        self, subject_count: int, rng: np.random.Generator
    ) -> tuple[Trials, Floats | Outcomes]:
        """Return the design and the outcomes for `Likelihood.simulate`."""

    def build_design(
        self,
        payoffs: Floats,
        context: ArrayLike = 0,
        block: ArrayLike = 0,
        **columns: np.ndarray,
    ) -> Trials:
        """Return placeholder trials for (rows, arms) `payoffs`.

        They have the first arm's rewards, from which a model can compute its reward scale.
        """
        subject_count = len(payoffs) // self.trials
        zeros = np.zeros(len(payoffs), np.int64)
        return Trials(
            subject=np.repeat(np.arange(subject_count), self.trials),
            block=zeros + np.ravel(block),
            context=zeros + np.ravel(context),
            choice=zeros,
            reward=payoffs[:, 0],
            arms=payoffs.shape[1],
            ids=tuple(str(index + 1) for index in range(subject_count)),
            columns=columns,
            reward_scale=self.reward_scale,
        )

    def draw_conditions(
        self, condition_count: int, subject_count: int, rng: np.random.Generator
    ) -> Integers:
        """Return (subjects, trials) conditions, in equal numbers and in random order."""
        balanced = np.arange(self.trials) % condition_count
        return rng.permuted(np.tile(balanced, (subject_count, 1)), axis=1)

    def draw_typical_parameters(
        self, model: Agent, subject_count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw parameters uniformly from `typical_ranges`, or the central 80% of their priors."""
        ranges = [
            self.typical_ranges.get(parameter.name, parameter.prior.compute_quantile([-1.28, 1.28]))
            for parameter in model.parameters
        ]
        low, high = np.array(ranges).T
        return rng.uniform(low, high, size=(subject_count, len(ranges)))

    def _validate_model(self, design: Trials, agent: Agent) -> None:
        """Raise `InputError` unless `design` has the choices, columns and arms of `agent`."""
        needs = agent.needs
        model_choice_count = 1 + len(agent.get_observation().further_choice_columns)
        task_choice_count = 2 if "choice2" in design.columns else 1
        if model_choice_count != task_choice_count:
            raise InputError(
                f"Model '{agent.name}' has {model_choice_count} choice(s) per trial, but task "
                f"'{self.name}' has {task_choice_count}."
            )
        available = {*needs.optional, *design.columns, "context", "block"}
        if missing := {*needs.numbers, *needs.labels} - available:
            raise InputError(
                f"Model '{agent.name}' needs columns that task '{self.name}' lacks: "
                f"{', '.join(sorted(missing))}."
            )
        if needs.arms not in (None, design.arms):
            raise InputError(
                f"Model '{agent.name}' needs {needs.arms} arms, but task '{self.name}' has "
                f"{design.arms}."
            )

    def _build_measurement_columns(self, design: Trials, agent: Agent) -> dict[str, Floats]:
        """Return placeholders for the measured columns of the response, and any deadline."""
        row_count = len(design.choice)
        names = agent.get_observation().measured_columns
        columns = {name: np.full(row_count, np.nan) for name in names}
        if self.deadline is not None:
            if "rt" not in names or not 0 < self.deadline < np.inf:
                raise InputError(
                    "deadline must be a positive number of seconds, for a model with +ddm or +race."
                )
            columns["deadline"] = np.full(row_count, float(self.deadline))
        if "rt" in names:
            columns["rt"] = np.full(row_count, float(self.deadline or _SLOWEST_OUTLIER_SECONDS))
        return columns

    def _adapt_design(self, design: Trials, agent: Agent) -> Trials:
        """Set the initial value, and add the measurements and forgone outcomes of `agent`."""
        columns = {**design.columns, **self._build_measurement_columns(design, agent)}
        option_count = columns["offered"].sum(axis=1).max() if "offered" in columns else design.arms
        if "forgone" in agent.needs.numbers and option_count == 2:
            columns["forgone"] = np.zeros(len(design.choice))
        initial_value = 0.0 if agent.initial_value is None else None
        if self.initial_value is not None:
            initial_value = self.initial_value / self.reward_scale
        return replace(design, columns=columns, initial_value=initial_value)

    def simulate(self, agent: Agent, theta: Floats, rng: np.random.Generator) -> Trials:
        """Simulate one session for each row of `theta`."""
        # These are deferred, because a dry run must not import JAX.
        from banditfit.likelihood.likelihood import Likelihood
        from banditfit.likelihood.verify import verify_model

        if self.trials < 1:
            raise InputError(f"A task needs at least one trial, not {self.trials}.")
        design, outcomes = self.draw_trials(len(theta), rng)
        design = self._adapt_design(design, agent)
        self._validate_model(design, agent)
        likelihood = Likelihood(agent, design)
        verify_model(likelihood)
        return likelihood.simulate(theta, outcomes, rng)

    def build_table(self, trials: Trials) -> dict[str, np.ndarray]:
        """Return simulated `trials` as columns that `fit` reads with no options."""
        table = trials.as_table() | {"reward": trials.reward * self.reward_scale}
        if "forgone" in trials.columns:
            table["forgone"] = trials.columns["forgone"] * self.reward_scale
        return table

    def build_frame(self, trials: Trials, agent: Agent) -> pd.DataFrame:
        """Return `build_table` with the measurements of `agent`. A timeout's choice is blank."""
        import pandas as pd  # deferred, because a dry run imports the tasks

        frame = pd.DataFrame(self.build_table(trials))
        for name in agent.get_observation().measured_columns:
            frame[name] = trials.columns[name]
        if (is_missed := trials.choice == MISSED).any():
            for name in frame.columns.intersection(["choice", "forgone"]):
                frame[name] = frame[name].convert_dtypes().mask(is_missed)
        return frame
