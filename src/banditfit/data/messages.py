"""Formatting lists of values for messages."""

from collections.abc import Iterable, Sequence


def format_list(items: Sequence[object], max_count: int = 8) -> str:
    """Return the first `max_count` of `items`, separated by commas, and a count of the rest."""
    remainder = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(map(str, items[:max_count])) + remainder


def quote_names(names: Iterable[str]) -> str:
    """Return `'a' and 'b'` for the names a and b."""
    return " and ".join(f"'{name}'" for name in names)
