"""Validating the signature and the result shapes of each rule, by abstract evaluation."""

import inspect
from annotationlib import Format
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from banditfit.likelihood.bound_agent import BoundAgent, Row
from banditfit.likelihood.layout import Rows
from banditfit.models.agent import Agent, State
from banditfit.models.errors import ModelError, get_source_location
from banditfit.models.model import is_converted_model
from banditfit.models.rules import Rule, replace_innermost, unwrap_rule

_LANE_COUNT = 101  # exceeds `MAX_ARMS`, so that the two axes cannot be confused
_LANE_SHAPES = ((), (1,), (_LANE_COUNT,))

# Each `_check_*` function returns a description of the problem, or None if there is none.
# `is_model` is true for the rules of a `Model`, whose every array broadcasts to (arms, lanes).


def _format_shape(shape: tuple[int, ...]) -> str:
    return str(shape).replace(str(_LANE_COUNT), "lanes")


def _is_array(value: object) -> bool:
    return isinstance(value, int | float) or hasattr(value, "shape")


def _check_logits(logits: Array, arm_count: int | None) -> str | None:
    expected = f"an array of ({arm_count or 'arms'}, lanes)"
    if not _is_array(logits):
        return f"returns a {type(logits).__name__}, not {expected}"
    shape = jnp.shape(logits)
    if len(shape) == 2 and shape[1:] in _LANE_SHAPES and arm_count in (None, shape[0]):
        return None
    return f"returns the shape {_format_shape(shape)}, not {expected}"


def _check_initial_state(state: State, arm_count: int, is_model: bool) -> str | None:
    if is_model and not (isinstance(state, dict) and "value" in state):
        return "must return a dict that holds a 'value'"
    for leaf in jax.tree.leaves(state):
        if not _is_array(leaf):
            return f"returns a {type(leaf).__name__} in the state, not an array"
        shape = jnp.shape(leaf)
        has_arm_axis = shape[:-1] in ((), (1,), (arm_count,))
        if shape[-1:] not in _LANE_SHAPES or (is_model and not has_arm_axis):
            leading = arm_count if is_model else "..."
            return f"returns the shape {_format_shape(shape)}, not ({leading}, lanes)"
    return None


def _check_next_state(next_state: State, state: State, is_model: bool) -> str | None:
    if len({jax.tree.structure(next_state), jax.tree.structure(state)}) > 1:
        keys = f": a dict of {', '.join(state)}" if isinstance(state, dict) else ""
        return f"must return a state with the same structure as its argument{keys}"
    pairs = zip(jax.tree.leaves_with_path(next_state), jax.tree.leaves(state), strict=True)
    for (path, next_leaf), leaf in pairs:
        name = jax.tree_util.keystr(path)
        shape = jnp.shape(next_leaf)
        leading_shapes = [leaf.shape[:-1]]
        if is_model and name != "['value']":
            leading_shapes += [(), (1,)]
        if shape[:-1] not in leading_shapes or shape[-1:] not in _LANE_SHAPES:
            expected = _format_shape(leaf.shape)
            return f"returns state{name} in the shape {_format_shape(shape)}, not {expected}"
    return None


def _check_learn_result(result: State, state: State, is_model: bool) -> str | None:
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
        return _check_next_state(result[0], state, is_model)
    if is_model:
        return _check_next_state(result, state, is_model)
    return "must return the state and a dict of latent variables, which may be empty"


def _add_validation(rule: Rule, role: str, arm_count: int, is_model: bool) -> Rule:
    """Return a version of `rule`, the field `role` of a model, that raises `ModelError`."""
    field_name = "logits" if is_model and role == "policy" else role

    def make_error(problem: str) -> ModelError:
        return ModelError.from_location(*get_source_location(rule), f"{field_name} {problem}")

    def call_and_validate(*arguments: Any) -> Any:
        try:
            inspect.signature(rule, annotation_format=Format.STRING).bind(*arguments)
        except TypeError:
            raise make_error(f"must take {len(arguments)} arguments") from None
        result = rule(*arguments)
        if result is None:
            raise make_error("returns nothing; it needs a return statement")
        match role:
            case "start":
                problem = _check_initial_state(result, arm_count, is_model)
            case "learn":
                problem = _check_learn_result(result, arguments[1], is_model)
            case "remember":
                problem = _check_next_state(result, arguments[1], is_model)
            case _:
                problem = _check_logits(result, arm_count if role == "policy" else None)
        if problem:
            raise make_error(problem)
        return result

    return call_and_validate


def validate_rules(agent: Agent, rows: Rows) -> None:
    """Trace one of `rows` through the agent, and raise `ModelError` at the first invalid rule."""
    is_model = is_converted_model(agent)
    rules: dict[str, Any] = {
        role: replace_innermost(rule, _add_validation(unwrap_rule(rule), role, rows.arms, is_model))
        for role, rule in agent.rules.items()
    }
    validating_agent = replace(agent, **rules)

    def run_trial(theta: Array, row: Row) -> None:
        bound = BoundAgent(validating_agent, theta, row, rows.get_shape(_LANE_COUNT))
        bound.score_response(bound.initial_state, row)
        bound.update_state(bound.initial_state, row)

    row = {name: jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for name, x in rows.columns.items()}
    jax.eval_shape(run_trial, jax.ShapeDtypeStruct((len(agent.names), _LANE_COUNT), float), row)
