"""Matching column names without regard to case, spaces or punctuation."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from banditfit.support.errors import InputError, format_suggestion


@lru_cache(4096)
def normalise_name(name: str) -> str:
    """Return `name` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def split_words(name: str) -> frozenset[str]:
    """Return the words of `name`: stim and left for `stimLeft`, `stim_left` and `Stim.Left`."""
    return frozenset(map(str.casefold, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)))


def find_columns(header: Sequence[str], name: str) -> list[int]:
    """Return the indices of the columns called `name`, or else of those that normalise to it."""
    indices = [index for index, cell in enumerate(header) if cell and cell == name.strip()]
    key = normalise_name(name)
    if indices or not key:
        return indices
    return [index for index, cell in enumerate(header) if normalise_name(cell) == key]


def locate_column(header: Sequence[str], name: str, purpose: str) -> int:
    """Return the index of the one column called `name`. `purpose` is for the error message."""
    indices = find_columns(header, name)
    if not indices:
        advice = format_suggestion(name, filter(None, header))
        raise InputError(f"There is no column '{name}' for {purpose}; {advice}")
    if len(indices) > 1:
        raise InputError(f"Columns {indices[0] + 1} and {indices[1] + 1} are both named '{name}'.")
    return indices[0]
