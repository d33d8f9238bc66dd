"""The cells of the factorial design, batches of replicates, and named random streams."""

import hashlib
import re
from typing import NamedTuple

import numpy as np

from banditfit.support.errors import InputError

_NAME_PATTERN = r"arms(\d+)_contexts(\d+)_trials(\d+)_volatility(\d+(?:\.\d+)?)_(noisy|noisefree)"


class Cell(NamedTuple):
    """One level of each factor. Its string form names its directory of results."""

    arms: int
    contexts: int
    trials: int
    volatility: float
    reward: str

    @staticmethod
    def parse(name: str) -> Cell:
        match = re.fullmatch(_NAME_PATTERN, name)
        if not match:
            example = Cell(4, 2, 100, 0.1, "noisy")
            raise InputError(f"'{name}' is not a valid cell name; an example is {example}.")
        return Cell(int(match[1]), int(match[2]), int(match[3]), float(match[4]), match[5])

    def __str__(self) -> str:
        volatility = np.format_float_positional(float(self.volatility) + 0.0, trim="-")
        return (
            f"arms{self.arms}_contexts{self.contexts}_trials{self.trials}"
            f"_volatility{volatility}_{self.reward}"
        )


FACTORS = list(Cell._fields)
BATCH_SIZE = 10  # replicates per job


def create_rng(seed: int, *stream_names: object) -> np.random.Generator:
    """Return a generator whose state depends only on `seed` and `stream_names`."""
    digest = hashlib.sha256("/".join(map(str, (seed, *stream_names))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def list_batch_starts(replicate_count: int) -> range:
    """Return the index of the first replicate of each batch."""
    return range(0, replicate_count, BATCH_SIZE)


def list_batch_replicates(batch_start: int, replicate_count: int) -> range:
    """Return the indices of the replicates in the batch that begins at `batch_start`."""
    return range(batch_start, min(batch_start + BATCH_SIZE, replicate_count))
