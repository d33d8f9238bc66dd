"""Refitting the paper's simulated cells with other estimators."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from banditfit.data.trials import Floats
from banditfit.inference.optimizers.interior_point import InteriorPoint
from banditfit.inference.optimizers.loop import Box, minimize_with_restarts
from banditfit.inference.point.multistart import find_global_optimum
from banditfit.inference.point.objective import (
    build_objective,
    make_bound_constraint,
    make_prior_constraint,
)
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import apply_shared_settings, load_model
from banditfit.study.cell import Cell, create_rng
from banditfit.study.estimators.candidates import fit_candidates, tabulate_candidates
from banditfit.study.frames import FilePath, stack_columns
from banditfit.study.paper.fitting import draw_starts, is_stuck
from banditfit.study.simulation import Ranges, read_cell


def estimate_cell(
    trials_path: FilePath, cell_name: str, seed: int, model: str, **candidate_settings: Any
) -> pd.DataFrame:
    """Return every candidate's estimates for every subject of the cell."""
    cell = Cell.parse(cell_name)
    agent = load_model(model)
    trials, true_values = read_cell(trials_path, cell)
    rng = create_rng(seed, cell, "estimators")
    fits = fit_candidates(agent, trials, rng, **candidate_settings)
    truth = np.column_stack([true_values[f"{name}_true"] for name in agent.names])
    return tabulate_candidates(fits, truth, {"sample": str(cell), "trials": cell.trials})


def _fit_subject_unconstrained(likelihood: SubjectLikelihood, starts: Array) -> tuple[Array, Array]:
    low, high = likelihood.model.bounds[:, :, None]

    def constrain_to_bounds(unconstrained: Array) -> Array:
        return low + (high - low) * jax.nn.sigmoid(unconstrained)

    objective = build_objective(likelihood, False)
    unconstrained_starts = jax.scipy.special.logit((starts.T - low) / (high - low)).T
    infinite_box = Box(jnp.full(len(low), -jnp.inf), jnp.full(len(low), jnp.inf))
    optimum = minimize_with_restarts(
        InteriorPoint(),
        lambda x: objective(constrain_to_bounds(x)),
        unconstrained_starts,
        infinite_box,
    )
    return constrain_to_bounds(optimum.x[:, None])[:, 0], optimum.value


def fit_reparameterised(likelihood: Likelihood, starts: Floats) -> tuple[Floats, Floats]:
    """Return ML estimates and objectives, with the bounds imposed by a logistic transform."""
    x, value = likelihood.map_subjects(_fit_subject_unconstrained, subject_args=(starts,))
    return np.asarray(x), np.asarray(value)


def compare_with_global_optima(
    trials_path: FilePath,
    fits_path: FilePath,
    cell_name: str,
    seed: int,
    model: str,
    true_ranges: Ranges,
    bounds: Ranges,
    priors: Mapping[str, str],
) -> pd.DataFrame:
    """Return the paper's fits, the reparameterised fits and the global optima of each subject.

    The column `gap` is a fit's objective minus the global optimum under the same constraint.
    """
    cell = Cell.parse(cell_name)
    agent = apply_shared_settings(load_model(model), priors, bounds)
    trials, true_values = read_cell(trials_path, cell)
    likelihood = Likelihood(agent, trials)
    starts = draw_starts(agent, true_ranges, len(trials.ids), create_rng(seed, cell, "starts"))
    solutions = {("reparameterised", "bound"): fit_reparameterised(likelihood, starts)}
    constraints = {
        "bound": make_bound_constraint(agent),
        "smooth": make_prior_constraint(agent, limit_to_support=True),
    }
    for name, constraint in constraints.items():
        optimum = find_global_optimum(likelihood, constraint)
        solutions["global_optimum", name] = optimum.x, optimum.value
    refits = stack_columns(
        [
            {"trials": cell.trials, "optimizer": optimizer, "constraint": constraint, **true_values}
            | dict(zip(agent.names, x.T, strict=True))
            | {"stuck": is_stuck(agent, x), "objective": value}
            for (optimizer, constraint), (x, value) in solutions.items()
        ]
    )
    table = pd.concat([pd.read_parquet(fits_path)[refits.columns], refits], ignore_index=True)
    optimal_objectives = [
        solutions["global_optimum", name][1][row_index % len(trials.ids)]
        for row_index, name in enumerate(table["constraint"])
    ]
    return table.assign(gap=table["objective"] - optimal_objectives)
