"""`+perseveration`: a tendency to repeat the previous choice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from banditfit.models.additions.addition import Addition
from banditfit.models.additions.logits import add_choice_trace
from banditfit.models.agent import Agent, Values
from banditfit.models.parameter import make_weight

if TYPE_CHECKING:
    from jax import Array


def _store_choice(p: Values, trace: Array, chosen: Array) -> Array:
    return 1.0 * chosen


def _add_perseveration(agent: Agent) -> Agent:
    return add_choice_trace(agent, _store_choice)


PERSEVERATION = Addition(
    "perseveration",
    (make_weight("kappa"),),
    "kappa is added to the last choice's logit.",
    _add_perseveration,
)
