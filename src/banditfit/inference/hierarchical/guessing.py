"""The guessing class of a robust population: a logistic regression of who ignores the outcomes.

A guesser still has latent coefficients, which follow the population and affect no choice. With
membership summed out, a subject's likelihood is the model's plus a constant, its floor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.data.predictors import Predictors, Term
from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.weight_prior import WeightPrior, build_weight_prior
from banditfit.models.guesser import Guesser
from banditfit.models.population import GuessingPriors, Populations
from banditfit.support.lanes import Tensor


class GuessingClass(NamedTuple):
    guesser: Guesser
    priors: GuessingPriors


def add_floor(log_likelihoods: Array, log_floors: Array | None) -> Array:
    """Return the log-likelihoods with membership summed out, up to a factor of P(follows)."""
    if log_floors is None:
        return log_likelihoods
    return jnp.logaddexp(jnp.fmax(log_likelihoods, -jnp.inf), log_floors)


class GuessingRegression(NamedTuple):
    """The weights are each group's log odds of guessing, and then the effects on them."""

    design: Tensor  # (weights, subjects)
    prior: WeightPrior
    log_likelihood: Tensor  # (subjects,), of a guesser

    def compute_log_floors(self, weights: Tensor) -> Tensor:
        """Return the log of each subject's prior odds of guessing times a guesser's likelihood."""
        return weights @ self.design + self.log_likelihood

    def marginalise_membership(self, weights: Tensor, log_likelihoods: Tensor) -> Array:
        """Return each subject's log-likelihood under the mixture, from that under the model."""
        mixed = add_floor(log_likelihoods, self.compute_log_floors(weights))
        return mixed - jax.nn.softplus(weights @ self.design)


def list_guessing_terms(populations: Populations, predictors: Predictors | None) -> list[Term]:
    """Return the between-subject terms of all parameters' formulas, without duplicates."""
    if predictors is None:
        return []
    terms = (term for x in populations for term in predictors.get_terms(x.name))
    return list({term.name: term for term in terms if term.within is None}.values())


def build_guessing_regression(
    guessing: GuessingClass, membership: Floats, terms: Sequence[Term]
) -> GuessingRegression:
    priors = [guessing.priors.mu] * len(membership) + [guessing.priors.effect] * len(terms)
    design = np.vstack([membership, *(term.between for term in terms)])
    return GuessingRegression(design, build_weight_prior(priors), guessing.guesser.log_likelihood)
