"""Formatting options in messages as the calling interface spells them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from banditfit.support.errors import quote_argument

type OptionStyle = Literal["flags", "keywords", "config"]

_STYLE = ContextVar[OptionStyle]("option_style", default="keywords")


@contextmanager
def use_option_style(style: OptionStyle) -> Iterator[None]:
    """Format options as command-line flags, Python keywords or config keys, in this thread."""
    token = _STYLE.set(style)
    try:
        yield
    finally:
        _STYLE.reset(token)


def format_option_name(name: str) -> str:
    """Return `--reward-values`, `reward_values=` or `reward_values:` for "reward_values"."""
    style = _STYLE.get()
    if style == "flags":
        return f"--{name.replace('_', '-')}"
    return f"`{name}=`" if style == "keywords" else f"`{name}:`"


def _format_flag(name: str, value: str | Literal[True]) -> str:
    if value is True:
        return format_option_name(name)
    separator = "=" if value.startswith("-") else " "
    return f"{format_option_name(name)}{separator}{quote_argument(value)}"


def format_options(**values: str | Literal[True]) -> str:
    """Return `values` as text that can be pasted into the calling interface."""
    style = _STYLE.get()
    if style == "flags":
        return " ".join(_format_flag(name, value) for name, value in values.items())
    literals = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    if style == "config":
        return " and ".join(f"`{name}: {literal}`" for name, literal in literals.items())
    return ", ".join(
        f"{name}={True if values[name] is True else literal}" for name, literal in literals.items()
    )
