"""Each update of the Gibbs sampler leaves a target with a known answer invariant."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy import special, stats

from banditfit.inference.hierarchical.gibbs import centred_update
from banditfit.inference.hierarchical.gibbs.noncentred_update import (
    TransportMap,
    update_population_noncentred,
)
from banditfit.inference.hierarchical.gibbs.subject_hmc import update_subjects_by_hmc
from banditfit.inference.hierarchical.gibbs.subject_updates import (
    ProposalKind,
    SubjectStates,
    draw_subject_noise,
    update_subjects,
)
from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate
from banditfit.inference.hierarchical.gibbs.tail_proposal import TailProposal
from banditfit.inference.hierarchical.regression import (
    BandedCholesky,
    Hyperparameters,
    build_regression,
)
from banditfit.inference.mcmc.hamiltonian import (
    HMCParameters,
    HMCState,
    draw_hmc_noise,
    run_hmc_transition,
)
from banditfit.models.population import Population
from banditfit.models.priors import REAL, Prior

# One unbounded parameter, with μ ~ N(0, 1) and σ ~ half-normal(1).
POPULATION = Population("x", REAL, "logistic", *map(Prior.parse, ["normal(0, 1)", "halfnormal(1)"]))
OBSERVATIONS = np.array([[-0.5, 0.2, 0.9, 1.4, 2.0, 0.6]])
ITERATION_COUNT = 20_000


class GaussianLikelihood(NamedTuple):
    observations: np.ndarray
    precision: float

    def __call__(self, coefficients):
        return -self.precision * ((coefficients - self.observations) ** 2).sum(axis=0) / 2

    def compute_values_and_gradients(self, coefficients):
        return self(coefficients), self.precision * (self.observations - coefficients)


@pytest.fixture
def regression():
    return jax.device_put(build_regression((POPULATION,), np.zeros(6, int), None)[0])


def run_chain(update_state, state, noise):
    """Return the states after each update."""
    return jax.lax.scan(lambda state, noise: (update_state(state, noise),) * 2, state, noise)[1]


def integrate_hyperparameters(observation_variance):
    """Return the posterior means and sds of μ and σ given `OBSERVATIONS`, by quadrature."""
    mu, sigma = np.meshgrid(np.linspace(-4, 4, 401), np.linspace(0.005, 4.995, 500))
    sd = np.sqrt(sigma**2 + observation_variance)
    log_density = stats.norm.logpdf(OBSERVATIONS.T[..., None], mu, sd).sum(axis=0)
    weights = special.softmax(log_density - (mu**2 + sigma**2) / 2)
    means = np.array([(weights * x).sum() for x in (mu, sigma)])
    return means, np.sqrt([(weights * x**2).sum() for x in (mu, sigma)] - means**2)


def assert_matches_quadrature(hyperparameters, observation_variance):
    weights, sds = hyperparameters
    draws = np.column_stack([np.ravel(weights), np.abs(np.ravel(sds))])
    means, sds = integrate_hyperparameters(observation_variance)
    np.testing.assert_allclose(draws.mean(axis=0), means, atol=0.02)
    np.testing.assert_allclose(draws.std(axis=0), sds, atol=0.02)


@pytest.mark.parametrize("kind", ProposalKind)
def test_subject_updates_reach_a_conjugate_posterior_from_a_misspecified_surrogate(kind):
    subject_count = 20_000
    likelihood = GaussianLikelihood(np.array([[1.0], [-0.5]]), 4.0)
    mean = np.zeros((2, subject_count))
    cholesky = BandedCholesky(np.array([[[1.0], [0.8]], [[0.0], [0.6]]]) + mean)  # correlation 0.6
    precisions = np.multiply.outer([1.0, 6.0], np.eye(2))[..., None] + mean
    linear = np.array([[0.0, 1.0], [3.0, 0.0]])[..., None] + mean
    surrogates = GaussianSurrogate(precisions, linear, mean)
    # A tail update cannot cross the proposal's mean, so every fifth update is a random walk.
    kinds = np.resize([ProposalKind.RANDOM_WALK, kind, kind, kind, kind], 400)
    noise = draw_subject_noise(kinds, 2, subject_count, np.random.default_rng(0))
    states = SubjectStates(mean, likelihood(mean))
    tail_proposal = TailProposal(mean + 0.3, mean + np.array([[0.2], [0.5]]))
    arguments = likelihood, surrogates, mean, cholesky, states, noise, None, tail_proposal
    draws = jax.jit(update_subjects)(*arguments)

    covariance = np.linalg.inv(np.linalg.inv([[1, 0.6], [0.6, 1]]) + 4 * np.eye(2))
    np.testing.assert_allclose(draws.coefficients.mean(axis=1), covariance @ [4, -2], atol=0.012)
    np.testing.assert_allclose(np.cov(draws.coefficients), covariance, atol=0.008)
    np.testing.assert_allclose(draws.log_likelihood, likelihood(draws.coefficients), atol=1e-9)


def test_tail_updates_leave_a_plateau_that_the_surrogate_does_not_cover():
    """The likelihood is constant below -0.5, and the subjects start 25 posterior sds out."""
    subject_count = 2000
    mean = np.zeros((3, subject_count))
    cholesky = BandedCholesky(np.ones((1, *mean.shape)))
    surrogates = GaussianSurrogate(40 * np.eye(3)[None, ..., None] + mean, mean[None], mean[:1])
    start = mean - np.array([[4.0], [0.0], [0.0]])

    def compute_log_likelihood(x):
        return -20 * (jax.numpy.maximum(x, -0.5) ** 2).sum(axis=0)

    def compute_remaining_fraction(kind):
        noise = draw_subject_noise(np.full(10, kind), 3, subject_count, np.random.default_rng(0))
        states = SubjectStates(start, compute_log_likelihood(start))
        tail_proposal = TailProposal(mean, mean + 0.16)
        arguments = surrogates, mean, cholesky, states, noise, None, tail_proposal
        return (update_subjects(compute_log_likelihood, *arguments).coefficients[0] < -2).mean()

    assert compute_remaining_fraction(ProposalKind.TAIL) < 0.1
    assert compute_remaining_fraction(ProposalKind.RANDOM_WALK) > 0.9


@pytest.mark.parametrize("coefficient_count", [2, 10])  # unrolled, and by LAPACK
def test_hamiltonian_subject_updates_reach_a_conjugate_posterior(coefficient_count):
    """The surrogate is misspecified. Every second subject guesses, and so keeps the prior."""
    subject_count = 6000
    rng = np.random.default_rng(0)
    observations = np.linspace(-1, 1, coefficient_count)
    likelihood = GaussianLikelihood(observations[:, None], 4.0)
    mean = np.zeros((coefficient_count, subject_count))
    cholesky = BandedCholesky(np.ones((1, *mean.shape)))
    precision = (2 * np.eye(coefficient_count) + 0.2)[..., None] + mean
    surrogate = GaussianSurrogate(precision, mean + 1, mean[0])
    parameters = HMCParameters(np.eye(coefficient_count), rng.uniform(0.3, 0.5, subject_count), 4)
    is_guessing = np.arange(subject_count) % 2 == 1

    def update_state(coefficients, noise):
        return update_subjects_by_hmc(
            likelihood, surrogate, mean, cholesky, coefficients, parameters, noise, is_guessing
        )[0]

    noise = draw_hmc_noise((20, subject_count), coefficient_count, rng).mT
    draws = run_chain(update_state, mean, noise)[10:]
    followers = draws[..., ~is_guessing]
    np.testing.assert_allclose(followers.mean(axis=(0, 2)), 0.8 * observations, atol=0.012)
    np.testing.assert_allclose(followers.var(axis=(0, 2)), 0.2, atol=0.008)
    np.testing.assert_allclose(draws[..., is_guessing].var(axis=(0, 2)), 1, atol=0.04)


def test_subject_updates_sum_over_membership_of_the_guessing_class():
    subject_count = 20_000
    likelihood = GaussianLikelihood(np.array([[2.0]]), 9.0)
    mean = np.zeros((1, subject_count))
    cholesky = BandedCholesky(np.ones((1, 1, subject_count)))
    surrogates = GaussianSurrogate(mean[None, None] + 6, mean[None] + 11, mean - 9)
    noise = draw_subject_noise(
        np.full(20, ProposalKind.INDEPENDENCE), 1, subject_count, np.random.default_rng(0)
    )
    states = SubjectStates(mean, likelihood(mean))
    arguments = likelihood, surrogates, mean, cholesky, states, noise, mean[0] - 3
    draws = jax.jit(update_subjects)(*arguments).coefficients

    nodes = np.linspace(-6, 6, 1201)
    weights = special.softmax(np.logaddexp(likelihood(nodes[None]), -3) - nodes**2 / 2)
    assert draws.mean() == pytest.approx(weights @ nodes, abs=0.025)
    assert (draws**2).mean() == pytest.approx(weights @ nodes**2, abs=0.04)


def sample_weights(regression, iteration_count=200_000):
    """Return draws of μ given `OBSERVATIONS`, with σ fixed at 0.7."""
    initial_state = Hyperparameters(np.zeros(1), jax.numpy.array([[0.7]]))
    schedule = np.zeros(iteration_count, bool)
    rng = np.random.default_rng(0)
    noise = centred_update.draw_centred_noise(schedule, regression, initial_state, rng)

    def update_state(weights, noise):
        hyperparameters = initial_state._replace(weights=weights)
        return centred_update.update_weights(regression, hyperparameters, OBSERVATIONS, noise)

    return run_chain(update_state, initial_state.weights, noise)


def test_the_weight_update_matches_quadrature_under_students_t():
    population = replace(POPULATION, mu=Prior.parse("student_t(2, 0, 0.1)"))
    draws = sample_weights(
        jax.device_put(build_regression((population,), np.zeros(6, int), None)[0])
    )
    mu = np.linspace(-3, 4, 7001)
    log_likelihood = stats.norm.logpdf(OBSERVATIONS.T, mu, 0.7).sum(axis=0)
    weights = special.softmax(log_likelihood + stats.t.logpdf(mu, 2, 0, 0.1))
    assert draws.mean() == pytest.approx(weights @ mu, abs=0.005)
    assert (draws**2).mean() == pytest.approx(weights @ mu**2, rel=0.03)


def test_the_weight_update_has_the_conjugate_posterior(regression):
    draws = sample_weights(regression)
    precision = 1 + 6 / 0.7**2
    assert draws.mean() == pytest.approx(OBSERVATIONS.sum() / 0.7**2 / precision, abs=0.002)
    assert draws.var() == pytest.approx(1 / precision, rel=0.04)


@pytest.mark.parametrize("has_random_walk", [False, True])
def test_the_centred_update_matches_quadrature(regression, has_random_walk):
    initial_state = Hyperparameters(np.zeros(1), np.ones((1, 1)))
    schedule = np.full(5 * ITERATION_COUNT, has_random_walk)
    noise = centred_update.draw_centred_noise(
        schedule, regression, initial_state, np.random.default_rng(0)
    )

    def update_state(hyperparameters, noise):
        return centred_update.update_population_centred(
            regression, hyperparameters, OBSERVATIONS, noise
        )

    assert_matches_quadrature(run_chain(update_state, initial_state, noise), observation_variance=0)


def test_the_noncentred_update_matches_quadrature_with_a_misspecified_surrogate(regression):
    """It alternates with exact draws of the subjects, so it alone moves the hyperparameters."""
    rng = np.random.default_rng(0)
    likelihood = GaussianLikelihood(OBSERVATIONS, 2.0)
    surrogate = GaussianSurrogate(np.full((1, 1, 6), 1.2), OBSERVATIONS, np.zeros(6))
    transport = TransportMap(surrogate, np.array([[0.7]]))
    parameters = HMCParameters(0.4 * np.eye(2), 0.4, 10)

    def update_state(hyperparameters, noise):
        mu, sigma = hyperparameters
        precision = 2 + sigma**-2
        coefficients = (2 * OBSERVATIONS + mu / sigma**2) / precision + noise[0] * precision**-0.5
        state, _ = update_population_noncentred(
            likelihood, regression, transport, hyperparameters, coefficients, parameters, noise[1]
        )
        return state.auxiliary.hyperparameters

    noise = rng.normal(size=(ITERATION_COUNT, 1, 6)), draw_hmc_noise((ITERATION_COUNT,), 2, rng)
    initial_state = Hyperparameters(np.zeros(1), np.ones((1, 1)))
    assert_matches_quadrature(
        run_chain(update_state, initial_state, noise), observation_variance=0.5
    )


def test_hmc_with_clipped_gradients_samples_a_log_gamma_distribution():
    def evaluate_target(x):
        return HMCState(x, (3 * x - jax.numpy.exp(x)).sum(), 3 - jax.numpy.exp(x), None)

    def update_state(position, noise):
        parameters = HMCParameters(np.eye(1), 0.8, 10)
        return run_hmc_transition(evaluate_target, position, parameters, noise)[0].position

    noise = draw_hmc_noise((5 * ITERATION_COUNT,), 1, np.random.default_rng(0))
    draws = run_chain(update_state, np.zeros(1), noise)
    assert draws.mean() == pytest.approx(special.digamma(3), abs=0.015)
    assert draws.var() == pytest.approx(special.polygamma(1, 3), abs=0.02)
