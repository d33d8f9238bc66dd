"""Blocks and contexts that have their own options, such as new pictures in each block."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.keys import combine_keys
from banditfit.data.trials import Integers

_MIN_TRIALS_PER_SET = 20  # for sets that differ only between subjects


class OptionSets(NamedTuple):
    set_index: Integers  # for each choice
    option_index: Integers  # for each choice, within its set
    sizes: Integers  # of each set
    is_shared: bool  # all subjects have the same sets


def _find_components(label: Integers, episode: Integers) -> Integers:
    """Return each label's connected component, where labels that share an episode are linked."""
    rows = np.unique(combine_keys(episode, label), return_index=True)[1]
    label = label[rows]
    episode = episode[rows]
    component = np.arange(label.max() + 1)
    while True:
        episode_minima = pd.Series(component[label]).groupby(episode).transform("min")
        merged = episode_minima.groupby(label).min().to_numpy()
        if np.array_equal(merged, component):
            return pd.factorize(component)[0]
        component = merged[merged]


def _build_sets(label: Integers, episode: Integers, is_shared: bool) -> OptionSets:
    component = _find_components(label, episode)
    option_index = pd.Series(component).groupby(component).cumcount().to_numpy()
    return OptionSets(component[label], option_index[label], np.bincount(component), is_shared)


def find_option_sets(label: Integers, subject: Integers, episode: Integers) -> OptionSets | None:
    """Return the sets of labels that never share an episode, or None if there is only one.

    The sets may be the same for all subjects, or be assigned separately to each.
    """
    if label.max() < 3:
        return None
    for is_shared in (True, False):
        sets = _build_sets(label if is_shared else combine_keys(subject, label), episode, is_shared)
        is_proper = sets.sizes >= 2
        if is_proper.sum() < 2 or sets.sizes.max() >= label.max():
            continue
        rows = np.unique(combine_keys(subject, sets.set_index), return_index=True)[1]
        set_counts = np.bincount(subject[rows], is_proper[sets.set_index[rows]])[np.unique(subject)]
        min_trial_count = np.bincount(sets.set_index)[is_proper].min()
        if (set_counts >= 2).mean() > 0.5 or (is_shared and min_trial_count >= _MIN_TRIALS_PER_SET):
            return sets
    return None
