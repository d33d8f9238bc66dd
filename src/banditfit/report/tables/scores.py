"""Display tables of the study's scores, whose columns are not known in advance."""

import math

import pandas as pd

from banditfit.report.precision import count_decimals, format_number

_MCSE_SUFFIX = "_mcse"


def _format_value(value: object, mcse: float = math.nan) -> object:
    """Round a float to the first significant digit of `mcse`, or else to four of its own."""
    if not isinstance(value, float) or math.isnan(value):
        return value
    if pd.notna(mcse) and 0 < mcse < math.inf:
        return format_number(value, count_decimals(mcse, significant_digits=1))
    if abs(value) >= 1000:
        return format_number(value, 0)
    return f"{value:z.4g}"


def format_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Format each float, by its Monte Carlo error if `scores` has `<name>_mcse`."""
    table = scores.copy()
    for name in scores:
        mcse_name = str(name).removesuffix(_MCSE_SUFFIX) + _MCSE_SUFFIX
        if mcse_name in scores:
            table[name] = list(map(_format_value, scores[name], scores[mcse_name], strict=True))
        else:
            table[name] = scores[name].map(_format_value)
    return table
