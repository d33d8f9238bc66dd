"""Adding the guessing class to the table of subjects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.inference.estimates import MAX_GUESSING_PROBABILITY
from banditfit.models.population import GUESSING


def _is_estimate_column(column: str, parameter_names: Sequence[str]) -> bool:
    """Return whether `column` has a parameter, its uncertainty or its value in a condition."""
    stem, _, suffix = column.rpartition("_")
    if suffix in ("sd", "low", "high") and stem in parameter_names:
        return True
    return column.partition("[")[0] in parameter_names


def mark_guessers(
    subjects: pd.DataFrame, probability: Floats, pooled_names: Sequence[str]
) -> pd.DataFrame:
    """Return `subjects` with `guessing_probability`, and with the guessers flagged.

    Their estimates of `pooled_names` become NaN, because those are only the population's values.
    """
    probability = np.where(subjects["trials"] > 0, probability, np.nan)
    is_guessing = probability > MAX_GUESSING_PROBABILITY
    table = subjects.assign(guessing_probability=probability)
    if pooled_names:
        columns = [name for name in table if _is_estimate_column(name, pooled_names)]
        table.loc[is_guessing, [*columns, "log_likelihood"]] = np.nan
    flags = table.loc[is_guessing, "flag"]
    table.loc[is_guessing, "flag"] = (f"{GUESSING}; " + flags).str.removesuffix("; ")
    return table
