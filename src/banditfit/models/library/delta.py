"""The delta rule with softmax, and the variants of its learning."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from banditfit.data.rewards import compute_midpoints
from banditfit.data.trials import MISSED, Trials
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.library.belief import BeliefLearner, Observed
from banditfit.models.parameter import Parameter, make_rate, make_sensitivity
from banditfit.models.rules import Rule, WrappedRule
from banditfit.support.errors import InputError
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {
    "two_rates": "The rate is alpha_pos after a positive prediction error, else alpha_neg.",
    "fictitious": "The other option learns the opposite outcome, at the same rate: the reward, "
    "mirrored about the midpoint of the subject's rewards (Gläscher et al., 2009).",
    "forgetting": "Unchosen values move toward the initial value at the rate phi.",
}
_SOURCE = "Rescorla & Wagner (1972)"


def _initialize_state(p: Values, shape: Shape) -> Array:
    return jnp.broadcast_to(p["initial_value"], (shape.arms, shape.lanes))


def _compute_logits(p: Values, value: Array, trial: Trial) -> Array:
    return p["beta"] * value


def _select_rate(p: Values, error: Array) -> Array:
    return p["alpha"] if "alpha" in p else jnp.where(error > 0, p["alpha_pos"], p["alpha_neg"])


def _update_state(p: Values, value: Array, trial: Trial) -> tuple[Array, Latents]:
    error = trial["reward"] - value
    latents = {
        "value": value,
        "prediction_error": trial["reward"] - sum_masked(trial["chosen"], value),
    }
    return jnp.where(trial["chosen"], value + _select_rate(p, error) * error, value), latents


def _forget_unchosen(learn: Rule, p: Values, value: Array, trial: Trial) -> tuple[Array, Latents]:
    next_value, latents = learn(p, value, trial)
    decayed = value + p["phi"] * (p["initial_value"] - value)
    return jnp.where(trial["chosen"], next_value, decayed), latents


def _learn_fictitious(learn: Rule, p: Values, value: Array, trial: Trial) -> tuple[Array, Latents]:
    next_value, latents = learn(p, value, trial)
    mirrored_reward = 2 * trial["midpoint"] - trial["reward"]
    rate = _select_rate(p, latents["prediction_error"])
    unchosen_value = value + rate * (mirrored_reward - value)
    return jnp.where(trial["unchosen"], unchosen_value, next_value), latents


def _add_midpoint_column(trials: Trials) -> Trials:
    offered = trials.columns.get("offered")
    option_counts = trials.arms if offered is None else offered[trials.choice != MISSED].sum(axis=1)
    if np.any(option_counts > 2):
        raise InputError(
            f"+fictitious needs two options a trial, but this table has {np.max(option_counts)}."
        )
    midpoint = compute_midpoints(trials)[trials.subject]
    return replace(trials, columns={**trials.columns, "midpoint": midpoint})


def _make_rates(variants: Collection[str]) -> tuple[Parameter, ...]:
    names = ("alpha_pos", "alpha_neg") if "two_rates" in variants else ("alpha",)
    return tuple(map(make_rate, names))


def build_delta(variants: Collection[str] = ()) -> Agent:
    """Return the delta rule with the named `VARIANTS`."""
    parameters = [*_make_rates(variants), make_sensitivity("beta")]
    if "forgetting" in variants:
        parameters.append(make_rate("phi"))
    model = Agent(
        "delta",
        tuple(parameters),
        _initialize_state,
        _compute_logits,
        _update_state,
        independent_arms=set(variants) <= {"two_rates"},
        initial_value=None,
        checks=(summarise_reversals,),
        source=_SOURCE,
        equations=(
            "P(a) ∝ exp(beta·Q[a])",
            "Q[choice] ← Q[choice] + alpha·(reward − Q[choice])",
            *(VARIANTS[name] for name in variants),
        ),
    )
    if "forgetting" in variants:
        model = replace(model, learn=WrappedRule(_forget_unchosen, model.learn))
    if "fictitious" in variants:
        learn = WrappedRule(_learn_fictitious, model.learn)
        model = replace(model, learn=learn, prepare=_add_midpoint_column)
    return model


def _initialize_belief(p: Values, shape: Shape) -> Array:
    return jnp.full(shape.lanes, 0.5)


def _get_belief(p: Values, belief: Array) -> Array:
    return belief


def _update_belief(p: Values, belief: Array, observed: Observed) -> tuple[Array, Latents]:
    rate = _select_rate(p, jnp.where(observed.is_win, 1.0, -1.0))
    step = rate * observed.error
    return belief + step, {"learning_rate": rate, "weighted_error": step}


def build_learner(variants: Collection[str] = ()) -> BeliefLearner:
    """Return the delta rule for one belief, which a rule for magnitudes needs."""
    return BeliefLearner(
        "delta",
        _make_rates(variants),
        _initialize_belief,
        _get_belief,
        _update_belief,
        _SOURCE,
        ("p ← p + alpha·(u − p); p starts at ½", *(VARIANTS[name] for name in variants)),
    )
