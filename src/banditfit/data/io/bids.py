"""The conventions of the Brain Imaging Data Structure (BIDS)."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from banditfit.data.io.sheet import Sheet

_NON_RAW_DIRECTORIES = ("derivatives", "sourcedata", "code", "stimuli", "phenotype")
_LABEL = r"(?:[^\W_]|\+)+"
_ENTITY = re.compile(rf"(?:^|[_/])(sub|ses|task|run)-({_LABEL})")
_RECORDING = re.compile(r"sub-.*_(physio|physioevents|stim|motion|eyetrack)\.tsv(\.gz)?")


def parse_entities(name: str) -> dict[str, str]:
    """Return the labels of `sub`, `ses`, `task` and `run` in a file's `name`."""
    return dict(_ENTITY.findall(name))


def list_non_raw_directories(directory_names: Sequence[str]) -> list[str]:
    """Return those of a directory's `directory_names` to skip, if it is a data set's root."""
    if not any(re.fullmatch(rf"sub-{_LABEL}", name) for name in directory_names):
        return []
    return [name for name in directory_names if name in _NON_RAW_DIRECTORIES]


def is_recording(path: Path) -> bool:
    """Return whether `path` is a continuous recording, which is large and holds no trials."""
    return bool(_RECORDING.fullmatch(path.name))


def sort_events(sheet: Sheet, path: Path) -> Sheet:
    """Sort an events file by `onset`. An event without one stays after the row above it."""
    if "_events.tsv" not in path.name or "onset" not in sheet.header:
        return sheet
    cells = sheet.cells.iloc[:, sheet.header.index("onset")].astype(object)
    onsets = pd.to_numeric(cells, errors="coerce").astype(float).ffill().fillna(-np.inf)
    return sheet._replace(cells=sheet.cells.iloc[np.argsort(onsets.to_numpy(), kind="stable")])
