"""The fast likelihood kernel, for a softmax over arms that are learned independently.

A trial changes one arm, so it costs one exponential for any number of arms. The agent runs with
a single arm, which holds the state of the chosen one.
"""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.indexing import gather_rows, read_row, read_serially, write_rows
from banditfit.likelihood.layout import CHUNK_LENGTH, Rows, Slots
from banditfit.models.agent import Agent, Shape, State
from banditfit.support.lanes import reduce_arms

# The softmax weights are not normalised, and each chunk takes one logarithm. Within these limits
# neither the weights nor their derivatives can leave the range of float64.
_MAX_LOGIT = 300.0
_MIN_PRODUCT = 1e-250


def _flatten_unfused(array: Array) -> Array:
    """Flatten `array` behind a barrier, because XLA vectorises only long, simple inner loops."""
    return lax.optimization_barrier(array.ravel())


def _update_chunk_states(
    bound: BoundAgent, states: State, columns: Row, slots: Slots, first_slot: int
) -> State:
    """Write the chosen arm's state after each trial of a chunk to `states`, from `first_slot`."""

    def read_chosen_state(states: State, index: ArrayLike) -> State:
        slot = read_row(slots.chosen, index)
        return jax.tree.map(lambda table: read_row(table, slot)[None], states)

    # Each step reads the next trial's arm after its own write, so that XLA updates in place.
    def step(index: Array, carry: tuple[State, State]) -> tuple[State, State]:
        states, state = carry
        row = {name: read_row(column, index) for name, column in columns.items()}
        state, _ = bound.update_state(state, row | {"choice": jnp.int32(0)})
        slot = first_slot + index
        states = jax.tree.map(lambda table, leaf: write_rows(table, leaf, slot), states, state)
        return states, read_chosen_state(states, index + 1)

    return lax.fori_loop(0, CHUNK_LENGTH, step, (states, read_chosen_state(states, 0)))[0]


def _score_chunk(weights: Array, is_scored: Array, slots: Slots) -> Array:
    """Return a chunk's (lanes,) log-likelihood from (slots, lanes) weights; NaN on underflow."""
    # A running sum would lose precision when a large weight is removed, so each is recomputed.
    totals = reduce_arms(jnp.add, gather_rows(weights, slots.current))
    probabilities = gather_rows(weights, slots.chosen[:-1]) / totals
    probabilities = _flatten_unfused(jnp.where(is_scored[:, None], probabilities, 1))
    partial_products = _flatten_unfused(reduce(jnp.multiply, probabilities.reshape(4, -1)))
    product = reduce(jnp.multiply, partial_products.reshape(-1, weights.shape[1]))
    return jnp.where(product > _MIN_PRODUCT, jnp.log(product), jnp.nan)


def compute_independent_log_likelihood(
    agent: Agent, theta: Array, rows: Rows, span: Array
) -> Array:
    """Return the (lanes,) log-likelihood of the chunks in `span`, or NaN on any overflow."""
    chunk_slots = rows.slots
    assert chunk_slots is not None  # the layout has slots whenever this kernel is selected
    lane_count = theta.shape[1]
    first_slot = 1 + rows.arms
    chunks = {name: column.reshape(-1, CHUNK_LENGTH) for name, column in rows.columns.items()}
    first_row = {name: read_row(x, span[0] * CHUNK_LENGTH) for name, x in rows.columns.items()}
    bound = BoundAgent(agent, theta, first_row, Shape(1, 1, lane_count))

    def compute_logits(states: State) -> Array:
        return bound.build_decision(states, first_row).evaluate_policy()

    initial_logit = lax.stop_gradient(compute_logits(bound.initial_state))

    def compute_weights(states: State) -> Array:
        logits = compute_logits(states) - initial_logit
        logits = jnp.where(jnp.abs(logits) <= _MAX_LOGIT, logits, jnp.nan)
        return _flatten_unfused(jnp.exp(_flatten_unfused(logits))).reshape(logits.shape)

    def step(index: Array, carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        states, weights, total = carry
        (columns, slots), _ = read_serially((chunks, chunk_slots), index)
        states = _update_chunk_states(bound, states, columns, slots, first_slot)
        new_weights = compute_weights(jax.tree.map(lambda table: table[first_slot:], states))
        weights = write_rows(weights, new_weights, first_slot)
        total += _score_chunk(weights, columns["is_scored"], slots)
        states, weights = jax.tree.map(
            lambda table: write_rows(table, gather_rows(table, slots.final), 1), (states, weights)
        )
        return states, weights, total

    states, weights = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (first_slot + CHUNK_LENGTH, lane_count)),
        (bound.initial_state, compute_weights(bound.initial_state)),
    )
    return lax.fori_loop(span[0], span[1], step, (states, weights, jnp.zeros(lane_count)))[2]
