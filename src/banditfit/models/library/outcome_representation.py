"""The Iowa gambling task's outcome-representation learning, under hBayesDM's names."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Needs
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.library.iowa import compute_payoff_scale, summarise_deck_shares
from banditfit.models.parameter import Parameter, make_weight
from banditfit.models.priors import POSITIVE, UNIT
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array


class OrlState(NamedTuple):
    value: Array
    frequency: Array
    perseverance: Array


def _initialize_state(p: Values, shape: Shape) -> OrlState:
    zeros = jnp.zeros((shape.arms, shape.lanes))
    return OrlState(zeros + p["initial_value"], zeros, zeros)


def _compute_logits(p: Values, state: OrlState, trial: Trial) -> Array:
    return state.value + p["betaF"] * state.frequency + p["betaP"] * state.perseverance


def _update_state(p: Values, state: OrlState, trial: Trial) -> tuple[OrlState, Latents]:
    value, frequency, perseverance = state
    chosen = trial["chosen"]
    outcome = trial["reward"]
    chosen_rate = jnp.where(outcome >= 0, p["Arew"], p["Apun"])
    unchosen_rate = jnp.where(outcome >= 0, p["Apun"], p["Arew"])
    sign = jnp.sign(outcome)
    frequency_target = jnp.where(chosen, sign, -sign / 3)
    next_state = OrlState(
        jnp.where(chosen, value + chosen_rate * (outcome - value), value),
        frequency + jnp.where(chosen, chosen_rate, unchosen_rate) * (frequency_target - frequency),
        perseverance,
    )
    return next_state, state._asdict() | {
        "prediction_error": outcome - sum_masked(chosen, value),
        "frequency_prediction_error": sign - sum_masked(chosen, frequency),
    }


def _update_perseverance(p: Values, state: OrlState, trial: Trial) -> OrlState:
    retention = jnp.exp(-np.log(3) * p["K"])
    perseverance = retention * jnp.where(trial["chosen"], 1.0, state.perseverance)
    return state._replace(perseverance=perseverance)


ORL = Agent(
    "igt_orl",
    (
        Parameter("Arew", UNIT, UNIT, "beta(1.1, 2)"),
        Parameter("Apun", UNIT, UNIT, "beta(1.1, 2)"),
        Parameter("K", POSITIVE, (0, 5), "gamma(1.5, 0.7)"),
        make_weight("betaF", "normal(0, 3)"),
        make_weight("betaP", "normal(0, 3)"),
    ),
    _initialize_state,
    _compute_logits,
    _update_state,
    remember=_update_perseverance,
    needs=Needs(arms=4, losses=True),
    reward_scale=compute_payoff_scale,
    checks=(summarise_deck_shares,),
    default_task="iowa",
    source="Haines, Vassileva & Ahn (2018)",
    equations=(
        "P(a) ∝ exp(E[a] + betaF·F[a] + betaP·S[a])",
        "(α, α′) = (Arew, Apun) for a net outcome x ≥ 0, else (Apun, Arew)",
        "E[choice] ← E[choice] + α·(x − E[choice])",
        "F[choice] ← F[choice] + α·(sign(x) − F[choice]); every other F ← F + α′·(−sign(x)/3 − F)",
        "S[choice] ← 1; then every S ← S/3^K",
    ),
)
