"""`compare` and `recover` for four models of the go/no-go data.

The compilation cache starts empty. BANDITFIT_REFERENCE must be the directory that contains `data/`.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.interfaces import measure_command

MODELS = ["gonogo", "gonogo+valence", "gonogo+perseveration", "delta"]


def run_benchmark() -> Iterator[dict[str, str]]:
    data_path = Path(os.environ["BANDITFIT_REFERENCE"], "data", "guitartmasip2012.csv.gz").resolve()
    with TemporaryDirectory() as directory:
        for command in ("compare", "recover --payoffs resample"):
            arguments = ["-m", "banditfit", *command.split(), str(data_path), "--models", *MODELS]
            seconds, peak_gigabytes = measure_command(arguments, Path(directory))
            yield {
                "Command": f"`{command}`",
                "Seconds": f"{seconds:.0f}",
                "Peak (GB)": f"{peak_gigabytes:.2f}",
            }
