"""The general likelihood kernel: a loop over trials, for any model, vectorised over lanes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.indexing import read_row, read_serially, write_serially
from banditfit.likelihood.packing import unpack_row
from banditfit.models.agent import Agent, Shape, State
from banditfit.models.observations.probability import ScaledProbability

type Coefficients = Sequence[Array]
"""A (lanes,) array for each input of the likelihood."""


class TrialScan(NamedTuple):
    """The likelihood of the rows `span[0]` to `span[1]` of `columns`.

    Each column is (rows, ...) or, if the lanes hold different subjects, (rows, ..., lanes).
    """

    agent: Agent
    compute_parameters: Callable[[Coefficients, Row], Iterable[Array]]  # for one trial
    columns: Mapping[str, Array]
    span: Array
    shape: Shape

    def _bind_agent(self, row: Row, coefficients: Coefficients) -> BoundAgent:
        return BoundAgent(self.agent, self.compute_parameters(coefficients, row), row, self.shape)

    def _run_trial(
        self, row: Row, coefficients: Coefficients, state: State
    ) -> tuple[State, ScaledProbability]:
        """Return the state after `row`, and the probability of its response."""
        row = unpack_row(row)
        bound = self._bind_agent(row, coefficients)
        state = bound.reset_state(state, row)
        probability = bound.score_response(state, row)
        return bound.update_state(state, row)[0], probability

    def _initialize_carry(self, coefficients: Coefficients) -> tuple[State, ScaledProbability]:
        """Return the initial state, and the empty product of probabilities."""
        row = {name: read_row(column, self.span[0]) for name, column in self.columns.items()}
        state = self._bind_agent(row, coefficients).initial_state
        return state, ScaledProbability.from_log(jnp.zeros(self.shape.lanes))

    def compute_log_likelihood(self, x: Array) -> Array:
        """Return the (lanes,) log-likelihood at the (coefficients, lanes) array `x`."""
        coefficients = tuple(x)

        def step(
            index: Array, carry: tuple[State, ScaledProbability]
        ) -> tuple[State, ScaledProbability]:
            state, product = carry
            row, _ = read_serially(self.columns, index)
            state, probability = self._run_trial(row, coefficients, state)
            return state, product.multiply_by(probability)

        carry = self._initialize_carry(coefficients)
        _, product = lax.fori_loop(self.span[0], self.span[1], step, carry)
        return product.log

    def compute_adjoint_gradient(self, x: Array, buffer_length: int) -> tuple[Array, Array]:
        """Return the log-likelihood and its gradient, at about three times the cost of the first.

        Only the states are stored for the backward pass; JAX's reverse mode would store far more.
        `buffer_length` must be at least the number of rows in `span`.
        """
        coefficients = tuple(x)
        start = self.span[0]
        row_count = self.span[1] - start

        def step_forward(offset: Array, carry: tuple[State, State]) -> tuple[State, State]:
            state, buffer = carry
            row, index = read_serially(self.columns, start + offset)
            buffer = write_serially(buffer, state, index - start)
            return self._run_trial(row, coefficients, state)[0], buffer

        def step_backward(
            step_count: Array, carry: tuple[State, ScaledProbability, Coefficients]
        ) -> tuple[State, ScaledProbability, Coefficients]:
            adjoint, product, gradient = carry
            row, index = read_serially(self.columns, self.span[1] - 1 - step_count)
            state, _ = read_serially(buffer, index - start)
            (_, probability), pullback = jax.vjp(partial(self._run_trial, row), coefficients, state)
            # These are the derivatives of `probability.log`, which need not be evaluated.
            cotangent = ScaledProbability(
                jnp.ones_like(probability.exponent), 1 / probability.factor
            )
            increment, adjoint = pullback((adjoint, cotangent))
            gradient = jax.tree.map(jnp.add, gradient, increment)
            return adjoint, product.multiply_by(probability), gradient

        state, product = self._initialize_carry(coefficients)
        buffer = jax.tree.map(lambda leaf: jnp.empty((buffer_length, *leaf.shape)), state)
        buffer = lax.fori_loop(0, row_count, step_forward, (state, buffer))[1]
        adjoint, gradient = jax.tree.map(jnp.zeros_like, (state, coefficients))
        _, product, gradient = lax.fori_loop(
            0, row_count, step_backward, (adjoint, product, gradient)
        )
        return product.log, jnp.stack(gradient)
