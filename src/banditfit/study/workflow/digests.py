"""Digests of settings, files and the library's source, which decide whether a job reruns."""

import hashlib
import json
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
# These files affect pages and figures, and no number.
_RENDERING_PREFIXES = ("report/templates/", "report/figures/", "report/style.", "study/figures.")


def compute_digest(value: object) -> str:
    """Return a short digest of the JSON form of `value`."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def compute_file_digest(path: Path) -> str | None:
    """Return a digest of the contents of `path`, or None if it is not a file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@cache
def compute_library_digest(include_rendering: bool = False) -> str:
    """Return a digest of the library's source, optionally with its templates and figures."""
    digests = {}
    for path in [*_PACKAGE_DIRECTORY.rglob("*.py"), *_PACKAGE_DIRECTORY.glob("*/templates/*")]:
        name = path.relative_to(_PACKAGE_DIRECTORY).as_posix()
        if name.startswith("packaged/"):  # a wheel's scripts, each tracked by its own rule
            continue
        if include_rendering or not name.startswith(_RENDERING_PREFIXES):
            digests[name] = compute_file_digest(path)
    return compute_digest(digests)
