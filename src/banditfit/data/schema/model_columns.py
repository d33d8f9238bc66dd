"""The columns that a model needs, other than those with a role."""

from collections.abc import Mapping, Sequence

import numpy as np

from banditfit.data import cells
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns, locate_column
from banditfit.data.roles import ROLES
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import MISSED, Integers, Needs
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options


def locate_model_columns(
    header: Sequence[str], needs: Needs, renamed: Mapping[str, str]
) -> dict[str, int]:
    """Return the index of each column in `needs`. `renamed` has the table's names for some."""
    names = [name for name in (*needs.numbers, *needs.labels) if name not in (*ROLES, "deadline")]
    option = format_option_name("columns")
    indices = {name: locate_column(header, alias, option) for name, alias in renamed.items()}
    for name in names:
        if name in indices:
            continue
        if find_columns(header, name):
            indices[name] = locate_column(header, name, "the model")
        elif name not in needs.optional:
            raise InputError(
                f"The model needs a column '{name}', and there is none among "
                f"{format_list([x for x in header if x], 60)}; name it with "
                f"{format_options(columns=f'{name}=COLUMN')}."
            )
    return {name: indices[name] for name in names if name in indices}


def _encode_model_labels(
    column: Column, has_choice: BoolMask, is_choice: bool, missing: Sequence[str]
) -> Integers:
    """A missed trial's cell, such as a code for no state, is not a label."""
    labels = cells.normalise_labels(column)
    blank_labels = [""]
    if is_choice:
        blank_labels += map(cells.normalise_label, missing)
        blank_labels += filter(cells.is_no_response, labels)
    has_label = has_choice & ~np.isin(labels, blank_labels)[column.codes]
    codes = np.full(len(has_choice), MISSED)
    if has_label.any():
        codes[has_label] = cells.encode_labels(column.select_rows(has_label))[0]
    return codes


def read_model_columns(
    columns: Mapping[str, Column], needs: Needs, has_choice: BoolMask, missing: Sequence[str]
) -> dict[str, np.ndarray]:
    return {
        name: cells.parse_numbers(column)
        if name in needs.numbers
        else _encode_model_labels(column, has_choice, name.startswith("choice"), missing)
        for name, column in columns.items()
    }
