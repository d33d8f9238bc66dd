"""R's `.rds` and `.RData` files: data frames, lists and matrices."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar, is_string_dtype

from banditfit.data.io.nested import find_sheets
from banditfit.data.io.sheet import Sheet
from banditfit.data.roles import RoleMatcher


def _convert_object(value: object) -> object:
    """Return an R object as a node for `find_sheets`."""
    from xarray import DataArray

    if isinstance(value, pd.DataFrame):
        has_row_names = is_string_dtype(value.index)
        return value.rename_axis(index="") if has_row_names else value
    if isinstance(value, DataArray) and value.ndim == 2:  # a matrix with dimnames
        return _convert_object(value.to_pandas().rename_axis(index=None, columns=None))
    if isinstance(value, dict):
        return {str(name): _convert_object(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_convert_object(item) for item in value]
    if isinstance(value, np.ma.MaskedArray):  # integers or logicals with NA
        value = value.astype(float).filled(np.nan)
    if isinstance(value, pd.Categorical | DataArray):
        value = np.asarray(value, object)
    if isinstance(value, np.ndarray):
        return value.item() if value.size == 1 else value
    return value if is_scalar(value) else None


def read_r_objects(path: Path, matcher: RoleMatcher) -> list[Sheet]:
    import rdata

    read_objects = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes, such as tibble, that it drops
        objects = read_objects(path, default_encoding="utf-8")
    return list(find_sheets(_convert_object(objects), matcher))
