"""Schema validation of settings, with one-sentence error messages."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from banditfit.support.errors import InputError, format_suggestion


def as_list(value: Any) -> Any:
    """Return a list or tuple unchanged, None as an empty list, and any other `value` in a list."""
    if isinstance(value, list | tuple):
        return value
    return [] if value is None else [value]


def _validate_levels[Level](levels: list[Level]) -> list[Level]:
    """Return `levels`, or raise `InputError` if it is empty or has duplicates."""
    if not levels:
        raise InputError("it needs at least one entry.")
    level, count = Counter(levels).most_common(1)[0]
    if count > 1:
        raise InputError(f"{level} is listed twice.")
    return levels


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise InputError(f"it must be a number, not {str(value).lower()}.")
    return value


type Levels[Level] = Annotated[
    list[Level], BeforeValidator(as_list), AfterValidator(_validate_levels)
]
Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Number = Annotated[float, BeforeValidator(_reject_boolean)]


def declare_option(default: object, metavar: str, description: str) -> Any:
    """Return a field from which the command line and the public signatures are generated.

    `description` should omit `default`: both append it, unless it is None or empty.
    """
    return Field(default, title=metavar, description=description)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, raw_values: object) -> object:
        if isinstance(raw_values, Mapping):
            unknown_keys = [key for key in raw_values if key not in cls.model_fields]
            if unknown_keys:
                key = unknown_keys[0]
                raise InputError(
                    f"there is no key '{key}'; {format_suggestion(str(key), cls.model_fields)}"
                )
        return raw_values


def _format_first_error(validation_error: ValidationError, source_name: str) -> str:
    """Return a sentence with the location and the cause of the first error."""
    error = validation_error.errors()[0]
    key_path = ".".join(part for part in error["loc"] if isinstance(part, str))
    location = f"{source_name}, at {key_path}" if key_path else source_name
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        cause = "it is missing."
    else:
        cause = f"{error['msg'].replace('Input', 'it', 1)}, but is {error['input']!r}."
    return f"In {location}: {cause}"


def validate_options[Schema: Section](
    schema: type[Schema], raw_values: Mapping[str, object], source_name: str
) -> Schema:
    """Return `raw_values` parsed by `schema`, or raise an `InputError` that names `source_name`."""
    try:
        return schema.model_validate(dict(raw_values))
    except ValidationError as error:
        raise InputError(_format_first_error(error, source_name)) from None
