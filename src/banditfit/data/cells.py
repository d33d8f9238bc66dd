"""Interpreting cells of text as numbers, labels or missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from banditfit.data.names import normalise_name
from banditfit.data.table import BoolMask, Column
from banditfit.data.trials import Floats, Integers
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

_MISSING_TEXTS = {"", "na", "nan", "n/a", "#n/a", "<na>", "null"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_SINGLE_KEY_LIST = re.compile(r"""\[\s*+['"]?([^'",\]]*)['"]?\s*\]""")  # as PsychoPy writes a key
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_TRUE_LABELS = ("1", "yes", "y", "forced")
_FALSE_LABELS = ("", "0", "no", "n", "free")
_NO_RESPONSE_WORDS = re.compile(
    "none|no(response|resp|answer|choice|key)|nr|timed?out|miss(ed|ing)?|omission|omitted|"
    "too(slow|late)|late|undefined"
)
_NO_RESPONSE_SYMBOLS = ("-", "--", ".", "?", "–", "—")


def parse_number(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _BOOLEANS.get(text)


def normalise_label(text: str) -> str:
    """Return one spelling for equivalent labels, such as 1 and 1.0 or A and a; '' if missing."""
    text = unicodedata.normalize("NFKC", text).strip()
    if match := _SINGLE_KEY_LIST.fullmatch(text):
        text = match[1]
    if (value := parse_number(text)) is not None:
        return repr(value + 0.0).removesuffix(".0")
    return "" if text.casefold() in _MISSING_TEXTS else text.casefold()


def normalise_labels(column: Column) -> np.ndarray:
    """Return the label of each of `column.texts`. If both 1.1 and 1.10 occur, they differ."""
    labels = [normalise_label(text) for text in column.texts]
    counts = Counter(labels)
    for index, label in enumerate(labels):
        if counts[label] > 1 and re.fullmatch(r"\d+\.\d+", label):
            spelling = column.texts[index].replace(",", ".")
            labels[index] = spelling if spelling.rstrip("0") == label else label
    return np.array(labels, object)


def get_row_labels(column: Column) -> np.ndarray:
    """Return each row's normalised label."""
    return normalise_labels(column)[column.codes]


def is_no_response(label: str) -> bool:
    """Return whether `label` is a word or symbol for a missed trial."""
    is_word = _NO_RESPONSE_WORDS.fullmatch(normalise_name(label))
    return bool(is_word) or label in _NO_RESPONSE_SYMBOLS


def sort_naturally(labels: Iterable[str]) -> list[str]:
    """Return the distinct `labels`, sorted so that s2 precedes s10."""

    def get_sort_key(label: str) -> tuple[list[tuple[int, str]], str]:
        key = []
        for index, part in enumerate(re.split(r"(\d+)", label)):
            digits = part.lstrip("0")
            key.append((len(digits), digits) if index % 2 else (0, part))
        return key, label

    return sorted(set(labels), key=get_sort_key)


def _flag_missing_texts(column: Column) -> BoolMask:
    return np.array([text.casefold() in _MISSING_TEXTS for text in column.texts], bool)


def flag_blanks(column: Column) -> BoolMask:
    """Return a mask of the rows that are empty or NA."""
    return _flag_missing_texts(column)[column.codes]


def get_texts(column: Column) -> np.ndarray:
    """Return each row's text, or '' if it is missing."""
    return np.where(flag_blanks(column), "", column.texts[column.codes])


def coerce_numbers(column: Column) -> Floats:
    """Return each row's number, or NaN if it holds anything else."""
    return np.array([parse_number(text) for text in column.texts], float)[column.codes]


def infer_values(column: Column, is_id: bool = False) -> np.ndarray:
    """Return `column` as numbers if that is lossless, and otherwise as text.

    007 is text. If `is_id`, so is any column that does not consist of plain integers.
    """
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in column.texts):
        return np.array([int(text) for text in column.texts])[column.codes]
    if is_id:
        return column.texts[column.codes]
    texts = column.texts[~_flag_missing_texts(column)]
    if all(_NUMBER.fullmatch(text.lower()) and not re.match(r"0\d", text) for text in texts):
        return coerce_numbers(column)
    return np.where(flag_blanks(column), np.array(None), column.texts[column.codes])


def parse_booleans(column: Column) -> BoolMask:
    """Return whether each row is 1 or yes. A blank is false."""
    labels = normalise_labels(column)
    is_invalid = ~np.isin(labels, [*_TRUE_LABELS, *_FALSE_LABELS])
    if is_invalid.any():
        row = column.find_first_row(is_invalid)
        raise InputError(column.format_cell_error(row, "is not 1 or 0, or yes or no."))
    return np.isin(labels, _TRUE_LABELS)[column.codes]


def _validate_decimal_marks(column: Column) -> None:
    has_comma = np.array(["," in text for text in column.texts], bool)
    has_point = np.array(["." in text for text in column.texts], bool)
    if has_comma.any() and has_point.any():
        problem = "has a comma, but other rows have a decimal point; use one decimal mark."
        raise InputError(column.format_cell_error(column.find_first_row(has_comma), problem))
    # A mark that is unusual for the file, and always precedes three digits, may group thousands.
    is_unusual = has_point if column.has_decimal_comma else has_comma
    if is_unusual.any() and all(map(_GROUPED_THOUSANDS.fullmatch, column.texts[is_unusual])):
        problem = "could be a decimal or a number in the thousands; save it without separators."
        raise InputError(column.format_cell_error(column.find_first_row(is_unusual), problem))


def parse_numbers(column: Column, advice: str = "") -> Floats:
    """Return each row's number, or NaN if it is missing. `advice` ends the error message."""
    values = np.array([parse_number(text) for text in column.texts], float)
    is_invalid = ~_flag_missing_texts(column) & ~np.isfinite(values)
    if is_invalid.any():
        problem = f"is not a number. {advice}".strip()
        raise InputError(column.format_cell_error(column.find_first_row(is_invalid), problem))
    _validate_decimal_marks(column)
    return values[column.codes]


def encode_labels(
    column: Column, is_id: bool = False, is_optional: np.ndarray | bool = False
) -> tuple[Integers, list[str]]:
    """Return each row's index into the sorted labels, and those labels as first spelled.

    `is_id` keeps 007 distinct from 7. Rows that are `is_optional` may be blank, and get index 0.
    """
    if is_id:
        keys = [unicodedata.normalize("NFKC", text) for text in column.texts]
    else:
        keys = list(normalise_labels(column))
    is_invalid = np.array([not key for key in keys], bool)[column.codes] & ~np.array(is_optional)
    if is_invalid.any():
        problem = (
            "is not allowed: every trial needs a value here. Exclude other rows with "
            f"{format_option_name('where')}."
        )
        raise InputError(column.format_cell_error(int(is_invalid.argmax()), problem))
    sorted_keys = sort_naturally(filter(None, keys))
    indices = {key: index for index, key in enumerate(sorted_keys)}
    spellings = dict(zip(reversed(keys), reversed(column.texts), strict=True))
    codes = np.array([indices.get(key, 0) for key in keys])[column.codes]
    return codes, [spellings[key] for key in sorted_keys]
