"""Building, reading and summarising tables in long format."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

type FilePath = str | Path


def stack_columns(parts: list[dict[str, Any]]) -> pd.DataFrame:
    """Return the concatenation of `parts`, each a dict of columns in which scalars broadcast."""
    columns = zip(*(np.broadcast_arrays(*part.values()) for part in parts), strict=True)
    return pd.DataFrame(dict(zip(parts[0], map(np.concatenate, columns), strict=True)))


def concatenate_tables(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the rows of the Parquet files at `paths`, with the columns of the first."""
    return pq.read_table([str(path) for path in paths], partitioning=None).to_pandas()


def summarise_groups(
    table: pd.DataFrame, keys: list[str], summarise: Callable[[pd.DataFrame], dict[str, Any]]
) -> pd.DataFrame:
    """Return a row from `summarise` for each combination of `keys`, in order of appearance."""
    groups = table.groupby(keys, sort=False)
    return pd.DataFrame(
        dict(zip(keys, levels, strict=True)) | summarise(rows) for levels, rows in groups
    )
