"""Experience-weighted attraction (den Ouden et al., 2013), as in hBayesDM's `prl_ewa`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.parameter import make_rate, make_sensitivity
from banditfit.support.lanes import jnp, select_tree, sum_masked

if TYPE_CHECKING:
    from jax import Array


class Attractions(NamedTuple):
    value: Array
    experience: Array


def _initialize_state(p: Values, shape: Shape) -> Attractions:
    zeros = jnp.zeros((shape.arms, shape.lanes))
    return Attractions(zeros + p["initial_value"], zeros)


def _compute_logits(p: Values, state: Attractions, trial: Trial) -> Array:
    return p["beta"] * state.value


def _update_state(p: Values, state: Attractions, trial: Trial) -> tuple[Attractions, Latents]:
    value = sum_masked(trial["chosen"], state.value)
    experience = sum_masked(trial["chosen"], state.experience)
    next_experience = p["rho"] * experience + 1
    next_value = (p["phi"] * experience * value + trial["reward"]) / next_experience
    return select_tree(trial["chosen"], Attractions(next_value, next_experience), state), {
        "value": state.value,
        "prediction_error": trial["reward"] - value,
        "experience": state.experience,
        "learning_rate": 1 / next_experience,
        "value_change": next_value - value,
    }


EWA = Agent(
    "ewa",
    (make_rate("phi"), make_rate("rho"), make_sensitivity("beta")),
    _initialize_state,
    _compute_logits,
    _update_state,
    checks=(summarise_reversals,),
    default_task="reversal",
    source="den Ouden et al. (2013)",
    equations=(
        "P(a) ∝ exp(beta·Q[a]); each experience weight n starts at 0",
        "For the choice: Q ← (phi·n·Q + reward)/(rho·n + 1), and then n ← rho·n + 1",
    ),
)
