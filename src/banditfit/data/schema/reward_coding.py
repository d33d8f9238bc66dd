"""Recovering each trial's outcome from a running total, or from the next trial's row.

All arrays are in time order. `session` and `block` are unique across subjects.
"""

import numpy as np
import pandas as pd

from banditfit.data.table import BoolMask
from banditfit.data.trials import Floats, Integers


def flag_starts(label: Integers) -> BoolMask:
    """Return a mask of the first row of each run of one `label`."""
    return np.diff(label, prepend=-1) != 0


def compute_increments(total: Floats, session: Integers, block: Integers) -> Floats:
    """Return the change of the running `total` on each trial.

    On a block's first trial, the total may continue from the previous block or restart from 0. If
    neither gives changes within the range of the other trials', the outcome is unknown.
    """
    increments = np.full(len(total), np.nan)
    rows = np.flatnonzero(~np.isnan(total))
    values = total[rows]
    steps = np.round(np.diff(values, prepend=np.nan), 9)
    is_session_start = flag_starts(session[rows])
    is_block_start = flag_starts(block[rows]) & ~is_session_start
    inner_steps = steps[~is_session_start & ~is_block_start]
    if not len(inner_steps):
        return increments

    def is_plausible(candidates: Floats) -> bool:
        return bool(np.all((candidates >= inner_steps.min()) & (candidates <= inner_steps.max())))

    steps[is_session_start] = np.nan
    for is_start in (is_session_start, is_block_start):
        if not is_plausible(steps[is_start]):
            steps[is_start] = values[is_start] if is_plausible(values[is_start]) else np.nan
    increments[rows] = steps
    return increments


def shift_to_previous_trial(reward: Floats, session: Integers) -> Floats:
    """Return the next row's `reward`. A session's last trial has no outcome."""
    return pd.Series(reward).groupby(session).shift(-1).to_numpy()
