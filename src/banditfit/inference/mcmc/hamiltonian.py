"""One transition of Hamiltonian Monte Carlo (Neal, 2011), for a nearly Gaussian target.

On such a target the best trajectory length is known, a quarter of a period, and it takes half as
many gradients as NUTS. A position may have a second axis of independent lanes, each with its own
step size and acceptance.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from banditfit.data.trials import Floats
from banditfit.support.lanes import Tensor, select_tree

GAUSSIAN_TRAJECTORY_LENGTH = 1.4
# Clipping the momentum update keeps one steep gradient from causing a divergence, and leaves the
# target invariant (Roberts & Tweedie, 1996). A smaller step size permits a larger gradient.
_MAX_MOMENTUM_UPDATE = 4.0
_DIVERGENCE_THRESHOLD = 1000.0  # the energy error, as in Stan
_MAX_OVERRELAXATION = 1.4  # a larger factor forces a smaller step size


class HMCState[Auxiliary](NamedTuple):
    position: Tensor
    log_density: Tensor
    gradient: Tensor
    auxiliary: Auxiliary


class HMCParameters(NamedTuple):
    inverse_mass_sqrt: Tensor  # times its transpose, the inverse mass matrix
    step_size: Tensor
    max_steps: Tensor
    trajectory_length: Tensor = GAUSSIAN_TRAJECTORY_LENGTH


class HMCInfo(NamedTuple):
    """The fields have ArviZ's names."""

    diverging: Tensor
    energy: Tensor
    n_steps: Tensor
    reached_max_treedepth: Tensor
    acceptance_rate: Tensor
    step_size: Tensor


class _Trajectory[Auxiliary](NamedTuple):
    start: HMCState[Auxiliary]
    end: HMCState[Auxiliary]
    momentum: Array


def draw_hmc_noise(shape: tuple[int, ...], dimension: int, rng: np.random.Generator) -> Floats:
    """Return a momentum, a step size jitter and an acceptance threshold, along the last axis."""
    momentum = rng.normal(size=(*shape, dimension))
    jitter = rng.uniform(0.8, 1.2, (*shape, 1))
    threshold = rng.standard_exponential((*shape, 1))
    return np.concatenate([momentum, jitter, threshold], axis=-1)


def estimate_metric(gradients: Floats) -> Floats:
    """Return `inverse_mass_sqrt` from the covariance of (draws, dimension) gradients.

    That covariance is the mean Hessian. With few draws it is shrunk toward its diagonal.
    """
    count, dimension = gradients.shape
    covariance = np.atleast_2d(np.cov(gradients.T))
    shrinkage = dimension / (dimension + (4 * count if count > 3 * dimension else count / 2))
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + 1e-9)
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def overrelax_metric(inverse_mass_sqrt: Floats, positions: Floats) -> Floats:
    """Lower the mass of coordinates whose marginal sd exceeds their conditional sd.

    A trajectory then takes them past their conditional means, which reduces autocorrelation.
    """
    ratios = positions.std(axis=0) / np.linalg.norm(inverse_mass_sqrt, axis=1)
    return np.clip(ratios, 1, _MAX_OVERRELAXATION)[:, None] * inverse_mass_sqrt


def adapt_step_size(info: HMCInfo, target_accept: float, adaptation_count: int) -> Floats:
    """The rejection rate grows as the square of the step size. Later adaptations are damped."""
    rejection_rate = np.maximum(1 - np.mean(info.acceptance_rate, axis=0), 1e-12)
    factor = np.clip(np.sqrt((1 - target_accept) / rejection_rate), 0.25, 2)
    return np.minimum(info.step_size[0] * factor ** (1 / np.sqrt(adaptation_count)), 1.0)


def run_hmc_transition[Auxiliary](
    evaluate_target: Callable[[Array], HMCState[Auxiliary]],
    position: Array,
    parameters: HMCParameters,
    noise: Array,
) -> tuple[HMCState[Auxiliary], HMCInfo]:
    """`noise` is from `draw_hmc_noise`, with any lanes moved to its last axis."""
    initial_momentum = noise[:-2]
    inverse_mass_sqrt = jnp.asarray(parameters.inverse_mass_sqrt)
    step_size = parameters.step_size * noise[-2]
    full_step_count = jnp.round(parameters.trajectory_length / jnp.min(parameters.step_size))
    full_step_count = jnp.maximum(full_step_count, 2).astype(int)
    step_count = jnp.minimum(full_step_count, parameters.max_steps)
    evaluate_target = jax.jit(evaluate_target)  # traced once, for its shapes and for the loop

    def clip_gradient(state: HMCState[Auxiliary]) -> Array:
        limit = _MAX_MOMENTUM_UPDATE / step_size
        return jnp.clip(inverse_mass_sqrt.T @ state.gradient, -limit, limit)

    def take_leapfrog_step(
        index: Array, trajectory: _Trajectory[Auxiliary]
    ) -> _Trajectory[Auxiliary]:
        """Step 0 has length 0 and evaluates the start, so the target is compiled only once."""
        start, end, momentum = trajectory
        length = jnp.where(index == 0, 0.0, step_size)
        momentum += length / 2 * clip_gradient(end)
        end = evaluate_target(end.position + length * (inverse_mass_sqrt @ momentum))
        momentum += length / 2 * clip_gradient(end)
        return _Trajectory(select_tree(index == 0, end, start), end, momentum)

    placeholder = jax.tree.map(jnp.zeros_like, jax.eval_shape(evaluate_target, position))
    placeholder = placeholder._replace(position=position)
    trajectory = _Trajectory(placeholder, placeholder, initial_momentum)
    start, end, momentum = lax.fori_loop(0, step_count + 1, take_leapfrog_step, trajectory)

    start_energy = (initial_momentum**2).sum(axis=0) / 2 - start.log_density
    end_energy = jnp.nan_to_num((momentum**2).sum(axis=0) / 2 - end.log_density, nan=jnp.inf)
    is_accepted = end_energy - start_energy < noise[-1]
    info = HMCInfo(
        diverging=end_energy - start_energy > _DIVERGENCE_THRESHOLD,
        energy=jnp.where(is_accepted, end_energy, start_energy),
        n_steps=step_count,
        reached_max_treedepth=full_step_count > step_count,
        acceptance_rate=jnp.minimum(jnp.exp(start_energy - end_energy), 1.0),
        step_size=jnp.asarray(parameters.step_size),
    )
    return select_tree(is_accepted, end, start), info
