"""Pilot data, as the design of a simulated task and as the source of a population."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import ndtr

from banditfit import api
from banditfit.analysis.fit import Fit
from banditfit.data.trials import Floats, Trials
from banditfit.inference.hierarchical.hierarchy import ReplayDraws
from banditfit.inference.options import Method
from banditfit.likelihood.likelihood import Likelihood
from banditfit.study.workflow.dataset_config import WITHOUT_EFFECTS
from banditfit.support.errors import InputError

_NORMAL_SCORES = np.linspace(-3, 3, 121)
_DRAW_COUNT = 1000


def _fit_pilot(pilot: Mapping[str, Any], method: Method, model: str) -> Fit:
    options = pilot["options"] | WITHOUT_EFFECTS
    return api.fit(pilot["data"], method, model, verbose=False, **options)


def estimate_pilot_quantiles(pilot: Mapping[str, Any], model: str) -> pd.DataFrame:
    """Return each parameter's quantiles over the subjects' hierarchical posteriors, by `score`."""
    fit = _fit_pilot(pilot, "hierarchical", model)
    if not fit.converged:
        raise InputError(f"The pilot's fit cannot be used. {fit.verdict}")
    replay_draws = ReplayDraws(fit.estimator.hierarchy, _DRAW_COUNT)
    draws = np.array([replay_draws.get_subject_parameters(index) for index in range(_DRAW_COUNT)])
    has_choices = fit.dataset.trials.scored_counts > 0
    quantiles = np.quantile(draws[:, has_choices], ndtr(_NORMAL_SCORES), axis=(0, 1)) * fit.units
    return pd.DataFrame(quantiles, columns=fit.model.names).assign(score=_NORMAL_SCORES)


@cache
def _load_pilot_from_json(pilot_json: str, model: str) -> Fit:
    fit = _fit_pilot(json.loads(pilot_json), "map", model)
    if fit.checker.payoffs is None:
        raise InputError(
            f"A plan needs whole simulated sessions. {fit.checker.one_step_reason} In plan.pilot, "
            "`payoffs` names the columns of each option's rewards, or is `resample` if they do not "
            "drift."
        )
    return fit


def load_pilot(pilot: Mapping[str, Any], model: str) -> Fit:
    """Return the MAP fit of `pilot`, which is computed once per process."""
    return _load_pilot_from_json(json.dumps(pilot, sort_keys=True), model)


def resize_sessions(
    design: Trials, subject_indices: np.ndarray, trial_count: int
) -> tuple[Trials, np.ndarray]:
    """Return these subjects' trials, truncated or repeated in new blocks, and their source rows."""
    row_counts = np.bincount(design.subject)
    row_order = np.argsort(design.subject, kind="stable")
    offsets = np.cumsum(row_counts) - row_counts
    repetition, position = np.divmod(np.arange(trial_count), row_counts[subject_indices, None])
    rows = row_order[offsets[subject_indices, None] + position].ravel()
    block_counts = np.zeros(len(row_counts), np.int64)
    np.maximum.at(block_counts, design.subject, design.block + 1)
    initial_value = design.initial_value
    if isinstance(initial_value, np.ndarray):
        initial_value = initial_value[subject_indices]
    resized = replace(
        design,
        subject=np.repeat(np.arange(len(subject_indices)), trial_count),
        block=design.block[rows] + (repetition * block_counts[subject_indices, None]).ravel(),
        context=design.context[rows],
        choice=design.choice[rows],
        reward=design.reward[rows],
        initial_value=initial_value,
        ids=tuple(map(str, range(len(subject_indices)))),
        columns={name: values[rows] for name, values in design.columns.items()},
    )
    return resized, rows


def simulate_pilot_design(
    pilot: Fit, trial_count: int, truth: Floats, rng: np.random.Generator
) -> Trials:
    """Simulate each row of `truth` on the trials of a randomly chosen pilot subject."""
    initial_value = pilot.estimator.selected_initial_value.value
    design = replace(pilot.estimator.trials, initial_value=initial_value)
    template_indices = rng.choice(np.flatnonzero(design.scored_counts), len(truth))
    resized, rows = resize_sessions(design, template_indices, trial_count)
    assert pilot.checker.payoffs
    outcomes = jax.tree.map(lambda values: values[rows], pilot.checker.payoffs.draw_outcomes(rng))
    return Likelihood(pilot.model, resized).simulate(truth, outcomes, rng)
