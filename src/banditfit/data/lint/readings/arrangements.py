"""Alternative readings of when each trial happened, and of where each option was."""

from collections.abc import Iterator

import numpy as np

from banditfit.data.lint.context import LintContext
from banditfit.data.lint.counters import list_counters
from banditfit.data.lint.findings import Remedy
from banditfit.data.lint.offers import SideMapping, can_have_offers, list_stimulus_pairs
from banditfit.data.lint.readings.alternative import Alternative
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.messages import quote_names
from banditfit.data.trials import Floats, Integers


def _reorder_trials(sequence: ChoiceSequence, clock: Floats | Integers) -> ChoiceSequence | None:
    """Return `sequence` sorted by `clock` within each block, or None if it already is."""
    by_block = np.lexsort((sequence.block, sequence.subject))
    by_clock = np.lexsort((clock, sequence.block, sequence.subject))
    return None if np.array_equal(by_block, by_clock) else sequence.select_rows(by_clock)


def propose_orders(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    if context.options.trial is not None:
        return
    column = context.parsed.columns.get("trial")
    keep = Remedy("the rows are in time order", {"trial": "none"})
    if column is not None:
        row_order = keep
        keep = Remedy(f"'{column.name}' gives the order", {"trial": column.name})
        if reordered := _reorder_trials(sequence, context.parsed.choice_rows[sequence.rows]):
            hypothesis = f"the trials are in the order of the rows, not of '{column.name}'"
            yield Alternative(reordered, hypothesis, [row_order, keep])
    for name, clock in list_counters(context, sequence):
        if reordered := _reorder_trials(sequence, clock):
            remedy = Remedy(f"'{name}' gives the order", {"trial": name})
            yield Alternative(reordered, f"the trials are in the order of '{name}'", [remedy, keep])


def propose_side_mappings(context: LintContext, sequence: ChoiceSequence) -> Iterator[Alternative]:
    arms = context.parsed.choices.arms
    if len(arms) != 2 or not can_have_offers(context) or context.needs.go or context.options.go:
        return
    for columns in list_stimulus_pairs(context):
        names = quote_names(column.name for column in columns)
        mappings = [SideMapping(tuple(labels), columns) for labels in (arms, arms[::-1])]
        readings = [mapping.relabel_choices(sequence, arms) for mapping in mappings]
        # With only two stimuli the two orientations fit equally, and the first is kept.
        index = int(readings[1].win_stay_score > readings[0].win_stay_score + 1e-6)
        hypothesis = f"each choice is a position, and {names} hold the options"
        yield Alternative(readings[index], hypothesis, mappings[index].list_remedies())
