"""Building the records of the data and of a model from what was actually fitted."""

import math
from dataclasses import asdict
from typing import cast

import numpy as np
import pandas as pd

from banditfit.data.dataset import Dataset
from banditfit.data.predictors import Term
from banditfit.data.trials import MISSED, Trials
from banditfit.inference.estimates import MAX_GUESSING_PROBABILITY
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.options import Options
from banditfit.models.population import Population
from banditfit.report.wording import describe_term
from banditfit.results.records import (
    FORMAT_VERSION,
    DataRecord,
    ExclusionRecord,
    GuessingRecord,
    ModelRecord,
    PopulationRecord,
    SamplerRecord,
    SoftwareRecord,
    SourceRecord,
    TermRecord,
)
from banditfit.support.provenance import get_software_versions


def list_sources(dataset: Dataset) -> list[SourceRecord]:
    return [
        {"name": str(origin.path or "a data frame"), "sha256": origin.sha256}
        for origin in dataset.origins
    ]


def make_data_record(dataset: Dataset, options: Options) -> DataRecord:
    trials = dataset.trials
    has_choice = trials.choice != MISSED
    exclusions = dataset.table.exclusions
    return {
        "format": FORMAT_VERSION,
        "sources": list_sources(dataset),
        "subjects": int((trials.scored_counts > 0).sum()),
        "choices": int(trials.scored_counts.sum()),
        "exclusions": cast(ExclusionRecord, exclusions._asdict()) if exclusions else None,
        "unscored": {
            "missed_trials": int((~has_choice).sum()),
            "are_timeouts_scored": "deadline" in trials.columns,
            "forced_choices": int((has_choice & ~trials.is_scored).sum()),
            "subjects_without_choices": int((trials.scored_counts == 0).sum()),
        },
        "choices_without_outcome": int(np.isnan(trials.reward[has_choice]).sum()),
        "data": dataset.summary_lines,
        "warnings": dataset.warnings,
        "options": options.model_dump(),
        "software": cast(SoftwareRecord, get_software_versions()),
    }


def _get_reward_scale(estimator: Estimator) -> float:
    trials = estimator.trials
    return float(f"{trials.reward_scale / estimator.model.compute_reward_factor(trials):.12g}")


def _make_term_record(term: Term) -> TermRecord:
    return {
        "name": term.name,
        "versus": term.versus,
        "is_within": term.within is not None,
        "is_subject_mean": term.has_subject_mean,
    }


def _list_terms(estimator: Estimator) -> dict[str, list[TermRecord]]:
    if not (predictors := estimator.trials.predictors):
        return {}
    return {
        name: [_make_term_record(term) for term in predictors.get_terms(name)]
        for name in estimator.model.names
    }


def _describe_hierarchy(estimator: Estimator, method: str) -> list[str]:
    populations = estimator.options.build_populations(estimator.model)
    lines = [
        f"Population of {x.name}: in ({x.range[0]:g}, {x.range[1]:g}), "
        f"latent mu ~ {x.mu}, sigma ~ {x.sigma}"
        for x in populations
    ]
    if guessing := estimator.guessing:
        lines.append(f"Population: robust, with log odds of guessing ~ {guessing.priors.mu}")
    else:
        lines.append("Population: normal, so every subject is taken to follow the model")
    for name, terms in _list_terms(estimator).items():
        lines.append(f"Effects on {name}: {', '.join(map(describe_term, terms)) or 'none'}")
    if method == "hierarchical":
        kinds = (f"the {'median' if x.exponential else 'mean'} of {x.name}" for x in populations)
        lines.append(f"Each subject's estimates, from the posterior: {', '.join(kinds)}")
    return lines


def describe_assumptions(estimator: Estimator, method: str, is_pooled: bool) -> list[str]:
    """Return a line for each bound, prior and term. `is_pooled`: a hierarchy is sampled."""
    parameters = estimator.model.parameters
    bounds = ", ".join(f"{x.name} in [{x.bounds[0]:g}, {x.bounds[1]:g}]" for x in parameters)
    lines = [
        f"Model: {estimator.model.name}; method: {method}",
        f"Initial value: {estimator.selected_initial_value}",
        f"Bounds of the maximised likelihood: {bounds}",
    ]
    if method in ("map", "posterior"):
        lines.append("Priors: " + ", ".join(f"{x.name} ~ {x.prior}" for x in parameters))
    if is_pooled:
        lines += _describe_hierarchy(estimator, method)
    units = "Bounds and priors apply to rewards ÷ reward scale; estimates are in the table's units."
    if estimator.model.reward_scale is not None:
        scale = _get_reward_scale(estimator)
        units = (
            f"In place of the reward scale, all this model's parameters take rewards ÷ {scale:g}."
        )
    return [*lines, units]


def _describe_link(population: Population) -> str:
    low, high = population.range
    if population.exponential:
        return f"exponential, within ({low:g}, {high:g})"
    if math.isinf(low):
        return "identity"
    names = {"logistic": "logistic of slope 1.702", "phi_approx": "approximate probit"}
    return f"{names.get(population.link, population.link)}, within ({low:g}, {high:g})"


def _make_population_record(population: Population) -> PopulationRecord:
    return {
        "link": _describe_link(population),
        "mu": str(population.mu),
        "sigma": str(population.sigma),
        "effect": str(population.effect_prior),
        "estimate": "median" if population.exponential else "mean",
    }


def _make_guessing_record(hierarchy: Hierarchy) -> GuessingRecord | None:
    if not hierarchy.guessing:
        return None
    is_guessing = hierarchy.guessing_probability > MAX_GUESSING_PROBABILITY
    return {
        "mu": str(hierarchy.guessing.priors.mu),
        "effect": str(hierarchy.guessing.priors.effect),
        "terms": [_make_term_record(term) for term in hierarchy.guessing_terms],
        "subject_count": int(is_guessing[hierarchy.trials.scored_counts > 0].sum()),
    }


def _make_sampler_record(hierarchy: Hierarchy, options: Options) -> SamplerRecord:
    details = {"attempts": hierarchy.chains.attempts, "kind": hierarchy.sampler_kind}
    return cast(SamplerRecord, asdict(hierarchy.chains.sampler) | details | {"form": options.form})


def _varies_within(values: np.ndarray, *keys: np.ndarray) -> bool:
    return bool(pd.Series(values).groupby(list(keys)).nunique().max() > 1)


def _list_resets(trials: Trials, scope: str) -> list[str]:
    """Return the boundaries in `trials` at which a state of that `scope` is reinitialised."""
    sessions = trials.columns.get("session", np.zeros_like(trials.subject))
    resets = []
    if scope != "subject" and _varies_within(sessions, trials.subject):
        resets.append("session")
    if scope in ("block", "context") and _varies_within(trials.block, trials.subject, sessions):
        resets.append("block")
    return resets


def make_model_record(
    estimator: Estimator, method: str, hierarchy: Hierarchy | None
) -> ModelRecord:
    """Groups and terms are recorded only if `hierarchy` estimated them."""
    model = estimator.model
    trials = estimator.likelihood.trials
    scope = model.scope
    has_contexts = _varies_within(trials.context, trials.subject, trials.block)
    populations = hierarchy.populations if hierarchy else ()
    return {
        "model": model.name,
        "method": method,
        "source": model.source,
        "equations": list(model.equations),
        "reward_scale": _get_reward_scale(estimator),
        "own_units": model.reward_scale is not None,
        "initial_value": estimator.selected_initial_value.display_value,
        "initial_value_reason": estimator.selected_initial_value.reason,
        "initial_value_margin": estimator.selected_initial_value.margin,
        "resets": _list_resets(trials, scope),
        "separate_contexts": scope == "context" and has_contexts,
        "parameters": {
            x.name: {"bounds": list(x.bounds), "prior": str(x.prior)} for x in model.parameters
        },
        "populations": {x.name: _make_population_record(x) for x in populations},
        "guessing": _make_guessing_record(hierarchy) if hierarchy else None,
        "groups": hierarchy.groups if hierarchy and estimator.groups else [],
        "assumptions": describe_assumptions(estimator, method, hierarchy is not None),
        "formula": estimator.options.formula if hierarchy and hierarchy.effects else None,
        "terms": _list_terms(estimator) if hierarchy else {},
        "sampler": _make_sampler_record(hierarchy, estimator.options) if hierarchy else None,
        "diagnostics": asdict(hierarchy.chains.diagnostics) if hierarchy else None,
    }
