"""`+bias`: a constant preference for the first option on offer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from banditfit.models.additions.addition import Addition
from banditfit.models.additions.logits import add_logit_term
from banditfit.models.agent import Agent, State, Trial, Values
from banditfit.models.parameter import make_weight
from banditfit.support.lanes import jnp

if TYPE_CHECKING:
    from jax import Array


def _compute_bias(p: Values, state: State, trial: Trial) -> Array:
    is_first = trial["offered"] & (jnp.cumsum(trial["offered"], axis=0) == 1)
    return jnp.where(is_first, p["bias"], 0.0)


def _add_bias(agent: Agent) -> Agent:
    return add_logit_term(agent, _compute_bias)


BIAS = Addition(
    "bias", (make_weight("bias"),), "bias is added to the first option's logit.", _add_bias
)
