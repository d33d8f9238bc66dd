"""Validating user-supplied parameter values, and aligning them with the subjects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from banditfit.data.table import format_cell
from banditfit.data.trials import Floats
from banditfit.models.agent import Agent
from banditfit.support.errors import InputError

type ParameterValues = Mapping[str, ArrayLike]


def stack_parameters(model: Agent, parameters: ParameterValues) -> Floats:
    """Validate `parameters`, and return them as a (subjects, parameters) array."""
    for name in parameters:
        model.get_parameter(name)
    for parameter in model.parameters:
        low, high = parameter.support
        values = np.asarray(parameters.get(parameter.name, np.nan), float)
        if not ((values >= low) & (values <= high)).all():
            raise InputError(f"{parameter.name} needs values within [{low}, {high}].")
    columns = np.broadcast_arrays(*(parameters[name] for name in model.names))
    return np.column_stack(columns).astype(float)


def _align_series(name: str, values: pd.Series, subject_labels: pd.Index) -> ArrayLike:
    """Return `values`, those of the parameter `name`, in the order of `subject_labels`."""
    keys = pd.Index(map(format_cell, values.index))
    subject_keys = pd.Index(map(format_cell, subject_labels))
    missing = subject_keys.difference(keys, sort=False)
    # A column of `fit.subjects` has pandas's default index, which holds row numbers and not IDs.
    has_default_index = isinstance(values.index, pd.RangeIndex) and values.index.name is None
    if has_default_index and values.index.equals(pd.RangeIndex(len(subject_labels))):
        if len(missing) or keys.equals(subject_keys):
            return values.to_numpy()
        raise InputError(
            f"The index of {name} could count rows or name subjects, and the two differ. Give the "
            "index a name if it holds IDs, or pass a list."
        )
    if len(missing):
        raise InputError(f"{name} has no value for subject '{missing[0]}'; index it by their IDs.")
    if keys.has_duplicates:
        raise InputError(f"{name} has two values for subject '{keys[keys.duplicated()][0]}'.")
    return values.to_numpy()[keys.get_indexer(subject_keys)]


def align_parameters(
    model: Agent, parameters: ParameterValues, subject_labels: pd.Index
) -> ParameterValues:
    """Return each parameter's values in the order of `subject_labels`.

    A Series or a mapping is aligned by its keys, and a data frame by its `subject` column.
    """
    if isinstance(parameters, pd.DataFrame):
        frame = parameters.set_index("subject") if "subject" in parameters else parameters
        parameters = dict(frame.filter(model.names).items())
    subject_count = len(subject_labels)
    aligned = {}
    for name, values in parameters.items():
        if isinstance(values, pd.Series | Mapping):
            values = _align_series(name, pd.Series(values), subject_labels)
        if np.shape(values) not in ((), (1,), (subject_count,)):
            raise InputError(
                f"{name} needs one value, or one for each of {subject_count} subjects."
            )
        aligned[name] = np.broadcast_to(values, subject_count)
    return aligned
