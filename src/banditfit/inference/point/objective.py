"""The objective functions and constraints of maximum-likelihood and MAP estimation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro  # noqa: F401  (importing it during a JAX trace invalidates that trace)
from jax import Array
from jax.typing import ArrayLike

from banditfit.data.trials import Floats
from banditfit.inference.optimizers.loop import Box, Objective
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.models.agent import Agent

_BATCH_SIZE = 2048


class Constraint(NamedTuple):
    """Bounds and a prior flag. Both are traced, so MLE and MAP share one compilation."""

    box: Box
    penalised: ArrayLike


def make_bound_constraint(model: Agent) -> Constraint:
    """Return the constraint for maximum likelihood: the bounds of `model`, and no prior."""
    return Constraint(Box(*model.bounds), np.False_)


def make_prior_constraint(model: Agent, limit_to_support: bool = False) -> Constraint:
    """Return the constraint for MAP. `limit_to_support` bounds it by the priors' support.

    The paper's optimisers run without that limit.
    """
    support = np.array([parameter.prior.support for parameter in model.parameters]).T
    unbounded = np.outer([-np.inf, np.inf], np.ones(len(model.parameters)))
    return Constraint(Box(*(support if limit_to_support else unbounded)), np.True_)


def compute_prior_penalty(model: Agent, theta: Array) -> Array:
    """Return the negative log prior of each column of `theta`; +inf outside the support.

    It has no Jacobian term.
    """
    total = jnp.zeros(theta.shape[1])
    for parameter, values in zip(model.parameters, theta, strict=True):
        low, high = parameter.prior.support
        log_density = parameter.prior.build_numpyro_distribution().log_prob(values)
        total += jnp.where((values >= low) & (values <= high), -log_density, jnp.inf)
    return total


def build_objective(likelihood: SubjectLikelihood, penalised: ArrayLike) -> Objective:
    """Return one subject's negative log-likelihood, plus the prior penalty if `penalised`."""
    model = likelihood.model
    feasible_point = model.bounds.mean(axis=0)[:, None]

    def evaluate_objective(theta: Array) -> Array:
        penalties = jnp.where(penalised, compute_prior_penalty(model, theta), 0.0)
        # Outside the support a model may diverge; its value there is never used.
        theta = jnp.where(jnp.isfinite(penalties), theta, feasible_point)
        return penalties - likelihood(theta)

    return evaluate_objective


_compiled_penalty = jax.jit(compute_prior_penalty, static_argnums=0)


def compute_batched_prior_penalty(model: Agent, theta: Floats) -> Floats:
    """Return the penalty of `theta` (..., parameters), in batches that share one compilation."""
    points = theta.reshape(-1, theta.shape[-1])
    padded = np.pad(points, ((0, -len(points) % _BATCH_SIZE), (0, 0)), "edge")
    batches = np.split(padded, len(padded) // _BATCH_SIZE)
    penalties = [_compiled_penalty(model, batch.T) for batch in batches]
    return np.concatenate(penalties)[: len(points)].reshape(theta.shape[:-1])
