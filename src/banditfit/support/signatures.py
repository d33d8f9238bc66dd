"""Help text and function signatures, generated from the fields of an options schema."""

import inspect
import textwrap
from collections.abc import Callable
from inspect import Parameter
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from banditfit.support.schema import Section


def group_fields_by_section(schema: type[Section]) -> dict[str, dict[str, FieldInfo]]:
    """Return the fields of `schema`, keyed by the first docstring line of their declaring class."""
    sections = {}
    for base_class in reversed(schema.__mro__):
        names = [
            name for name in inspect.get_annotations(base_class) if name in schema.model_fields
        ]
        if names:
            title = (base_class.__doc__ or "").partition("\n")[0]
            sections[title] = {name: schema.model_fields[name] for name in names}
    return sections


def describe_field(field: FieldInfo) -> str:
    """Return the description of `field`, followed by its choices and its default."""
    text = field.description or ""
    if get_origin(field.annotation) is Literal:
        text += f": {', '.join(get_args(field.annotation))}"
    default = field.get_default(call_default_factory=True)
    return text if default in (None, [], {}, "", "default") else f"{text} (default: {default})"


def add_option_signature[Function: Callable[..., object]](
    schema: type[Section],
) -> Callable[[Function], Function]:
    """Return a decorator that documents `**options` as the fields of `schema`.

    It replaces the function's signature, and extends its docstring.
    """

    def document_options(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind is not Parameter.VAR_KEYWORD
        ]
        lines = [inspect.getdoc(function) or "", "", "Other Parameters", "----------------"]
        for fields in group_fields_by_section(schema).values():
            for name, field in fields.items():
                if name in signature.parameters:
                    continue
                default = field.get_default(call_default_factory=True)
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
                lines += [name, textwrap.indent(textwrap.fill(describe_field(field), 90), "    ")]
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(lines)
        return function

    return document_options
