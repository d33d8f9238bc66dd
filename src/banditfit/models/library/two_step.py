"""The two-step task's mixture of model-based and model-free learning (Daw et al., 2011)."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import MISSED, Floats, Integers, Needs, Trials
from banditfit.models.additions.perseveration import PERSEVERATION
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.parameter import make_rate, make_sensitivity
from banditfit.support.errors import InputError
from banditfit.support.lanes import jnp, one_hot, reduce_arms, sum_masked

if TYPE_CHECKING:
    from jax import Array

COMMON_PROBABILITY = 0.7
_MIN_Z_SCORE = 4  # for the table's rate of common transitions to override `COMMON_PROBABILITY`


class StageValues(NamedTuple):
    first_stage: Array
    state_1: Array
    state_2: Array


def _initialize_state(p: Values, shape: Shape) -> StageValues:
    values = jnp.broadcast_to(p["initial_value"], (2, shape.lanes))
    return StageValues(values, values, values)


def _compute_model_based_values(values: StageValues, trial: Trial) -> Array:
    probability = trial["first_to_first"]
    to_state_1 = jnp.where(one_hot(0, 2), probability, 1 - probability)
    best_1 = reduce_arms(jnp.maximum, values.state_1)
    best_2 = reduce_arms(jnp.maximum, values.state_2)
    return to_state_1 * best_1 + (1 - to_state_1) * best_2


def _compute_first_logits(p: Values, values: StageValues, trial: Trial) -> Array:
    model_based = _compute_model_based_values(values, trial)
    return p["beta"] * (p["w"] * model_based + (1 - p["w"]) * values.first_stage)


def _select_state_values(values: StageValues, trial: Trial) -> Array:
    return jnp.where(trial["state"] == 0, values.state_1, values.state_2)


def _compute_second_logits(p: Values, values: StageValues, trial: Trial) -> Array:
    return p["beta2"] * _select_state_values(values, trial)


def _update_state(p: Values, values: StageValues, trial: Trial) -> tuple[StageValues, Latents]:
    state = trial["state"]
    chosen2 = one_hot(trial["choice2"], 2)
    second_value = sum_masked(chosen2, _select_state_values(values, trial))
    first_error = second_value - sum_masked(trial["chosen"], values.first_stage)
    second_error = trial["reward"] - second_value
    first_update = p["alpha"] * (first_error + p["trace"] * second_error)
    next_values = StageValues(
        values.first_stage + jnp.where(trial["chosen"], first_update, 0.0),
        values.state_1 + jnp.where(chosen2 & (state == 0), p["alpha2"] * second_error, 0.0),
        values.state_2 + jnp.where(chosen2 & (state == 1), p["alpha2"] * second_error, 0.0),
    )
    model_based = _compute_model_based_values(values, trial)
    has_second_choice = trial["choice2"] >= 0
    return next_values, {
        "value": p["w"] * model_based + (1 - p["w"]) * values.first_stage,
        "model_based_value": model_based,
        "model_free_value": values.first_stage,
        "second_value": jnp.where(has_second_choice, second_value, jnp.nan),
        "first_prediction_error": jnp.where(has_second_choice, first_error, jnp.nan),
        "prediction_error": second_error,
    }


def _recode_binary(codes: Integers, description: str) -> Integers:
    """Return `codes` as 0 and 1, or raise `InputError` if they have more than two values."""
    labels, recoded = np.unique(codes, return_inverse=True)
    if len(labels) > 2:
        raise InputError(
            f"The two-step task has two {description}, but the table has {len(labels)}. "
            "If a code marks a missed choice, declare it with --missing."
        )
    return recoded


def _read_second_stage(trials: Trials) -> tuple[Integers, Integers]:
    """Return the state, and the choice within it, as 0 or 1. Four choice codes imply the state."""
    raw_choice2 = trials.columns["choice2"]
    if "state" not in trials.columns and raw_choice2.max() != 3:
        raise InputError(
            "The model needs a column 'state', unless choice2 has a label for each of the four "
            "options; name it with --columns 'state=COLUMN'."
        )
    raw_state = trials.columns.get("state", raw_choice2 // 2)
    is_complete = (raw_choice2 != MISSED) & (raw_state != MISSED)
    state = np.full(len(is_complete), MISSED)
    state[is_complete] = _recode_binary(raw_state[is_complete], "second-stage states")
    choice2 = np.full(len(is_complete), MISSED)
    masks = [is_complete] if raw_choice2.max() < 2 else [state == 0, state == 1]
    for mask in masks:
        choice2[mask] = _recode_binary(raw_choice2[mask], "choices in each second-stage state")
    return state, choice2


def _estimate_transitions(trials: Trials, state: Integers) -> Floats:
    """Return each subject's probability that the first arm leads to the first state.

    Studies counterbalance that mapping, and some use a common probability other than 0.7.
    """
    is_observed = (trials.choice != MISSED) & (state != MISSED)
    signs = np.where(trials.choice == state, 1, -1)[is_observed]
    net_matches = np.bincount(trials.subject[is_observed], signs, len(trials.ids))
    # The other subjects supply the prior, which decides a short session.
    prior_log_odds = np.log((1 + (net_matches > 0).sum()) / (1 + (net_matches < 0).sum()))
    log_odds_per_match = np.log(COMMON_PROBABILITY / (1 - COMMON_PROBABILITY))
    is_direct = net_matches * log_odds_per_match + prior_log_odds >= 0

    trial_count = max(int(is_observed.sum()), 1)
    common_rate = 0.5 + np.where(is_direct, net_matches, -net_matches).sum() / (2 * trial_count)
    standard_error = np.sqrt(COMMON_PROBABILITY * (1 - COMMON_PROBABILITY) / trial_count)
    is_nonstandard = abs(common_rate - COMMON_PROBABILITY) > _MIN_Z_SCORE * standard_error
    if is_nonstandard and common_rate < 0.6:
        raise InputError(
            f"A first choice leads to its more common state on only {common_rate:.0%} of trials, "
            f"not about {COMMON_PROBABILITY:.0%}. The choice must name the option, not its side "
            "of the screen, and the state must name the second stage, not the kind of transition."
        )
    probability = round(20 * common_rate) / 20 if is_nonstandard else COMMON_PROBABILITY
    return np.where(is_direct, probability, 1 - probability)


def _prepare_trials(trials: Trials) -> Trials:
    state, choice2 = _read_second_stage(trials)
    probability = _estimate_transitions(trials, state)[trials.subject]
    columns = {**trials.columns, "state": state, "choice2": choice2, "first_to_first": probability}
    reward = np.where(choice2 == MISSED, np.nan, trials.reward)
    return replace(trials, reward=reward, columns=columns)


TWO_STEP = PERSEVERATION(
    Agent(
        "two_step",
        (
            *map(make_rate, ("alpha", "alpha2")),
            *(make_sensitivity(name, "gamma(2, 2.5)") for name in ("beta", "beta2")),
            *map(make_rate, ("w", "trace")),
        ),
        _initialize_state,
        _compute_first_logits,
        _update_state,
        policy2=_compute_second_logits,
        needs=Needs(labels=("state", "choice2"), optional=("state",), arms=2),
        prepare=_prepare_trials,
        default_task="two_step",
        in_reward_units=(
            "value",
            "model_based_value",
            "model_free_value",
            "second_value",
            "first_prediction_error",
            "prediction_error",
        ),
        source="Daw et al. (2011)",
        equations=(
            "M[a] = Σ P(state | a)·max Q₂[state], over the two states",
            "P(a) ∝ exp(beta·(w·M[a] + (1 − w)·Q₁[a])); P(a₂) ∝ exp(beta2·Q₂[state, a₂])",
            "δ = reward − Q₂[state, choice2]",
            "Q₁[choice] ← Q₁[choice] + alpha·(Q₂[state, choice2] − Q₁[choice] + trace·δ)",
            "Then Q₂[state, choice2] ← Q₂[state, choice2] + alpha2·δ",
        ),
    ),
)
