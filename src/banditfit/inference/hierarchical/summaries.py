"""Groups, their differences, effects and reliability, from one hierarchical posterior."""

from itertools import combinations

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.inference.estimates import summarise_draws
from banditfit.inference.hierarchical.bayes_factors import (
    compute_difference_bayes_factor,
    compute_effect_bayes_factor,
)
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.hierarchical.linear_predictors import (
    LinearPredictor,
    build_parameter_predictor,
    list_linear_predictors,
)
from banditfit.inference.hierarchical.sensitivity import MAX_SENSITIVITY


def _summarise_posterior(draws: Floats) -> dict[str, float]:
    return dict(zip(("mean", "sd", "low", "high"), map(float, summarise_draws(draws)), strict=True))


def _summarise_sensitivity(predictor: LinearPredictor, contrast: Floats) -> dict[str, object]:
    sensitivity = predictor.power_scaling.compute_sensitivity(contrast)
    is_driven = sensitivity > MAX_SENSITIVITY and predictor.power_scaling.changes_conclusion(
        contrast
    )
    return {"prior_sensitivity": sensitivity, "prior_driven": is_driven}


def summarise_groups(hierarchy: Hierarchy, units: Floats) -> pd.DataFrame:
    """Return the posterior of each group's median subject, and of its rate of guessing."""
    names = [population.name for population in hierarchy.populations]
    sds = dict(zip(names, hierarchy.chains.draws["sigma"].mean(axis=(0, 1)), strict=True))
    rows = []
    for predictor in list_linear_predictors(hierarchy, units):
        for index, group in enumerate(hierarchy.groups):
            row: dict[str, object] = {"parameter": predictor.name, "group": group}
            row |= _summarise_posterior(predictor.group_values[..., index])
            row["population_sd"] = sds[predictor.name][index] if predictor.name in sds else np.nan
            latent = predictor.group_means[..., index]
            row["prior_sensitivity"] = predictor.power_scaling.compute_sensitivity(latent)
            rows.append(row)
    return pd.DataFrame(rows)


def summarise_differences(hierarchy: Hierarchy, units: Floats) -> pd.DataFrame:
    """Return the posterior of `group` minus `versus`, for each pair."""
    rows = []
    for predictor in list_linear_predictors(hierarchy, units):
        prior = predictor.mean_prior
        for (first, versus), (second, group) in combinations(enumerate(hierarchy.groups), 2):
            difference = predictor.group_values[..., second] - predictor.group_values[..., first]
            latent = predictor.group_means[..., second] - predictor.group_means[..., first]
            row: dict[str, object] = {"parameter": predictor.name, "group": group, "versus": versus}
            row |= _summarise_posterior(difference)
            row["probability_above_0"] = (difference > 0).mean()
            row["bayes_factor"] = compute_difference_bayes_factor(latent, prior)
            row["prior"] = f"{prior} on each latent mean"
            rows.append(row | _summarise_sensitivity(predictor, latent))
    return pd.DataFrame(rows)


def _compute_subject_sds(hierarchy: Hierarchy) -> dict[tuple[str, str], float]:
    """Return the sd of subjects' own effects, by parameter and purely within-subject term."""
    group_fractions = hierarchy.regression.membership.mean(axis=1)
    sds = {}
    for parameter_index, term, coefficient in hierarchy.effects:
        if term.within and np.ptp(term.between) == 0:
            variance = hierarchy.covariances[..., coefficient, coefficient] @ group_fractions
            parameter = hierarchy.populations[parameter_index].name
            sds[parameter, term.name] = np.sqrt(variance).mean() * term.unit
    return sds


def summarise_effects(hierarchy: Hierarchy, units: Floats) -> pd.DataFrame:
    """Return each effect for one unit of its term, on the latent and the parameter's own scale.

    The `natural_` columns evaluate the term's contrast, and are NaN if it has none.
    """
    subject_sds = _compute_subject_sds(hierarchy)
    rows = []
    for predictor in list_linear_predictors(hierarchy, units):
        for index, term in enumerate(predictor.terms):
            effect = predictor.effects[..., index]
            change = np.full_like(effect, 0.0 if term.contrast else np.nan)
            for weight, point in term.contrast:
                change += weight * predictor.evaluate_point(point)
            natural = _summarise_posterior(change)

            row: dict[str, object] = {"parameter": predictor.name, "term": term.name}
            row |= _summarise_posterior(effect * term.unit)
            row |= {"probability_above_0": (effect > 0).mean(), "versus": term.versus}
            row |= {f"natural_{name}": natural[name] for name in ("mean", "low", "high")}
            row["per_sd"] = effect.mean()
            row["person_sd"] = subject_sds.get((predictor.name, term.name), np.nan)
            row["bayes_factor"] = compute_effect_bayes_factor(effect, predictor.effect_prior)
            row["prior"] = f"{predictor.effect_prior} for one sd"
            rows.append(row | _summarise_sensitivity(predictor, effect))
    return pd.DataFrame(rows)


def summarise_conditions(hierarchy: Hierarchy, units: Floats) -> pd.DataFrame | None:
    """Return the posterior of the median subject at each level of each of a formula's variables."""
    rows = []
    for index, unit in enumerate(units):
        predictor = build_parameter_predictor(hierarchy, index, unit)
        for condition in hierarchy.list_conditions(index):
            draws = predictor.evaluate_point(condition.point)
            if not np.isnan(draws).any():
                labels = {"variable": condition.variable, "level": condition.level}
                rows.append({"parameter": predictor.name} | labels | _summarise_posterior(draws))
    return pd.DataFrame(rows) if rows else None


def _compute_correlation(hierarchy: Hierarchy, weights: Floats, group_index: int) -> Floats:
    """Return draws of the correlation between the two linear combinations in `weights`."""
    regression = hierarchy.regression
    design = regression.design[:, regression.membership[group_index] > 0]
    slopes = weights @ regression.weight_targets * hierarchy.weights[:, :, None]
    explained = slopes @ np.cov(design, ddof=0) @ slopes.mT
    total = weights @ hierarchy.covariances[:, :, group_index] @ weights.T + explained
    return total[..., 0, 1] / np.sqrt(total[..., 0, 0] * total[..., 1, 1])


def summarise_reliability(hierarchy: Hierarchy) -> pd.DataFrame | None:
    """Return the correlation, over a group's subjects, of their latent values in two sessions."""
    predictors = hierarchy.trials.predictors
    if not predictors:
        return None
    rows = []
    for index, population in enumerate(hierarchy.populations):
        sessions = [
            condition
            for condition in hierarchy.list_conditions(index)
            if condition.variable == predictors.session_variable
            and condition.subject_within is not None
        ]
        for first, second in combinations(sessions, 2):
            within = np.stack([first.within, second.within])
            weights = hierarchy.make_coefficient_weights(index, within)
            if np.allclose(*weights):  # the formula gives both sessions the same value
                continue
            for group_index, group in enumerate(hierarchy.groups):
                summary = _summarise_posterior(
                    _compute_correlation(hierarchy, weights, group_index)
                )
                rows.append(
                    {"parameter": population.name}
                    | {name: summary[name] for name in ("mean", "low", "high", "sd")}
                    | {"group": group, "session": second.level, "versus": first.level}
                )
    return pd.DataFrame(rows) if rows else None
