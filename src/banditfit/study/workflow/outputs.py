"""Writing a job's result in the formats of its output files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from banditfit.support.files import write_atomically
from banditfit.support.provenance import get_software_versions


def _encode_value(value: Any, path: Path, step: Mapping[str, Any]) -> bytes:
    match path.suffix:
        case ".parquet":
            value.attrs = {"step": dict(step), "software": get_software_versions()}
            return value.to_parquet(index=False)
        case ".csv":
            return value.to_csv(index=False, lineterminator="\n").encode()
        case ".html":
            from banditfit.report.pages import render_table_page

            return render_table_page(path.stem, value).encode()
        case ".json":
            return json.dumps(value, indent=2).encode()
    return value.encode()


def _write_value(value: Any, paths: Sequence[Path], step: Mapping[str, Any]) -> None:
    if hasattr(value, "render_formats"):
        contents = value.render_formats(*(path.suffix[1:] for path in paths))
    else:
        contents = [_encode_value(value, path, step) for path in paths]
    for path, content in zip(paths, contents, strict=True):
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)


def write_outputs(result: Any, output: Any, step: Mapping[str, Any]) -> None:
    """Write `result` to each file of a rule's `output`. Parquet files also record `step`.

    If `result` is a dict and there are several outputs, each receives the entry of its name.
    """
    if isinstance(result, dict) and len(output) > 1:
        for name, path in output.items():
            _write_value(result[name], [Path(path)], step)
    else:
        _write_value(result, sorted(map(Path, output)), step)  # a PDF sets the layout of its PNG
