"""The Iowa gambling task's models that learn prospect utilities, under hBayesDM's names."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Needs
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.library.iowa import compute_payoff_scale, summarise_deck_shares
from banditfit.models.parameter import Parameter, make_rate, make_weight
from banditfit.models.priors import POSITIVE
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array

_UTILITY_PARAMETERS = (
    Parameter("alpha", POSITIVE, (0, 2), "gamma(2, 0.3)"),
    Parameter("cons", POSITIVE, (0, 5), "gamma(2, 0.5)"),
    Parameter("lambda", POSITIVE, (0, 10), "gamma(1.5, 1)"),
)
_UTILITY_EQUATION = "u = x^alpha for a net outcome x ≥ 0, else −lambda·|x|^alpha; θ = 3^cons − 1"
_DELTA_EQUATION = "E[choice] ← E[choice] + A·(u − E[choice])"


def _compute_utility(p: Values, outcome: Array) -> Array:
    magnitude = jnp.exp(p["alpha"] * jnp.log(jnp.where(outcome == 0, 1.0, jnp.abs(outcome))))
    return jnp.where(outcome == 0, 0.0, jnp.where(outcome > 0, magnitude, -p["lambda"] * magnitude))


def _initialize_values(p: Values, shape: Shape) -> Array:
    return jnp.broadcast_to(_compute_utility(p, p["initial_value"]), (shape.arms, shape.lanes))


def _compute_logits(p: Values, value: Array, trial: Trial) -> Array:
    return (jnp.exp(np.log(3) * p["cons"]) - 1) * value


def _update_by_delta(p: Values, value: Array, trial: Trial) -> tuple[Array, Latents]:
    utility = _compute_utility(p, trial["reward"])
    error = utility - sum_masked(trial["chosen"], value)
    latents = {"value": value, "utility": utility, "prediction_error": error}
    return jnp.where(trial["chosen"], value + p["A"] * (utility - value), value), latents


def _update_by_decay(p: Values, value: Array, trial: Trial) -> tuple[Array, Latents]:
    utility = _compute_utility(p, trial["reward"])
    latents = {"value": value, "utility": utility}
    return p["A"] * value + jnp.where(trial["chosen"], utility, 0.0), latents


PVL_DELTA = Agent(
    "igt_pvl_delta",
    (make_rate("A"), *_UTILITY_PARAMETERS),
    _initialize_values,
    _compute_logits,
    _update_by_delta,
    needs=Needs(arms=4, losses=True),
    reward_scale=compute_payoff_scale,
    checks=(summarise_deck_shares,),
    default_task="iowa",
    in_reward_units=(),
    source="Ahn et al. (2008)",
    equations=(_UTILITY_EQUATION, "P(a) ∝ exp(θ·E[a])", _DELTA_EQUATION),
)
PVL_DECAY = replace(
    PVL_DELTA,
    name="igt_pvl_decay",
    learn=_update_by_decay,
    source="Ahn et al. (2014)",
    equations=(
        _UTILITY_EQUATION,
        "P(a) ∝ exp(θ·E[a])",
        "Every E ← A·E; then E[choice] ← E[choice] + u",
    ),
)


class VppState(NamedTuple):
    value: Array
    perseverance: Array


def _initialize_vpp_state(p: Values, shape: Shape) -> VppState:
    return VppState(_initialize_values(p, shape), jnp.zeros((shape.arms, shape.lanes)))


def _compute_vpp_logits(p: Values, state: VppState, trial: Trial) -> Array:
    return _compute_logits(p, p["w"] * state.value + (1 - p["w"]) * state.perseverance, trial)


def _update_vpp_state(p: Values, state: VppState, trial: Trial) -> tuple[VppState, Latents]:
    value, latents = _update_by_delta(p, state.value, trial)
    increment = jnp.where(trial["reward"] >= 0, p["epP"], p["epN"])
    perseverance = p["K"] * state.perseverance + jnp.where(trial["chosen"], increment, 0.0)
    return VppState(value, perseverance), {**latents, "perseverance": state.perseverance}


VPP = replace(
    PVL_DELTA,
    name="igt_vpp",
    parameters=(
        *PVL_DELTA.parameters,
        make_weight("epP"),
        make_weight("epN"),
        make_rate("K"),
        make_rate("w"),
    ),
    start=_initialize_vpp_state,
    policy=_compute_vpp_logits,
    learn=_update_vpp_state,
    source="Worthy, Pang & Byrne (2013)",
    equations=(
        _UTILITY_EQUATION,
        "P(a) ∝ exp(θ·(w·E[a] + (1 − w)·S[a]))",
        _DELTA_EQUATION,
        "Every S ← K·S; then S[choice] gains epP if x ≥ 0, else epN",
    ),
)
