"""A lint finding, the remedies that settle it, and the error that reports them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from banditfit.support.errors import InputError
from banditfit.support.option_style import format_options


class Remedy(NamedTuple):
    condition: str  # completes "If ..."
    action: Mapping[str, str] | str  # options to pass, or an edit to make to the table

    def __str__(self) -> str:
        if isinstance(self.action, str):
            return f"If {self.condition}, {self.action}."
        return f"If {self.condition}, pass {format_options(**self.action)}"


class Finding(NamedTuple):
    cause: str
    remedies: Sequence[Remedy]
    # The sequence of choices and outcomes may be wrong, so comparing readings would mislead.
    is_fundamental: bool = True

    def __str__(self) -> str:
        return "\n".join([self.cause, *(f"  {remedy}" for remedy in self.remedies)])


class LintError(InputError):
    """A table could be read, but there is evidence against that reading."""


def raise_findings(findings: Sequence[Finding]) -> None:
    """Raise a `LintError` that lists `findings`, unless there are none."""
    if len(findings) == 1:
        raise LintError(str(findings[0]))
    if findings:
        items = [f"{number}. {finding}" for number, finding in enumerate(findings, 1)]
        raise LintError("\n".join([f"The table has {len(items)} findings to settle.", *items]))
