"""Simulating replicates of the planned study, and scoring their power."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Trials
from banditfit.inference.estimator import Estimator
from banditfit.inference.options import Method, Options
from banditfit.models.catalog import load_model
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.planning.config import Effect
from banditfit.study.planning.effects import draw_scores_with_effect, is_effect_detected
from banditfit.study.planning.pilot import (
    estimate_pilot_quantiles,
    load_pilot,
    resize_sessions,
    simulate_pilot_design,
)
from banditfit.study.scores import summarise_mean
from banditfit.study.tasks.cells import convert_normal_scores, tabulate_estimates
from banditfit.tasks.catalog import load_task

type Settings = Mapping[str, Any]  # validated by the config's schema


def tabulate_population(
    model: str, population: Mapping[str, str], pilot: Settings | None
) -> pd.DataFrame:
    """Return each parameter's value by normal `score`, from `population` or else from `pilot`."""
    if pilot and not population:
        return estimate_pilot_quantiles(pilot, model)
    agent = load_model(model)
    scores = np.linspace(-6, 6, 481)
    values = convert_normal_scores(agent, population, np.tile(scores, (len(agent.names), 1)).T)
    return pd.DataFrame(values, columns=agent.names).assign(score=scores)


def _interpolate_quantiles(quantiles: pd.DataFrame, names: Sequence[str], scores: Floats) -> Floats:
    """Return the parameter values at `scores`, with a row for each subject and session."""
    return np.column_stack(
        [
            np.interp(scores[..., index].ravel(), quantiles["score"], quantiles[name])
            for index, name in enumerate(names)
        ]
    )


def _select_first_subjects(trials: Trials, subject_count: int) -> Trials:
    """Return the first subjects of `trials`, in which all subjects have equal trial counts."""
    trial_count = len(trials.subject) // len(trials.ids)
    return resize_sessions(trials, np.arange(subject_count), trial_count)[0]


def simulate_planned_studies(
    population_path: FilePath,
    trial_count: int,
    batch_start: int,
    *,
    seed: int,
    replicates: int,
    subjects: Sequence[int],
    task: str,
    pilot: Settings | None,
    model: str,
    effect: Settings,
    method: Method,
    sampler: Settings,
) -> dict[str, pd.DataFrame]:
    """Return the `estimates` and the `tests` of a batch of replicates of `trial_count` trials.

    Each sample size in `subjects` takes the first subjects of the largest. A hierarchical fit
    pools all subjects in one population, with no term for the effect.
    """
    quantiles = pd.read_csv(population_path)
    true_effect = Effect(**effect)
    pilot_fit = load_pilot(pilot, model) if pilot else None
    agent = pilot_fit.model if pilot_fit else load_model(model)
    units = pilot_fit.units if pilot_fit else 1.0
    options = (pilot_fit.estimator.options if pilot_fit else Options()).model_copy(update=sampler)
    parameter_index = agent.names.index(agent.get_parameter(true_effect.parameter).name)
    shape = (max(subjects), len(agent.names))
    estimate_tables = []
    tests = []
    for replicate in list_batch_replicates(batch_start, replicates):
        subject_rng = create_rng(seed, "plan", replicate)
        rng = create_rng(seed, "plan", replicate, trial_count)
        scores, predictor = draw_scores_with_effect(
            true_effect, parameter_index, shape, subject_rng
        )
        truth = _interpolate_quantiles(quantiles, agent.names, scores)
        if pilot_fit:
            trials = simulate_pilot_design(pilot_fit, trial_count, truth / units, rng)
        else:
            trials = load_task(task, trials=trial_count).simulate(agent, truth, rng)
        estimates = Estimator(agent, trials, options, rng=rng).get_estimates(method)
        scaled = {name: getattr(estimates, name) * units for name in ("value", "low", "high")}
        estimate_tables.append(
            tabulate_estimates(
                agent, truth, replace(estimates, **scaled), trials=trial_count, sample=replicate
            )
        )
        for sample_size in sorted(subjects):
            session_count = sample_size * scores.shape[1]
            sample_estimates = estimates
            if method == "hierarchical" and sample_size < max(subjects):
                sample = _select_first_subjects(trials, session_count)
                sample_estimates = Estimator(agent, sample, options, rng=rng).get_estimates(method)
            row = {
                "trials": trial_count,
                "subjects": sample_size,
                "unconverged": sample_estimates.unconverged[:session_count].any(),
            }
            for name, values in {"found": sample_estimates.value, "found_in_truth": truth}.items():
                sample_values = values[:session_count, parameter_index].reshape(sample_size, -1)
                row[name] = is_effect_detected(true_effect, sample_values, predictor[:sample_size])
            tests.append(row)
    return {"estimates": pd.concat(estimate_tables), "tests": pd.DataFrame(tests)}


def _score_power(tests: pd.DataFrame) -> dict[str, float]:
    return (
        summarise_mean("power", tests["found"])
        | summarise_mean("ceiling", tests["found_in_truth"])
        | {"replicates": len(tests), "unconverged": tests["unconverged"].sum()}
    )


def tabulate_plan_power(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the power by trials and subjects. `ceiling` is the power on the true values."""
    return summarise_groups(concatenate_tables(paths), ["trials", "subjects"], _score_power)
