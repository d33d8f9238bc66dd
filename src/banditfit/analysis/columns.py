"""Building a fit's tables of subjects and of trials."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from banditfit.analysis.omissions import OMISSION_COLUMN
from banditfit.data.dataset import Dataset
from banditfit.data.trials import MISSED, Floats
from banditfit.evaluation.criteria import (
    compute_information_criteria,
    flag_chance_level_subjects,
    flag_constant_choices,
)
from banditfit.inference.estimates import Estimates
from banditfit.inference.estimator import Estimator
from banditfit.inference.mcmc.diagnostics import Diagnostics
from banditfit.likelihood.replay import Replay
from banditfit.models.agent import Agent
from banditfit.support.errors import InputError

_RESERVED_NAMES = {
    *("subject", "session", "group", "log_likelihood", "trials", "flag", "initial_value"),
    *("max_log_likelihood", "aic", "bic", "objective", "chain", "draw"),
    *("fit_converged", OMISSION_COLUMN),
    *(field.name for field in fields(Diagnostics)),
}
_UNCERTAINTY_SUFFIXES = ("sd", "low", "high")


def validate_parameter_names(model: Agent) -> None:
    """Raise if a parameter's name collides with another column or variable of the output."""
    suffixes = (*_UNCERTAINTY_SUFFIXES, "group", "mu", "sigma")
    derived_names = {f"{name}_{suffix}" for name in model.names for suffix in suffixes}
    for name in model.names:
        if name in _RESERVED_NAMES | derived_names:
            raise InputError(
                f"The model {model.name} has a parameter named '{name}', which is reserved for "
                "another output; rename the parameter."
            )


def compute_parameter_units(model: Agent, dataset: Dataset) -> Floats:
    """Return the factors that convert parameters for scaled rewards to the table's units."""
    powers = np.array([parameter.reward_power for parameter in model.parameters], float)
    return dataset.units.scale**powers


def _describe_flags(estimator: Estimator, estimates: Estimates) -> list[str]:
    names = np.array(estimator.model.names)
    is_unidentified = estimator.flag_unidentified_parameters(estimates.value)
    has_estimates = ~estimates.is_guessing[:, None]  # a guesser's values are not reported
    parameter_masks = {
        "stuck": estimates.at_bound,
        "not identified": is_unidentified & has_estimates,
        "not converged": estimates.unconverged_parameters,
    }
    subject_masks = {
        "never switches": flag_constant_choices(estimator.trials),
        "no better than chance": flag_chance_level_subjects(estimator),
    }
    if estimates.unconverged_parameters is None:
        subject_masks["not converged"] = estimates.unconverged
    descriptions = []
    for index, scored_count in enumerate(estimator.trials.scored_counts):
        flags = [
            f"{flag}: {', '.join(names[mask[index]])}"
            for flag, mask in parameter_masks.items()
            if mask is not None and mask[index].any()
        ]
        flags += [flag for flag, mask in subject_masks.items() if mask[index]]
        descriptions.append("; ".join(flags) if scored_count else "not identified: no choices")
    return descriptions


def build_subject_table(
    dataset: Dataset, estimator: Estimator, estimates: Estimates, replay: Replay
) -> pd.DataFrame:
    trials = estimator.trials
    names = estimator.model.names
    has_choices = trials.scored_counts[:, None] > 0
    units = np.where(has_choices, compute_parameter_units(estimator.model, dataset), np.nan)

    columns: dict[str, object] = {"subject": dataset.subject_labels}
    columns |= zip(names, (estimates.value * units).T, strict=True)
    columns["log_likelihood"] = estimator.likelihood.sum_by_subject(replay.log_likelihood)
    columns["trials"] = trials.scored_counts
    columns["flag"] = _describe_flags(estimator, estimates)
    if dataset.groups:
        columns["group"] = dataset.groups
    if isinstance(initial_values := estimator.selected_initial_value.value, np.ndarray):
        columns["initial_value"] = initial_values * dataset.units.scale
    for index, name in enumerate(names):
        for suffix in _UNCERTAINTY_SUFFIXES:
            columns[f"{name}_{suffix}"] = getattr(estimates, suffix)[:, index] * units[:, index]
    return pd.DataFrame(columns | compute_information_criteria(estimator) | estimates.details)


def _flatten_arrays(arrays: Mapping[str, Floats], arm_labels: list[str]) -> dict[str, Floats]:
    """Return a column for each entry of each array, suffixed by its arm or its 1-based index."""
    columns: dict[str, Floats] = {}
    for name, values in arrays.items():
        entries = values.reshape(len(values), -1).T
        is_per_arm = values.shape[1:] == (len(arm_labels),)
        suffixes = arm_labels if is_per_arm else range(1, len(entries) + 1)
        names = [name] if values.ndim == 1 else [f"{name}_{suffix}" for suffix in suffixes]
        columns |= zip(names, entries, strict=True)
    return columns


def build_trial_table(dataset: Dataset, model: Agent, replay: Replay) -> pd.DataFrame:
    """Return the input's rows with the model's latent variables, in the table's units."""
    choice = dataset.trials.choice
    latents = {
        name: values * (dataset.units.scale if name in model.in_reward_units else 1.0)
        for name, values in replay.latents.items()
    }
    standard = {}
    if "value" in latents and latents["value"].shape[1:] == (len(dataset.arms),):
        chosen_values = latents["value"][np.arange(len(choice)), choice]
        standard["chosen_value"] = np.where(choice != MISSED, chosen_values, np.nan)
    if "prediction_error" in latents:
        standard["prediction_error"] = latents.pop("prediction_error")
    if model.get_observation().measured_columns:
        standard["choice_probability"] = np.exp(replay.select_choice_log_probs(dataset.trials))
        standard["response_log_likelihood"] = replay.log_likelihood
    else:
        standard["choice_probability"] = np.exp(replay.log_likelihood)
    if "value" in latents:
        standard["value"] = latents.pop("value")
    standard["probability"] = np.exp(replay.log_probabilities)

    table = dataset.original.copy()
    table.insert(0, "row", dataset.table.cells.index.to_numpy())
    input_order = np.argsort(dataset.order)
    columns: dict[str, Floats] = {}
    for arrays in (standard, latents):
        for name, values in _flatten_arrays(arrays, dataset.arms).items():
            is_duplicate = name in table or name in columns
            columns[f"model_{name}" if is_duplicate else name] = values[input_order]
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)
