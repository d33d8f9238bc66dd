"""Finding unused columns that could give the order of the trials."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from banditfit.data.keys import are_unique
from banditfit.data.lint.context import LintContext
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.names import split_words
from banditfit.data.trials import Floats

_CLOCK_WORDS = re.compile("onset|time(stamp)?|elapsed|clock|start(ed)?|date")
_DURATION_WORDS = re.compile("rt|response|reaction|decision|duration")
_MAX_COUNTER_STEP = 3  # the median step between a subject's sorted values


def _is_clock_name(name: str) -> bool:
    words = split_words(name)
    return any(map(_CLOCK_WORDS.fullmatch, words)) and not any(
        map(_DURATION_WORDS.fullmatch, words)
    )


def _is_counter(values: Floats, sequence: ChoiceSequence) -> bool:
    """Return whether `values` are nearly consecutive integers within each episode."""
    if (values % 1).any():
        return False
    order = np.lexsort((values, sequence.block))
    steps = np.diff(values[order])[np.diff(sequence.block[order]) == 0]
    return bool(len(steps) and np.median(steps) <= _MAX_COUNTER_STEP)


def list_counters(context: LintContext, sequence: ChoiceSequence) -> Iterator[tuple[str, Floats]]:
    """Yield the name of each unused counter or clock, and its values on the rows of `sequence`.

    Other measurements are ignored: sorting by one that reflects the choice would predict it.
    """
    table = context.parsed.table
    rows = context.parsed.choice_rows[sequence.rows]
    for index in context.parsed.unused_indices:
        column = table.cells.iloc[rows, index]
        if column.iloc[:2].astype(str).nunique() < 2:
            continue
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(
            float, na_value=np.nan
        )
        if not np.isfinite(values).all() or not are_unique(sequence.block, values):
            continue
        if _is_counter(values, sequence) or _is_clock_name(table.header[index]):
            yield table.header[index], values
