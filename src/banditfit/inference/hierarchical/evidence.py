"""Each subject's marginal likelihood given the population, by importance sampling."""

import numpy as np

from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.gibbs.surrogates import divide_by_prior
from banditfit.inference.hierarchical.likelihoods import LatentLikelihood
from banditfit.inference.hierarchical.proposals import Proposals
from banditfit.inference.importance import Mixture, Normal, compute_quadratic_terms
from banditfit.support.runtime import map_in_parallel

# Fixed points cannot resolve a population far narrower than their own spread. An sd is that small
# only when the likelihood is nearly constant across it, so raising it barely changes the integral.
_MIN_RELATIVE_SD = 0.1
_MIN_EFFECTIVE_SIZE = 50  # of a draw's weights, below which the estimate is corrected
_MIN_LOG_LIKELIHOOD = -1e300  # replaces -inf and NaN
_DRAWS_PER_BATCH = 16


def _clip_covariances(covariances: Floats) -> Floats:
    """Raise each draw's sds, in any direction, to `_MIN_RELATIVE_SD` of the mean draw's."""
    cholesky = np.linalg.cholesky(covariances.mean(axis=0))
    whitened = np.linalg.solve(cholesky, np.linalg.solve(cholesky, covariances).mT)
    eigenvalues, eigenvectors = np.linalg.eigh(whitened)
    axes = cholesky @ eigenvectors
    return axes * np.maximum(eigenvalues, _MIN_RELATIVE_SD**2)[..., None, :] @ axes.mT


def _average_weights(
    prior_coefficients: Floats, features: Floats, log_ratios: Floats
) -> tuple[Floats, Floats]:
    """Return the log mean importance weight, and the effective sample size, under each prior.

    `prior_coefficients @ features` is the (priors, points) log prior density.
    """
    log_means = []
    effective_sizes = []
    for start in range(0, len(prior_coefficients), _DRAWS_PER_BATCH):
        log_weights = prior_coefficients[start : start + _DRAWS_PER_BATCH] @ features + log_ratios
        peak = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(log_weights - peak, out=log_weights)
        totals = weights.sum(axis=1)
        log_means.append(peak[:, 0] + np.log(totals / len(log_ratios)))
        effective_sizes.append(totals**2 / np.vecdot(weights, weights))
    return np.concatenate(log_means), np.concatenate(effective_sizes)


def _integrate_gaussian(precision: Floats, linear: Floats) -> Floats:
    """Return the log integral of exp(linear·x - x·precision·x / 2)."""
    mean = np.linalg.solve(precision, linear[..., None])[..., 0]
    return (np.vecdot(linear, mean) - np.linalg.slogdet(precision / (2 * np.pi))[1]) / 2


def estimate_log_evidence(
    likelihood: LatentLikelihood, proposals: Proposals, weights: Floats, covariances: Floats
) -> Floats:
    """Return (draws, subjects), for draws of the weights and of the groups' covariances.

    One importance sample for each subject is reweighted to every draw. A population that is narrow
    in several dimensions falls between the points, and the estimate is then far too low. There the
    same points also integrate a Gaussian surrogate of the likelihood, whose integral is known, and
    its error is subtracted.
    """
    proposals.fit_to_draws(likelihood, weights, covariances)
    regression = proposals.regression
    subject_count, dimension = proposals.prior.mean.shape
    points, log_proposals = proposals.draw_points(1024 << min(dimension - 1, 3))
    log_likelihoods = np.fmax(likelihood.evaluate_points(points), _MIN_LOG_LIKELIHOOD)
    covariances = _clip_covariances(covariances)
    zero_mean_coefficients = Normal(
        np.zeros(covariances.shape[:-1]), covariances
    ).compute_log_density_coefficients()
    precisions = np.linalg.inv(covariances)
    moments = Normal(*(array[:, None] for array in proposals.mixture.compute_mixture_moments()))
    single_component = Mixture(np.ones((subject_count, 1)), moments)
    surrogates = divide_by_prior(single_component, proposals.prior, proposals.log_evidence)

    def integrate_subject(index: int) -> Floats:
        group_index = regression.membership[:, index].argmax()
        means = weights * regression.design[:, index] @ regression.weight_targets.T
        linear = np.matvec(precisions[:, group_index], means)
        coefficients = zero_mean_coefficients[:, group_index].copy()
        coefficients[:, 0] -= np.vecdot(linear, means) / 2
        coefficients[:, 1 : 1 + dimension] = linear
        features = compute_quadratic_terms(points[index, None])[0]
        log_ratios = log_likelihoods[index] - log_proposals[index]
        log_evidence, effective_sizes = _average_weights(coefficients, features, log_ratios)

        is_sparse = effective_sizes < _MIN_EFFECTIVE_SIZE
        if is_sparse.any():
            surrogate_precision = surrogates.precision[0, ..., index]
            surrogate_linear = surrogates.linear[0, :, index]
            secant_gradients = surrogate_linear - points[index] @ surrogate_precision / 2
            log_ratios = np.vecdot(secant_gradients, points[index]) - log_proposals[index]
            estimate, _ = _average_weights(coefficients[is_sparse], features, log_ratios)
            exact = coefficients[is_sparse, 0] + _integrate_gaussian(
                precisions[is_sparse, group_index] + surrogate_precision,
                linear[is_sparse] + surrogate_linear,
            )
            log_evidence[is_sparse] += exact - estimate
        return log_evidence

    return np.column_stack(list(map_in_parallel(integrate_subject, range(subject_count))))
