"""Separate learning of gains and losses (Seymour et al., 2012; Aylward et al., 2019)."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.additions.lapse import LAPSE
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.parameter import make_rate, make_sensitivity
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {"forgetting": "Unchosen values move toward 0 at the rate phi instead."}


class GainLossState(NamedTuple):
    """Each arm's expected gain and expected loss, in units of the logits."""

    gain: Array
    loss: Array


def _initialize_state(p: Values, shape: Shape) -> GainLossState:
    value = jnp.broadcast_to(p["initial_value"], (shape.arms, shape.lanes))
    gain = p["rho_gain"] * jnp.maximum(value, 0)
    loss = p["rho_loss"] * jnp.minimum(value, 0)
    return GainLossState(gain, loss)


def _compute_logits(p: Values, state: GainLossState, trial: Trial) -> Array:
    return state.gain + state.loss


def _update_state(p: Values, state: GainLossState, trial: Trial) -> tuple[GainLossState, Latents]:
    chosen = trial["chosen"]
    scaled_gain = p["rho_gain"] * (trial["reward"] + trial["loss"])
    scaled_loss = -p["rho_loss"] * trial["loss"]

    def update_value(value: Array, target: Array, rate: Array) -> Array:
        decay_rate = p.get("phi", rate)
        return jnp.where(chosen, value + rate * (target - value), (1 - decay_rate) * value)

    next_state = GainLossState(
        update_value(state.gain, scaled_gain, p["alpha_gain"]),
        update_value(state.loss, scaled_loss, p["alpha_loss"]),
    )
    return next_state, {
        "value": state.gain + state.loss,
        "gain_prediction_error": scaled_gain - sum_masked(chosen, state.gain),
        "loss_prediction_error": scaled_loss - sum_masked(chosen, state.loss),
    }


def build_gain_loss(variants: Collection[str] = ()) -> Agent:
    parameters = [
        make_rate("alpha_gain"),
        make_rate("alpha_loss"),
        make_sensitivity("rho_gain"),
        make_sensitivity("rho_loss"),
    ]
    if "forgetting" in variants:
        parameters.append(make_rate("phi"))
    model = Agent(
        "gain_loss",
        tuple(parameters),
        _initialize_state,
        _compute_logits,
        _update_state,
        in_reward_units=(),
        source="Seymour et al. (2012); Aylward et al. (2019)",
        equations=(
            "P(a) ∝ exp(G[a] + L[a])",
            "G[choice] ← G[choice] + alpha_gain·(rho_gain·gain − G[choice])",
            "L[choice] ← L[choice] + alpha_loss·(−rho_loss·|loss| − L[choice])",
            "Unchosen values move toward 0 at those same rates.",
            *(VARIANTS[name] for name in variants),
        ),
    )
    return LAPSE(model)
