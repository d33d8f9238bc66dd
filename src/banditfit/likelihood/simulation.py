"""Simulating a model's own responses on the rows of a design."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from banditfit.data.trials import MISSED, Outcomes
from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.indexing import scan_serially
from banditfit.likelihood.layout import Rows
from banditfit.likelihood.replay import compute_initial_state, run_recorded_trial
from banditfit.models.agent import Agent, State


class _TrialInputs(NamedTuple):
    theta: Array
    row: Row
    outcomes: Outcomes
    noise: Array
    imposed_choices: Mapping[str, Array]


def _look_up_outcome(
    outcomes: Outcomes, index: tuple[Array, ...], row: Row, choice: Array
) -> dict[str, Array]:
    """Return the reward at `index`, with the loss and the forgone reward if `row` has them."""
    rewards = jnp.asarray(outcomes.reward)
    outcome = {"reward": rewards[index]}
    if "loss" in row and outcomes.loss is None:
        outcome["loss"] = jnp.maximum(-outcome["reward"], 0)
    elif "loss" in row:
        outcome["loss"] = jnp.asarray(outcomes.loss)[index]
    if "forgone" in row:
        other_arm = jnp.argmax(row.get("offered", True) & (jnp.arange(len(rewards)) != choice))
        outcome["forgone"] = jnp.where(jnp.isnan(row["forgone"]), jnp.nan, rewards[other_arm])
    return outcome


def _sample_response(
    bound: BoundAgent, state: State, inputs: _TrialInputs, consequences: Row
) -> dict[str, Array]:
    """Return the model's response, with any imposed choices in place of its own."""
    row = inputs.row
    recorded = {**bound.get_response(row), "is_scored": row["is_scored"]}
    imposed = dict(inputs.imposed_choices)
    if "choice" in imposed:  # as a forced choice, so that its consequences follow
        choice = imposed.pop("choice")
        recorded["choice"] = jnp.where(choice == MISSED, row["choice"], choice)
        recorded["is_scored"] &= choice == MISSED
    decision = bound.build_decision(state, row)
    response = bound.observation.sample(decision, inputs.noise, recorded, consequences)
    for name, choice in imposed.items():
        response[name] = jnp.where(choice == MISSED, response[name], choice)
    return response


def _simulate_trial(
    agent: Agent, rows: Rows, state: State, inputs: _TrialInputs
) -> tuple[State, dict[str, Array]]:
    """Return the next state, and the trial's simulated response and outcome."""
    row = inputs.row
    bound = BoundAgent(agent, inputs.theta[:, None], row, rows.get_shape(1))
    state = bound.reset_state(state, row)
    consequences = {
        name: jnp.nan_to_num(values) for name, values in inputs.outcomes.columns.items()
    }
    response = _sample_response(bound, state, inputs, consequences)
    reward_index = tuple(response[name] for name in bound.observation.reward_index_columns)
    outcome = _look_up_outcome(inputs.outcomes, reward_index, row, response["choice"])
    derived = {name: values[response["choice"]] for name, values in consequences.items()}
    derived["has_reward"] = row["has_reward"] & (response["choice"] != MISSED)
    next_state, _ = bound.update_state(state, {**row, **derived, **response, **outcome})
    return next_state, response | outcome


def _simulate_interleaved_trial(
    agent: Agent, rows: Rows, carry: tuple[State, Array], inputs: _TrialInputs
) -> tuple[tuple[State, Array], dict[str, Array]]:
    """Simulate one trial in time order, carrying every context's state and the last choice."""
    states, last_choice = carry
    context = inputs.row["context"]
    previous = jnp.where(inputs.row["previous"] == MISSED, MISSED, last_choice)
    inputs = inputs._replace(row={**inputs.row, "previous": previous})
    state = jax.tree.map(lambda leaf: leaf[context], states)
    state, simulated = _simulate_trial(agent, rows, state, inputs)
    states = jax.tree.map(lambda leaf, update: leaf.at[context].set(update), states, state)
    last_choice = jnp.where(simulated["choice"] == MISSED, last_choice, simulated["choice"])
    return (states, last_choice), simulated


@partial(jax.jit, static_argnums=(0, 1))
def simulate_rows(
    agent: Agent,
    context_count: int,
    theta: Array,
    rows: Rows,
    outcomes: Outcomes,
    noise: Array,
    imposed_choices: Mapping[str, Array],
    time_order: Array | None,
) -> dict[str, Array]:
    """Return the simulated response and outcome columns, in the order of `rows`.

    `theta`, `outcomes`, `noise` and `imposed_choices` have a row for each of `rows`. `time_order`
    and `context_count` are for an agent that sees the previous choice in any context.
    """
    state = compute_initial_state(agent, theta, rows)
    inputs = _TrialInputs(theta, rows.columns, outcomes, noise, imposed_choices)
    if time_order is None:
        return scan_serially(partial(_simulate_trial, agent, rows), state, inputs)
    states = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (context_count, *leaf.shape)), state)
    inputs = jax.tree.map(lambda column: column[time_order], inputs)
    step = partial(_simulate_interleaved_trial, agent, rows)
    simulated = scan_serially(step, (states, jnp.int32(MISSED)), inputs)
    return {name: column.at[time_order].set(column) for name, column in simulated.items()}


@partial(jax.jit, static_argnums=0)
def simulate_responses(agent: Agent, theta: Array, rows: Rows, noise: Array) -> dict[str, Array]:
    """Return a response for each of `rows`, while the agent learns from the recorded ones."""

    def step(state: State, inputs: tuple[Row, Array, Array]) -> tuple[State, dict[str, Array]]:
        row, row_theta, row_noise = inputs

        def sample_response(bound: BoundAgent, state: State, row: Row) -> dict[str, Array]:
            recorded = {**bound.get_response(row), "is_scored": row["is_scored"]}
            decision = bound.build_decision(state, row)
            return bound.observation.sample(decision, row_noise, recorded, {})

        return run_recorded_trial(agent, rows, sample_response, row, row_theta, state)

    state = compute_initial_state(agent, theta, rows)
    return scan_serially(step, state, (rows.columns, theta, noise))
