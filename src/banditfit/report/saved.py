"""Loading saved results, of this release or an earlier one, without importing JAX."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from banditfit.report.base import Results
from banditfit.report.comparison import Comparison
from banditfit.report.fit import FitResults
from banditfit.report.recovery import Recovery
from banditfit.results.directory import lock_for_reading
from banditfit.results.layout import COMPARE, FIT, LAYOUTS, RECOVER, make_file_labels
from banditfit.results.manifest import find_modified_files
from banditfit.results.records import FitRecord
from banditfit.results.serialisation import StoredResults, read_results
from banditfit.support.errors import InputError, warn_user

if TYPE_CHECKING:
    from xarray import DataTree

_FIRST_FORMAT_WITH_COMPARISON_FITS = 3


@dataclass(repr=False, eq=False)
class SavedResults(FitResults):
    """A directory of results. It has a fit's tables and plots, and None for whatever it lacks.

    `comparison` and `recovery` are the results of `compare` and `recover`. In a directory without
    a fit, `record` and `methods` are theirs.
    """

    record: FitRecord
    subjects: pd.DataFrame = None
    trials: pd.DataFrame = None
    groups: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    effect_levels: pd.DataFrame | None = None
    reliability: pd.DataFrame | None = None
    checks: pd.DataFrame | None = None
    posterior: DataTree | None = None
    comparison: Comparison | None = None
    recovery: Recovery | None = None
    stored_methods: str | None = None

    @property
    def parameter_names(self) -> list[str]:
        if self.subjects is None:
            raise InputError("This directory holds no fit; see its `comparison` and `recovery`.")
        return super().parameter_names

    def _list_parts(self) -> list[Results[Any]]:
        """Return the results of each command. The fit is listed as its base class."""
        fit: Any = None if self.subjects is None else super()
        return [part for part in (fit, self.comparison, self.recovery) if part is not None]

    def __repr__(self) -> str:
        return "\n\n".join(part.__repr__() for part in self._list_parts())

    def _repr_html_(self) -> str:
        return "".join(part._repr_html_() for part in self._list_parts())

    def save(self, folder: str | Path) -> None:
        """Write the fit, the comparison and the recovery study, whichever are present."""
        for part in self._list_parts():
            part.save(folder)


def _restore_fit(stored: StoredResults) -> SavedResults:
    return SavedResults(
        stored.record, **stored.tables, posterior=stored.posterior, stored_methods=stored.methods
    )


def _restore_comparison(stored: StoredResults, directory: Path) -> Comparison:
    fits = {}
    if stored.record["format"] >= _FIRST_FORMAT_WITH_COMPARISON_FITS:
        for name, label in make_file_labels(fit["model"] for fit in stored.record["fits"]).items():
            fit_directory = directory / str(COMPARE.fits_directory) / label
            if fit := read_results(fit_directory, FIT):
                fits[name] = _restore_fit(fit)
            else:
                warn_user(f"The comparison lacks the fit of {name}: {fit_directory} has none.")
    return Comparison(stored.record, **stored.tables, fits=fits, stored_methods=stored.methods)


def _read_directory(directory: Path) -> SavedResults:
    modified_names = [name for layout in LAYOUTS for name in find_modified_files(directory, layout)]
    if modified_names:
        names = ", ".join(modified_names)
        warn_user(f"These files in {directory} have changed since banditfit wrote them: {names}.")

    comparison = None
    if stored := read_results(directory, COMPARE):
        comparison = _restore_comparison(stored, directory)
    recovery = None
    if stored := read_results(directory, RECOVER):
        recovery = Recovery(stored.record, **stored.tables, stored_methods=stored.methods)
    other: Results[Any] | None = comparison or recovery
    if stored := read_results(directory, FIT):
        saved = _restore_fit(stored)
    elif other:
        saved = SavedResults(other.record, stored_methods=other.methods)
    else:
        raise InputError(f"{directory} holds no results of banditfit.")
    saved.comparison = comparison
    saved.recovery = recovery
    return saved


def load(folder: str | Path) -> SavedResults:
    """Load the results that `fit`, `compare` or `recover` saved, without fitting anything.

    Parameters
    ----------
    folder
        Their `out`. It may have been written by any release.
    """
    try:
        with lock_for_reading(Path(folder)):
            return _read_directory(Path(folder))
    except InputError:
        raise
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The results in {folder} are damaged: {error}") from None
