"""Packing a trial's choice and flags into one integer, for lanes that hold different subjects.

One 32-bit column vectorises better than three boolean ones, and takes one read instead of four.
"""

from collections.abc import Mapping

import numpy as np
from jax import Array

from banditfit.data.trials import MISSED

PACKED_COLUMN = "packed choice"
_FLAGS = ("is_reset", "is_scored", "has_reward")
PACKED_MISSED_TRIAL = MISSED << len(_FLAGS)


def pack_columns(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return `columns` with `PACKED_COLUMN` in place of the choice and the flags."""
    remaining = dict(columns)
    packed = remaining.pop("choice") << len(_FLAGS)
    for bit, name in enumerate(_FLAGS):
        packed |= remaining.pop(name).astype(np.int32) << bit
    return remaining | {PACKED_COLUMN: packed}


def unpack_row(row: Mapping[str, Array]) -> dict[str, Array]:
    """Invert `pack_columns` on one row. A row that is not packed is returned as it is."""
    unpacked = dict(row)
    if PACKED_COLUMN in row:
        packed = unpacked.pop(PACKED_COLUMN)
        unpacked["choice"] = packed >> len(_FLAGS)
        for bit, name in enumerate(_FLAGS):
            unpacked[name] = (packed & (1 << bit)) > 0
    return unpacked
