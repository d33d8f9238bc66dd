"""The delta rule with a Pearce-Hall associability: the hybrid model of Li et al. (2011)."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.library.belief import BeliefLearner, Observed
from banditfit.models.parameter import make_rate, make_sensitivity
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array

_RATES = (make_rate("alpha"), make_rate("eta"))
_SOURCE = "Li et al. (2011)"
_ASSOCIABILITY_EQUATION = "Then A ← (1 − eta)·A + eta·|δ|; A starts at 1"
_MAX_VALUE = 1e6  # values diverge if alpha·A stays above 2; this keeps the likelihood finite


class HybridState(NamedTuple):
    value: Array  # (arms, lanes), or (lanes,) for one belief
    associability: Array


def _update_associability(p: Values, associability: Array, error: Array) -> tuple[Array, Latents]:
    """Return the next associability. The latent `weighted_error` is the change of the value."""
    rate = p["alpha"] * associability
    return associability + p["eta"] * (jnp.abs(error) - associability), {
        "associability": associability,
        "learning_rate": rate,
        "weighted_error": rate * error,
    }


def _initialize_state(p: Values, shape: Shape) -> HybridState:
    value = jnp.broadcast_to(p["initial_value"], (shape.arms, shape.lanes))
    return HybridState(value, jnp.ones(shape.lanes))


def _compute_logits(p: Values, state: HybridState, trial: Trial) -> Array:
    return p["beta"] * state.value


def _update_state(p: Values, state: HybridState, trial: Trial) -> tuple[HybridState, Latents]:
    chosen_value = sum_masked(trial["chosen"], state.value)
    error = trial["reward"] - chosen_value
    associability, latents = _update_associability(p, state.associability, error)
    next_value = jnp.clip(chosen_value + latents["weighted_error"], -_MAX_VALUE, _MAX_VALUE)
    next_state = HybridState(jnp.where(trial["chosen"], next_value, state.value), associability)
    return next_state, {"value": state.value, "prediction_error": error, **latents}


PEARCE_HALL = Agent(
    "pearce_hall",
    (*_RATES, make_sensitivity("beta")),
    _initialize_state,
    _compute_logits,
    _update_state,
    in_reward_units=("value", "prediction_error", "weighted_error"),
    checks=(summarise_reversals,),
    default_task="volatile",
    source=_SOURCE,
    equations=(
        "P(a) ∝ exp(beta·Q[a])",
        "δ = reward − Q[choice], and Q[choice] ← Q[choice] + alpha·A·δ",
        _ASSOCIABILITY_EQUATION,
    ),
)


def _initialize_belief(p: Values, shape: Shape) -> HybridState:
    return HybridState(jnp.full(shape.lanes, 0.5), jnp.ones(shape.lanes))


def _get_belief(p: Values, state: HybridState) -> Array:
    return state.value


def _update_belief(
    p: Values, state: HybridState, observed: Observed
) -> tuple[HybridState, Latents]:
    associability, latents = _update_associability(p, state.associability, observed.error)
    return HybridState(state.value + latents["weighted_error"], associability), latents


def build_learner(variants: Collection[str] = ()) -> BeliefLearner:
    """Return the same rule for one belief, which a rule for magnitudes needs."""
    equations = ("δ = u − p, and p ← p + alpha·A·δ; p starts at ½", _ASSOCIABILITY_EQUATION)
    return BeliefLearner(
        "pearce_hall", _RATES, _initialize_belief, _get_belief, _update_belief, _SOURCE, equations
    )
