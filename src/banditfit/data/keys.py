"""Combining columns of integer or float keys into one code for each row."""

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Integers


def _compute_ranks(key: Integers | Floats) -> Integers:
    if key.dtype.kind == "i" and key.min() >= 0 and key.max() < 4 * len(key):
        integers = np.asarray(key, np.int64)  # counting is far faster than hashing
        return (np.cumsum(np.bincount(integers).clip(max=1)) - 1)[integers]
    return pd.factorize(key, sort=True)[0]


def combine_keys(*keys: Integers | Floats) -> Integers:
    """Return a code for each combination of `keys`, counted from 0 in their sorted order."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        if key.min() != key.max():
            ranks = _compute_ranks(key)
            codes = _compute_ranks(codes * (ranks.max() + 1) + ranks)
    return codes


def count_combinations(*keys: Integers | Floats) -> int:
    """Return the number of distinct combinations of `keys`."""
    return int(combine_keys(*keys).max()) + 1


def are_unique(*keys: Integers | Floats) -> bool:
    """Return whether no two rows share all of `keys`."""
    return count_combinations(*keys) == len(keys[0])


def is_function_of(values: Integers | Floats, key: Integers) -> bool:
    """Return whether `values` are constant within each level of `key`."""
    return count_combinations(key, values) == count_combinations(key)
