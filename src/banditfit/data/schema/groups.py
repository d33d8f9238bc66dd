"""Each subject's group."""

from typing import NamedTuple

import numpy as np

from banditfit.data import cells
from banditfit.data.table import Column
from banditfit.data.trials import Integers
from banditfit.support.errors import InputError


class SubjectGroups(NamedTuple):
    column: Column
    labels: list[str]  # one for each subject


def read_groups(column: Column, subject: Integers, ids: list[str]) -> SubjectGroups:
    codes, names = cells.encode_labels(column)
    subject_codes = codes[np.unique(subject, return_index=True)[1]]
    is_different = codes != subject_codes[subject]
    if is_different.any():
        row = int(is_different.argmax())
        problem = f"is a second group for subject '{ids[subject[row]]}'; each subject needs one."
        raise InputError(column.format_cell_error(row, problem))
    if len(names) < 2:
        raise InputError(
            f"Column '{column.name}' has only one group, so there is nothing to compare."
        )
    return SubjectGroups(column, [names[code] for code in subject_codes])
