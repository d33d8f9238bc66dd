"""`+counterfactual`: learning from the outcome of the option that was not chosen."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from banditfit.models.additions.addition import Addition
from banditfit.models.agent import Agent, Latents, State, Trial, Values
from banditfit.models.parameter import make_rate
from banditfit.models.rules import Rule, WrappedRule
from banditfit.support.errors import InputError
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array


# The parameters that `alpha_forgone` replaces in the update of the unchosen option.
_LEARNING_RATES = ("alpha", "alpha_pos", "alpha_neg", "alpha_gain", "alpha_loss")


def _learn_from_both(learn: Rule, p: Values, state: State, trial: Trial) -> tuple[State, Latents]:
    """Apply `learn` to the chosen arm, and again as if the other arm had been chosen."""
    factual_state, latents = learn(p, state, trial)
    rates = {name: p["alpha_forgone"] for name in _LEARNING_RATES if name in p}
    forgone_trial = {
        **trial,
        "chosen": trial["unchosen"],
        "unchosen": trial["chosen"],
        "reward": trial["forgone"],
        "loss": jnp.maximum(-trial["forgone"], 0),
    }
    forgone_state, forgone_latents = learn({**p, **rates}, state, forgone_trial)
    is_forgone = trial["unchosen"] & trial["forgone_shown"]

    def merge_arms(forgone: Array, factual: Array) -> Array:
        return jnp.where(is_forgone, forgone, factual) if factual.ndim == 2 else factual

    if "prediction_error" in forgone_latents:
        error = jnp.where(trial["forgone_shown"], forgone_latents["prediction_error"], jnp.nan)
        latents = {**latents, "prediction_error_forgone": error}
    return jax.tree.map(merge_arms, forgone_state, factual_state), latents


def _add_counterfactual(agent: Agent) -> Agent:
    if agent.get_observation().reward_index_columns != ("choice",):
        raise InputError(f"+counterfactual needs one choice a trial, but {agent.name} has two.")
    if agent.scope != "context" or agent.needs.arms not in (None, 2):
        raise InputError(
            "+counterfactual needs a model with scope='context' that allows two arms, and "
            f"{agent.name} is not one."
        )
    if set(agent.names).isdisjoint(
        _LEARNING_RATES
    ):  # there is no rate for alpha_forgone to replace
        equation = "An unchosen option whose outcome was shown learns from it too."
        agent = replace(
            agent, parameters=agent.parameters[:-1], equations=(*agent.equations[:-1], equation)
        )
    needs = replace(agent.needs, numbers=(*agent.needs.numbers, "forgone"))
    return replace(agent, learn=WrappedRule(_learn_from_both, agent.learn), needs=needs)


COUNTERFACTUAL = Addition(
    "counterfactual",
    (make_rate("alpha_forgone"),),
    "An unchosen option whose outcome was shown learns from it, at the rate alpha_forgone "
    "(Palminteri, Lefebvre et al., 2017).",
    _add_counterfactual,
)
