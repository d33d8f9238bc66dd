"""`+lapse`: occasional choices at random."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from banditfit.models.additions.addition import Addition, require_single_choice
from banditfit.models.agent import Agent
from banditfit.models.observations.choice import Choice
from banditfit.models.observations.observation import Decision
from banditfit.models.observations.probability import MIN_FACTOR, ScaledProbability
from banditfit.models.parameter import make_rate
from banditfit.support.lanes import jnp, reduce_arms, select_tree

if TYPE_CHECKING:
    from jax import Array


@dataclass(frozen=True)
class Lapse(Choice):
    """A mixture of `inner` and, with weight `xi`, a uniform choice among the arms on offer."""

    inner: Choice

    def compute_probability(self, decision: Decision, choice: Array | None) -> ScaledProbability:
        probability = self.inner.compute_probability(decision, choice)
        option_count: int | Array = len(decision.trial["offered"])
        if decision.offered is not None:
            option_count = reduce_arms(jnp.add, 1.0 * decision.offered)
        lapse_rate = decision.p["xi"]
        mixture = (1 - lapse_rate) * probability.value + lapse_rate / option_count
        # At xi = 0 the mixture can underflow, while the inner probability stays exact.
        return select_tree(
            mixture > MIN_FACTOR, ScaledProbability.from_factor(mixture), probability
        )


def _add_lapse(agent: Agent) -> Agent:
    return replace(agent, observation=Lapse(require_single_choice(agent, "+lapse")))


LAPSE = Addition(
    "lapse",
    (make_rate("xi", "beta(1.1, 5)"),),
    "With probability xi, the choice is made at random among the options on offer.",
    _add_lapse,
)


def remove_lapse(agent: Agent) -> Agent:
    """Undo `LAPSE`, if `agent` has it."""
    if not isinstance(agent.observation, Lapse):
        return agent
    return replace(
        agent,
        observation=agent.observation.inner,
        parameters=tuple(parameter for parameter in agent.parameters if parameter.name != "xi"),
        equations=tuple(equation for equation in agent.equations if equation != LAPSE.equation),
    )
