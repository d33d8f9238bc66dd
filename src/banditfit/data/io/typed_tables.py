"""Formats that hold one table with typed columns: Parquet, SPSS and Stata."""

from pathlib import Path

import pandas as pd

from banditfit.data.io import limits
from banditfit.data.io.sheet import Sheet, convert_frame
from banditfit.data.roles import RoleMatcher


def read_parquet(path: Path, _: RoleMatcher) -> list[Sheet]:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    limits.validate_size(metadata.num_rows, limits.MAX_ROWS, "rows")
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    limits.validate_size(size, limits.MAX_BYTES, "bytes")
    return [convert_frame(pd.read_parquet(path))]


def read_spss_or_stata(path: Path, _: RoleMatcher) -> list[Sheet]:
    """Cells are the stored values, and not their labels. Declared missing values are blank."""
    import pyreadstat

    read_table = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    metadata = read_table(str(path), metadataonly=True)[1]
    limits.validate_size(metadata.number_rows or 0, limits.MAX_ROWS, "rows")
    return [convert_frame(read_table(str(path))[0])]
