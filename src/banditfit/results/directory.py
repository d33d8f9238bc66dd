"""Replacing one command's results in a directory as a transaction.

Under a lock, the new files are written to a staging directory. One rename commits them, and they
are then moved into place. If that is interrupted, the next reader or writer completes it.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from banditfit.results.layout import LAYOUTS, LOCK_FILE, UNCONVERGED_DIRECTORY, ResultLayout
from banditfit.results.manifest import OutputConflictError, find_replaceable_files
from banditfit.results.records import has_converged
from banditfit.support.errors import InputError

LOCK_TIMEOUT_SECONDS = 300
_STAGING_DIRECTORY = ".banditfit-staging"
_OBSOLETE_FILE = ".obsolete.json"

type FileContents = Mapping[str, bytes | memoryview]
"""By path, relative to the result directory."""


def _get_commit_directory(directory: Path, layout: ResultLayout) -> Path:
    return directory / f".banditfit-{layout.command}-committed"


def _apply_commit(directory: Path, layout: ResultLayout) -> None:
    """Move any committed files into place. It is idempotent, and the manifest moves last."""
    source = _get_commit_directory(directory, layout)
    if not source.exists():
        return
    try:
        if (source / layout.manifest_file).exists():
            obsolete_names = json.loads((source / _OBSOLETE_FILE).read_bytes())
            for name in set(obsolete_names).intersection(layout.find_files(directory)):
                (directory / name).unlink()
            for name in [*layout.find_files(source), layout.manifest_file]:
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(directory / name)
        shutil.rmtree(source)
    except OSError as error:
        raise InputError(
            f"Cannot finish saving the results in {directory}: {error.strerror}: "
            f"{error.filename2 or error.filename}. The new files are kept. Close any program that "
            "has that file open; banditfit.load then completes the save."
        ) from None


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other readers and writers, and complete any save that was interrupted."""
    lock = FileLock(directory / LOCK_FILE, timeout=LOCK_TIMEOUT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise OutputConflictError(
            f"Another process has held {directory / LOCK_FILE} for {LOCK_TIMEOUT_SECONDS} s."
        ) from None
    try:
        for layout in LAYOUTS:
            _apply_commit(directory, layout)
        yield
    finally:
        lock.release()


@contextmanager
def lock_for_reading(directory: Path) -> Iterator[None]:
    """Like `lock_directory`, but it needs no write permission and creates no file."""
    has_commit = any(_get_commit_directory(directory, layout).exists() for layout in LAYOUTS)
    if os.access(directory / LOCK_FILE, os.W_OK) or (has_commit and os.access(directory, os.W_OK)):
        with lock_directory(directory):
            yield
    elif has_commit:
        raise InputError(
            f"A save in {directory} is unfinished, and completing it needs write permission."
        )
    else:
        yield


def validate_output_directory(
    directory: Path, layout: ResultLayout, input_paths: Iterable[Path] = ()
) -> None:
    """Raise, before any fitting, if the results could not or must not be written there."""
    subdirectories = [directory / name for name in ("figures", layout.fits_directory) if name]
    for path in (*subdirectories, directory, *directory.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"The results need {path} to be a directory, and it is a file.")
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not os.access(ancestor, os.W_OK):
        raise InputError(f"The results cannot be written in {ancestor}; choose another --out.")
    output_paths = {(directory / name).resolve() for name in layout.file_names}
    for path in input_paths:
        if path.resolve() in output_paths:
            raise InputError(f"The results would overwrite {path}; choose another --out.")
    with lock_for_reading(directory):
        find_replaceable_files(directory, layout)


def _holds_converged_results(directory: Path, layout: ResultLayout) -> bool:
    """Results without a readable record count as converged, so that they are never lost."""
    try:
        return has_converged(json.loads((directory / layout.record_file).read_bytes()))
    except OSError, ValueError:
        return bool(layout.find_files(directory))


def _stage_files(directory: Path, contents: FileContents) -> Path:
    staging = directory / _STAGING_DIRECTORY
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    for name, content in contents.items():
        try:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            shutil.rmtree(staging, ignore_errors=True)
            raise OSError(f"Cannot write {directory / name}: {error.strerror}.") from None
    return staging


def write_results(
    directory: Path, layout: ResultLayout, contents: FileContents, is_converged: bool
) -> Path:
    """Replace the command's files with `contents`, and return the directory that holds them.

    Unconverged results never replace converged ones: they go into a subdirectory.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(directory):
        if is_converged or not _holds_converged_results(directory, layout):
            obsolete_names = sorted(set(find_replaceable_files(directory, layout)) - set(contents))
            manifest = {name: [hashlib.sha256(x).hexdigest()] for name, x in contents.items()}
            metadata = {
                layout.manifest_file: json.dumps(manifest).encode(),
                _OBSOLETE_FILE: json.dumps(obsolete_names).encode(),
            }
            staging = _stage_files(directory, {**contents, **metadata})
            staging.rename(_get_commit_directory(directory, layout))
            _apply_commit(directory, layout)
            return directory
    return write_results(directory / UNCONVERGED_DIRECTORY, layout, contents, is_converged)
