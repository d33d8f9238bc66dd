"""The names of the files that each command writes. All commands can share one directory."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

FIGURE_FORMATS = ("png", "pdf")
LOCK_FILE = ".banditfit.lock"
UNCONVERGED_DIRECTORY = "unconverged"


class ResultLayout(NamedTuple):
    command: str
    record_file: str
    page_file: str
    methods_file: str
    table_files: Mapping[str, str]  # by attribute of the result class
    figure_names: tuple[str, ...]
    posterior_file: str | None = None
    fits_directory: str | None = None  # has a subdirectory with each model's fit

    @property
    def manifest_file(self) -> str:
        """A JSON object that maps each file's name to a list with its SHA-256."""
        return f".banditfit-{self.command}.json"

    @property
    def file_names(self) -> list[str]:
        names = [*self.table_files.values(), self.record_file, self.page_file, self.methods_file]
        if self.posterior_file:
            names.append(self.posterior_file)
        for figure_name in self.figure_names:
            names += [f"figures/{figure_name}.{suffix}" for suffix in FIGURE_FORMATS]
        return names

    def find_files(self, directory: Path) -> list[str]:
        """Return the existing paths in `directory` that have this command's names."""
        names = [name for name in self.file_names if (directory / name).exists()]
        if self.fits_directory:
            for subdirectory in sorted(directory.glob(f"{self.fits_directory}/*/")):
                prefix = f"{self.fits_directory}/{subdirectory.name}"
                names += [f"{prefix}/{name}" for name in FIT.find_files(subdirectory)]
        return names


FIT = ResultLayout(
    command="fit",
    record_file="fit.json",
    page_file="report.html",
    methods_file="methods.txt",
    table_files={
        "trials": "trial_values.csv",
        "subjects": "subjects.csv",
        "groups": "groups.csv",
        "differences": "differences.csv",
        "effects": "effects.csv",
        "effect_levels": "effect_levels.csv",
        "reliability": "reliability.csv",
        "checks": "checks.csv",
    },
    figure_names=("checks", "estimates", "groups", "effects", "reliability"),
    posterior_file="posterior.nc",
)
COMPARE = ResultLayout(
    command="compare",
    record_file="comparison.json",
    page_file="comparison.html",
    methods_file="comparison_methods.txt",
    table_files={
        "models": "comparison.csv",
        "subjects": "comparison_by_subject.csv",
        "checks": "comparison_checks.csv",
    },
    figure_names=("comparison", "comparison_checks"),
    fits_directory="comparison_fits",
)
RECOVER = ResultLayout(
    command="recover",
    record_file="recovery.json",
    page_file="recovery.html",
    methods_file="recovery_methods.txt",
    table_files={
        "confusion": "confusion.csv",
        "parameters": "parameter_recovery.csv",
        "subjects": "recovery_by_subject.csv",
        "tradeoffs": "tradeoffs.csv",
    },
    figure_names=("parameter_recovery", "tradeoffs", "confusion"),
)
LAYOUTS = (FIT, COMPARE, RECOVER)


def make_file_labels(model_names: Iterable[str]) -> dict[str, str]:
    """Map each model's name to a portable file name that is unique in any letter case."""
    labels: dict[str, str] = {}
    for name in model_names:
        label = re.sub(r"[^\w+-]", "_", name)[:100] or "_"
        while label.casefold() in map(str.casefold, labels.values()):
            label += "_"
        labels[name] = label
    return labels


def find_result_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that belong to a command whose record is there."""
    layouts = [layout for layout in LAYOUTS if (directory / layout.record_file).is_file()]
    return [directory / name for layout in layouts for name in layout.find_files(directory)]
