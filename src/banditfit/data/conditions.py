"""Parsing the conditions of `--where`. They compare cells; no code is evaluated."""

import glob
import operator
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from banditfit.data.cells import parse_number
from banditfit.data.names import normalise_name
from banditfit.data.table import BoolMask
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

INEQUALITIES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column_name: str
    operator: str
    values: list[str]


def parse_conditions(text: str | None) -> list[Condition]:
    conditions = []
    for part in filter(None, map(str.strip, (text or "").split(";"))):
        prefix = f"In {format_option_name('where')}, '{part}' must"
        if not (match := re.fullmatch(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", part)):
            raise InputError(f"{prefix} look like phase=test or block!=0.")
        values = [value.strip().strip("'\"") for value in match[3].split(",")]
        if match[2] in INEQUALITIES and (len(values) > 1 or parse_number(values[0]) is None):
            raise InputError(f"{prefix} compare with one number.")
        conditions.append(Condition(match[1].strip(), match[2], values))
    return conditions


def is_filtered(text: str | None, column_name: str) -> bool:
    """Return whether a condition in `text` tests the column `column_name`."""
    names = {normalise_name(condition.column_name) for condition in parse_conditions(text)}
    return normalise_name(column_name) in names


def match_value(labels: Sequence[str] | np.ndarray, value: str) -> BoolMask:
    """Return a mask of the `labels` that equal `value`. If none does, * in it matches any text."""
    mask = np.array([label == value for label in labels], bool)
    if mask.any() or "*" not in value:
        return mask
    pattern = "*".join(map(glob.escape, value.split("*")))
    return np.array([fnmatchcase(label, pattern) for label in labels], bool)
