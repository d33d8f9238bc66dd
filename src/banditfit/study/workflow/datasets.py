"""The jobs for a lab's data sets: calls of the public functions, each of which saves its files.

A fit that fails its diagnostics keeps its files, and makes the summary fail.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from banditfit import api
from banditfit.data.io.sources import Source
from banditfit.inference.options import Method
from banditfit.report.base import Results
from banditfit.study.summary import format_tables
from banditfit.support.errors import InputError

type Settings = Mapping[str, Any]  # validated by the config's schema


def _require_saved_in(directory: Path, results: Results[Any]) -> None:
    """Raise if `directory` still holds earlier results, so that they do not count as current."""
    if results.directory != directory:
        raise InputError(
            f"NOT CONVERGED: the new results are in {results.directory}. Those in {directory} are "
            "from an earlier run, which converged."
        )


def save_fit(page_path: str, method: Method, data: Source, model: str, options: Settings) -> None:
    """Save the results of `fit` in the directory of `page_path`."""
    directory = Path(page_path).parent
    _require_saved_in(directory, api.fit(data, method, model, directory, verbose=False, **options))


def save_comparison(page_path: str, data: Source, models: Sequence[str], options: Settings) -> None:
    """Save the results of `compare` in the directory of `page_path`."""
    directory = Path(page_path).parent
    _require_saved_in(directory, api.compare(data, models, out=directory, verbose=False, **options))


def save_recovery(page_path: str, data: Source, models: Sequence[str], options: Settings) -> None:
    """Save the results of `recover` in the directory of `page_path`."""
    directory = Path(page_path).parent
    _require_saved_in(directory, api.recover(data, models, out=directory, verbose=False, **options))


def format_dataset_summary(record_paths: Sequence[str], retest_paths: Sequence[str]) -> str:
    """Return each record's warnings and verdict, or raise with those that did not converge."""
    lines = []
    failure_lines = []
    for path in map(Path, record_paths):
        record = json.loads(path.read_text("utf-8"))
        location = path.parent if "verdict" in record else path.with_suffix("")
        failures = [record["verdict"]] if record.get("converged") is False else []
        failure_lines += [f"{location}: {text}" for text in failures + record.get("failures", [])]
        messages = [*record["warnings"], record.get("verdict", "Done.")]
        lines += [f"{location}: {text}" for text in messages]
    if failure_lines:
        raise InputError("\n".join(failure_lines))
    text = "\n".join(lines or ["The config has no `datasets:`; see config/example-data.yaml."])
    tables = {f"retest_reliability_in_{Path(path).parent.name}": path for path in retest_paths}
    return f"{text}\n\n{format_tables(**tables)}"
