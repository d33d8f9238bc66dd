"""Adding a user's own observation, such as a confidence rating, to a model."""

from collections.abc import Sequence
from dataclasses import replace

from banditfit.models.additions.addition import Addition, add_preparation, require_single_choice
from banditfit.models.agent import Agent, BaseModel
from banditfit.models.catalog import load_model
from banditfit.models.observations.measurement import DistributionRule, Measurement
from banditfit.models.parameter import Parameter


def add_measurement(
    model: str | BaseModel,
    column: str,
    parameters: Sequence[Parameter],
    distribution: DistributionRule,
    equation: str = "",
) -> Agent:
    """Return `model` with a number that is fitted and simulated beside each choice.

    Parameters
    ----------
    model
        As for `fit`. It must make one choice a trial.
    column
        The table's column of the measurement. A blank cell leaves only the choice to score.
    parameters
        The parameters that `distribution` adds to the model's own.
    distribution
        `distribution(p, trial)` returns the measurement's NumPyro distribution. `trial` has the
        columns that the policy sees, and these (arms, lanes) arrays: the masks `chosen` and
        `unchosen`, each choice's `probability`, and the learner's `value` if it reports one.
    equation
        A sentence for the methods paragraph.
    """

    def replace_observation(agent: Agent) -> Agent:
        choice = require_single_choice(agent, "add_measurement")
        observation = Measurement(choice, column, distribution)
        needs = replace(agent.needs, numbers=(*agent.needs.numbers, column))
        name = f"{agent.name}+{column}"
        agent = replace(agent, name=name, observation=observation, needs=needs)
        return add_preparation(agent, observation.add_columns)

    equation = equation or f"The column {column} was fitted with the choice."
    return Addition(column, tuple(parameters), equation, replace_observation)(load_model(model))
