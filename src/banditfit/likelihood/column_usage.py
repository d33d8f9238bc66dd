"""Which trial columns a model's rules read, found from the traced computation."""

from collections.abc import Callable
from typing import NamedTuple

import jax
from jax import Array
from jax.extend.core import Var

from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.layout import Rows
from banditfit.models.agent import Agent


class ColumnUsage(NamedTuple):
    """Column names. A column that only feeds a latent variable is in neither set."""

    before_choice: frozenset[str]  # read by `policy`
    anywhere: frozenset[str]  # read by any rule, or by the observation


def _find_used_columns(
    function: Callable[[Row, Array], object], rows: Rows, parameter_count: int
) -> frozenset[str]:
    """Return the columns on which the result of `function(row, theta)` depends."""
    row = {name: jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for name, x in rows.columns.items()}
    theta = jax.ShapeDtypeStruct((parameter_count, 1), float)
    jaxpr = jax.make_jaxpr(function)(row, theta).jaxpr
    live = {variable for variable in jaxpr.outvars if isinstance(variable, Var)}
    for equation in reversed(jaxpr.eqns):
        if not live.isdisjoint(equation.outvars):
            live.update(variable for variable in equation.invars if isinstance(variable, Var))
    inputs = zip(sorted(row), jaxpr.invars[: len(row)], strict=True)
    return frozenset(name for name, variable in inputs if variable in live)


def trace_column_usage(agent: Agent, rows: Rows) -> ColumnUsage:
    """Trace one trial of `agent`, and return the columns that it reads at each stage."""

    def run_policy(row: Row, theta: Array) -> object:
        bound = BoundAgent(agent, theta, row, rows.get_shape(1))
        return bound.build_decision(bound.initial_state, row).evaluate_policy()

    def run_trial(row: Row, theta: Array) -> object:
        bound = BoundAgent(agent, theta, row, rows.get_shape(1))
        state = bound.initial_state
        return bound.score_response(state, row), bound.update_state(state, row)[0]

    return ColumnUsage(
        _find_used_columns(run_policy, rows, len(agent.names)),
        _find_used_columns(run_trial, rows, len(agent.names)),
    )
