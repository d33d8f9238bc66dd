"""The location of the workflow's files, and atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def get_workflow_directory() -> Path:
    """Return the Snakefile's directory: in the installed package, or the root of a checkout."""
    package_directory = Path(__file__).parents[1]
    packaged_directory = package_directory / "packaged"
    return packaged_directory if packaged_directory.is_dir() else package_directory.parents[1]


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
