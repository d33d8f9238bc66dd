"""Wall time of each built-in model through each interface, on data simulated from its task."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import banditfit
from banditfit.models.catalog import FAMILIES, load_model
from banditfit.tasks.catalog import get_default_task, load_task
from benchmarks.interfaces import ROOT, measure_command

SMALL_SUBJECT_COUNT = 20
LARGE_SUBJECT_COUNT = 400


def _write_tables(directory: Path) -> None:
    for name in FAMILIES:
        model = load_model(name)
        rng = np.random.default_rng(2)
        truth = {
            parameter.name: parameter.prior.compute_quantile(
                rng.uniform(-1, 1, LARGE_SUBJECT_COUNT)
            )
            for parameter in model.parameters
        }
        table = banditfit.simulate(truth, name)
        for subject_count in (SMALL_SUBJECT_COUNT, LARGE_SUBJECT_COUNT):
            subset = table[table["subject"] <= subject_count]
            subset.to_csv(directory / f"{name}{subject_count}.csv", index=False)


def _build_commands(name: str) -> dict[str, list[str]]:
    """Return the Python interpreter's arguments for the model `name`, by column heading.

    Order matters: the first command fills the compilation cache, and the next three reuse it.
    """
    small_path = f"../{name}{SMALL_SUBJECT_COUNT}.csv"
    large_path = f"../{name}{LARGE_SUBJECT_COUNT}.csv"
    fit = ["-m", "banditfit", "fit", "--model", name]
    script = f"import banditfit; banditfit.fit('{small_path}', 'map', '{name}').subjects"
    config = f"datasets={{own: {{file: {small_path}, models: [{name}], methods: [map]}}}}"
    return {
        "`map`, cold": [*fit, small_path, "--method", "map"],
        "Warm": [*fit, small_path, "--method", "map"],
        "Python": ["-c", script],
        "Workflow": ["-m", "banditfit", "study", "--cores", "2", "datasets", "--config", config],
        f"{LARGE_SUBJECT_COUNT} people": [*fit, large_path, "--method", "map"],
        "`hierarchical`": [*fit, small_path],
    }


def run_benchmark() -> Iterator[dict[str, str]]:
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        subprocess.run([sys.executable, "-m", __name__, directory_name], cwd=ROOT, check=True)
        for name in FAMILIES:
            shutil.rmtree(directory / "cache", ignore_errors=True)
            trial_count = load_task(get_default_task(load_model(name))).trials
            row = {"Model": f"`{name}`", "Trials": str(trial_count)}
            for heading, arguments in _build_commands(name).items():
                seconds, _ = measure_command(arguments, directory)
                row[heading] = f"{seconds:.1f}"
            yield row


if __name__ == "__main__":
    _write_tables(Path(sys.argv[1]))
