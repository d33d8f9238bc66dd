"""The tables of the study of tasks. Unconverged fits are counted, and included."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from banditfit.inference.options import DEFAULT_METHOD
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.scores import summarise_mean

# Lower limits of the rank correlation with the truth, whose square approximates the reliability.
_GRADE_THRESHOLDS = {"poorly": -np.inf, "roughly": 0.5, "well": 0.8}


def _compare_mle_with_map(fits: pd.DataFrame) -> dict[str, object]:
    true_sd = fits.groupby("parameter")["true"].transform("std")
    fits = fits.assign(squared_error=((fits["estimate"] - fits["true"]) / true_sd) ** 2)
    subjects = fits.groupby(["method", "sample", "subject"]).agg(
        {"squared_error": "sum", "stuck": "any"}
    )
    log_error = np.log(subjects["squared_error"]) / 2
    scores = (
        summarise_mean("stuck_mle", subjects["stuck"]["mle"])
        | summarise_mean("stuck_map", subjects["stuck"]["map"])
        | summarise_mean("bound", log_error["mle"] - log_error["map"])
    )
    return {**scores, "holds": scores["bound"] > 2 * scores["bound_mcse"]}


def tabulate_bound_effects(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return `bound`, the log error of `mle` minus that of `map`, by task and trial count."""
    keys = ["task", "model", "trials"]
    return summarise_groups(concatenate_tables(paths), keys, _compare_mle_with_map)


def grade_parameters(recovery_path: FilePath) -> pd.DataFrame:
    """Return a grade of the default method's rank correlation for each task and parameter."""
    table = pd.read_csv(recovery_path)
    table = table[table["method"] == DEFAULT_METHOD]
    edges = [*_GRADE_THRESHOLDS.values(), np.inf]
    grades = pd.cut(table["spearman"], edges, right=False, labels=[*_GRADE_THRESHOLDS])
    keys = ["task", "parameter", "trials"]
    scores = ["spearman", "spearman_mcse", "coverage", "coverage_mcse", "unconverged_samples"]
    return table[[*keys, *scores]].assign(measured=grades).sort_values(keys)
