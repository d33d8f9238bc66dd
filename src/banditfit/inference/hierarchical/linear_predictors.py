"""The posterior of what groups and formulas predict: each parameter, and the rate of guessing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from banditfit.data.predictors import DesignPoint, Term
from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.hierarchical.regression import LKJ_SHAPE
from banditfit.inference.hierarchical.sensitivity import PowerScaling
from banditfit.models.population import GUESSING
from banditfit.models.priors import Prior


@dataclass(frozen=True)
class LinearPredictor:
    """Arrays are (chains, draws, ...). `constrain` maps latent values to the table's units."""

    name: str
    constrain: Callable[[Floats], Floats]
    group_fractions: Floats  # (groups,), of the subjects
    group_means: Floats  # (..., groups), on the latent scale
    group_values: Floats  # (..., groups), as they are reported
    mean_prior: Prior
    terms: Sequence[Term]
    effects: Floats  # (..., terms), for one sd of each
    effect_prior: Prior
    covariance_log_prior: Floats | float = 0.0

    def evaluate_point(self, point: DesignPoint) -> Floats:
        """Return the median subject's value at `point`."""
        if point.group_index is None:
            latent = self.group_means @ self.group_fractions
        else:
            latent = self.group_means[..., point.group_index]
        values = [point.evaluate_product(term.component_names) for term in self.terms]
        return self.constrain(latent + self.effects @ np.array(values))

    @cached_property
    def power_scaling(self) -> PowerScaling:
        """Scales this predictor's own priors. With all others too, the weights would degenerate."""
        log_prior = self.mean_prior.log_prob(self.group_means).sum(axis=2)
        log_prior += self.effect_prior.log_prob(self.effects).sum(axis=2)
        return PowerScaling(log_prior + self.covariance_log_prior)


def _compute_covariance_log_prior(hierarchy: Hierarchy, parameter_index: int) -> Floats:
    indices = np.flatnonzero(hierarchy.regression.layout.parameter_indices == parameter_index)
    covariances = hierarchy.covariances[..., indices[:, None], indices]
    sds = np.sqrt(np.diagonal(covariances, 0, 3, 4))
    log_determinants = np.linalg.slogdet(covariances / sds[..., None] / sds[..., None, :])[1]
    log_priors = hierarchy.populations[parameter_index].sigma.log_prob(sds).sum(axis=3)
    return (log_priors + (LKJ_SHAPE - 1) * log_determinants).sum(axis=2)


def build_parameter_predictor(hierarchy: Hierarchy, index: int, unit: float) -> LinearPredictor:
    population = hierarchy.populations[index]

    def constrain_and_scale(latent: Floats) -> Floats:
        return np.asarray(population.constrain(latent)) * unit

    group_means = hierarchy.chains.draws["mu"][:, :, index]
    effect_indices = [i for i, x in enumerate(hierarchy.effects) if x.parameter_index == index]
    return LinearPredictor(
        population.name,
        constrain_and_scale,
        hierarchy.regression.membership.mean(axis=1),
        group_means,
        constrain_and_scale(group_means),
        population.mu,
        [hierarchy.effects[i].term for i in effect_indices],
        hierarchy.chains.draws.get("effects", group_means)[..., effect_indices],
        population.effect_prior,
        _compute_covariance_log_prior(hierarchy, index),
    )


def _average_rates(intercepts: Floats, effects: Floats, design: Floats) -> Floats:
    """Return each group's rate of guessing, averaged over the whole sample's covariates.

    The rate at the average covariates would be lower than the fraction of subjects who guess.
    """
    columns, counts = np.unique(design.T, axis=0, return_counts=True)
    rates = np.zeros_like(intercepts)
    for column, count in zip(columns, counts, strict=True):
        rates += count * expit(intercepts + (effects @ column)[..., None])
    return rates / counts.sum()


def build_guessing_predictor(hierarchy: Hierarchy) -> LinearPredictor | None:
    regression = hierarchy.regression
    if not (hierarchy.guessing and regression.guessing):
        return None
    group_count = len(hierarchy.groups)
    intercepts, effects = np.split(hierarchy.chains.draws["guessing_weights"], [group_count], 2)
    return LinearPredictor(
        GUESSING,
        expit,
        regression.membership.mean(axis=1),
        intercepts,
        _average_rates(intercepts, effects, regression.guessing.design[group_count:]),
        hierarchy.guessing.priors.mu,
        hierarchy.guessing_terms,
        effects,
        hierarchy.guessing.priors.effect,
    )


def list_linear_predictors(hierarchy: Hierarchy, units: Floats) -> list[LinearPredictor]:
    """Return that of each parameter, followed by that of any guessing class."""
    predictors = [build_parameter_predictor(hierarchy, i, unit) for i, unit in enumerate(units)]
    guessing = build_guessing_predictor(hierarchy)
    return [*predictors, guessing] if guessing else predictors
