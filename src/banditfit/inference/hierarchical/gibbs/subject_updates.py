"""Metropolis-Hastings updates of each subject given the population, accepted independently."""

from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate, solve_upper
from banditfit.inference.hierarchical.gibbs.tail_proposal import TailProposal
from banditfit.inference.hierarchical.guessing import add_floor
from banditfit.inference.hierarchical.likelihoods import SubjectLogLikelihoods
from banditfit.inference.hierarchical.regression import BandedCholesky
from banditfit.inference.importance import PRIOR_COMPONENT_WEIGHT, T_DEGREES_OF_FREEDOM, T_SCALE
from banditfit.support.lanes import Tensor, reduce_arms, select_tree, sum_masked

_RANDOM_WALK_SCALE = 1.5  # in a component's sds, before division by √(coefficient count)


class ProposalKind(IntEnum):
    INDEPENDENCE = 0
    RANDOM_WALK = 1
    TAIL = 2


class SubjectStates(NamedTuple):
    coefficients: Tensor  # (coefficients, subjects)
    log_likelihood: Tensor  # under the model, whether or not the subject guesses


class SubjectNoise(NamedTuple):
    """Random numbers are drawn by NumPy, which is faster than JAX and needs no compilation."""

    student_t: Tensor  # (..., updates, coefficients, subjects)
    uniform: Tensor  # (..., updates, subjects), to select a component
    exponential: Tensor  # the acceptance thresholds
    kinds: Tensor  # (..., updates), of `ProposalKind`


def draw_subject_noise(
    kinds: np.ndarray, coefficient_count: int, subject_count: int, rng: np.random.Generator
) -> SubjectNoise:
    shape = (*kinds.shape, subject_count)
    student_t = rng.standard_normal((*kinds.shape, coefficient_count, subject_count))
    student_t /= np.sqrt(rng.chisquare(T_DEGREES_OF_FREEDOM, shape) / T_DEGREES_OF_FREEDOM)[
        ..., None, :
    ]
    return SubjectNoise(student_t, rng.random(shape), rng.standard_exponential(shape), kinds)


class _MixtureProposal:
    """Student's t distributions at each surrogate's conditional posterior, and at the prior.

    It is a distribution of the standardised deviations w, where coefficients = mean + cholesky w.
    A guesser's posterior is the prior, whose weight therefore grows with the odds of guessing.
    """

    def __init__(
        self,
        surrogates: GaussianSurrogate,
        mean: Array,
        cholesky: BandedCholesky,
        log_floors: Array | None,
    ) -> None:
        self._dimension = len(mean)
        self._components = surrogates.condition_on_prior(mean, cholesky)
        log_evidence = self._components.log_evidence
        peak = reduce_arms(jnp.maximum, log_evidence)
        odds = jnp.exp(log_evidence - peak)
        total_odds = reduce_arms(jnp.add, odds)
        self._prior_weight: Tensor = PRIOR_COMPONENT_WEIGHT
        if log_floors is not None:
            guessing_probability = jax.nn.sigmoid(log_floors - peak - jnp.log(total_odds))
            self._prior_weight += (1 - 2 * PRIOR_COMPONENT_WEIGHT) * guessing_probability
        weights = (1 - self._prior_weight) * odds / total_odds
        self._cumulative_weights = jnp.stack(
            [reduce_arms(jnp.add, weights[: index + 1]) for index in range(len(weights))]
        )
        self._scales = (
            weights * jnp.exp(self._components.log_determinant) / T_SCALE**self._dimension
        )

    def _compute_t_kernel(self, squared_norm: Array) -> Array:
        return lax.rsqrt(1 + squared_norm / T_DEGREES_OF_FREEDOM) ** (
            T_DEGREES_OF_FREEDOM + self._dimension
        )

    def compute_log_densities(self, deviations: Array) -> tuple[Array, Array]:
        """Return the unnormalised log densities of the prior and of the independence proposal."""
        squared_norm = reduce_arms(jnp.add, deviations**2)
        whitened = self._components.whiten_deviations(deviations).swapaxes(0, 1)
        squared_distances = reduce_arms(jnp.add, whitened**2) / T_SCALE**2
        density = reduce_arms(jnp.add, self._scales * self._compute_t_kernel(squared_distances))
        density += self._prior_weight * self._compute_t_kernel(squared_norm)
        return -squared_norm / 2, jnp.log(density)

    def propose_deviations(self, deviations: Array, noise: SubjectNoise) -> Array:
        """Select a component, and draw from it or take a random-walk step with its shape."""
        upper_ends = self._cumulative_weights
        lower_ends = jnp.vstack([0 * upper_ends[0], upper_ends[:-1]])
        is_selected = (noise.uniform < upper_ends) & (noise.uniform >= lower_ends)
        is_prior = noise.uniform >= upper_ends[-1]
        upper = sum_masked(is_selected[:, None, None], self._components.upper)
        upper += is_prior * jnp.eye(self._dimension)[..., None]

        is_walk = noise.kinds == ProposalKind.RANDOM_WALK
        offset = jnp.where(is_walk, 0.0, sum_masked(is_selected[:, None], self._components.offset))
        walk_scale = _RANDOM_WALK_SCALE / np.sqrt(self._dimension)
        scale = jnp.where(is_walk, walk_scale, jnp.where(is_prior, 1.0, T_SCALE))
        return solve_upper(upper, scale * noise.student_t + offset) + jnp.where(
            is_walk, deviations, 0.0
        )


class _ScoredPoint(NamedTuple):
    deviations: Array
    log_likelihood: Array
    log_target: Array
    log_proposal: Array


def update_subjects(
    likelihood: SubjectLogLikelihoods,
    surrogates: GaussianSurrogate,
    mean: Array,
    cholesky: BandedCholesky,
    subjects: SubjectStates,
    noise: SubjectNoise,
    log_floors: Array | None = None,
    tail_proposal: TailProposal | None = None,
) -> SubjectStates:
    """Apply one update for each entry of `noise`, under the prior of `mean` and `cholesky`.

    With `log_floors`, membership of the guessing class is summed out. `tail_proposal` is needed if
    `noise` has updates of that kind.
    """
    proposal = _MixtureProposal(surrogates, mean, cholesky, log_floors)

    def score_point(deviations: Array, log_likelihood: Array) -> _ScoredPoint:
        log_prior, log_proposal = proposal.compute_log_densities(deviations)
        log_target = add_floor(log_likelihood, log_floors) + log_prior
        return _ScoredPoint(deviations, log_likelihood, log_target, log_proposal)

    def update_once(current: _ScoredPoint, noise: SubjectNoise) -> tuple[_ScoredPoint, None]:
        deviations = proposal.propose_deviations(current.deviations, noise)
        log_ratio = jnp.zeros_like(current.log_target)
        if tail_proposal:
            tail_update = tail_proposal.propose_deviations(
                mean, cholesky, current.deviations, noise.uniform, noise.student_t[0]
            )
            is_tail = noise.kinds == ProposalKind.TAIL
            deviations, log_ratio = select_tree(is_tail, tail_update, (deviations, log_ratio))
        new = score_point(deviations, likelihood(mean + cholesky.multiply(deviations)))
        log_ratio += new.log_target - current.log_target
        is_independent = noise.kinds == ProposalKind.INDEPENDENCE
        log_ratio -= jnp.where(is_independent, new.log_proposal - current.log_proposal, 0.0)
        return select_tree(log_ratio > -noise.exponential, new, current), None

    first = score_point(cholesky.solve(subjects.coefficients - mean), subjects.log_likelihood)
    last, _ = lax.scan(update_once, first, noise)
    return SubjectStates(mean + cholesky.multiply(last.deviations), last.log_likelihood)
