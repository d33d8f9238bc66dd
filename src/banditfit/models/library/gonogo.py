"""Go/no-go learning with a Pavlovian bias (Guitart-Masip et al., 2012)."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Integers, Needs, Trials
from banditfit.models.additions.lapse import LAPSE
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.summary import (
    CheckInputs,
    Classification,
    Summary,
    encode_choices,
    make_constant_classifier,
)
from banditfit.models.outcome_levels import compute_outcome_thresholds, infer_better_options
from banditfit.models.parameter import make_rate, make_sensitivity, make_weight
from banditfit.support.errors import InputError
from banditfit.support.lanes import jnp, one_hot, sum_masked

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {"valence": "rho is rho_gain for a reward of 0 or more, and rho_loss otherwise."}

_CONDITIONS = ["go to win", "go to avoid", "no-go to win", "no-go to avoid"]
_MIN_CONSISTENCY = 0.3  # of the outcomes that favour one response; a cue that pays 80:20 has 0.6


class CueState(NamedTuple):
    action_value: Array  # (2, lanes): go, and no-go
    cue_value: Array


def _scale_reward(p: Values, reward: Array) -> Array:
    rho = p["rho"] if "rho" in p else jnp.where(reward >= 0, p["rho_gain"], p["rho_loss"])
    return rho * reward


def _initialize_state(p: Values, shape: Shape) -> CueState:
    value = _scale_reward(p, p["initial_value"])
    return CueState(jnp.broadcast_to(value, (2, shape.lanes)), value)


def _compute_logits(p: Values, state: CueState, trial: Trial) -> Array:
    go_bias = p["bias"] + p["pavlovian"] * state.cue_value
    return state.action_value + jnp.where(one_hot(0, 2), go_bias, 0.0)


def _update_state(p: Values, state: CueState, trial: Trial) -> tuple[CueState, Latents]:
    action_value, cue_value = state
    scaled_reward = _scale_reward(p, trial["reward"])
    updated_actions = action_value + p["alpha"] * (scaled_reward - action_value)
    next_state = CueState(
        jnp.where(trial["chosen"], updated_actions, action_value),
        cue_value + p["alpha"] * (scaled_reward - cue_value),
    )
    return next_state, {
        "value": action_value,
        "cue_value": cue_value,
        "prediction_error": scaled_reward - sum_masked(trial["chosen"], action_value),
        "cue_prediction_error": scaled_reward - cue_value,
    }


def _average_by_group(values: Floats | Integers, group: Integers) -> Floats:
    """Return the mean of `values` in each row's `group`."""
    index = np.unique(group, return_inverse=True)[1]
    return (np.bincount(index, values) / np.bincount(index))[index]


def _derive_conditions(trials: Trials) -> tuple[Integers, list[str]] | None:
    """Return each row's condition and their labels, or None if the outcomes do not show them."""
    try:
        thresholds = compute_outcome_thresholds(trials)
    except InputError:
        return None
    favours_go = infer_better_options(trials, thresholds)
    # The whole sample decides if each cue has the same correct response for everyone.
    for group in (trials.context, trials.label_episodes()):
        advantage = _average_by_group(favours_go, group)
        if np.quantile(np.abs(advantage), 0.2) >= _MIN_CONSISTENCY:
            break
    else:
        return None
    is_nogo = 1 * (advantage < 0)
    is_loss = thresholds[:, 0] < 0
    if is_loss.all() or not is_loss.any():  # the rewards may only code accuracy
        return is_nogo, ["go is correct", "no-go is correct"]
    return 2 * is_nogo + is_loss, _CONDITIONS


def summarise_go_rate(inputs: CheckInputs) -> Summary:
    """The proportion of go responses in each condition, or else to each cue."""
    trials = inputs.trials
    cue_labels = [f"cue {label}" for label in inputs.context_labels]
    conditions = _derive_conditions(trials) if len(cue_labels) >= len(_CONDITIONS) else None
    level, levels = conditions or (trials.context, cue_labels)
    is_go = encode_choices(np.zeros_like(trials.choice), trials.arms)
    classify = make_constant_classifier(Classification(level, is_go))
    return Summary("go rate", "Responded", levels, classify)


def build_gonogo(variants: Collection[str] = ()) -> Agent:
    sensitivity_names = ("rho_gain", "rho_loss") if "valence" in variants else ("rho",)
    parameters = (
        make_rate("alpha"),
        *(make_sensitivity(name, "gamma(1.5, 10)") for name in sensitivity_names),
        make_weight("bias"),
        make_weight("pavlovian", "normal(0, 1)"),
    )
    model = Agent(
        "gonogo",
        parameters,
        _initialize_state,
        _compute_logits,
        _update_state,
        needs=Needs(labels=("context",), arms=2, go=True),
        in_reward_units=(),
        checks=(summarise_go_rate,),
        default_task="gonogo",
        source="Guitart-Masip et al. (2012)",
        equations=(
            "P(go) = logistic(Q[go] − Q[no-go] + bias + pavlovian·V), for each cue",
            "V ← V + alpha·(rho·reward − V)",
            "Q[choice] ← Q[choice] + alpha·(rho·reward − Q[choice])",
            *(VARIANTS[name] for name in variants),
        ),
    )
    return LAPSE(model)
