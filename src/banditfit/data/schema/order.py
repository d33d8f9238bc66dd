"""The order in which each subject's trials happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from banditfit.data.keys import are_unique, combine_keys
from banditfit.data.table import BoolMask
from banditfit.data.trials import Floats, Integers


def _compute_group_minima(values: Integers | Floats, keys: Sequence[Integers]) -> Floats:
    return pd.Series(values).groupby(combine_keys(*keys)).transform("min").to_numpy(float)


def _flag_sorted_subjects(number: Floats, keys: Sequence[Integers]) -> BoolMask:
    """Flag the rows of subjects whose trial numbers never decrease within an episode."""
    is_decrease = pd.Series(number).groupby(combine_keys(*keys)).diff().to_numpy() < 0
    return np.bincount(keys[0], is_decrease)[keys[0]] == 0


def sort_trials(keys: Sequence[Integers], number: Floats, has_numbered_sessions: bool) -> Integers:
    """Return the rows by subject and time. `keys` are the subject, session, block and context.

    Trial numbers decide wherever they are unique. Where they restart, the order of the rows
    decides, unless the rows were shuffled, in which case the labels do.
    """
    subject, session, block, context = keys
    position = np.arange(len(subject), dtype=float)
    is_sorted = _flag_sorted_subjects(number, keys)

    def rank_labels(parents: Sequence[Integers], label: Integers) -> Floats:
        if are_unique(*parents, number):
            return _compute_group_minima(number, [*parents, label])
        return np.where(is_sorted, _compute_group_minima(position, [*parents, label]), label)

    session_rank = session if has_numbered_sessions else rank_labels([subject], session)
    block_rank = rank_labels([subject, session], block)
    trial_rank = number
    if not are_unique(subject, session, block, number):
        trial_rank = np.where(is_sorted, position, number)
    return np.lexsort((context, trial_rank, block_rank, session_rank, subject))


def number_runs(subject: Integers, label: Integers) -> Integers:
    """Return the index of each run of one `label` within its `subject`, which must be sorted."""
    change_counts = np.cumsum(np.diff(label, prepend=label[0]) != 0)
    return change_counts - change_counts[np.searchsorted(subject, subject)]
