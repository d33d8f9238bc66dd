"""Wall time and peak memory of whole commands, with a cold and a warm compilation cache."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

import banditfit

if TYPE_CHECKING:
    import pandas as pd  # not at run time: child processes inherit this process's peak RSS

ROOT = Path(__file__).parents[1]
CELL_TARGET = "results/cells/arms4_contexts2_trials100_volatility0.1_noisy/fits.parquet"
# The subject count and task options of each input table.
TABLES = {
    "3 × 15 trials": (3, {"trials": 15}),
    "20 × 100 trials": (20, {"trials": 100}),
    "3,000 × 100 trials": (3000, {"trials": 100}),
    "200 × 5,000 trials": (200, {"trials": 5000}),
    "100 × 15 to 5,000 trials": (100, {"trials": 5000}),
    "30 × 400 trials, 40 contexts": (30, {"trials": 400, "contexts": 40}),
    "30 × 400 trials, 20 arms": (30, {"trials": 400, "arms": 20}),
}
MODELS = [
    "two_rates",
    "perseveration",
    "forgetting",
    "lapse",
    f"{ROOT / 'examples' / 'kalman.py'}:kalman",
]


def simulate_subjects(
    rng: np.random.Generator, subject_count: int, **task_options: int
) -> pd.DataFrame:
    truth = {
        "alpha": rng.uniform(0.1, 0.9, subject_count),
        "beta": rng.uniform(1, 8, subject_count),
    }
    return banditfit.simulate(truth, **task_options)


def _write_tables(directory: Path) -> None:
    rng = np.random.default_rng(0)
    for name, (subject_count, task_options) in TABLES.items():
        table = simulate_subjects(rng, subject_count, **task_options)
        if " to " in name:
            trial_counts = np.geomspace(15, 5000, subject_count)
            table = table[table["trial"] <= trial_counts[table["subject"] - 1]]
        table.to_csv(directory / f"{name}.csv", index=False)


def _generate_commands() -> Iterator[tuple[str, list[str]]]:
    """Yield the row label and the Python interpreter's arguments for each command."""
    workflow = ["-m", "banditfit", "study", "--cores", "2"]
    small_table = "20 × 100 trials"
    yield "`banditfit --help`", ["-m", "banditfit", "--help"]
    yield "Workflow: dry run", [*workflow, "--dry-run"]
    yield "Workflow: one cell", [*workflow, CELL_TARGET]
    yield "Workflow: the paper", workflow
    for table, method in [
        *((table, "map") for table in TABLES),
        (small_table, "posterior"),
        (small_table, "hierarchical"),
        ("200 × 5,000 trials", "hierarchical"),
    ]:
        yield (
            f"`fit` by `{method}`, {table}",
            ["-m", "banditfit", "fit", f"../{table}.csv", "--method", method],
        )
    for model in MODELS:
        arguments = ["fit", f"../{small_table}.csv", "--method", "map", "--model", model]
        yield (
            f"`fit` by `map`, {small_table}, `{model.rpartition(':')[2]}`",
            ["-m", "banditfit", *arguments],
        )
    yield (
        f"Python `fit` by `map`, {small_table}, no report",
        ["-c", f"import banditfit; banditfit.fit('../{small_table}.csv', 'map').subjects"],
    )


def measure_command(arguments: list[str], directory: Path) -> tuple[float, float]:
    """Run Python with `arguments`, and return its wall time in seconds and peak RSS in gigabytes.

    It runs in a temporary subdirectory of `directory`, and uses `directory / "cache"` as its
    compilation cache. Raises RuntimeError if the exit status is nonzero.
    """
    with TemporaryDirectory(dir=directory) as working_directory:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(directory / "cache")}
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=working_directory,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, wait_status, usage = os.wait4(process.pid, 0)
        if wait_status:
            raise RuntimeError(f"Command {arguments} failed with wait status {wait_status}.")
        return time.perf_counter() - start_time, usage.ru_maxrss / 1e6


def run_benchmark() -> Iterator[dict[str, str]]:
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        # Simulate in a subprocess: the measured commands inherit this process's peak RSS.
        subprocess.run([sys.executable, "-m", __name__, directory_name], cwd=ROOT, check=True)
        for label, arguments in _generate_commands():
            shutil.rmtree(directory / "cache", ignore_errors=True)
            cold_seconds, peak_gigabytes = measure_command(arguments, directory)
            warm_seconds, _ = measure_command(arguments, directory)
            yield {
                "Command": label,
                "Cold (s)": f"{cold_seconds:.2f}",
                "Warm (s)": f"{warm_seconds:.2f}",
                "Peak (GB)": f"{peak_gigabytes:.2f}",
            }


if __name__ == "__main__":
    _write_tables(Path(sys.argv[1]))
