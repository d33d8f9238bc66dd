"""The size limits of an input."""

from banditfit.support.errors import InputError

MAX_BYTES = 1_000_000_000  # of one file, after decompression
MAX_ROWS = 10_000_000
MAX_CELLS = 50_000_000  # of a worksheet's rectangle, including blank cells


def validate_size(count: int, limit: int, unit: str) -> None:
    """Raise an `InputError`, to follow "Cannot read FILE:", if `count` exceeds `limit`."""
    if count > limit:
        raise InputError(f"it holds more than the limit of {limit:,} {unit}")


def validate_row_count(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"The table has more rows than the limit of {MAX_ROWS:,}.")
