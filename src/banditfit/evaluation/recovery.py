"""Parameter and model recovery, by simulation on the design of a data set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Trials
from banditfit.evaluation.criteria import compute_information_criteria, compute_win_fractions
from banditfit.evaluation.payoffs import Payoffs
from banditfit.evaluation.replicates import Replicator, build_replicator
from banditfit.inference.estimates import Estimates
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.hierarchy import ReplayDraws
from banditfit.support.progress import track_progress


class RecoveryTables(NamedTuple):
    confusion: pd.DataFrame
    parameters: pd.DataFrame
    subjects: pd.DataFrame
    tradeoffs: pd.DataFrame


def _replace_with_simulation(original: Trials, simulated: Trials) -> Trials:
    """Return `original` with the simulated responses, and no model-specific preprocessing."""
    simulated_columns = {name: simulated.columns[name] for name in simulated.simulated_columns}
    columns = {**original.columns, **simulated_columns}
    return replace(original, choice=simulated.choice, reward=simulated.reward, columns=columns)


def _get_true_values(replicator: Replicator, index: int) -> tuple[Floats, np.ndarray]:
    """Return each subject's parameters in a replicate, and the mask of those who guess in it."""
    draws = replicator.draws
    if isinstance(draws, ReplayDraws):
        return draws.get_subject_parameters(index), draws.get_guessing_mask(index)
    return draws[0], np.zeros(len(draws[0]), bool)


def _tabulate_parameter(
    true_values: Floats, estimates: Estimates, parameter_index: int, unit: float
) -> dict[str, np.ndarray]:
    """Return one parameter's per-subject columns, with its values multiplied by `unit`."""
    return {
        "true": true_values[:, parameter_index] * unit,
        "estimate": estimates.value[:, parameter_index] * unit,
        "low": estimates.low[:, parameter_index] * unit,
        "high": estimates.high[:, parameter_index] * unit,
        "unconverged": estimates.unconverged,
    }


def _compute_spearman(x: pd.Series, y: pd.Series) -> float:
    """Return the rank correlation of `x` and `y`, paired by position."""
    return pd.DataFrame({"x": x.array, "y": y.array}).corr("spearman").loc["x", "y"]


def _score_parameters(subjects: pd.DataFrame) -> pd.DataFrame:
    """Return the recovery scores of each model's parameters."""
    return pd.DataFrame(
        {
            "model": model,
            "parameter": name,
            "rmse": np.sqrt(((rows["estimate"] - rows["true"]) ** 2).mean()),
            "spearman": _compute_spearman(rows["true"], rows["estimate"]),
            "coverage": rows["true"].between(rows["low"], rows["high"]).mean(),
            "bias": (rows["estimate"] - rows["true"]).mean(),
            "simulations": len(rows),
        }
        for (model, name), rows in subjects.groupby(["model", "parameter"], sort=False)
    )


def _correlate_errors(subjects: pd.DataFrame) -> pd.DataFrame:
    """Return the rank correlation between the errors of each pair of a model's parameters."""
    records = []
    for model, rows in subjects.groupby("model", sort=False):
        by_parameter = (rows["estimate"] - rows["true"]).groupby(rows["parameter"], sort=False)
        for (name, errors), (other_name, other_errors) in combinations(by_parameter, 2):
            records.append((model, name, other_name, _compute_spearman(errors, other_errors)))
    return pd.DataFrame(records, columns=["model", "parameter", "versus", "correlation"])


def _build_confusion_table(
    scores: dict[tuple[str, str], list[Floats]], model_names: list[str]
) -> pd.DataFrame:
    """Return how often each model wins, for each (criterion, simulated model) key of `scores`."""
    records = []
    for (criterion, simulated_name), repeat_scores in scores.items():
        all_scores = np.concatenate(repeat_scores)
        keys = {"criterion": criterion, "simulated": simulated_name, "simulations": len(all_scores)}
        win_fractions = dict(zip(model_names, compute_win_fractions(all_scores), strict=True))
        records.append(keys | win_fractions)
    return pd.DataFrame(records).sort_values("criterion", kind="stable", ignore_index=True)


def recover_models(
    estimators: Sequence[Estimator],
    units: Sequence[Floats],
    subject_labels: pd.Index,
    method: str,
    payoffs: Payoffs,
    repeat_count: int,
) -> RecoveryTables:
    """Simulate each subject `repeat_count` times per fitted model, and refit every model.

    `units` converts each model's parameters to the table's units. Hierarchical estimates are
    shrunk, so with that `method` the true values are a posterior draw. Its guessers are simulated
    and refitted, but have no parameters or model to recover.
    """
    rng = np.random.default_rng(estimators[0].options.seed)
    has_trials = estimators[0].trials.scored_counts > 0
    scores: dict[tuple[str, str], list[Floats]] = {}
    tables = []
    jobs = product(range(len(estimators)), range(repeat_count))
    for model_index, repeat_index in track_progress(
        jobs, "Recovering", len(estimators) * repeat_count
    ):
        source = estimators[model_index]
        model = source.model
        replicator = build_replicator(source, method, payoffs, repeat_count)
        simulated = replicator.simulate_replicate(repeat_index, rng)
        trials = _replace_with_simulation(source.trials, simulated)
        true_values, is_guessing = _get_true_values(replicator, repeat_index)
        is_scored = has_trials & ~is_guessing
        refits = [estimator.with_trials(trials) for estimator in estimators]
        estimates = refits[model_index].get_estimates(method)
        keys = {"model": model.name, "repeat": repeat_index + 1, "subject": subject_labels}
        for index, name in enumerate(model.names):
            columns = _tabulate_parameter(true_values, estimates, index, units[model_index][index])
            tables.append(pd.DataFrame({**keys, "parameter": name, **columns})[is_scored])
        criteria = [compute_information_criteria(refit) for refit in refits]
        for criterion in ("aic", "bic"):
            values = np.column_stack([model_criteria[criterion] for model_criteria in criteria])
            scores.setdefault((criterion, model.name), []).append(values[is_scored])
    subjects = pd.concat(tables, ignore_index=True)
    confusion = _build_confusion_table(scores, [estimator.model.name for estimator in estimators])
    return RecoveryTables(
        confusion, _score_parameters(subjects), subjects, _correlate_errors(subjects)
    )
