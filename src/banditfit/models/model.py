"""The short interface for a bandit model: one context, one choice and one reward."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from banditfit.models.agent import Agent, BaseModel, Latents, Shape, Trial, Values
from banditfit.models.rules import Rule, WrappedRule, list_wrappers
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array

type ArmStates = dict[str, Array]  # (arms, lanes) arrays, by name


def _start_with_values(p: Values, value: Array) -> ArmStates:
    return {"value": value}


def _remember_nothing(p: Values, state: ArmStates, chosen: Array) -> ArmStates:
    return state


def _adapt_start(start: Rule, p: Values, shape: Shape) -> ArmStates:
    state_shape = (shape.arms, shape.lanes)
    state = start(p, jnp.broadcast_to(p["initial_value"], state_shape).astype(float))
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, state_shape), state)


def _adapt_logits(logits: Rule, p: Values, state: ArmStates, trial: Trial) -> Array:
    return logits(p, state)


def _adapt_remember(remember: Rule, p: Values, state: ArmStates, trial: Trial) -> ArmStates:
    return remember(p, state, trial["chosen"])


def _adapt_learn(
    learn: Rule, p: Values, state: ArmStates, trial: Trial
) -> tuple[ArmStates, Latents]:
    """Call `learn`, and derive the standard latent variables from the change in `value`."""

    def update_state(reward: Array) -> tuple[ArmStates, Latents]:
        result = learn(p, state, trial["chosen"], reward)
        return result if isinstance(result, tuple) else (result, {})

    def select_chosen(values: Array) -> Array:
        return jnp.where(trial["chosen"], values, 0).sum(axis=0)

    reward = trial["reward"]
    primals, tangents = jax.jvp(update_state, (reward,), (jnp.ones_like(reward),))
    next_state, latents = primals
    learning_rate = select_chosen(tangents[0]["value"])
    error = reward - select_chosen(state["value"])
    change = select_chosen(next_state["value"] - state["value"])
    # `error` is the prediction error only if the value changes in proportion to it.
    is_proportional = jnp.isclose(change, learning_rate * error, atol=1e-12)
    prediction_error = jnp.where(is_proportional, error, jnp.nan)
    derived = {"value_change": change, "prediction_error": prediction_error}
    return next_state, {**state, **derived, **latents}


@dataclass(frozen=True)
class Model(BaseModel):
    """A learner in one context. Each context and each block has a separate state.

    Every array in a state has the arms on axis 0. The other axis holds lanes, which are fits that
    run in parallel, so reduce over `axis=0` only. `p` maps the parameters' names, and
    `initial_value`, to arrays that broadcast against a state.
    """

    logits: Callable[[Values, ArmStates], Array]
    """Returns the log choice probabilities, up to a constant."""
    learn: Callable[[Values, ArmStates, Array, Array], ArmStates | tuple[ArmStates, Latents]]
    """Returns the state after an outcome, given a boolean mask of the chosen arm and the reward.

    It may return a pair of the state and its latent variables.
    """
    start: Callable[[Values, Array], ArmStates] = _start_with_values
    """Returns the initial state, given the initial values. It must contain `value`."""
    remember: Callable[[Values, ArmStates, Array], ArmStates] = _remember_nothing
    """Returns the state after a choice, whether or not an outcome follows."""

    @property
    def agent(self) -> Agent:
        return Agent(
            start=WrappedRule(_adapt_start, self.start),
            policy=WrappedRule(_adapt_logits, self.logits),
            learn=WrappedRule(_adapt_learn, self.learn),
            remember=WrappedRule(_adapt_remember, self.remember),
            **{field.name: getattr(self, field.name) for field in fields(BaseModel)},
        )


def is_converted_model(agent: Agent) -> bool:
    """Return whether the innermost rules of `agent` have the signatures of a `Model`."""
    return _adapt_start in list_wrappers(agent.start)
