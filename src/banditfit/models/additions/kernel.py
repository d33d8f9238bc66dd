"""`+kernel`: a tendency to repeat recent choices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from banditfit.models.additions.addition import Addition
from banditfit.models.additions.logits import add_choice_trace
from banditfit.models.agent import Agent, Values
from banditfit.models.parameter import make_rate, make_weight

if TYPE_CHECKING:
    from jax import Array


def _update_trace(p: Values, trace: Array, chosen: Array) -> Array:
    return trace + p["alpha_choice"] * (chosen - trace)


def _add_kernel(agent: Agent) -> Agent:
    return add_choice_trace(agent, _update_trace)


KERNEL = Addition(
    "kernel",
    (make_rate("alpha_choice"), make_weight("kappa")),
    "A choice trace, C ← C + alpha_choice·([chosen] − C), adds kappa·C to the logits "
    "(Wilson & Collins, 2019).",
    _add_kernel,
)
