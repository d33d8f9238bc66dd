"""Finding the tables among the nested variables of a MATLAB or R file.

A node is a data frame, a NumPy array, a dict (a struct or a named list), a list, or a scalar.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from banditfit.data.io import limits
from banditfit.data.io.sheet import Sheet, convert_frame, convert_rows
from banditfit.data.names import find_columns
from banditfit.data.roles import RoleMatcher
from banditfit.support.errors import InputError

# A scalar with another role's name is a loop variable or a setting, and not a column.
_SCALAR_ROLES = {"subject", "session", "block", "context", "group"}


def _collect_scalars(fields: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Return the scalars in `fields`, and as `outer.inner` those of structs of scalars."""
    scalars: dict[str, object] = {}
    for name, value in fields.items():
        if is_scalar(value):
            scalars[prefix + name] = value
        elif isinstance(value, dict) and all(map(is_scalar, value.values())):
            scalars |= _collect_scalars(value, f"{prefix}{name}.")
    return scalars


def _stack_arrays(arrays: Mapping[str, np.ndarray], matcher: RoleMatcher) -> pd.DataFrame:
    """Return the `arrays` that are as long as the choices. A matrix gives numbered columns."""
    choice_name = next(name for name in arrays if "choice" in matcher.find_roles([name]))
    row_count = len(arrays[choice_name])
    columns = {}
    for name, array in arrays.items():
        if len(array) == row_count and array.ndim == 1:
            columns[name] = array
        elif len(array) == row_count and array.ndim == 2:
            columns |= {f"{name}_{number}": x for number, x in enumerate(array.T, 1)}
        elif matcher.find_roles([name]):
            raise InputError(
                f"'{name}' has the shape {array.shape}, but '{choice_name}' has "
                f"{arrays[choice_name].shape}"
            )
    return pd.DataFrame(columns)


def _build_sheet(frame: pd.DataFrame, name: str, constants: Mapping[str, object]) -> Sheet:
    header = [str(column_name) for column_name in frame]
    columns = {key: value for key, value in constants.items() if not find_columns(header, key)}
    if columns:
        frame = pd.concat([frame, pd.DataFrame(columns, frame.index)], axis=1)
    return convert_frame(frame, name)


def _is_trial_record(node: object, matcher: RoleMatcher) -> bool:
    if not isinstance(node, dict):
        return False
    names = [name for name, value in node.items() if is_scalar(value)]
    return matcher.has_trial_columns(names)


def find_sheets(
    node: object, matcher: RoleMatcher, name: str = "", constants: Mapping[str, object] = {}
) -> Iterator[Sheet]:
    """Yield the tables in `node`. Each inherits the scalars of its parents, such as an ID."""
    if isinstance(node, pd.DataFrame):
        yield _build_sheet(node, name, constants)
    elif isinstance(node, np.ndarray) and node.ndim == 2 and node.size <= limits.MAX_ROWS:
        yield from convert_rows(node.tolist(), matcher, name)
    elif isinstance(node, list):
        records = [item for item in node if item is not None]
        if records and all(_is_trial_record(item, matcher) for item in records):
            yield _build_sheet(pd.DataFrame(map(_collect_scalars, records)), name, constants)
            return
        for number, item in enumerate(node, 1):
            yield from find_sheets(item, matcher, f"{name}_{number}", constants)
    elif isinstance(node, dict):
        scalars = _collect_scalars(node)
        constants = dict(constants) | {
            key: value
            for key, value in scalars.items()
            if matcher.find_roles([key]) <= _SCALAR_ROLES
        }
        arrays = {key: value for key, value in node.items() if isinstance(value, np.ndarray)}
        has_trials = matcher.has_trial_columns(arrays)
        if has_trials:
            yield _build_sheet(_stack_arrays(arrays, matcher), name, constants)
        for key, child in node.items():
            if not (has_trials and key in arrays):
                yield from find_sheets(child, matcher, f"{name}_{key}".lstrip("_"), constants)
