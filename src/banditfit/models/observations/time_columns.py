"""Validating a table's response times, and adding the columns that `TimedChoice` reads."""

from dataclasses import replace

import numpy as np

from banditfit.data.trials import MISSED, Integers, Trials
from banditfit.support.errors import InputError

OPTION_COLUMN = "options on offer"
OUTLIER_LIMIT_COLUMN = "outlier time limit"
# A fifth of outliers miss the deadline. If none could, one lapse of attention in a fast subject
# would have to be explained by the decision process.
_OUTLIER_LIMIT_PER_DEADLINE = 1.25


def find_timeouts(trials: Trials) -> np.ndarray:
    """Return a mask of the missed trials that had a deadline and a free choice."""
    has_deadline = np.isfinite(trials.columns.get("deadline", np.nan))
    return (trials.choice == MISSED) & has_deadline & ~trials.columns.get("forced", np.False_)


def reject_rows(trials: Trials, mask: np.ndarray, problem: str) -> None:
    """Raise `InputError` at the first row in `mask`. `problem` completes "the trial ..."."""
    if mask.any():
        row = mask.argmax()
        raise InputError(
            f"Trial {trials.compute_positions()[row] + 1} of subject "
            f"'{trials.ids[trials.subject[row]]}' {problem}"
        )


def count_options(trials: Trials) -> Integers:
    """Return each row's number of options on offer."""
    offered = trials.columns.get("offered")
    return np.full(len(trials.choice), trials.arms) if offered is None else offered.sum(axis=1)


def _validate_times(trials: Trials) -> None:
    rt = trials.columns["rt"]
    is_valid = np.isfinite(rt) & (rt > 0)
    reject_rows(trials, trials.is_scored & ~is_valid, "has a choice, but no positive 'rt'.")
    is_late = rt > trials.columns.get("deadline", np.inf)
    reject_rows(trials, trials.is_scored & is_late, "has a response after the deadline.")


def _validate_offers(trials: Trials, max_count: int) -> None:
    counts = count_options(trials)
    reject_rows(
        trials,
        find_timeouts(trials) & ((counts < 2) | (counts > max_count)),
        "was missed, and does not list its options, which are needed to score it against the "
        "deadline.",
    )
    reject_rows(
        trials,
        trials.is_scored & (counts < 2),
        "has one option on offer, but a response time needs two or more; mark it with --forced.",
    )


def _list_options(offered: np.ndarray, option_count: int) -> Integers:
    """Return the (rows, `option_count`) arms on offer, padded with `MISSED`."""
    arms = np.argsort(~offered, axis=1, kind="stable")[:, :option_count]
    return np.where(np.take_along_axis(offered, arms, axis=1), arms, MISSED)


def add_time_columns(trials: Trials) -> Trials:
    """Validate `trials`, and add the options on offer, the outliers' limit and any deadline."""
    rt = trials.columns["rt"]
    # Trials that cross-validation holds out keep their times, so every fold has the same columns.
    has_response = ((trials.choice != MISSED) | np.isfinite(rt)) & ~trials.columns.get(
        "forced", np.False_
    )
    max_count = int(count_options(trials)[has_response].max(initial=2))
    _validate_times(trials)
    _validate_offers(trials, max_count)
    columns = dict(trials.columns)
    if "offered" in columns:
        columns[OPTION_COLUMN] = _list_options(columns["offered"], max_count)
    if "deadline" in columns:
        columns["deadline"] = columns["deadline"].copy()  # the rules see only new columns
        limit = np.nan_to_num(_OUTLIER_LIMIT_PER_DEADLINE * columns["deadline"], nan=1.0)
    else:
        limit = np.full(len(rt), np.nanmax(rt[has_response], initial=1e-3))
    return replace(trials, columns=columns | {OUTLIER_LIMIT_COLUMN: limit})
