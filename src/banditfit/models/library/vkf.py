"""The volatile Kalman filter (Piray & Daw, 2020), for binary or continuous outcomes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.library.belief import (
    LOG_ODDS_BETA,
    BeliefLearner,
    Observed,
    build_belief_agent,
    split_logit,
)
from banditfit.models.parameter import Parameter, make_rate, make_sensitivity
from banditfit.models.priors import POSITIVE
from banditfit.support.lanes import jax, jnp, select_tree, sum_masked

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {
    "continuous": "Each option has its own filter of its rewards, and only the chosen one is "
    "updated, with Δ = k·(reward − m). P(a) ∝ exp(beta·m[a])."
}

_RATE = make_rate("volatility_rate")
_VARIANCES = (
    Parameter("initial_volatility", POSITIVE, (0.001, 20), "lognormal(0, 1.5)"),
    Parameter("noise", POSITIVE, (0.001, 20), "lognormal(0, 1.5)"),
)
_IN_REWARD_UNITS = ("value", "prediction_error", "uncertainty", "weighted_error", "volatility_sd")
_SOURCE = "Piray & Daw (2020)"
_EQUATIONS = (
    "w starts at noise, and v at initial_volatility; k = (w + v)/(w + v + noise)",
    "m ← m + Δ, w ← (1 − k)·(w + v), and v ← v + volatility_rate·(Δ² + k·(w − v)), all at once",
)


class Filter(NamedTuple):
    mean: Array
    variance: Array
    volatility: Array

    @property
    def predicted_variance(self) -> Array:
        return self.variance + self.volatility + 1e-200  # the offset prevents 0/0


def _compute_gain(p: Values, state: Filter) -> Array:
    return state.predicted_variance / (state.predicted_variance + p["noise"])


def _update_filter(
    p: Values, state: Filter, rate: Array, error: Array
) -> tuple[Filter, dict[str, Array]]:
    m, w, v = state
    k = _compute_gain(p, state)
    step = rate * error
    volatility_error = step**2 + k * (w - v)
    next_state = Filter(m + step, k * p["noise"], v + p["volatility_rate"] * volatility_error)
    return next_state, {
        "uncertainty": jnp.sqrt(state.predicted_variance),
        "learning_rate": rate,
        "weighted_error": step,
        "volatility": v,
        "volatility_error": volatility_error,
    }


def _initialize_binary(p: Values, shape: Shape) -> Filter:
    return Filter(jnp.zeros(shape.lanes), p["noise"], p["initial_volatility"])


def _predict_outcome(p: Values, state: Filter) -> Array:
    return jax.nn.sigmoid(state.mean)


def _compute_binary_logits(p: Values, state: Filter, trial: Trial) -> Array:
    return split_logit(p["beta"] * state.mean)


def _update_binary(p: Values, state: Filter, observed: Observed) -> tuple[Filter, Latents]:
    rate = jnp.sqrt(state.predicted_variance)
    next_state, latents = _update_filter(p, state, rate, observed.error)
    return next_state, {"log_odds": state.mean, **latents}


def _initialize_continuous(p: Values, shape: Shape) -> Filter:
    ones = jnp.ones((shape.arms, shape.lanes))
    return Filter(ones * p["initial_value"], ones * p["noise"], ones * p["initial_volatility"])


def _compute_continuous_logits(p: Values, filters: Filter, trial: Trial) -> Array:
    return p["beta"] * filters.mean


def _update_continuous(p: Values, filters: Filter, trial: Trial) -> tuple[Filter, Latents]:
    state = Filter(*(sum_masked(trial["chosen"], values) for values in filters))
    error = trial["reward"] - state.mean
    next_state, latents = _update_filter(p, state, _compute_gain(p, state), error)
    # A variance cannot be converted to the table's units, but an sd and a ratio can.
    volatility = latents.pop("volatility")
    latents = {
        "value": filters.mean,
        "prediction_error": error,
        "volatility_sd": jnp.sqrt(volatility),
        "relative_volatility_error": latents.pop("volatility_error") / volatility,
        **latents,
    }
    return select_tree(trial["chosen"], next_state, filters), latents


def build_learner(variants: Collection[str] = ()) -> BeliefLearner:
    return BeliefLearner(
        "vkf",
        (_RATE, *_VARIANCES),
        _initialize_binary,
        _predict_outcome,
        _update_binary,
        _SOURCE,
        ("p = logistic(m), and m starts at 0; Δ = √(w + v)·(u − p)", *_EQUATIONS),
    )


def build_vkf(variants: Collection[str] = ()) -> Agent:
    if "continuous" not in variants:
        equation = "P(first option) = logistic(beta·m)"
        return build_belief_agent(
            build_learner(), _compute_binary_logits, (LOG_ODDS_BETA,), equation
        )
    variances = (replace(parameter, reward_power=2) for parameter in _VARIANCES)
    return Agent(
        "vkf",
        (_RATE, *variances, make_sensitivity("beta")),
        _initialize_continuous,
        _compute_continuous_logits,
        _update_continuous,
        in_reward_units=_IN_REWARD_UNITS,
        checks=(summarise_reversals,),
        source=_SOURCE,
        equations=(VARIANTS["continuous"], *_EQUATIONS),
    )
