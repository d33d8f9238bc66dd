"""The command-line interface. It parses arguments, calls the API and prints the result."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import banditfit
from banditfit.support.errors import FitWarning, InputError
from banditfit.support.files import get_workflow_directory
from banditfit.support.interpreter import tune_interpreter
from banditfit.support.option_style import use_option_style

EXIT_BAD_INPUT = 2
EXIT_NOT_CONVERGED = 3
EXIT_INTERRUPTED = 130
_COMMAND_DESCRIPTIONS = {
    "fit": "Fit a model to a table of trials.",
    "compare": "Compare models by their evidence and their predictions.",
    "recover": "Check that the table's design can recover models and parameters.",
    "models": "List the models, or describe the ones named.",
    "study": "Run the study's workflow in this directory; takes Snakemake's arguments.",
}


def _build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """Return the parser. Its commands get their options only if `arguments` names a command."""
    parser = argparse.ArgumentParser(
        prog="banditfit",
        description=banditfit.__doc__,
        epilog=f"Exit status: 0 done, {EXIT_BAD_INPUT} bad input, "
        f"{EXIT_NOT_CONVERGED} not converged.",
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    command_parsers = {
        name: subparsers.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _COMMAND_DESCRIPTIONS.items()
    }
    if not command_parsers.keys().isdisjoint(arguments):  # the options are slow to import
        from banditfit.cli.arguments import add_arguments

        add_arguments(command_parsers)
    return parser


def _resolve_profile(argument: str, workflow_directory: Path) -> str:
    """Return `argument`, with `profiles/slurm` resolved to the packaged profile if not local."""
    flag, separator, value = argument.rpartition("=")
    if value.rstrip("/") == "profiles/slurm" and not Path(value).exists():
        return f"{flag}{separator}{workflow_directory / value}"
    return argument


def _run_study(arguments: Sequence[str]) -> None:
    """Run the workflow in this process with Snakemake's `arguments`, and exit with its status."""
    import snakemake.cli

    workflow_directory = get_workflow_directory()
    resolved_arguments = [_resolve_profile(argument, workflow_directory) for argument in arguments]
    snakemake.cli.main(["--snakefile", str(workflow_directory / "Snakefile"), *resolved_arguments])


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv`), and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["study"]:
        _run_study(arguments[1:])
    options = vars(_build_parser(arguments).parse_args(arguments))
    if len(options.get("data", ())) == 1:
        (options["data"],) = options["data"]
    tune_interpreter()
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal can show ÷ or α
        sys.stdout.reconfigure(errors="replace")
    command = options.pop("command")
    try:
        if command == "models":
            from banditfit.models.listing import format_listing

            print(format_listing(options["names"]))
            return 0
        with warnings.catch_warnings(), use_option_style("flags"):
            warnings.simplefilter("always", FitWarning)
            warnings.showwarning = _print_warning
            results = getattr(banditfit, command)(**options)
    except (InputError, OSError) as error:
        print(f"banditfit: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    with suppress(BrokenPipeError):  # as after `| head`; the files are written
        page_file = results.layout.page_file
        print(f"\n{results}\n\nResults are in {results.directory}; open {page_file} there.")
    return 0 if results.converged else EXIT_NOT_CONVERGED
