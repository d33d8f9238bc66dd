"""Random-effects Bayesian model selection (Stephan et al., 2009; Rigoux et al., 2014)."""

from typing import NamedTuple

import numpy as np
from scipy import integrate, special

from banditfit.data.trials import Floats


class ModelSelection(NamedTuple):
    """The posterior over the models' frequencies in the population."""

    concentration: Floats  # concentration parameters of the Dirichlet posterior
    membership: Floats  # (subjects, models): the probability that a subject follows a model
    omnibus_risk: float  # the probability that all models are equally frequent
    pxp: Floats  # protected exceedance probabilities

    @property
    def frequency(self) -> Floats:
        """The posterior mean frequency of each model."""
        return self.concentration / self.concentration.sum()


def compute_exceedance_probabilities(concentration: Floats) -> Floats:
    """Return the probability that each component of Dirichlet(`concentration`) is the largest.

    The components are normalised independent gamma variables, so each needs one integral.
    """
    off_diagonal_mask = ~np.eye(len(concentration), dtype=bool)

    def evaluate_integrand(probability: float) -> Floats:
        quantiles = special.gammaincinv(concentration, probability)
        cdf_values = special.gammainc(concentration, quantiles[:, None])
        return np.prod(cdf_values, axis=1, where=off_diagonal_mask)

    return integrate.quad_vec(evaluate_integrand, 0, 1, epsabs=1e-8)[0]


def _fit_dirichlet(log_evidence: Floats) -> tuple[Floats, Floats]:
    """Return the variational posterior's concentration, and the membership probabilities."""
    concentration = np.ones(log_evidence.shape[1])
    for _ in range(100_000):
        previous = concentration
        log_joint = log_evidence + special.digamma(previous) - special.digamma(previous.sum())
        membership = special.softmax(log_joint, axis=1)
        concentration = 1 + membership.sum(axis=0)
        if np.abs(concentration - previous).max() < 1e-8:
            break
    return concentration, membership


def _compute_omnibus_risk(log_evidence: Floats, concentration: Floats) -> float:
    """Return the posterior probability of the null hypothesis of equal model frequencies."""
    model_count = len(concentration)
    mean_log_frequency = special.digamma(concentration) - special.digamma(concentration.sum())
    kl_divergence = (
        special.gammaln(concentration.sum())
        - special.gammaln(concentration).sum()
        - special.gammaln(model_count)
        + (concentration - 1) @ mean_log_frequency
    )
    free_energy = special.logsumexp(log_evidence + mean_log_frequency, axis=1).sum() - kl_divergence
    null_log_evidence = special.logsumexp(log_evidence - np.log(model_count), axis=1).sum()
    return float(special.expit(null_log_evidence - free_energy))


def select_models(log_evidence: Floats) -> ModelSelection:
    """Infer model frequencies from `log_evidence` (subjects, models), under a uniform prior."""
    concentration, membership = _fit_dirichlet(log_evidence)
    risk = _compute_omnibus_risk(log_evidence, concentration)
    pxp = (1 - risk) * compute_exceedance_probabilities(concentration) + risk / len(concentration)
    return ModelSelection(concentration, membership, risk, pxp)
