"""Each subject's mixture proposal, fitted by adaptive importance sampling."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from banditfit.data.trials import Floats, Integers
from banditfit.inference import importance
from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate, divide_by_prior
from banditfit.inference.hierarchical.likelihoods import LatentLikelihood
from banditfit.inference.hierarchical.regression import Regression
from banditfit.inference.importance import Normal

_REFINEMENT_POINTS_PER_COEFFICIENT = 512
_EVIDENCE_POINT_COUNT = 64
# Posterior sds added to the population's variances: some modes matter only under a wide prior.
_VARIANCE_INFLATION = 2.5


class Proposals:
    """`mixture` approximates each subject's posterior under `prior`, the estimated population.

    Both are first fitted by Monte Carlo EM, and then refitted to draws of the population.
    `log_evidence` is a rough estimate of each subject's marginal likelihood under `prior`.
    """

    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self.regression = regression
        self.rng = rng
        layout = regression.layout
        populations = [layout.populations[index] for index in layout.parameter_indices]
        self._group_indices = regression.membership.argmax(axis=0)
        self._median_sds = np.array([x.sigma.compute_quantile(0.0) for x in populations])
        mean_sds = np.where(layout.offsets == 0, [x.mu.scale for x in populations], 0.0)
        marginal_sds = np.hypot(self._median_sds, mean_sds)
        group_sds = np.tile(marginal_sds[:, None], len(regression.membership))
        self.population_estimate = regression.prior.mean, group_sds
        self.prior = self._make_diagonal_prior()
        self.mixture = importance.initialise_mixture(self.prior, rng)
        self.log_evidence = np.zeros(len(self._group_indices))
        self._is_fitted = False

    def _adapt_mixture(
        self,
        likelihood: LatentLikelihood,
        prior: Normal,
        update_prior: Callable[[Normal], Normal] | None = None,
    ) -> None:
        round_count = (
            1 if self._is_fitted else importance.get_initial_round_count(prior.mean.shape[1])
        )
        self.mixture, self.prior = importance.adapt_mixture(
            likelihood.evaluate_points, self.mixture, prior, round_count, self.rng, update_prior
        )
        log_weights = self._draw_log_weights(likelihood, _EVIDENCE_POINT_COUNT)
        self.log_evidence = logsumexp(log_weights, axis=1, b=1 / _EVIDENCE_POINT_COUNT)
        self._is_fitted = True

    def _draw_log_weights(self, likelihood: LatentLikelihood, point_count: int) -> Floats:
        sample = importance.draw_importance_sample(
            likelihood.evaluate_points, self.mixture, self.prior, point_count, self.rng
        )
        return sample.compute_log_weights(self.prior)

    def build_surrogates(self) -> GaussianSurrogate:
        return divide_by_prior(self.mixture, self.prior, self.log_evidence)

    def _compute_means(self, weights: Floats) -> Floats:
        """Map (..., weights) to the (..., subjects, coefficients) linear predictor."""
        regression = self.regression
        return (regression.weight_targets * weights[..., None, :] @ regression.design).mT

    def _make_diagonal_prior(self) -> Normal:
        weights, sds = self.population_estimate
        covariances = sds.T[self._group_indices, None] ** 2 * np.eye(len(sds))
        return Normal(self._compute_means(weights), covariances)

    def _run_m_step(self, posterior: Normal) -> Normal:
        """Update the population estimate. One pseudo-subject keeps the sds from collapsing to 0."""
        regression = self.regression
        subject_sds = self.population_estimate[1][:, self._group_indices]
        design = regression.weight_targets.T[..., None] * regression.design[:, None] / subject_sds
        design = design.reshape(len(design), -1)
        prior_precision = regression.prior.scale**-2.0
        linear = design @ (posterior.mean.T / subject_sds).ravel()
        linear += prior_precision * regression.prior.mean
        weights = np.linalg.solve(design @ design.T + np.diag(prior_precision), linear)

        squares = (posterior.mean - self._compute_means(weights)) ** 2
        squares += np.diagonal(posterior.covariance, 0, 1, 2)
        group_sizes = regression.membership.sum(axis=1)[:, None]
        variances = (regression.membership @ squares + self._median_sds**2) / (group_sizes + 1)
        self.population_estimate = weights, np.sqrt(variances).T
        return self._make_diagonal_prior()

    def fit_by_em(self, likelihood: LatentLikelihood) -> None:
        self._adapt_mixture(likelihood, self.prior, self._run_m_step)

    def fit_to_draws(
        self, likelihood: LatentLikelihood, weights: Floats, covariances: Floats
    ) -> None:
        """Refit under a prior that covers these draws of the weights and the covariances."""
        means = self._compute_means(weights[:: 1 + len(weights) // 100])
        inflation = _VARIANCE_INFLATION * covariances.std(axis=0)[self._group_indices]
        extra_variances = (means.var(axis=0)[:, None] + inflation) * np.eye(means.shape[2])
        covariance = covariances.mean(axis=0)[self._group_indices] + extra_variances
        self._adapt_mixture(likelihood, Normal(means.mean(axis=0), covariance))

    def draw_points(self, point_count: int) -> tuple[Floats, Floats]:
        """Return (subjects, points, coefficients) draws, and their log proposal densities."""
        sample = importance.draw_importance_sample(
            lambda points: np.zeros(points.shape[:2]),
            self.mixture,
            self.prior,
            point_count,
            self.rng,
        )
        return sample.points, -sample.log_ratios

    def refine_subjects(self, likelihood: LatentLikelihood, indices: Integers) -> None:
        """Refit the subjects at `indices` with more points. `likelihood` is of those subjects."""
        mixture, prior = importance.take_subject_rows((self.mixture, self.prior), indices)
        point_count = _REFINEMENT_POINTS_PER_COEFFICIENT * min(prior.mean.shape[1], 6)
        refined, _ = importance.adapt_mixture(
            likelihood.evaluate_points, mixture, prior, 1, self.rng, None, point_count
        )
        importance.assign_subject_mixtures(self.mixture, indices, refined)

    def make_sigma_points(self) -> tuple[Floats, Floats]:
        """Return points with each subject's moments, and a Gaussian likelihood's gradients."""
        mean, covariance = self.mixture.compute_mixture_moments()
        offsets = np.sqrt(mean.shape[1]) * np.linalg.cholesky(covariance).mT
        points = mean[:, None] + np.hstack([offsets, -offsets])
        prior_gradients = (self.prior.mean[:, None] - points) @ np.linalg.inv(self.prior.covariance)
        return points, (mean[:, None] - points) @ np.linalg.inv(covariance) - prior_gradients
