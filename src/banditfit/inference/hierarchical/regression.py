"""The population model: each subject's latent coefficients are normal around a linear predictor.

A subject has a baseline for each parameter, followed by a coefficient for each of that parameter's
within-subject columns. One parameter's coefficients are correlated; different parameters' are not.
Each group has its own baseline means, sds and correlations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.data.predictors import Predictors, Term
from banditfit.data.trials import Integers
from banditfit.inference.hierarchical.guessing import (
    GuessingClass,
    GuessingRegression,
    build_guessing_regression,
    list_guessing_terms,
)
from banditfit.inference.hierarchical.weight_prior import WeightPrior, build_weight_prior
from banditfit.models.population import Populations
from banditfit.support.lanes import Tensor

LKJ_SHAPE = 2.0


@dataclass(frozen=True)
class CoefficientLayout:
    """The order of a subject's coefficients. Calling it maps coefficients to parameters."""

    populations: Populations
    within_columns: tuple[tuple[int, ...], ...]  # by parameter, into `Predictors.covariates`

    @cached_property
    def parameter_indices(self) -> Integers:
        """The index of each coefficient's parameter."""
        counts = [1 + len(columns) for columns in self.within_columns]
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def coefficient_count(self) -> int:
        return len(self.parameter_indices)

    @cached_property
    def baseline_indices(self) -> Integers:
        return np.unique(self.parameter_indices, return_index=True)[1]

    @cached_property
    def offsets(self) -> Integers:
        """Each coefficient's index among those of its parameter: 0 for a baseline."""
        return np.arange(self.coefficient_count) - self.baseline_indices[self.parameter_indices]

    @cached_property
    def correlated_pairs(self) -> list[tuple[int, int]]:
        """The (row, column) of each correlation, below the diagonal."""
        return [
            (row, column)
            for row, offset in enumerate(self.offsets)
            for column in range(row - offset, row)
        ]

    @property
    def pair_indices(self) -> Integers:
        """`correlated_pairs` as (2, pairs)."""
        return np.array(self.correlated_pairs, int).reshape(-1, 2).T

    def __call__(self, coefficients: Tensor, covariates: Tensor | None) -> Array:
        """Return the parameters at `covariates` or, if that is None, at their average."""
        theta = []
        for index, population in enumerate(self.populations):
            baseline_index = self.baseline_indices[index]
            latent = coefficients[baseline_index]
            if covariates is not None:
                for offset, column in enumerate(self.within_columns[index], 1):
                    latent += coefficients[baseline_index + offset] * covariates[column]
            theta.append(population.constrain(latent))
        return jnp.stack(theta)


class BandedCholesky(NamedTuple):
    """The lower Cholesky factor L of a covariance: `bands[k, i]` is its entry (i, i - k).

    Without within-subject terms there is one band, the sds. Vectors have their coefficients on the
    second last axis, and lanes on the last.
    """

    bands: Tensor

    def multiply(self, vector: Array) -> Array:
        """Return L v."""
        product = self.bands[0] * vector
        for shift, band in enumerate(self.bands[1:], 1):
            product += band * jnp.roll(vector, shift, -2)
        return product

    def multiply_transposed(self, vector: Array) -> Array:
        """Return Lᵀ v."""
        product = self.bands[0] * vector
        for shift, band in enumerate(self.bands[1:], 1):
            product += jnp.roll(band * vector, -shift, -2)
        return product

    def solve(self, vector: Array) -> Array:
        """Return L⁻¹ v by Jacobi iteration, which is exact after one pass for each band."""
        solution = vector / self.bands[0]
        for _ in self.bands[1:]:
            solution += (vector - self.multiply(solution)) / self.bands[0]
        return solution


class Hyperparameters(NamedTuple):
    """`covariance_parameters` has each sd, and then the arctanh of each partial correlation.

    An sd may be negative, which flips the signs of that coefficient's correlations. The density is
    symmetric under this, so a Hamiltonian trajectory passes smoothly through an sd of 0.
    """

    weights: Tensor  # of the linear predictor
    covariance_parameters: Tensor  # (coefficients + pairs, groups)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Regression:
    """The weights are the baseline means, by parameter and then by group, and then the effects."""

    layout: CoefficientLayout = field(metadata={"static": True})
    design: Tensor  # (weights, subjects)
    weight_targets: Tensor  # (coefficients, weights), one-hot: the coefficient that each predicts
    prior: WeightPrior
    membership: Tensor  # (groups, subjects), one-hot
    guessing: GuessingRegression | None  # of a robust population

    def compute_means(self, weights: Array) -> Array:
        """Return the (coefficients, subjects) linear predictor."""
        return (self.weight_targets * weights) @ self.design

    def compute_group_cholesky(self, covariance_parameters: Array) -> BandedCholesky:
        """Return the Cholesky factor with a lane for each group."""
        layout = self.layout
        count = layout.coefficient_count
        if not layout.correlated_pairs:
            return BandedCholesky(covariance_parameters[None])
        zeros = jnp.zeros_like(covariance_parameters[0])
        bands = [[zeros] * count for _ in range(layout.offsets.max() + 1)]
        bands[0] = list(covariance_parameters[:count])
        partials = covariance_parameters[count:]
        for (row, column), partial in zip(layout.correlated_pairs, partials, strict=True):
            bands[row - column][row] = bands[0][row] * jnp.tanh(partial)
            bands[0][row] /= jnp.cosh(partial)
        return BandedCholesky(jnp.array(bands))

    def compute_subject_cholesky(self, covariance_parameters: Array) -> BandedCholesky:
        """Return the Cholesky factor with a lane for each subject."""
        bands = self.compute_group_cholesky(covariance_parameters).bands
        return BandedCholesky(bands[..., self.membership.argmax(axis=0)])

    def compute_subject_prior(
        self, hyperparameters: Hyperparameters
    ) -> tuple[Array, BandedCholesky]:
        """Return the mean and the Cholesky factor of each subject's coefficients."""
        means = self.compute_means(hyperparameters.weights)
        return means, self.compute_subject_cholesky(hyperparameters.covariance_parameters)

    def compute_covariances(self, covariance_parameters: Array) -> Array:
        """Return (groups, coefficients, coefficients)."""
        cholesky = self.compute_group_cholesky(covariance_parameters)
        transposed = cholesky.multiply(jnp.eye(self.layout.coefficient_count)[..., None])
        return jnp.einsum("kig,kjg->gij", transposed, transposed)

    def compute_covariance_log_prior(self, covariance_parameters: Array) -> Array:
        """Return each entry's log prior. Under LKJ, partial correlations are independent betas."""
        layout = self.layout
        sds = covariance_parameters[: layout.coefficient_count]
        partials = covariance_parameters[layout.coefficient_count :]
        log_priors = [
            layout.populations[index].sigma.build_numpyro_distribution().log_prob(jnp.abs(sd))
            for index, sd in zip(layout.parameter_indices, sds, strict=True)
        ]
        for (row, column), partial in zip(layout.correlated_pairs, partials, strict=True):
            within_count = len(layout.within_columns[layout.parameter_indices[row]])
            exponent = 2 * LKJ_SHAPE + within_count - 1 - layout.offsets[column]
            log_priors.append(-exponent * jnp.log(jnp.cosh(partial)))
        return jnp.stack(log_priors)

    def compute_log_prior(self, hyperparameters: Hyperparameters) -> Array:
        log_priors = self.compute_covariance_log_prior(hyperparameters.covariance_parameters)
        return log_priors.sum() + self.prior.log_prob(hyperparameters.weights)


class Effect(NamedTuple):
    parameter_index: int
    term: Term
    coefficient_index: int  # of the coefficient that it predicts


def build_regression(
    populations: Populations,
    group_indices: Integers,
    predictors: Predictors | None,
    guessing: GuessingClass | None = None,
) -> tuple[Regression, Sequence[Effect]]:
    """Return the population model, and its effects in the order of their weights."""
    within_keys = list(predictors.within) if predictors else []
    within_columns = []
    effects = []
    baseline_index = 0
    for parameter_index, population in enumerate(populations):
        terms = predictors.get_terms(population.name) if predictors else ()
        keys = list(dict.fromkeys(term.within for term in terms if term.within))
        within_columns.append(tuple(within_keys.index(key) for key in keys))
        for term in terms:
            offset = 1 + keys.index(term.within) if term.within else 0
            effects.append(Effect(parameter_index, term, baseline_index + offset))
        baseline_index += 1 + len(keys)
    layout = CoefficientLayout(populations, tuple(within_columns))

    membership = (np.arange(group_indices.max() + 1)[:, None] == group_indices).astype(float)
    baseline_parameters = np.repeat(np.arange(len(populations)), len(membership))
    targets = [*layout.baseline_indices[baseline_parameters]]
    targets += [effect.coefficient_index for effect in effects]
    priors = [populations[index].mu for index in baseline_parameters]
    priors += [populations[effect.parameter_index].effect_prior for effect in effects]
    guessing_regression = None
    if guessing:
        guessing_terms = list_guessing_terms(populations, predictors)
        guessing_regression = build_guessing_regression(guessing, membership, guessing_terms)
    regression = Regression(
        layout,
        design=np.vstack(
            [np.tile(membership, (len(populations), 1)), *(x.term.between for x in effects)]
        ),
        weight_targets=(np.arange(layout.coefficient_count)[:, None] == targets).astype(float),
        prior=build_weight_prior(priors),
        membership=membership,
        guessing=guessing_regression,
    )
    return regression, effects
