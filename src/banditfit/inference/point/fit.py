"""Maximum likelihood and maximum a posteriori, with standard errors."""

from functools import partial

import jax
import numpy as np
from jax import Array

from banditfit.data.trials import Floats
from banditfit.inference.estimates import Estimates
from banditfit.inference.point.multistart import find_global_optimum
from banditfit.inference.point.objective import (
    Constraint,
    compute_batched_prior_penalty,
    compute_prior_penalty,
)
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.agent import Agent
from banditfit.support.lanes import compute_values_and_gradients

_WALD_Z = 1.959963984540054  # the 97.5% quantile of the standard normal
_OBJECTIVE_TOLERANCE = 1e-6  # nats
_MIN_EIGENVALUE = 1e-12


@partial(jax.jit, static_argnums=0)
def _compute_prior_curvature(model: Agent, theta: Array) -> Array:
    """Return the diagonal of the negative log prior's Hessian at each column of `theta`."""

    def sum_gradients(theta: Array) -> Array:
        return compute_values_and_gradients(partial(compute_prior_penalty, model), theta)[1].sum(
            axis=0
        )

    return compute_values_and_gradients(sum_gradients, theta)[1]


def compute_standard_errors(model: Agent, information: Floats) -> Floats:
    """Return standard errors from `information` matrices; infinite along singular directions."""
    width = np.ptp(model.bounds, axis=0)
    scaled = np.nan_to_num(information, posinf=0, neginf=0) * np.outer(width, width)
    eigenvalues, eigenvectors = np.linalg.eigh(scaled)
    variance = (eigenvectors**2 / np.maximum(eigenvalues, _MIN_EIGENVALUE)[:, None]).sum(axis=2)
    return np.where(variance < 1e-4 / _MIN_EIGENVALUE, np.sqrt(variance) * width, np.inf)


def _flag_boundary_estimates(
    likelihood: Likelihood, constraint: Constraint, theta: Floats
) -> np.ndarray:
    """Return a (subjects, parameters) mask of where a bound fits as well as the estimate `theta`.

    Comparing objective values also detects plateaus that extend to a bound.
    """
    dimension = theta.shape[1]
    box = np.asarray(constraint.box)
    finite_bounds = np.where(np.isfinite(box), box, np.nan)[:, None]
    boundary_points = np.where(np.eye(dimension, dtype=bool), finite_bounds, theta[:, None, None])
    boundary_points = boundary_points.reshape(-1, 2 * dimension, dimension)
    points = np.concatenate([theta[:, None], boundary_points], axis=1)
    values = -likelihood.evaluate(points)
    if constraint.penalised:
        values += compute_batched_prior_penalty(likelihood.model, points)
    is_no_worse = values[:, 1:] <= values[:, :1] + _OBJECTIVE_TOLERANCE
    return is_no_worse.reshape(-1, 2, dimension).any(axis=1)


def compute_point_estimates(likelihood: Likelihood, constraint: Constraint) -> Estimates:
    """Return each subject's optimum, with Wald intervals clipped to `constraint.box`."""
    model = likelihood.model
    solution = find_global_optimum(likelihood, constraint)
    information = likelihood.compute_information(solution.x)
    if constraint.penalised:
        curvature = np.maximum(np.asarray(_compute_prior_curvature(model, solution.x.T)).T, 0)
        information += curvature[:, None] * np.eye(len(model.names))
    sd = compute_standard_errors(model, information)
    low = np.clip(solution.x - _WALD_Z * sd, *constraint.box)
    high = np.clip(solution.x + _WALD_Z * sd, *constraint.box)
    at_bound = _flag_boundary_estimates(likelihood, constraint, solution.x)
    # On a flat likelihood the optimiser can reach its iteration limit. `at_bound` reports that.
    unconverged = ~np.isfinite(solution.value) | (~solution.converged & ~at_bound.any(axis=1))
    return Estimates(
        solution.x, sd, low, high, unconverged, at_bound, {"objective": solution.value}
    )
