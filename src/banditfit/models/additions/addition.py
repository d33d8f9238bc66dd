"""The definition of an addition."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from banditfit.data.trials import Trials
from banditfit.models.agent import Agent
from banditfit.models.observations.choice import Choice
from banditfit.models.parameter import Parameter
from banditfit.models.rules import Rule, WrappedRule
from banditfit.support.errors import InputError


@dataclass(frozen=True)
class Addition:
    """A function from `Agent` to `Agent`, with the parameters and the equation that it adds.

    `transform` receives the agent with those already appended, and changes its rules or its
    observation. It wraps a rule in a `WrappedRule`, never in a closure.
    """

    name: str
    parameters: tuple[Parameter, ...]
    equation: str
    transform: Callable[[Agent], Agent]

    def __call__(self, agent: Agent) -> Agent:
        for parameter in self.parameters:
            if parameter.name in agent.names:
                raise InputError(
                    f"+{self.name} cannot be added to {agent.name}, which already has a parameter "
                    f"'{parameter.name}'."
                )
        extended = replace(
            agent,
            parameters=agent.parameters + self.parameters,
            equations=(*agent.equations, self.equation),
            independent_arms=False,
        )
        return self.transform(extended)


def require_single_choice(agent: Agent, label: str) -> Choice:
    """Return the observation that `label` is to wrap. Raise `InputError` unless it is a choice."""
    observation = agent.get_observation()
    if not isinstance(observation, Choice):
        raise InputError(
            f"{label} needs a response of one choice, but the response of {agent.name} has the "
            f"columns {', '.join(observation.columns)}."
        )
    return observation


@dataclass(frozen=True)
class _PrepareAfter:
    prepare_next: Callable[[Trials], Trials]

    def __call__(self, prepare: Rule, trials: Trials) -> Trials:
        return self.prepare_next(prepare(trials))


def add_preparation(agent: Agent, prepare: Callable[[Trials], Trials]) -> Agent:
    """Return `agent` with `prepare` run after its own."""
    return replace(agent, prepare=WrappedRule(_PrepareAfter(prepare), agent.prepare))
