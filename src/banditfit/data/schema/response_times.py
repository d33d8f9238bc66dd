"""Response times: their unit, their validation, and the deadline."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.formula.extremes import is_missing_code
from banditfit.data.options import Reading
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import Floats, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

_UNITS_PER_SECOND = {"s": 1.0, "ms": 1000.0}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds"}
_MEDIAN_RANGE = (0.15, 15.0)  # seconds; a unit is inferred only if it puts the median in here
_MAX_MEDIAN_RATIO = 100  # between subjects; beyond it, their units differ
_MIN_CODE_GAP_RATIO = 2  # of a code such as 999, to the longest other time
_MIN_CODE_COUNT = 5
_MIN_CODE_COUNT_RATIO = 3  # of a code's count, to that of the most frequent other time


class ResponseTimes(NamedTuple):
    seconds: Floats  # NaN where there is no time to score
    is_excluded: BoolMask  # responses that `rt_range` leaves unscored
    summary_line: str


def _validate_common_unit(column: Column, times: Floats, subject: Integers) -> None:
    medians = pd.Series(times).groupby(subject).median().dropna()
    if medians.max() > _MAX_MEDIAN_RATIO * medians.min():
        problem = (
            f"belongs to a subject whose median time is {medians.max():g}, but another's is "
            f"{medians.min():g}. Convert all subjects to one unit."
        )
        row = int(np.argmax((subject == medians.idxmax()) & ~np.isnan(times)))
        raise InputError(column.format_cell_error(row, problem))


def _infer_unit(column: Column, times: Floats) -> str:
    median = np.nanmedian(times)
    for unit, factor in _UNITS_PER_SECOND.items():
        if _MEDIAN_RANGE[0] <= median / factor <= _MEDIAN_RANGE[1]:
            return unit
    raise InputError(
        f"Column '{column.name}' has a median of {median:g}, so its unit is unclear. Pass "
        f"{format_options(rt_unit='s')} or {format_options(rt_unit='ms')}; convert any other unit, "
        "and subtract the stimulus onset from clock times."
    )


def _find_missing_code(times: Floats) -> float | None:
    """Return a value such as 999 that is far above the other `times`, or far more frequent."""
    values, counts = np.unique(times[times > 0], return_counts=True)
    is_code = np.zeros(len(values), bool)
    is_code[values % 1 == 0] = [is_missing_code(value) for value in values[values % 1 == 0]]
    if is_code.all():
        return None
    is_far = values > _MIN_CODE_GAP_RATIO * values[~is_code].max()
    is_frequent = counts >= _MIN_CODE_COUNT + _MIN_CODE_COUNT_RATIO * counts[~is_code].max()
    codes = values[is_code & (is_far | is_frequent)]
    return float(codes[0]) if len(codes) else None


def _validate_times(
    column: Column, times: Floats, factor: float, is_timed: BoolMask, deadline: float | None
) -> None:
    """Raise one error that lists each kind of invalid time. `factor` is the units per second."""
    code = _find_missing_code(times)
    is_late = times / factor > (deadline or np.inf)
    masks = {
        "is on a trial with a choice, which needs a response time": is_timed & np.isnan(times),
        "is not a positive response time": times <= 0,
        "looks like a missing-value code": times == code,
        f"is past the deadline of {deadline} s": is_late & (times != code),
    }
    problems = [
        column.format_cell_error(int(mask.argmax()), f"{problem} ({mask.sum():,} in all).")
        for problem, mask in masks.items()
        if mask.any()
    ]
    if not problems:
        return
    valid_times = times[(times > 0) & (times != code)]
    limit = deadline or np.ceil(valid_times.max() / factor * 1000) / 1000
    advice = (
        f"To let those choices teach without being scored, pass "
        f"{format_options(rt_range=f'0,{limit:g}')}."
    )
    if code is not None and code / factor <= limit:
        advice = f"Blank each {code:g} that is a code. {advice}"
    if is_late.any():
        advice += f" If late responses counted, raise {format_option_name('deadline')}."
    raise InputError("\n".join([*problems, advice]))


def read_response_times(
    column: Column, is_timed: BoolMask, is_forced: BoolMask, subject: Integers, options: Reading
) -> ResponseTimes:
    """Convert `column` to seconds on the rows that `is_timed`. A forced choice needs no time."""
    times = np.full(len(is_timed), np.nan)
    times[is_timed] = cells.parse_numbers(column.select_rows(is_timed))
    times[is_forced & ~(times > 0)] = np.nan
    positive_times = np.where(times > 0, times, np.nan)
    if np.isnan(positive_times).all():
        raise InputError(f"Column '{column.name}' holds no positive response times.")
    _validate_common_unit(column, positive_times, subject)
    unit = options.rt_unit or _infer_unit(column, positive_times)
    seconds = times / _UNITS_PER_SECOND[unit]

    is_excluded = np.zeros(len(times), bool)
    if options.rt_range:
        low, high = options.rt_range
        is_excluded = is_timed & ~is_forced & ~((seconds > low) & (seconds <= high))
        if not np.any((seconds > low) & (seconds <= high)):
            raise InputError(
                f"No time in column '{column.name}' is within {format_option_name('rt_range')}, "
                "which is in seconds."
            )
    else:
        scored_times = np.where(is_forced, np.nan, times)
        factor = _UNITS_PER_SECOND[unit]
        _validate_times(column, scored_times, factor, is_timed & ~is_forced, options.deadline)
    seconds[is_excluded] = np.nan

    source = "as given" if options.rt_unit else "inferred from their size"
    line = (
        f"Response times: '{column.name}', in {_UNIT_NAMES[unit]} ({source}); "
        f"median {np.nanmedian(seconds):.3g} s"
    )
    if options.deadline:
        line += f"; deadline {options.deadline:g} s"
    if is_excluded.any():
        line += f"; outside the range, and so treated as forced: {is_excluded.sum():,}"
    return ResponseTimes(seconds, is_excluded, line)
