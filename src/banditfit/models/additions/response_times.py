"""What `+ddm` and `+race` share: their parameters, and replacing a choice by a timed choice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from banditfit.models.additions.addition import add_preparation, require_single_choice
from banditfit.models.additions.lapse import remove_lapse
from banditfit.models.agent import Agent
from banditfit.models.observations.choice import Choice
from banditfit.models.observations.observation import Decision
from banditfit.models.observations.time_columns import add_time_columns
from banditfit.models.observations.timed_choice import Offer, TimedChoice
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE, UNIT
from banditfit.support.errors import InputError

if TYPE_CHECKING:
    from jax import Array

THRESHOLD = Parameter("threshold", POSITIVE, (0.1, 10), "lognormal(0.5, 0.5)")
NDT = Parameter("ndt", POSITIVE, (0, 3), "lognormal(-1, 0.7)")
OUTLIER_RATE = Parameter("outlier_rate", UNIT, (0, 0.5), "beta(1.1, 25)")
TIME_EQUATION = (
    "The response time is the decision time plus ndt, in seconds. With probability outlier_rate "
    "the response is instead uniform over the options on offer, and over the times up to the "
    "table's longest or, with a deadline, up to 1.25 times that deadline."
)


def add_timed_choice(
    agent: Agent, addition_name: str, build_observation: Callable[[Choice], TimedChoice]
) -> Agent:
    """Return `agent` with a timed choice. Outliers replace any lapse rate that is built in."""
    if agent.needs.go:
        raise InputError(
            f"+{addition_name} needs a response time for every choice, but {agent.name} has a "
            "no-go choice, which has none."
        )
    agent = remove_lapse(agent)
    observation = build_observation(require_single_choice(agent, f"+{addition_name}"))
    needs = replace(agent.needs, numbers=tuple(dict.fromkeys((*agent.needs.numbers, "rt"))))
    return add_preparation(replace(agent, observation=observation, needs=needs), add_time_columns)


def scale_value_weight(agent: Agent, name: str) -> Agent:
    """Return `agent` with the parameter `name` in the inverse unit of its latent `value`."""
    power = -1 if "value" in agent.in_reward_units else 0
    parameters = [replace(x, reward_power=power) if x.name == name else x for x in agent.parameters]
    return replace(agent, parameters=tuple(parameters))


def compute_weighted_values(decision: Decision, offer: Offer, weight_name: str) -> list[Array]:
    """Return each option's latent `value` before the choice, times the parameter `weight_name`."""
    weight = decision.p[weight_name]
    values = decision.evaluate_values()
    if values is not None:
        return [weight * value for value in offer.select_options(values)]
    if dict(decision.agent.fixed).get(weight_name) == 0:
        return [weight for _ in offer.is_offered]
    raise InputError(
        f"{weight_name} multiplies the options' values, but `learn` of {decision.agent.name} "
        f"returns no (arms, lanes) latent variable 'value'. Add one, or pass --fix {weight_name}=0."
    )
