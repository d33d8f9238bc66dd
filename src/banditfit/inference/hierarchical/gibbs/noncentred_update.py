"""The partially non-centred update of the population, by Hamiltonian Monte Carlo.

Each subject moves with the population, at a fixed quantile of a Gaussian approximation of their
conditional posterior. It mixes well when subjects have few trials, or an sd is near 0.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from banditfit.inference.hierarchical.gibbs.subject_updates import SubjectStates
from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate
from banditfit.inference.hierarchical.likelihoods import SubjectLogLikelihoods
from banditfit.inference.hierarchical.regression import Hyperparameters, Regression
from banditfit.inference.mcmc.hamiltonian import (
    HMCInfo,
    HMCParameters,
    HMCState,
    run_hmc_transition,
)
from banditfit.support.lanes import Tensor


class TransportMap(NamedTuple):
    surrogate: GaussianSurrogate
    sd_scale: Tensor  # sd = sd_scale × sinh(position): linear near 0, and logarithmic far from it


class TransportedState(NamedTuple):
    hyperparameters: Hyperparameters
    subjects: SubjectStates
    likelihood_gradients: Tensor  # (coefficients, subjects)


def update_population_noncentred(
    likelihood: SubjectLogLikelihoods,
    regression: Regression,
    transport: TransportMap,
    hyperparameters: Hyperparameters,
    coefficients: Array,
    hmc_parameters: HMCParameters,
    noise: Array,
    is_guessing: Array | bool = False,
) -> tuple[HMCState[TransportedState], HMCInfo]:
    """The position is the weights, followed by the unconstrained covariance parameters.

    The likelihood of a subject in `is_guessing` is constant.
    """
    surrogate = transport.surrogate.flatten_subjects(is_guessing)
    sd_count = len(coefficients)
    weights, covariance_parameters = hyperparameters
    mean, cholesky = regression.compute_subject_prior(hyperparameters)
    conditional = surrogate.condition_on_prior(mean, cholesky)
    z_scores = conditional.whiten_deviations(cholesky.solve(coefficients - mean))

    def transport_subjects(position: Array) -> tuple[tuple[Array, Array], Hyperparameters]:
        """Return the coefficients and the log prior with its Jacobian, and the hyperparameters."""
        unconstrained = position[len(weights) :].reshape(covariance_parameters.shape)
        sds = transport.sd_scale * jnp.sinh(unconstrained[:sd_count])
        new = Hyperparameters(position[: len(weights)], unconstrained.at[:sd_count].set(sds))
        mean, cholesky = regression.compute_subject_prior(new)
        conditional = surrogate.condition_on_prior(mean, cholesky)
        deviations = conditional.unwhiten_scores(z_scores)
        log_jacobian = jnp.log(jnp.cosh(unconstrained[:sd_count])).sum()
        log_jacobian -= conditional.log_determinant.sum()
        new_coefficients = mean + cholesky.multiply(deviations)
        log_prior = regression.compute_log_prior(new) + log_jacobian - (deviations**2).sum() / 2
        return (new_coefficients, log_prior), new

    def evaluate_target(position: Array) -> HMCState[TransportedState]:
        primals, pullback, new = jax.vjp(transport_subjects, position, has_aux=True)
        new_coefficients, log_prior = primals
        values, gradients = likelihood.compute_values_and_gradients(new_coefficients)
        gradients = jnp.where(is_guessing, 0.0, gradients)
        state = TransportedState(new, SubjectStates(new_coefficients, values), gradients)
        log_density = log_prior + jnp.where(is_guessing, 0.0, values).sum()
        return HMCState(position, log_density, pullback((gradients, 1.0))[0], state)

    unconstrained_sds = jnp.arcsinh(covariance_parameters[:sd_count] / transport.sd_scale)
    position = jnp.append(weights, covariance_parameters.at[:sd_count].set(unconstrained_sds))
    return run_hmc_transition(evaluate_target, position, hmc_parameters, noise)
