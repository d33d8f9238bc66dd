"""Reinforcement learning with working memory (Collins & Frank, 2012; Collins, 2026)."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import MISSED, Floats, Integers, Needs, Trials
from banditfit.models.additions.lapse import LAPSE
from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.checks.summary import (
    CheckInputs,
    Classification,
    Summary,
    encode_choices,
    make_constant_classifier,
)
from banditfit.models.parameter import Parameter, make_rate
from banditfit.models.priors import POSITIVE, REAL, UNIT
from banditfit.support.errors import InputError
from banditfit.support.lanes import jnp, softmax, sum_masked

if TYPE_CHECKING:
    from jax import Array

_INVERSE_TEMPERATURE = 25.0
_MAX_SET_SIZE = 24


class StimulusState(NamedTuple):
    """One stimulus's action values, as of its last outcome."""

    value: Array  # from reinforcement learning
    working_memory: Array
    log_retention: Array  # of `working_memory`, over one trial


def _initialize_state(p: Values, shape: Shape) -> StimulusState:
    values = jnp.broadcast_to(p["initial_value"], (shape.arms, shape.lanes))
    return StimulusState(values, values, jnp.zeros(shape.lanes))


def _decay_working_memory(p: Values, state: StimulusState, trial: Trial) -> Array:
    """Return working memory after its decay during the other stimuli's trials."""
    retention = jnp.exp(trial["delay"] * state.log_retention)
    return p["initial_value"] + retention * (state.working_memory - p["initial_value"])


def _compute_memory_weight(p: Values, trial: Trial) -> Array:
    return p["rho"] * jnp.minimum(1.0, p["capacity"] / trial["set_size"])


def _compute_probabilities(p: Values, state: StimulusState, trial: Trial) -> Array:
    def compute_policy(values: Array) -> Array:
        return softmax(_INVERSE_TEMPERATURE * (values + p["kappa"] * trial["previous"]))

    learned_policy = compute_policy(state.value)
    memory_policy = compute_policy(_decay_working_memory(p, state, trial))
    return learned_policy + _compute_memory_weight(p, trial) * (memory_policy - learned_policy)


def _update_state(p: Values, state: StimulusState, trial: Trial) -> tuple[StimulusState, Latents]:
    chosen = trial["chosen"]
    target = (trial["reward"] > 0) + 0 * trial["reward"]  # NaN where there was no outcome
    gain = jnp.where(trial["reward"] > 0, 1.0, p["error_weight"])
    value = state.value
    working_memory = _decay_working_memory(p, state, trial)
    decayed = working_memory + p["phi"] * (p["initial_value"] - working_memory)
    next_state = StimulusState(
        jnp.where(chosen, value + p["alpha"] * gain * (target - value), value),
        jnp.where(chosen, decayed + gain * (target - decayed), decayed),
        jnp.log(jnp.maximum(1 - p["phi"], 1e-300)),
    )
    return next_state, {
        "value": value,
        "working_memory": working_memory,
        "working_memory_weight": _compute_memory_weight(p, trial),
        "prediction_error": target - sum_masked(chosen, value),
    }


def _compute_set_sizes(trials: Trials) -> tuple[Floats, Integers]:
    """Return each row's set size, and its block's number of stimuli, which is the default."""
    import pandas as pd  # deferred, because a dry run imports the models

    blocks = pd.Series(trials.context).groupby([trials.subject, trials.block])
    stimulus_counts = blocks.transform("nunique").to_numpy()
    recorded = trials.columns.get("set_size", 0.0)
    return np.where(recorded >= 1, recorded, stimulus_counts), stimulus_counts


def _compute_delays(trials: Trials) -> Floats:
    """Return the number of outcomes in each row's block since its stimulus last had one."""
    import pandas as pd  # deferred, because a dry run imports the models

    block = [trials.subject, trials.block]
    stimulus = [*block, trials.context]
    has_reward = pd.Series((trials.choice != MISSED) & ~np.isnan(trials.reward))
    outcome_count = has_reward.groupby(block).cumsum()
    count_at_update = (outcome_count * has_reward).groupby(stimulus).cummax()
    count_at_previous_update = count_at_update.groupby(stimulus).shift(fill_value=0)
    return (outcome_count - has_reward - count_at_previous_update).to_numpy(float)


def _prepare_trials(trials: Trials) -> Trials:
    """Validate the table, and add the columns `set_size` and `delay`."""
    rewards = trials.reward[~np.isnan(trials.reward)]
    if (rewards > 0).all() and len(np.unique(rewards)) > 1:
        raise InputError(
            "rlwm takes a positive reward as correct, but every reward in the table is positive."
        )
    set_sizes, stimulus_counts = _compute_set_sizes(trials)
    if stimulus_counts.max() > min(set_sizes.max(), _MAX_SET_SIZE):
        raise InputError(
            f"A block has {stimulus_counts.max()} stimuli, more than its set size or the limit of "
            f"{_MAX_SET_SIZE}. Name the column of blocks with --block."
        )
    columns = {**trials.columns, "set_size": set_sizes, "delay": _compute_delays(trials)}
    return replace(trials, columns=columns)


def summarise_accuracy(inputs: CheckInputs) -> Summary:
    """Accuracy by set size. The correct action has the highest mean reward in its episode."""
    import pandas as pd  # deferred, because a dry run imports the models

    trials = inputs.trials
    rewards = np.where(encode_choices(trials.choice, trials.arms), trials.reward[:, None], np.nan)
    means = pd.DataFrame(rewards).groupby(trials.label_episodes()).transform("mean").to_numpy()
    means = np.where(means > np.nanmin(trials.reward), means, -np.inf)
    is_correct = np.isfinite(means) & (means == means.max(axis=1, keepdims=True))
    set_sizes, level = np.unique(_compute_set_sizes(trials)[0], return_inverse=True)
    classify = make_constant_classifier(Classification(level, is_correct))
    levels = [f"set size {size:g}" for size in set_sizes]
    return Summary("accuracy", "Chose the correct action", levels, classify)


RLWM = LAPSE(
    Agent(
        "rlwm",
        (
            Parameter("alpha", UNIT, UNIT, "beta(1.1, 8)"),
            Parameter("rho", UNIT, UNIT, "beta(3, 1.1)"),
            Parameter("capacity", POSITIVE, (2, 6), "gamma(8, 0.5)"),
            Parameter("phi", UNIT, UNIT, "beta(1.1, 3)"),
            make_rate("error_weight"),
            Parameter("kappa", REAL, (-1, 1), "normal(0, 0.1)"),
        ),
        _initialize_state,
        _compute_probabilities,
        _update_state,
        probabilities=True,
        sees_previous=True,
        initial_value=1 / 3,
        needs=Needs(
            numbers=("set_size",),
            labels=("context",),
            optional=("set_size",),
            arms=3,
            exogenous=("set_size", "delay"),
        ),
        prepare=_prepare_trials,
        in_reward_units=(),
        checks=(summarise_accuracy,),
        default_task="rlwm",
        source="Collins & Frank (2012); Collins (2026)",
        equations=(
            "w = rho·min(1, capacity/set size); h marks the last action; Q and W start at ⅓",
            "P = w·softmax(25·(W + kappa·h)) + (1 − w)·softmax(25·(Q + kappa·h)), for the stimulus",
            "Every W ← W + phi·(⅓ − W); r = g = 1 after a reward, else r = 0 and g = error_weight",
            "Q[choice] ← Q[choice] + alpha·g·(r − Q[choice])",
            "W[choice] ← W[choice] + g·(r − W[choice])",
        ),
    ),
)
