"""Which files of a directory banditfit wrote, and whether they have changed since."""

import hashlib
import json
from pathlib import Path

from banditfit.results.format_1 import has_format_1_signature
from banditfit.results.layout import ResultLayout
from banditfit.support.errors import InputError

type Manifest = dict[str, list[str]]
"""Each file's SHA-256. An unfinished save of format 2 lists the old and then the new digest."""


class OutputConflictError(InputError):
    """A file in the output directory must not, or cannot, be replaced."""


def compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path, layout: ResultLayout) -> Manifest:
    """Return an empty manifest if the file is absent or unreadable."""
    try:
        return dict(json.loads((directory / layout.manifest_file).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _find_conflict(path: Path, digests: list[str] | None) -> str | None:
    if not path.is_file() or (digests is None and not has_format_1_signature(path)):
        return "is not banditfit's; move it"
    try:
        path.open("rb+").close()  # Windows refuses this while a spreadsheet has the file open
    except OSError as error:
        return f"cannot be replaced ({error.strerror}); close any program that has it open"
    if digests is not None and compute_digest(path) not in digests:
        return "has changed since banditfit wrote it; move it"
    return None


def find_replaceable_files(directory: Path, layout: ResultLayout) -> list[str]:
    """Return the command's earlier files. Raise if any other file has one of their names."""
    manifest = read_manifest(directory, layout)
    names = layout.find_files(directory)
    for name in names:
        if conflict := _find_conflict(directory / name, manifest.get(name)):
            raise OutputConflictError(
                f"The results would overwrite {directory / name}, which {conflict} or choose "
                "another --out."
            )
    return names


def find_modified_files(directory: Path, layout: ResultLayout) -> list[str]:
    """Return the files that differ from the manifest. Raise if they come from two saves."""
    manifest = read_manifest(directory, layout)
    modified_names = []
    matching_saves = {0, -1}  # the indices of the old and the new digest
    for name in layout.find_files(directory):
        if digests := manifest.get(name):
            digest = compute_digest(directory / name)
            if digest in digests:
                matching_saves = {index for index in matching_saves if digests[index] == digest}
            else:
                modified_names.append(name)
    if not matching_saves:
        raise InputError(
            f"{directory} mixes the files of two runs of `{layout.command}`, because a save was "
            "interrupted. Run the command again."
        )
    return modified_names
