"""Validating a user's model on the trials that it is about to be used on."""

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from banditfit.data.trials import MISSED, Floats
from banditfit.likelihood.column_usage import trace_column_usage
from banditfit.likelihood.likelihood import Likelihood
from banditfit.likelihood.rule_validation import validate_rules
from banditfit.models.agent import Agent, Latents, State, Trial, Values
from banditfit.models.catalog import FAMILIES
from banditfit.models.errors import ModelError, get_source_location, locate_errors
from banditfit.models.observations.time_columns import reject_rows
from banditfit.support.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_PROBABILITY_TOLERANCE = 1e-6
_verified_keys: set[Hashable] = set()


def _find_user_files(agent: Agent) -> set[str]:
    """Return the files outside this package that define any of the agent's functions."""
    functions = [value for value in vars(agent).values() if callable(value)]
    functions += agent.get_observation().rules
    files = {get_source_location(function)[0] for function in functions}
    return {file for file in files if not Path(file).is_relative_to(_PACKAGE_DIRECTORY)}


def _has_untested_independence(agent: Agent) -> bool:
    """Return whether `independent_arms` is set on rules for which no built-in family sets it."""
    if not agent.independent_arms:
        return False
    built_ins = (family.build(()) for family in FAMILIES.values())
    return not any(other.independent_arms and other.rules == agent.rules for other in built_ins)


def _draw_test_points(likelihood: Likelihood) -> Floats:
    """Return (subjects, 3, parameters) values that are typical of the priors."""
    parameters = likelihood.model.parameters
    scores = np.random.default_rng(0).normal(size=(len(parameters), len(likelihood), 3)).clip(-2, 2)
    return np.stack(
        [p.prior.compute_quantile(z) for p, z in zip(parameters, scores, strict=True)], 2
    )


def _validate_probabilities(likelihood: Likelihood, theta: Floats) -> None:
    """Raise `ModelError` unless the policy returns a distribution on every scored trial."""
    agent = likelihood.model
    trials = likelihood.trials

    def record_policy(p: Values, state: State, trial: Trial) -> tuple[State, Latents]:
        return agent.learn(p, state, trial)[0], {"policy": agent.policy(p, state, trial)}

    recorder = copy(likelihood)
    recorder.model = replace(agent, learn=record_policy)
    offered = trials.columns.get("offered", True)
    for point in theta.swapaxes(0, 1):
        probabilities = recorder.replay(point).latents["policy"]
        on_offer = np.where(offered, probabilities, 0.0)[trials.is_scored]
        # Either sum may be 1, because the options that are not on offer are removed afterwards.
        sums = np.stack([on_offer.sum(axis=1), probabilities[trials.is_scored].sum(axis=1)])
        is_unnormalised = (np.abs(sums - 1) > _PROBABILITY_TOLERANCE).all(axis=0)
        if is_unnormalised.any():
            problem = f"sum to {sums[0, is_unnormalised.argmax()]:.7g} over the arms, not to 1"
        elif (on_offer < -_PROBABILITY_TOLERANCE).any():
            problem = f"include the negative value {np.nanmin(on_offer):.3g}"
        else:
            continue
        raise ModelError.from_location(
            *get_source_location(agent.policy),
            f"policy returns probabilities that {problem}. Normalise them, or return logits and "
            "leave out probabilities=True",
        )


def _sum_replay(likelihood: Likelihood, theta: Floats) -> Floats:
    """Return each subject's log-likelihood from a one-lane replay."""
    return likelihood.sum_by_subject(likelihood.replay(theta).log_likelihood)


def _compare_with_replay(likelihood: Likelihood, theta: Floats) -> None:
    """Raise `InputError` unless the kernels, on many lanes, agree with a replay on one."""
    agent = likelihood.model
    expected = np.column_stack([_sum_replay(likelihood, point) for point in theta.swapaxes(0, 1)])
    # A value of -inf is legitimate: without outliers, a response can precede `ndt`.
    if np.isnan(expected).mean() > 0.5 or not np.isfinite(expected).any():
        raise InputError(
            f"The model {agent.name} has no finite likelihood at values typical of its priors."
        )
    # More extreme log-likelihoods may amplify rounding errors beyond the tolerance.
    is_comparable = np.abs(expected) < 100 * likelihood.trials.scored_counts[:, None]
    if np.allclose(likelihood.evaluate(theta)[is_comparable], expected[is_comparable], rtol=1e-7):
        return
    advice = "Reduce over axis=0 only"
    if agent.independent_arms:
        advice += ", and set independent_arms only if no arm reads or changes another"
    raise InputError(
        f"The model {agent.name} gives different answers when run in parallel. {advice}."
    )


def _validate_timeout_columns(likelihood: Likelihood) -> None:
    """Raise `InputError` if a scored timeout lacks a column that the policy reads."""
    trials = likelihood.trials
    is_timeout = likelihood.is_scored & ~trials.is_scored
    if not is_timeout.any():
        return
    needs = likelihood.model.needs
    read_names = trace_column_usage(likelihood.model, likelihood.layout.rows).before_choice
    for name in sorted(read_names & trials.columns.keys() & {*needs.numbers, *needs.labels}):
        values = trials.columns[name].reshape(len(is_timeout), -1)
        is_blank = (values == MISSED if name in needs.labels else np.isnan(values)).all(axis=1)
        if not is_blank[trials.is_scored].any():
            problem = f"was missed and has no '{name}', so it cannot be scored against a deadline."
            reject_rows(trials, is_timeout & is_blank, problem)


def verify_model(likelihood: Likelihood) -> None:
    """Raise `InputError` if the model cannot run on these trials, or would give wrong values."""
    _verify_rules(likelihood)
    _validate_timeout_columns(likelihood)


def _verify_rules(likelihood: Likelihood) -> None:
    """Check the rules that are not built in, once for each model and set of columns."""
    agent = likelihood.model
    rows = likelihood.layout.rows
    user_files = _find_user_files(agent)
    key = (agent, rows.arms, rows.contexts, frozenset(rows.columns))
    if key in _verified_keys or not (user_files or _has_untested_independence(agent)):
        return
    with locate_errors(user_files):
        validate_rules(agent, rows)
        theta = _draw_test_points(likelihood)
        if agent.probabilities:
            _validate_probabilities(likelihood, theta)
        _compare_with_replay(likelihood, theta)
    _verified_keys.add(key)
