"""Resolving the config's relative paths when `--directory` has changed the working directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from banditfit.models.catalog import get_model_file

_launch_directory: ContextVar[Path | None] = ContextVar("launch_directory", default=None)


@contextmanager
def use_launch_directory(directory: Path | None) -> Iterator[None]:
    """Within the block, `resolve_path` also searches `directory`."""
    token = _launch_directory.set(directory)
    try:
        yield
    finally:
        _launch_directory.reset(token)


def resolve_path(path: str) -> str:
    """Return `path`, made absolute if it exists only relative to the launch directory."""
    directory = _launch_directory.get()
    if directory and not Path(path).exists() and (directory / path).exists():
        return (directory / path).as_posix()
    return path


def resolve_model_name(name: str) -> str:
    """Return `name`, with the file of a `FILE.py:NAME` model passed through `resolve_path`."""
    if get_model_file(name) is None:
        return name
    path, _, variable = name.rpartition(":")
    return f"{resolve_path(path)}:{variable}"


DataPath = Annotated[str, AfterValidator(resolve_path)]
ModelName = Annotated[str, AfterValidator(resolve_model_name)]
