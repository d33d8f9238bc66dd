"""MATLAB files: tables, structs, struct arrays, cell arrays and matrices."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from banditfit.data.io.nested import find_sheets
from banditfit.data.io.sheet import Sheet
from banditfit.data.roles import RoleMatcher
from banditfit.support.errors import InputError

_HDF5_MAJOR_VERSION = 2  # of a file saved with -v7.3
_OBJECT_STORE = "__function_workspace__"  # SciPy's name for the undecoded data of objects


def _convert_value(value: object) -> object:
    """Return a MATLAB value as a node for `find_sheets`. An empty array is None."""
    from scipy.io.matlab import MatlabOpaque

    if isinstance(value, MatlabOpaque):
        return None
    if isinstance(value, pd.DataFrame):
        table = value.copy(deep=False)
        for name in table.columns[table.dtypes == np.dtype(object)]:
            table[name] = [_convert_value(cell) for cell in table[name]]
        return table
    if isinstance(value, pd.Categorical):
        value = np.asarray(value, object)
    if not isinstance(value, np.ndarray):
        return value if is_scalar(value) else None
    if not value.size:
        return None
    if field_names := value.dtype.names:
        structs = [{name: _convert_value(x[name]) for name in field_names} for x in value.flat]
        return structs if len(structs) > 1 else structs[0]
    if value.dtype == object:
        items = [_convert_value(item) for item in value.flat]
        if not all(map(is_scalar, items)):
            return items if len(items) > 1 else items[0]
        value = np.array(items, object).reshape(value.shape)
    return value.item() if value.size == 1 else value.squeeze()


def _find_variable_sheets(variables: Mapping[str, object], matcher: RoleMatcher) -> list[Sheet]:
    nodes = {name: _convert_value(x) for name, x in variables.items() if not name.startswith("__")}
    return list(find_sheets(nodes, matcher))


def read_matlab(path: Path, matcher: RoleMatcher) -> list[Sheet]:
    """SciPy reads arrays, structs and cells. Objects and version 7.3 need the optional mat-io."""
    from scipy.io.matlab import MatReadWarning, loadmat, matfile_version

    sheets = []
    if matfile_version(str(path))[0] < _HDF5_MAJOR_VERSION:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MatReadWarning)  # objects all have the name None
            variables = loadmat(str(path), spmatrix=False)
        sheets = _find_variable_sheets(variables, matcher)
        if _OBJECT_STORE not in variables:
            return sheets
    try:
        from matio import load_from_mat
    except ImportError:
        if any(matcher.has_trial_columns(sheet.header) for sheet in sheets):
            return sheets
        raise InputError(
            "MATLAB's tables, strings and version 7.3 files need `pip install mat-io`. Or, in "
            "MATLAB, save a table T with writetable(T, 'trials.csv'), or a struct with -v7"
        ) from None
    return _find_variable_sheets(load_from_mat(str(path)), matcher)
