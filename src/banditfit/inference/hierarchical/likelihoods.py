"""Subjects' likelihoods as functions of their latent coefficients, as the sampler calls them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import jax
import numpy as np
from jax import Array

from banditfit.data.trials import Floats, Integers
from banditfit.inference.hierarchical.regression import CoefficientLayout
from banditfit.likelihood.batched import BatchedLikelihood, select_batched_subjects
from banditfit.likelihood.likelihood import Likelihood
from banditfit.support.runtime import WIDE_VECTORS, convert_to_numpy, map_in_parallel

POINTS_PER_CALL = 16  # of each subject, in one compiled call


class SubjectLogLikelihoods(Protocol):
    """A pytree that compiled code evaluates at (coefficients, subjects)."""

    def __call__(self, coefficients: Array, /) -> Array: ...

    def compute_values_and_gradients(self, coefficients: Array, /) -> tuple[Array, Array]: ...


class LatentLikelihood(Protocol):
    @property
    def compiled(self) -> SubjectLogLikelihoods: ...

    @property
    def lanes_per_subject(self) -> int: ...

    def evaluate_points(self, points: Floats) -> Floats:
        """Map (subjects, points, coefficients) to (subjects, points) log-likelihoods."""

    def select_subjects(self, indices: Integers) -> Self: ...


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def _map_points(likelihood: SubjectLogLikelihoods, points: Array) -> Array:
    return jax.lax.map(likelihood, points)


@partial(jax.jit, static_argnums=0)
def _constrain_points(layout: CoefficientLayout, points: Array) -> Array:
    return layout(points, None)


def _split_points(points: Floats) -> list[Floats]:
    """Return batches of (`POINTS_PER_CALL`, coefficients, subjects), which share a compilation."""
    return np.split(points.transpose(1, 2, 0), points.shape[1] // POINTS_PER_CALL)


def evaluate_in_batches(likelihood: SubjectLogLikelihoods, points: Floats) -> Floats:
    """Map (subjects, points, coefficients) to (subjects, points) log-likelihoods."""
    values = map_in_parallel(
        lambda batch: convert_to_numpy(_map_points(likelihood, batch)), _split_points(points)
    )
    return np.concatenate(list(values)).T


def evaluate_draws(likelihood: Likelihood, theta: Floats) -> Floats:
    """Map (chains, draws, parameters, subjects) to (chains, draws, subjects) log-likelihoods."""
    return np.array([likelihood.evaluate(chain.transpose(2, 0, 1)).T for chain in theta])


@dataclass(frozen=True)
class ExactLikelihood:
    """Runs the model on the trials."""

    likelihood: Likelihood
    layout: CoefficientLayout
    compiled: BatchedLikelihood

    @property
    def lanes_per_subject(self) -> int:
        batches = self.compiled.batches
        return 1 if batches is None else len(batches.lane_indices) // len(self.compiled.spans)

    def evaluate_points(self, points: Floats) -> Floats:
        if self.compiled.batches is not None:
            return evaluate_in_batches(self.compiled, points)
        # Where subjects cannot share lanes efficiently, one subject's points do.
        batches = (batch.swapaxes(0, 1) for batch in _split_points(points))
        theta = [convert_to_numpy(_constrain_points(self.layout, batch)) for batch in batches]
        return self.likelihood.evaluate(np.concatenate(theta, axis=1).T)

    def select_subjects(self, indices: Integers) -> Self:
        likelihood = self.likelihood.select_subjects(indices)
        return replace(
            self, likelihood=likelihood, compiled=select_batched_subjects(self.compiled, indices)
        )


def make_exact_likelihood(likelihood: Likelihood, layout: CoefficientLayout) -> ExactLikelihood:
    predictors = likelihood.trials.predictors
    covariates = predictors.covariates if predictors and layout.correlated_pairs else None
    return ExactLikelihood(likelihood, layout, likelihood.batch_subjects(layout, covariates))
