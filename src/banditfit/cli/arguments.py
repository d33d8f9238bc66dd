"""The arguments of each command, generated from the `Options` schema."""

import argparse
from collections.abc import Mapping

from banditfit.inference.options import (
    DEFAULT_METHOD,
    DEFAULT_MODEL,
    METHODS,
    QUICK_METHOD,
    Options,
)
from banditfit.support.schema import Section
from banditfit.support.signatures import describe_field, group_fields_by_section

_MODEL_HELP = "one that `banditfit models` lists, or FILE.py:NAME, with any +variants"


def _add_schema_options(parser: argparse.ArgumentParser, schema: type[Section]) -> None:
    """Add a flag to `parser` for each field of `schema`, with an argument group per section."""
    for title, fields in group_fields_by_section(schema).items():
        group = parser.add_argument_group(description=title)
        for name, field in fields.items():
            flag = f"--{name.replace('_', '-')}"
            help_text = describe_field(field).replace("%", "%%")
            if field.annotation is bool:
                group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help_text)
            else:
                group.add_argument(flag, metavar=field.title, help=help_text)


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `fit`, `compare` and `recover` share."""
    parser.usage = "%(prog)s FILE... [options]"
    parser.argument_default = argparse.SUPPRESS
    parser.add_argument(
        "data", metavar="FILE", nargs="+", help="tables of trials, or a directory of them"
    )
    parser.add_argument("--out", default="fits", metavar="DIRECTORY", help="default: %(default)s")
    parser.add_argument(
        "--quiet",
        dest="verbose",
        action="store_false",
        help="show no summary of the data, and no progress",
    )
    _add_schema_options(parser, Options)


def _add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    _add_common_arguments(parser)
    parser.add_argument("--method", choices=METHODS, help=f"default: {DEFAULT_METHOD}")
    parser.add_argument("--model", help=f"{_MODEL_HELP} (default: {DEFAULT_MODEL})")


def _add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    _add_common_arguments(parser)
    parser.add_argument(
        "--evidence",
        action=argparse.BooleanOptionalAction,
        help="fit each model hierarchically, for elpd and model selection (default: on)",
    )
    parser.add_argument(
        "--method", choices=METHODS, help=f"for the training trials (default: {QUICK_METHOD})"
    )
    parser.add_argument("--models", nargs="+", required=True, metavar="MODEL", help=_MODEL_HELP)


def _add_recover_arguments(parser: argparse.ArgumentParser) -> None:
    _add_common_arguments(parser)
    parser.add_argument("--method", choices=METHODS, help=f"default: {QUICK_METHOD}")
    parser.add_argument(
        "--repeats", type=int, metavar="N", help="simulations of each subject (default: 1)"
    )
    parser.add_argument("--models", nargs="+", required=True, metavar="MODEL", help=_MODEL_HELP)


def add_arguments(command_parsers: Mapping[str, argparse.ArgumentParser]) -> None:
    """Add each command's arguments to its parser in `command_parsers`."""
    _add_fit_arguments(command_parsers["fit"])
    _add_compare_arguments(command_parsers["compare"])
    _add_recover_arguments(command_parsers["recover"])
    command_parsers["models"].add_argument("names", metavar="MODEL", nargs="*", help=_MODEL_HELP)
