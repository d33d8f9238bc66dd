"""CPU time of reading many files, of lint relative to a MAP fit, and of ten times the rows."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyreadstat
import rdata
from scipy.io import savemat

import banditfit
from banditfit.data.dataset import read_dataset
from banditfit.data.io.sources import read_trial_table
from banditfit.data.lint import lint_table
from banditfit.data.options import Reading
from banditfit.data.roles import RoleMatcher
from banditfit.data.schema.parsing import parse_table
from banditfit.data.trials import Needs
from benchmarks.clock import measure_cpu_time


def _write_structs(table: pd.DataFrame, path: str) -> None:
    structs = [
        {name: rows[name].to_numpy() for name in rows} for _, rows in table.groupby("subject")
    ]
    savemat(path, {"data": np.array(structs)})


def _write_wide(table: pd.DataFrame, path: str) -> None:
    wide = table.pivot(index="subject", columns="trial")
    wide.set_axis([f"{stem}_{trial}" for stem, trial in wide.columns], axis=1).to_csv(path)


_WRITERS: dict[str, Callable[[pd.DataFrame, str], object]] = {
    "long.csv": lambda table, path: table.to_csv(path, index=False),
    "wide.csv": _write_wide,
    "structs.mat": _write_structs,
    "frame.rds": lambda table, path: rdata.write_rds(path, table),
    "table.sav": pyreadstat.write_sav,
    "table.dta": pyreadstat.write_dta,
}


def _add_unused_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Add four columns that an experiment typically logs and the model does not use."""
    rng = np.random.default_rng(1)
    return table.assign(
        rt=rng.lognormal(size=len(table)).round(3),
        key=table["choice"].map({1: "f", 2: "j"}),
        side=rng.integers(2, size=len(table)),
        version=table["subject"] % 2,
    )


def _time_median(function: Callable[..., object], *arguments: object) -> float:
    """Return the median CPU seconds of five calls, which excludes first-call compilation."""
    return median(measure_cpu_time(function, *arguments)[0] for _ in range(5))


def _time_directory(table: pd.DataFrame) -> float:
    """Return the CPU seconds needed to read `table` from one file per subject."""
    with tempfile.TemporaryDirectory() as directory:
        for subject, rows in table.groupby("subject"):
            rows.to_csv(Path(directory, f"{subject}.csv"), index=False)
        return _time_median(read_dataset, directory, Reading())


def _time_lint(frame: pd.DataFrame) -> float:
    options = Reading()
    table = read_trial_table(frame, RoleMatcher({}), options)
    parsed = parse_table(table, options, Needs(), (), None)
    return _time_median(lint_table, parsed, options, Needs(), True)


def _measure_format(table: pd.DataFrame, name: str) -> tuple[float, int]:
    """Return the CPU seconds and the peak traced bytes of reading and linting `table`."""
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, name))
        _WRITERS[name](table, path)
        arguments = (path, Reading(wide=name == "wide.csv"), Needs(), (), None, True)
        seconds = _time_median(read_dataset, *arguments)
        tracemalloc.start()
        read_dataset(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak


def _make_row(work: str, seconds: float, comparison: str = "") -> dict[str, str]:
    return {"Work": work, "CPU s": f"{seconds:.3f}", "In proportion": comparison}


def run_benchmark() -> Iterator[dict[str, str]]:
    table = banditfit.simulate({"alpha": np.full(2000, 0.3), "beta": 4}, trials=200, volatility=1)
    plain_table = table[["subject", "trial", "choice", "reward"]]
    extended_table = _add_unused_columns(plain_table)
    seconds = _time_directory(extended_table[table["subject"] <= 500])
    yield _make_row("Read 500 files of 200 trials", seconds)

    tables = {"a plain table": plain_table, "a table with four more columns": extended_table}
    for name, full_table in tables.items():
        subset = full_table[full_table["subject"] <= 20]
        fit_seconds = _time_median(banditfit.fit, subset, "map", "delta", None, False)
        seconds = _time_lint(subset)
        comparison = f"adds {seconds / (fit_seconds - seconds):.0%} to a map fit"
        yield _make_row(f"Lint {name}, 20 × 200 trials", seconds, comparison)

    for name in _WRITERS:
        small_seconds, small_peak = _measure_format(plain_table[table["subject"] <= 200], name)
        seconds, peak = _measure_format(plain_table, name)
        comparison = (
            f"{seconds / small_seconds:.1f}× the time and {peak / small_peak:.1f}× the memory of "
            "40,000 rows"
        )
        yield _make_row(f"Read 400,000 rows from `{name}`", seconds, comparison)
