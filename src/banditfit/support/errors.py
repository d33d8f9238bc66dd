"""Errors and warnings about the user's input, as opposed to bugs."""

import contextlib
import re
import shlex
import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_LIBRARY_PREFIXES = str(Path(__file__).parents[1]), contextlib.__file__.removesuffix(".py")


class InputError(ValueError):
    """Invalid data or settings. The message names the cause and its location."""


class FitWarning(UserWarning):
    """A result was computed, but it should be inspected before use."""


def warn_user(*messages: str) -> None:
    """Issue a `FitWarning` for each message, attributed to the caller outside this library."""
    for message in messages:
        warnings.warn(message, FitWarning, skip_file_prefixes=_LIBRARY_PREFIXES)


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a clause that suggests the closest of `valid_names` to `name`, or lists them all."""
    valid_names = list(valid_names)
    matches = get_close_matches(name, valid_names, n=1)
    if matches:
        return f"did you mean '{matches[0]}'?"
    return f"choose from {', '.join(valid_names)}."


def quote_argument(value: str) -> str:
    """Return `value` quoted as one argument for the platform's shell: POSIX, or PowerShell."""
    if sys.platform != "win32":
        return shlex.quote(value)
    if re.fullmatch(r"\w[\w./\\:=+-]*", value):
        return value
    if re.search(r'["$`%!“”„]|\\$', value):  # these are special inside double quotes
        return "'{}'".format(re.sub("['‘’‚‛]", r"\g<0>\g<0>", value))
    return f'"{value}"'  # cmd.exe accepts this form too
