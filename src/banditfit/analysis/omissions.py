"""Marking the results that are computed without the formula: only a hierarchical fit has it."""

from collections.abc import Mapping

import pandas as pd

from banditfit.data.trials import Trials

OMISSION_COLUMN = "formula_omitted_from"


def list_omissions(trials: Trials, uses_formula: Mapping[str, bool]) -> list[str]:
    """Return the keys of `uses_formula` that are false, or none if the formula has no terms."""
    if not (trials.predictors and any(trials.predictors.terms.values())):
        return []
    return [name for name, is_used in uses_formula.items() if not is_used]


def mark_omissions(table: pd.DataFrame, omissions: list[str]) -> pd.DataFrame:
    """Add a column that names `omissions`, so that the caveat stays with the numbers."""
    return table.assign(**{OMISSION_COLUMN: ", ".join(omissions)}) if omissions else table
