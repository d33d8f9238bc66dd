"""Adding a term to an agent's logits, which may depend on a trace of its past choices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, State, Trial, Values
from banditfit.models.observations.probability import MIN_FACTOR
from banditfit.models.rules import Rule, WrappedRule
from banditfit.support.lanes import jnp, reduce_arms

if TYPE_CHECKING:
    from jax import Array


@dataclass(frozen=True)
class _AddTerm:
    """A policy wrapper that adds `compute_term(p, state, trial)` to the logits."""

    compute_term: Rule
    has_probabilities: bool

    def __call__(self, policy: Rule, p: Values, state: State, trial: Trial) -> Array:
        output = policy(p, state, trial)
        term = self.compute_term(p, state, trial)
        if not self.has_probabilities:
            return output + term
        # The total is preserved, so that validation still sees a policy that does not sum to 1.
        probabilities = jnp.where(trial["offered"], jnp.maximum(output, MIN_FACTOR), 0.0)
        weights = probabilities * jnp.exp(term - reduce_arms(jnp.maximum, term))
        weights *= reduce_arms(jnp.add, probabilities) / reduce_arms(jnp.add, weights)
        return jnp.where(trial["offered"], weights, output)


def add_logit_term(agent: Agent, compute_term: Callable[[Values, State, Trial], Array]) -> Agent:
    """Return `agent` with the (arms, lanes) result of `compute_term` added to its logits."""
    wrapper = _AddTerm(compute_term, agent.probabilities)
    return replace(agent, policy=WrappedRule(wrapper, agent.policy))


class _StateWithTrace(NamedTuple):
    inner: State
    trace: Array  # (arms, lanes)


def _start_with_trace(start: Rule, p: Values, shape: Shape) -> _StateWithTrace:
    return _StateWithTrace(start(p, shape), jnp.zeros((shape.arms, shape.lanes)))


def _evaluate_inner_policy(policy: Rule, p: Values, state: _StateWithTrace, trial: Trial) -> Array:
    return policy(p, state.inner, trial)


def _update_inner_state(
    learn: Rule, p: Values, state: _StateWithTrace, trial: Trial
) -> tuple[State, Latents]:
    inner, latents = learn(p, state.inner, trial)
    return _StateWithTrace(inner, state.trace), latents


@dataclass(frozen=True)
class _Remember:
    update_trace: Rule

    def __call__(self, remember: Rule, p: Values, state: _StateWithTrace, trial: Trial) -> State:
        trace = self.update_trace(p, state.trace, trial["chosen"])
        return _StateWithTrace(remember(p, state.inner, trial), trace)


@dataclass(frozen=True)
class _TraceTerm:
    compute_term: Rule

    def __call__(self, p: Values, state: _StateWithTrace, trial: Trial) -> Array:
        return self.compute_term(p, state.trace)


def _scale_by_kappa(p: Values, trace: Array) -> Array:
    return p["kappa"] * trace


def add_choice_trace(
    agent: Agent,
    update_trace: Callable[[Values, Array, Array], Array],
    compute_term: Callable[[Values, Array], Array] = _scale_by_kappa,
) -> Agent:
    """Return `agent` with `compute_term(p, trace)` added to its logits; by default kappa·trace.

    The (arms, lanes) trace starts at 0, and becomes `update_trace(p, trace, chosen)` after each
    choice.
    """
    agent_with_trace = replace(
        agent,
        start=WrappedRule(_start_with_trace, agent.start),
        policy=WrappedRule(_evaluate_inner_policy, agent.policy),
        policy2=WrappedRule(_evaluate_inner_policy, agent.policy2) if agent.policy2 else None,
        learn=WrappedRule(_update_inner_state, agent.learn),
        remember=WrappedRule(_Remember(update_trace), agent.remember),
    )
    return add_logit_term(agent_with_trace, _TraceTerm(compute_term))
