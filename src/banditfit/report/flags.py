"""Parsing the `flag` column of a fit's subjects, such as 'stuck: alpha, beta; never switches'."""

import pandas as pd

FLAG_DEFINITIONS = {
    "stuck": "a bound of the parameter's range fits as well as the estimate.",
    "not identified": (
        "the choices say almost nothing about the parameter, so its estimate reflects the prior, "
        "the group or chance."
    ),
    "not converged": "the fit failed its diagnostics. Do not use the estimate.",
    "guessing": "the subject probably ignored the outcomes, and has no hierarchical estimates.",
    "never switches": "the subject made the same choice throughout.",
    "no better than chance": (
        "the model's best fit does not beat random choice, by a likelihood-ratio test at 5%."
    ),
}
BEHAVIOUR_FLAGS = frozenset({"guessing", "never switches", "no better than chance"})


def parse_flags(text: str) -> dict[str, list[str]]:
    """Return the names that follow each kind of flag in one subject's `text`."""
    flags = {}
    for flag in filter(None, text.split("; ")):
        kind, _, names = flag.partition(": ")
        flags[kind] = names.split(", ") if names else []
    return flags


def is_estimate_flagged(text: str, parameter_name: str) -> bool:
    """Return whether `text` flags that parameter. A flag without names applies to all of them."""
    return any(
        kind not in BEHAVIOUR_FLAGS and (parameter_name in names or not names)
        for kind, names in parse_flags(text).items()
    )


def is_behaviour_flagged(text: str) -> bool:
    """Return whether `text` flags the subject's choices, as opposed to an estimate."""
    return not BEHAVIOUR_FLAGS.isdisjoint(parse_flags(text))


def group_flags_by_kind(flags: pd.Series) -> dict[str, list[list[str]]]:
    """Return the names from each subject with each kind of flag, most frequent kind first."""
    by_kind: dict[str, list[list[str]]] = {}
    for text in flags:
        for kind, names in parse_flags(text).items():
            by_kind.setdefault(kind, []).append(names)
    return dict(sorted(by_kind.items(), key=lambda item: -len(item[1])))


def list_flag_definitions(flags: pd.Series) -> dict[str, str]:
    """Return the definition of each kind of flag that occurs in `flags`."""
    kinds = group_flags_by_kind(flags)
    return {kind: definition for kind, definition in FLAG_DEFINITIONS.items() if kind in kinds}
