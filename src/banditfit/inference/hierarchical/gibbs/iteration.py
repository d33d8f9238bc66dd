"""The compiled iteration of the Gibbs sampler.

An iteration alternates updates of the subjects with centred updates of the population, and ends
with a non-centred one (Yu & Meng, 2011). Joint NUTS must use the step size of its most difficult
subject, whereas here each subject has a proposal of their own. Membership of the guessing class is
summed out until it is drawn, just before the non-centred update.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from banditfit.inference.hierarchical.gibbs.centred_update import (
    CentredNoise,
    update_population_centred,
)
from banditfit.inference.hierarchical.gibbs.guessing_update import (
    GuessingNoise,
    update_guessing,
)
from banditfit.inference.hierarchical.gibbs.noncentred_update import (
    TransportMap,
    update_population_noncentred,
)
from banditfit.inference.hierarchical.gibbs.subject_hmc import (
    lengthen_trajectory,
    update_subjects_by_hmc,
)
from banditfit.inference.hierarchical.gibbs.subject_updates import (
    SubjectNoise,
    SubjectStates,
    update_subjects,
)
from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate
from banditfit.inference.hierarchical.gibbs.tail_proposal import TailProposal
from banditfit.inference.hierarchical.likelihoods import SubjectLogLikelihoods
from banditfit.inference.hierarchical.regression import BandedCholesky, Hyperparameters, Regression
from banditfit.inference.mcmc.hamiltonian import HMCInfo, HMCParameters
from banditfit.support.lanes import Tensor
from banditfit.support.runtime import WIDE_VECTORS


class GibbsState(NamedTuple):
    hyperparameters: Hyperparameters
    subjects: SubjectStates
    guessing_weights: Tensor  # None without a guessing class


class GibbsTuning(NamedTuple):
    surrogates: GaussianSurrogate  # a mixture for each subject
    tail_proposal: TailProposal | None
    transport: TransportMap
    hmc_parameters: HMCParameters
    subject_hmc_parameters: HMCParameters
    slow_subject_indices: Tensor
    slow_subject_likelihood: SubjectLogLikelihoods
    slow_trajectory_length: Tensor


class IterationNoise(NamedTuple):
    sweeps: tuple[SubjectNoise, CentredNoise]
    slow_subjects: SubjectNoise
    guessing: GuessingNoise | None
    subject_hmc: Tensor | None
    slow_subject_hmc: Tensor | None
    hmc: Tensor


class GibbsTrace(NamedTuple):
    """Each iteration's draw, and the statistics from which the warm-up adapts."""

    hyperparameters: Hyperparameters
    subjects: SubjectStates
    guessing_weights: Tensor  # None without a guessing class
    is_guessing: Tensor
    theta: Tensor
    covariances: Tensor
    likelihood_gradients: Tensor
    hmc_position: Tensor
    hmc_gradient: Tensor
    hmc_info: HMCInfo
    subject_hmc_info: HMCInfo | None


def _compute_log_floors(regression: Regression, state: GibbsState) -> Array | None:
    if regression.guessing is None:
        return None
    return regression.guessing.compute_log_floors(state.guessing_weights)


def _update_slow_subjects(
    regression: Regression, tuning: GibbsTuning, state: GibbsState, noise: SubjectNoise
) -> SubjectStates:
    """Return all subjects' states, after additional updates of the slow ones."""
    indices = tuning.slow_subject_indices
    prior = regression.compute_subject_prior(state.hyperparameters)
    log_floors = _compute_log_floors(regression, state)
    by_subject = tuning.surrogates, prior, state.subjects, log_floors, tuning.tail_proposal
    surrogates, (mean, cholesky), subjects, log_floors, tail_proposal = jax.tree.map(
        lambda array: array[..., indices], by_subject
    )
    subjects = update_subjects(
        tuning.slow_subject_likelihood,
        surrogates,
        mean,
        cholesky,
        subjects,
        noise,
        log_floors,
        tail_proposal,
    )
    return jax.tree.map(lambda old, new: old.at[..., indices].set(new), state.subjects, subjects)


def _update_slow_subjects_by_hmc(
    tuning: GibbsTuning,
    prior: tuple[Array, BandedCholesky],
    coefficients: Array,
    is_guessing: Array,
    noise: Array,
) -> Array:
    """Return all subjects' coefficients, after a long trajectory of the slow subjects."""
    indices = tuning.slow_subject_indices
    parameters = tuning.subject_hmc_parameters
    by_subject = tuning.transport.surrogate, prior, coefficients, is_guessing, parameters.step_size
    surrogate, (mean, cholesky), selected, is_guessing, step_sizes = jax.tree.map(
        lambda array: array[..., indices], by_subject
    )
    parameters = lengthen_trajectory(
        parameters._replace(step_size=step_sizes), tuning.slow_trajectory_length
    )
    selected, _ = update_subjects_by_hmc(
        tuning.slow_subject_likelihood,
        surrogate,
        mean,
        cholesky,
        selected,
        parameters,
        noise,
        is_guessing,
    )
    return coefficients.at[:, indices].set(selected)


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def run_iterations(
    likelihood: SubjectLogLikelihoods,
    regression: Regression,
    tuning: GibbsTuning,
    state: GibbsState,
    noise: IterationNoise,
) -> tuple[GibbsState, GibbsTrace]:
    def run_sweep(
        state: GibbsState, noise: tuple[SubjectNoise, CentredNoise]
    ) -> tuple[GibbsState, None]:
        hyperparameters, subjects, guessing_weights = state
        log_floors = _compute_log_floors(regression, state)
        mean, cholesky = regression.compute_subject_prior(hyperparameters)
        subjects = update_subjects(
            likelihood,
            tuning.surrogates,
            mean,
            cholesky,
            subjects,
            noise[0],
            log_floors,
            tuning.tail_proposal,
        )
        hyperparameters = update_population_centred(
            regression, hyperparameters, subjects.coefficients, noise[1]
        )
        return GibbsState(hyperparameters, subjects, guessing_weights), None

    def run_iteration(state: GibbsState, noise: IterationNoise) -> tuple[GibbsState, GibbsTrace]:
        state, _ = lax.scan(run_sweep, state, noise.sweeps)
        hyperparameters, subjects, guessing_weights = state
        if noise.slow_subjects.kinds.size:
            subjects = _update_slow_subjects(regression, tuning, state, noise.slow_subjects)
        is_guessing = jnp.zeros(len(subjects.log_likelihood), bool)
        if regression.guessing and noise.guessing:
            guessing_weights, is_guessing = update_guessing(
                regression.guessing, guessing_weights, subjects.log_likelihood, noise.guessing
            )
        coefficients = subjects.coefficients
        subject_hmc_info = None
        prior = regression.compute_subject_prior(hyperparameters)
        if noise.slow_subject_hmc is not None:
            coefficients = _update_slow_subjects_by_hmc(
                tuning, prior, coefficients, is_guessing, noise.slow_subject_hmc
            )
        if noise.subject_hmc is not None:
            coefficients, subject_hmc_info = update_subjects_by_hmc(
                likelihood,
                tuning.transport.surrogate,
                *prior,
                coefficients,
                tuning.subject_hmc_parameters,
                noise.subject_hmc,
                is_guessing,
            )
        hmc_state, hmc_info = update_population_noncentred(
            likelihood,
            regression,
            tuning.transport,
            hyperparameters,
            coefficients,
            tuning.hmc_parameters,
            noise.hmc,
            is_guessing,
        )
        hyperparameters, subjects, likelihood_gradients = hmc_state.auxiliary
        trace = GibbsTrace(
            hyperparameters,
            subjects,
            guessing_weights,
            is_guessing,
            regression.layout(subjects.coefficients, None),
            regression.compute_covariances(hyperparameters.covariance_parameters),
            likelihood_gradients,
            hmc_state.position,
            hmc_state.gradient,
            hmc_info,
            subject_hmc_info,
        )
        return GibbsState(hyperparameters, subjects, guessing_weights), trace

    return lax.scan(run_iteration, state, noise)
