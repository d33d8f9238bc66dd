"""Fitting the subjects of a cell with each of the paper's optimisers and constraints."""

from collections.abc import Mapping
from itertools import cycle, product

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.inference.point.restarts import (
    CONSTRAINTS,
    MAX_START_COUNT,
    OPTIMIZERS,
    fit_with_restarts,
)
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.agent import Agent
from banditfit.models.catalog import apply_shared_settings, load_model
from banditfit.study.cell import Cell, create_rng
from banditfit.study.frames import FilePath, stack_columns
from banditfit.study.simulation import Ranges, read_cell, simulate_cell, stack_ranges

STUCK_TOLERANCE = 0.01  # as a fraction of the distance between the bounds
TRACED_SUBJECT_COUNT = 2
# Concurrent jobs take the methods in opposite orders, so that each compiles a different optimiser.
_method_order_steps = cycle([1, -1])


def is_stuck(model: Agent, estimates: Floats) -> np.ndarray:
    """Return whether any estimate of each subject is within `STUCK_TOLERANCE` of a bound."""
    low, high = model.bounds
    distance = np.minimum(np.abs(estimates - low), np.abs(estimates - high)) / (high - low)
    return (distance < STUCK_TOLERANCE).any(axis=1)


def draw_starts(
    model: Agent, true_ranges: Ranges, subject_count: int, rng: np.random.Generator
) -> Floats:
    """Return start points, as (subjects, starts, parameters), that satisfy both constraints.

    They are uniform on the feasible part of `true_ranges`, or on the feasible range if it has none.
    """
    support = np.array([parameter.prior.support for parameter in model.parameters]).T
    feasible_range = np.clip(model.bounds, *support)
    overlap = np.clip(stack_ranges(model, true_ranges), *feasible_range)
    low, high = np.where(overlap[0] < overlap[1], overlap, feasible_range)
    return rng.uniform(low, high, (subject_count, MAX_START_COUNT, len(low)))


def fit_cell(
    source: FilePath | pd.DataFrame,
    cell_name: str,
    seed: int,
    model: str,
    true_ranges: Ranges,
    bounds: Ranges,
    priors: Mapping[str, str],
) -> dict[str, pd.DataFrame]:
    """Return `fits`, the estimates, and `traces`, the step sizes of the first subjects' fits."""
    cell = Cell.parse(cell_name)
    agent = apply_shared_settings(load_model(model), priors, bounds)
    trials, true_values = read_cell(source, cell)
    likelihood = Likelihood(agent, trials)
    starts = draw_starts(agent, true_ranges, len(trials.ids), create_rng(seed, cell, "starts"))
    methods = list(product(OPTIMIZERS, CONSTRAINTS))
    solutions = {
        method: fit_with_restarts(likelihood, *method, starts)
        for method in methods[:: next(_method_order_steps)]
    }
    fits = []
    traces = []
    for optimizer, constraint in methods:
        solution = solutions[optimizer, constraint]
        if not np.isfinite(solution.value).all():
            subject = np.flatnonzero(~np.isfinite(solution.value))[0] + 1
            raise FloatingPointError(f"The objective of subject {subject} is finite at no start.")
        method_labels = {"optimizer": optimizer, "constraint": constraint}
        stuck = is_stuck(agent, solution.x)
        fits.append(
            cell._asdict()
            | {"subject": np.arange(len(stuck)) + 1}
            | method_labels
            | true_values
            | dict(zip(agent.names, solution.x.T, strict=True))
            | {
                "objective": solution.value,
                "evaluations": solution.evaluation_count,
                "starts": solution.start_count,
                "stuck": stuck,
                "converged": solution.converged,
            }
        )
        subject, iteration = np.nonzero(solution.trace[:TRACED_SUBJECT_COUNT, :, 1] > 0)
        evaluations, step_size = solution.trace[subject, iteration].T
        traces.append(
            {"cell": str(cell), "subject": subject + 1}
            | method_labels
            | {"stuck": stuck[subject], "evaluations": evaluations, "step_size": step_size}
        )
    return {"fits": stack_columns(fits), "traces": stack_columns(traces)}


def simulate_and_fit(
    cell_name: str,
    model: str,
    seed: int,
    subjects: int,
    true_ranges: Ranges,
    reward_paths: str,
    bounds: Ranges,
    priors: Mapping[str, str],
) -> pd.DataFrame:
    """Return the `fits` of a newly simulated cell, without storing its trials."""
    trials = simulate_cell(cell_name, seed, model, subjects, true_ranges, reward_paths)
    return fit_cell(trials, cell_name, seed, model, true_ranges, bounds, priors)["fits"]
