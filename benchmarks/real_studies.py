"""Wall time and peak memory of `fit` on public data sets, with a cold compilation cache.

BANDITFIT_REFERENCE must be the directory that contains `data/`.
"""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.interfaces import measure_command

_DEZFOULI_ARGUMENTS = "dezfouli2019.csv.gz --choice key --block trial --context none --group diag"
COMMANDS = [
    ("Guitart-Masip", "gonogo", "guitartmasip2012.csv.gz"),
    ("Ahn, groups", "igt_orl", "ahn2014.csv.gz --group group"),
    ("Dezfouli, groups", "delta+perseveration", _DEZFOULI_ARGUMENTS),
    ("Bahrami's first 400", "delta+two_rates+perseveration", "400.csv"),
    ("Nussenbaum, `~ age`", "two_step", "nussenbaum2020.csv.gz --formula ~age"),
    ("Vrizzi, `~ session`", "delta+counterfactual", "vrizzi2025.csv.gz --formula ~session"),
    ("Dezfouli, groups", "delta+two_rates+perseveration+forgetting", _DEZFOULI_ARGUMENTS),
    ("Collins", "rlwm", "collins_rlwm.csv.gz"),
]


def run_benchmark() -> Iterator[dict[str, str]]:
    data_directory = Path(os.environ["BANDITFIT_REFERENCE"], "data").resolve()
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        subset = pd.read_csv(data_directory / "bahrami2020.csv").query("user <= 400")
        subset.to_csv(directory / "400.csv", index=False)
        for label, model, command in COMMANDS:
            file_name, *options = shlex.split(f"{command} --model {model}")
            path = data_directory / file_name
            if not path.exists():
                path = directory / file_name
            shutil.rmtree(directory / "cache", ignore_errors=True)
            # An unconverged fit has a nonzero exit status, so `measure_command` raises.
            arguments = ["-m", "banditfit", "fit", str(path), *options]
            seconds, peak_gigabytes = measure_command(arguments, directory)
            yield {
                "Data": label,
                "Model": f"`{model}`",
                "Cold (s)": f"{seconds:.0f}",
                "Peak (GB)": f"{peak_gigabytes:.1f}",
            }
