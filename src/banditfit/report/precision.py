"""Formatting numbers with no more digits than their uncertainty supports.

The width of a 95% interval is shown to two significant digits. The last digit is then 0.04 to 0.4
posterior sds, and the Monte Carlo error at the minimum ESS of 400 is 0.05 sds for a mean and 0.13
for an interval's limit.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

# Equal to the limit in `bayes_factors`, which cannot be imported here because it imports JAX.
MAX_BAYES_FACTOR = 1000.0
_MIN_BAYES_FACTOR = 0.001
_DEFAULT_DECIMALS = 2


def count_decimals(scale: float, significant_digits: int = 2) -> int:
    """Return the decimal places that show `scale` to `significant_digits`, and at least 0."""
    if not 0 < scale < math.inf:
        return _DEFAULT_DECIMALS
    exponent = int(f"{scale:.{significant_digits - 1}e}".partition("e")[2])  # after rounding
    return max(significant_digits - 1 - exponent, 0)


def count_shared_decimals(widths: ArrayLike) -> int:
    """Return the decimal places for a column of estimates whose intervals have `widths`.

    The lower quartile sets them, so that unidentified subjects do not coarsen the other rows.
    """
    widths = np.asarray(widths, float)
    widths = widths[np.isfinite(widths) & (widths > 0)]
    if not len(widths):
        return _DEFAULT_DECIMALS
    return count_decimals(float(np.quantile(widths, 0.25)))


def format_number(value: float, decimals: int) -> str:
    """Return `value` in fixed-point notation, or '' for NaN."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:z.{decimals}f}"


def format_interval(low: float, high: float, decimals: int) -> str:
    """Return '[low, high]', or '' if either limit is NaN."""
    if math.isnan(low) or math.isnan(high):
        return ""
    return f"[{format_number(low, decimals)}, {format_number(high, decimals)}]"


def format_estimate(value: float, low: float, high: float, decimals: int) -> str:
    """Return 'value [low, high]'. A line can break only before the interval."""
    interval = format_interval(low, high, decimals).replace(" ", "\N{NO-BREAK SPACE}")
    return f"{format_number(value, decimals)} {interval}".strip()


def format_probability(probability: float) -> str:
    """Return two decimal places, but never 0 or 1, which a finite sample cannot establish."""
    if probability < 0.01:
        return "<0.01"
    if probability > 0.99:
        return ">0.99"
    return format_number(probability, 2)


def format_bayes_factor(bayes_factor: float) -> str:
    """Return two significant digits, or an inequality where the estimate is an extrapolation."""
    if bayes_factor >= MAX_BAYES_FACTOR:
        return f">{MAX_BAYES_FACTOR:g}"
    if bayes_factor < _MIN_BAYES_FACTOR:
        return f"<{_MIN_BAYES_FACTOR:g}"
    return format_number(float(f"{bayes_factor:.2g}"), count_decimals(bayes_factor))
