"""Wall time and peak memory of a default fit by subject count, with a cold compilation cache."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.interfaces import ROOT, measure_command, simulate_subjects


def run_benchmark() -> Iterator[dict[str, str]]:
    for subject_count in (500, 5000):
        with TemporaryDirectory() as directory:
            path = Path(directory, "choices.csv")
            # Simulate in a subprocess: the measured command inherits this process's peak RSS.
            command = [sys.executable, "-m", __name__, str(subject_count), str(path)]
            subprocess.run(command, cwd=ROOT, check=True)
            arguments = ["-m", "banditfit", "fit", str(path)]
            seconds, peak_gigabytes = measure_command(arguments, Path(directory))
        yield {
            "Subjects × trials": f"{subject_count:,} × 50",
            "Cold (s)": f"{seconds:.0f}",
            "Peak (GB)": f"{peak_gigabytes:.1f}",
        }


if __name__ == "__main__":
    table = simulate_subjects(np.random.default_rng(0), int(sys.argv[1]), trials=50)
    table.to_csv(sys.argv[2], index=False)
