"""The effect of bounds on the error, under other analyses and for richer models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.models.catalog import apply_shared_settings, load_model
from banditfit.study.cell import FACTORS
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.paper.design_matrix import (
    build_design_matrix,
    compute_log_error,
    get_true_and_estimated,
    list_parameter_names,
)
from banditfit.study.scores import TIE_DECIMALS, summarise_mean
from banditfit.study.simulation import Ranges

_Z_975 = 1.959963984540054


def estimate_bound_effect(
    fits: pd.DataFrame, response: Floats, error_model: str = "fixed"
) -> dict[str, float]:
    """Return the weight of `bound` and its 95% interval, in closed form under N(0, 1) priors.

    `error_model` describes the residuals: an sd `fixed` at 1, or `estimated`; a random `intercept`
    for each subject; or `clustered`, with any correlation among a subject's four rows.
    """
    terms = build_design_matrix(fits)
    design = terms.to_numpy()
    index = terms.columns.get_loc("bound")
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    weights = covariance @ design.T @ response
    residuals = pd.Series(response - design @ weights)
    subject = fits.groupby([*FACTORS, "subject"]).ngroup().to_numpy()
    # The design is balanced, so a within-subject contrast has only the within-subject variance.
    within_variance = residuals.groupby(subject).var().mean()
    variances = {"fixed": 1.0, "estimated": residuals.var(), "intercept": within_variance}
    clustered_sd = np.linalg.norm(np.bincount(subject, design @ covariance[index] * residuals))
    if error_model == "clustered":
        sd = clustered_sd
    else:
        sd = np.sqrt(variances[error_model] * covariance[index, index])
    return {
        "bound": weights[index],
        "low": weights[index] - _Z_975 * sd,
        "high": weights[index] + _Z_975 * sd,
        "bound_mcse": clustered_sd,
    }


def tabulate_robustness(
    estimates_path: FilePath, as_written_paths: Sequence[FilePath], model: str, bounds: Ranges
) -> pd.DataFrame:
    """Return the effect of bounds under each alternative to the paper's analysis."""
    fits = pd.read_csv(estimates_path)
    true, estimated = get_true_and_estimated(fits)
    agent = apply_shared_settings(load_model(model), {}, bounds)
    estimated_ranks, true_ranks = (
        pd.DataFrame(values).round(TIE_DECIMALS).rank(pct=True).to_numpy()
        for values in (estimated, true)
    )
    error_definitions = {
        "errors ÷ the true values' sd": (estimated - true) / true.std(axis=0),
        "errors ÷ the bound range": (estimated - true) / np.ptp(agent.bounds, axis=0),
        "errors in rank": estimated_ranks - true_ranks,
        "unscaled errors": estimated - true,
    }
    log_error = compute_log_error(fits)
    analyses = {"as in Table 3": estimate_bound_effect(fits, log_error)}
    for label, errors in error_definitions.items():
        # Ranks can coincide exactly; a minimum of half a rank keeps the log finite.
        distances = np.linalg.norm(errors, axis=1).clip(0.5 / len(fits))
        analyses[label] = estimate_bound_effect(fits, np.log(distances))
    as_written = concatenate_tables(as_written_paths)
    analyses["the text's settings"] = estimate_bound_effect(
        as_written, compute_log_error(as_written)
    )
    error_models = {
        "residual sd estimated": "estimated",
        "sd estimated, an intercept for each subject": "intercept",
        "sd estimated, any correlation within a subject": "clustered",
    }
    for label, error_model in error_models.items():
        analyses[label] = estimate_bound_effect(fits, log_error, error_model)
    return pd.DataFrame({"analysis": label} | effect for label, effect in analyses.items())


def _compare_constraints(fits: pd.DataFrame) -> dict[str, Any]:
    scores: dict[str, Any] = {"parameters": len(list_parameter_names(fits))}
    for constraint, rows in fits.groupby("constraint"):
        stuck_by_subject = rows.groupby([*FACTORS, "subject"])["stuck"].mean()
        scores |= summarise_mean(f"stuck_{constraint}", stuck_by_subject)
    return scores | estimate_bound_effect(fits, compute_log_error(fits), "clustered")


def tabulate_richer_models(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the effect of bounds by model and trials. Each file's directory names its model."""
    paths_by_model: dict[str, list[FilePath]] = {}
    for path in paths:
        paths_by_model.setdefault(Path(path).parent.name, []).append(path)
    return pd.concat(
        summarise_groups(
            concatenate_tables(model_paths).assign(model=model),
            ["model", "trials"],
            _compare_constraints,
        )
        for model, model_paths in paths_by_model.items()
    )
