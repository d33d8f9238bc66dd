"""Selection of the initial action value.

A wrong initial value biases learning rates, so by default it is selected by marginal likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from banditfit.data.rewards import compute_midpoints
from banditfit.data.trials import Floats, Integers, Trials
from banditfit.inference.importance import normalise_log_weights
from banditfit.inference.point.multistart import generate_low_discrepancy_points
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.agent import Agent, Shape
from banditfit.models.guesser import Guesser

# Subjects are subsampled to about `_TARGET_TRIAL_COUNT` trials, within these limits.
_MIN_SUBJECT_COUNT = 20
_MAX_SUBJECT_COUNT = 200
_TARGET_TRIAL_COUNT = 150_000
_EM_STEP_COUNT = 20
_PRIOR_SUBJECT_COUNT = 3  # the priors' weight in pseudo-subjects, which regularises small samples
_PRIOR_GUESSING_RATE = 0.05  # from which EM starts
_MIN_GROUP_MARGIN = 5.0  # in log marginal likelihood, for a group to get its own value
_MIDPOINT_DESCRIPTION = "each subject's own midpoint of rewards"


class InitialValue(NamedTuple):
    """The selected initial value, and the reason for the selection."""

    value: float | Floats | None  # in the units of `Trials.initial_value`
    display_value: float | str  # for display: a number in the table's units, or a description
    reason: str
    margin: float | None = None  # log marginal likelihood, minus that of the other candidate

    def __str__(self) -> str:
        text = (
            self.display_value
            if isinstance(self.display_value, str)
            else f"{self.display_value:.4g}"
        )
        return f"{text}, {self.reason}"


def _get_display_value(value: float | Floats, trials: Trials) -> float | str:
    """Return `value` in the table's units, or a description if it differs between subjects."""
    if np.ptp(value):
        return _MIDPOINT_DESCRIPTION
    return float(f"{np.max(value) * trials.reward_scale:.12g}")


def _estimate_hierarchical_log_evidence(
    log_likelihoods: Floats, scores: Floats, guesser_log_likelihoods: Floats
) -> float:
    """Return the log marginal likelihood of a hierarchical model.

    `log_likelihoods` (subjects, points) are evaluated at prior draws, whose normal `scores` are
    reweighted to a normal population that EM fits. Maximised likelihoods are unsuitable: they
    favour the initial value that lets a flexible model overfit more. EM also fits a rate of
    guessing, because a subject who presses one key would otherwise decide the result.
    """
    log_likelihoods = np.nan_to_num(log_likelihoods, nan=-1e100, neginf=-1e100)
    maxima = np.maximum(log_likelihoods.max(axis=1), guesser_log_likelihoods)
    likelihoods = np.exp(log_likelihoods - maxima[:, None])
    guesser_likelihoods = np.exp(guesser_log_likelihoods - maxima)
    point_count, dimension = scores.shape
    weights = np.full(point_count, 1 / point_count)
    guessing_rate = _PRIOR_GUESSING_RATE if guesser_likelihoods.any() else 0.0

    def compute_evidence() -> Floats:
        return (1 - guessing_rate) * likelihoods @ weights + guessing_rate * guesser_likelihoods

    for _ in range(_EM_STEP_COUNT):
        evidence = compute_evidence()
        expected_counts = (1 - guessing_rate) * weights * ((1 / evidence) @ likelihoods)
        total_count = expected_counts.sum() + _PRIOR_SUBJECT_COUNT
        offsets = scores - expected_counts @ scores / total_count
        scatter = (offsets.T * expected_counts) @ offsets + _PRIOR_SUBJECT_COUNT * np.eye(dimension)
        precision = np.linalg.inv(scatter / total_count)
        log_weights = (scores**2 - offsets @ precision * offsets).sum(axis=1) / 2
        weights = normalise_log_weights(log_weights) + 1e-300
        guesser_count = (guessing_rate * guesser_likelihoods / evidence).sum()
        guessing_rate = guesser_count / (len(maxima) + _PRIOR_SUBJECT_COUNT)
    return float((maxima + np.log(compute_evidence())).sum())


def _subsample_subjects(trials: Trials) -> Integers:
    """Return evenly spaced subject indices, enough to discriminate between two initial values."""
    subject_count = len(trials.ids)
    target_count = _TARGET_TRIAL_COUNT * subject_count // len(trials.choice)
    limit = int(np.clip(target_count, _MIN_SUBJECT_COUNT, _MAX_SUBJECT_COUNT))
    return np.linspace(0, subject_count - 1, min(subject_count, limit)).round().astype(int)


def _compute_log_bayes_factors(
    model: Agent,
    trials: Trials,
    subject_indices: Integers,
    labels: np.ndarray,
    guesser: Guesser | None,
) -> dict[str, float]:
    """Return each group's evidence for the rewards' midpoints against 0, in `subject_indices`."""
    from scipy.special import ndtri

    dimension = len(model.names)
    scores = ndtri(generate_low_discrepancy_points(min(128 * 2**dimension, 4096), dimension))
    points = np.column_stack(
        [
            parameter.prior.compute_quantile(scores[:, i])
            for i, parameter in enumerate(model.parameters)
        ]
    )
    points = np.broadcast_to(points, (len(subject_indices), *points.shape))
    guesser_log_likelihoods = np.full(len(subject_indices), -np.inf)
    if guesser:
        guesser_log_likelihoods = guesser.log_likelihood[subject_indices]
    masks = {str(x): labels[subject_indices] == x for x in dict.fromkeys(labels[subject_indices])}

    def compute_log_evidence(value: float | Floats) -> Floats:
        likelihood = Likelihood(model, replace(trials, initial_value=value))
        values = likelihood.select_subjects(subject_indices).evaluate(points)
        return np.array(
            [
                _estimate_hierarchical_log_evidence(
                    values[mask], scores, guesser_log_likelihoods[mask]
                )
                for mask in masks.values()
            ]
        )

    log_bayes_factors = compute_log_evidence(compute_midpoints(trials)) - compute_log_evidence(0.0)
    return dict(zip(masks, map(float, log_bayes_factors), strict=True))


def _select_by_evidence(
    model: Agent, trials: Trials, groups: Sequence[str] | None, guesser: Guesser | None
) -> InitialValue:
    """Return 0 or the rewards' midpoints, whichever has the higher marginal likelihood.

    A group whose own choices clearly favour the other candidate gets that one.
    """
    reward_midpoints = compute_midpoints(trials)
    if not reward_midpoints.any():
        return InitialValue(0.0, 0.0, "as the rewards are centred there or do not vary")
    subject_indices = _subsample_subjects(trials)
    labels = np.array(groups or [""] * len(trials.ids))
    by_group = _compute_log_bayes_factors(model, trials, subject_indices, labels, guesser)
    total = sum(by_group.values())
    favours_midpoint = total > 0
    value, other_value = (reward_midpoints, 0.0) if favours_midpoint else (0.0, reward_midpoints)
    margins = {x: -factor if favours_midpoint else factor for x, factor in by_group.items()}
    exceptions = [group for group, margin in margins.items() if margin > _MIN_GROUP_MARGIN]
    if exceptions:
        display_value = (
            f"{_get_display_value(other_value, trials)} in group {', '.join(exceptions)}, and "
            f"otherwise {_get_display_value(value, trials)}"
        )
        margin = min(margins[group] for group in exceptions)
        reason = (
            f"as the groups favour different values, by {margin:.1f} in log marginal likelihood"
        )
        values = np.where(np.isin(labels, exceptions), other_value, value)
        return InitialValue(values, display_value, reason, margin)

    alternative = "0" if favours_midpoint else _MIDPOINT_DESCRIPTION
    sample_size = len(subject_indices)
    sample = "the choices" if sample_size == len(trials.ids) else f"{sample_size} subjects' choices"
    reason = (
        f"which fits {sample} better than {alternative}, by {abs(total):.1f} in log marginal "
        "likelihood"
    )
    return InitialValue(value, _get_display_value(value, trials), reason, abs(total))


def _uses_initial_value(model: Agent, trials: Trials) -> bool:
    """Return whether the first state depends on `initial_value`, which a user's rule may ignore."""
    shape = Shape(trials.arms, int(trials.context.max()) + 1, 1)
    parameters = {
        parameter.name: np.atleast_1d(parameter.prior.compute_quantile(0.0))
        for parameter in model.parameters
    }
    for name, value in model.fixed:
        parameters[name] = parameters[value] if isinstance(value, str) else np.full(1, value)

    def compute_first_state(initial_value: float) -> list[Array]:
        values = jax.device_put(parameters | {"initial_value": np.full(1, initial_value)})
        return jax.tree.leaves(model.start(values, shape))

    pairs = zip(compute_first_state(0.25), compute_first_state(0.75), strict=True)
    return not all(np.array_equal(first, second) for first, second in pairs)


def select_initial_value(
    model: Agent, trials: Trials, groups: Sequence[str] | None, guesser: Guesser | None
) -> InitialValue:
    """Return the initial value with which `model` is fitted to `trials`."""
    selected = _get_specified_value(model, trials)
    selected = selected or _select_by_evidence(model, trials, groups, guesser)
    if _uses_initial_value(model, trials):
        return selected
    return InitialValue(
        selected.value, "set by the model itself", "in its rule for the first state"
    )


def _get_specified_value(model: Agent, trials: Trials) -> InitialValue | None:
    """Apply the order of precedence: a parameter, `trials`, then `model`."""
    if "initial_value" in model.names:
        return InitialValue(0.0, "a parameter", "fitted with the others")
    fixed_value = dict(model.fixed).get("initial_value")
    if isinstance(fixed_value, float):
        display_value = fixed_value * trials.reward_scale / model.compute_reward_factor(trials)
        return InitialValue(0.0, display_value, "as fixed")
    if trials.initial_value is not None:
        value = trials.initial_value
        return InitialValue(value, _get_display_value(value, trials), "as given")
    if model.initial_value is not None:
        return InitialValue(None, model.initial_value, "as the model prescribes")
    return None
