"""Which rows have a choice, and the choices of a go/no-go task."""

import numpy as np

from banditfit.data import cells
from banditfit.data.messages import format_list
from banditfit.data.names import normalise_name
from banditfit.data.options import Reading
from banditfit.data.schema.arms import Choices
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import MISSED
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name


def flag_choices(
    column: Column, outcome_column: Column, options: Reading, is_go_task: bool
) -> tuple[BoolMask, list[str]]:
    """Return a mask of the rows with a choice, and a note of the words read as missed trials."""
    labels = cells.normalise_labels(column)
    missing = [cells.normalise_label(code) for code in options.missing]
    arms = map(cells.normalise_label, options.arms) if isinstance(options.arms, list) else ()
    declared = {*arms, *missing}
    words = [label for label in labels if cells.is_no_response(label) and label not in declared]
    has_choice = ~np.isin(labels, ["", *words, *missing])[column.codes]
    if not has_choice.any():
        raise InputError(f"Column '{column.name}' holds no choices.")
    if is_go_task and len(set(labels[np.unique(column.codes[has_choice])])) == 1:
        # With only one response, an outcome without a response is the other choice.
        is_withheld = ~np.isin(labels, missing)[column.codes] & ~cells.flag_blanks(outcome_column)
        return has_choice | is_withheld, []
    note = f"Taken for missed trials, not for an arm: {format_list(list(map(repr, words)))}"
    return has_choice, [note] if words else []


def _infer_go_label(labels: set[str]) -> str:
    if {normalise_name(label) for label in labels} <= {"go", "nogo", "1", "0"}:
        labels = labels & {"go", "1"} or labels
    return min(labels) if len(labels) == 1 else ""


def read_go_choices(column: Column, has_choice: BoolMask, go_label: str | None) -> Choices:
    """Return the choices of a go/no-go task, in which arm 0 is to respond."""
    labels = cells.normalise_labels(column)
    chosen = {x for x in labels[np.unique(column.codes[has_choice])] if not cells.is_no_response(x)}
    chosen.discard("")
    go_label = cells.normalise_label(go_label) if go_label else _infer_go_label(chosen)
    if go_label not in chosen:
        raise InputError(
            f"Column '{column.name}' holds {format_list(cells.sort_naturally(chosen))}; name the "
            f"one that means a response with {format_option_name('go')}."
        )
    other_labels = cells.sort_naturally(chosen - {go_label})
    if len(other_labels) > 1:
        raise InputError(
            f"Column '{column.name}' holds {format_list(other_labels)} besides '{go_label}', but "
            f"only one can mean no response. Declare the rest with {format_option_name('missing')}."
        )
    choice = np.where(has_choice, (labels != go_label)[column.codes], MISSED)
    return Choices(choice, [go_label, *(other_labels or ["nogo"])])
