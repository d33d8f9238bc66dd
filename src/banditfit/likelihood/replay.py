"""Trial-level quantities of a model on recorded responses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.data.trials import Floats, Trials
from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.indexing import scan_serially
from banditfit.likelihood.layout import Rows
from banditfit.models.agent import Agent, State


class Replay(NamedTuple):
    """A row for each trial, computed from the state before its choice."""

    log_probabilities: Floats  # (rows, arms), of the choice
    log_likelihood: Floats  # of the whole response; NaN where it is not scored
    latents: dict[str, Floats]  # (rows,) or (rows, arms), for scaled rewards

    def select_choice_log_probs(self, trials: Trials) -> Floats:
        """Return the log-probability of each free choice of `trials`, and NaN on other rows."""
        log_probs = self.log_probabilities[np.arange(len(trials.choice)), trials.choice]
        return np.where(trials.is_scored, log_probs, np.nan)


def compute_initial_state(agent: Agent, theta: Array, rows: Rows) -> State:
    """Return the one-lane state for the first row. `theta` is (rows, parameters)."""
    row = {name: column[0] for name, column in rows.columns.items()}
    return BoundAgent(agent, theta[0, :, None], row, rows.get_shape(1)).initial_state


def run_recorded_trial[Result](
    agent: Agent,
    rows: Rows,
    record: Callable[[BoundAgent, State, Row], Result],
    row: Row,
    theta: Array,
    state: State,
) -> tuple[State, Result]:
    """Return the state after `row`, and `record(bound_agent, state, row)` from before it."""
    bound = BoundAgent(agent, theta[:, None], row, rows.get_shape(1))
    state = bound.reset_state(state, row)
    return bound.update_state(state, row)[0], record(bound, state, row)


def _record_replay(bound: BoundAgent, state: State, row: Row) -> Replay:
    log_probs = bound.observation.compute_choice_log_probs(bound.build_decision(state, row))
    log_likelihood = jnp.where(row["is_scored"], bound.score_response(state, row).log, jnp.nan)
    # A NaN reward makes every latent variable that depends on a missing outcome NaN.
    reward = jnp.where(row["has_reward"], row["reward"], jnp.nan)
    latents = bound.update_state(state, {**row, "reward": reward})[1]
    latents = {name: jnp.atleast_1d(values)[..., 0] for name, values in latents.items()}
    return Replay(log_probs[:, 0], log_likelihood[0], latents)  # type: ignore[arg-type]


@partial(jax.jit, static_argnums=0)
def replay_rows(agent: Agent, theta: Array, rows: Rows) -> Replay:
    """Run `agent` on the recorded responses. `theta` is (rows, parameters)."""

    def step(state: State, inputs: tuple[Row, Array]) -> tuple[State, Replay]:
        return run_recorded_trial(agent, rows, _record_replay, *inputs, state)

    return scan_serially(step, compute_initial_state(agent, theta, rows), (rows.columns, theta))


def _record_fisher_coordinates(bound: BoundAgent, state: State, row: Row) -> Array:
    decision = bound.build_decision(state, row)
    coordinates = bound.observation.compute_fisher_coordinates(decision, bound.get_response(row))
    return jnp.where(row["is_scored"], coordinates[:, 0], 0.0)


@partial(jax.jit, static_argnums=0)
def differentiate_fisher_coordinates(
    agent: Agent, theta: Array, rows: Rows, direction: Array
) -> Array:
    """Return the (rows, points) derivatives of the Fisher coordinates along `direction`."""
    type Carry = tuple[State, State]  # the state and its tangent

    def step(carry: Carry, inputs: tuple[Row, Array]) -> tuple[Carry, Array]:
        state, tangent = carry
        row, row_theta = inputs
        run_trial = partial(run_recorded_trial, agent, rows, _record_fisher_coordinates, row)
        primals, tangents = jax.jvp(run_trial, (row_theta, state), (direction, tangent))
        return (primals[0], tangents[0]), tangents[1]

    # The first row resets the state, so the initial tangent is not used.
    state = compute_initial_state(agent, theta, rows)
    carry = (state, jax.tree.map(jnp.zeros_like, state))
    return scan_serially(step, carry, (rows.columns, theta))
