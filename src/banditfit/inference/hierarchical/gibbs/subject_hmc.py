"""A Hamiltonian update of each subject given the population, accepted independently.

With many coefficients, few independence proposals are accepted, and gradients are needed.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate
from banditfit.inference.hierarchical.likelihoods import SubjectLogLikelihoods
from banditfit.inference.hierarchical.regression import BandedCholesky
from banditfit.inference.mcmc.hamiltonian import (
    HMCInfo,
    HMCParameters,
    HMCState,
    run_hmc_transition,
)

# At the acceptance rate that is best for a Gaussian, a subject sticks in the neck of a funnel.
_UNIT_STEP_SIZE = 0.73
_LONG_TRAJECTORY_STEP_FACTOR = 0.7  # a long trajectory is for crossing such a neck


def compute_max_step_size(coefficient_count: int) -> float:
    """This scaling keeps the energy error constant (Beskos et al., 2013)."""
    return _UNIT_STEP_SIZE * coefficient_count**-0.25


def make_subject_hmc_parameters(
    coefficient_count: int, subject_count: int, trajectory_length: float
) -> HMCParameters:
    """Return the initial parameters. Subjects share a step count, but not a step size."""
    max_step_size = compute_max_step_size(coefficient_count)
    step_count = np.int64(round(trajectory_length / max_step_size))
    step_sizes = np.full(subject_count, max_step_size / 2)
    return HMCParameters(np.eye(coefficient_count), step_sizes, step_count, trajectory_length)


def lengthen_trajectory(parameters: HMCParameters, length: Array) -> HMCParameters:
    """Return `parameters` with smaller steps, and enough of them to cover `length`."""
    step_factor = length / parameters.trajectory_length / _LONG_TRAJECTORY_STEP_FACTOR
    return parameters._replace(
        step_size=_LONG_TRAJECTORY_STEP_FACTOR * parameters.step_size,
        max_steps=jnp.round(step_factor * parameters.max_steps).astype(int),
        trajectory_length=length,
    )


def update_subjects_by_hmc(
    likelihood: SubjectLogLikelihoods,
    surrogate: GaussianSurrogate,
    mean: Array,
    cholesky: BandedCholesky,
    coefficients: Array,
    hmc_parameters: HMCParameters,
    noise: Array,
    is_guessing: Array | bool = False,
) -> tuple[Array, HMCInfo]:
    """Return the new coefficients. The position is their z-scores under `surrogate`'s posterior."""
    conditional = surrogate.flatten_subjects(is_guessing).condition_on_prior(mean, cholesky)

    def evaluate_target(z_scores: Array) -> HMCState[Array]:
        deviations, pullback = jax.vjp(conditional.unwhiten_scores, z_scores)
        new_coefficients = mean + cholesky.multiply(deviations)
        values, gradients = likelihood.compute_values_and_gradients(new_coefficients)
        log_density = jnp.where(is_guessing, 0.0, values) - (deviations**2).sum(axis=0) / 2
        gradients = cholesky.multiply_transposed(jnp.where(is_guessing, 0.0, gradients))
        return HMCState(
            z_scores, log_density, pullback(gradients - deviations)[0], new_coefficients
        )

    z_scores = conditional.whiten_deviations(cholesky.solve(coefficients - mean))
    state, info = run_hmc_transition(evaluate_target, z_scores, hmc_parameters, noise)
    return state.auxiliary, info
