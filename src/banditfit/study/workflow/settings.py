"""Settings files: inputs that make a job rerun when what determines its result has changed.

Snakemake compares parameters and input lists only while it has its records in .snakemake/, and
never compares imported code. It always compares modification times. So each rule has an input
file that lists its settings and is named by their digest. The file is touched unless the rule last
succeeded with those settings, which makes it newer than the outputs. A dry run with other settings
touches another file, and so invalidates nothing.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

from banditfit.models.catalog import get_model_file
from banditfit.study.workflow.digests import (
    compute_digest,
    compute_file_digest,
    compute_library_digest,
)
from banditfit.support.files import get_workflow_directory

_POINTER_NAME = "current"  # holds the name of the settings file of the last successful job

type Rule = Any  # an attribute of Snakemake's `rules`
type Wildcards = Any


def _is_current(settings_path: Path) -> bool:
    try:
        return settings_path.with_name(_POINTER_NAME).read_text("utf-8") == settings_path.name
    except FileNotFoundError:
        return False


def write_settings_file(directory: Path, settings: Mapping[str, Any]) -> Path:
    """Return the file of `settings` in `directory`, after touching it unless it is current."""
    path = directory / f"{compute_digest(settings)}.json"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings, indent=2, sort_keys=True, default=str), "utf-8")
    elif not _is_current(path):
        path.touch()
    return path


@contextmanager
def record_settings(settings_path: Path) -> Iterator[None]:
    """Make `settings_path` current if the block succeeds. During it, no other file is current."""
    pointer_path = settings_path.with_name(_POINTER_NAME)
    if not _is_current(settings_path):
        pointer_path.unlink(missing_ok=True)
    yield
    if not _is_current(settings_path):
        pointer_path.write_text(settings_path.name, "utf-8")


def _evaluate_items(items: Mapping[str, Any], wildcards: Wildcards | None) -> dict[str, Any]:
    """Return `items` with functions called on `wildcards`, or omitted if that is None.

    Like Snakemake's own comparison, this omits a function that also takes files or resources.
    """
    values = {}
    for name, item in items.items():
        if not callable(item):
            values[name] = item
        elif wildcards is not None and len(signature(item).parameters) == 1:
            values[name] = item(wildcards)
    return values


def _get_named_inputs(rule: Rule) -> dict[str, Any]:
    return {name: item for name, item in rule.input.items() if name != "settings"}


def describe_rule(rule: Rule, wildcards: Wildcards | None = None) -> dict[str, Any]:
    """Return the parameters of `rule`, and digests of its input list, code and data.

    Contents count for the input `data`, the parameter `script`, and the files of the parameters
    `model` and `models`.
    """
    params = _evaluate_items(rule.params, wildcards)
    inputs = _evaluate_items(_get_named_inputs(rule), wildcards)
    files = {str(path): Path(path) for path in inputs.pop("data", [])}
    if "script" in params:
        files[params["script"]] = get_workflow_directory() / params["script"]
    for model in [params["model"]] if "model" in params else params.get("models", []):
        if model_path := get_model_file(model):
            files[model] = model_path
    input_paths = [
        os.path.relpath(path)
        for paths in inputs.values()
        for path in ([paths] if isinstance(paths, str) else paths)
    ]
    is_rendered = any(path.endswith((".html", ".png")) for path in rule.output)
    return {
        "params": params,
        "inputs": compute_digest(input_paths),
        "files": {name: compute_file_digest(path) for name, path in files.items()},
        "library": compute_library_digest(is_rendered),
    }


def _get_settings_directory(rule: Rule, wildcards: Wildcards) -> Path:
    """Return a directory under results/.settings, named after the first output of `rule`.

    The jobs of a rule share one, unless its parameters or inputs are functions of `wildcards`.
    """
    items = [*rule.params, *_get_named_inputs(rule).values()]
    if any(map(callable, items)):
        substitutions = dict(wildcards.items())
    else:
        substitutions = {name: name.upper() for name, _ in wildcards.items()}
    prefix, _, pattern = str(rule.output[0]).rpartition("results/")  # a module may add a prefix
    return Path(prefix, "results", ".settings", f"{pattern.format_map(substitutions)}.d")


class SettingsTracker:
    """Provides the settings file of each rule of one import of the workflow."""

    def __init__(self) -> None:
        self.rules: dict[str, Rule] = {}
        self._paths: dict[Path, str] = {}  # by directory
        self._namespace: object = None  # Snakemake's `rules`, once bound

    def register_rule(self, rule_name: str) -> Callable[[Wildcards], str]:
        """Return a function from a job's wildcards to the settings file of `rule_name`.

        After `bind`, the name refers to its latest definition, such as an importer's `use rule`.
        """
        is_redefinition = self._namespace is not None
        if not is_redefinition:
            self.rules[rule_name] = None

        def get_settings_file(wildcards: Wildcards) -> str:
            rule = getattr(self._namespace, rule_name) if is_redefinition else self.rules[rule_name]
            directory = _get_settings_directory(rule, wildcards)
            if directory not in self._paths:
                path = write_settings_file(directory, describe_rule(rule, wildcards))
                self._paths[directory] = path.as_posix()
            return self._paths[directory]

        return get_settings_file

    def bind_rules(self, rules: object) -> None:
        """Look up the registered names in `rules` now: a later `use rule` would rebind them."""
        self._namespace = rules
        self.rules = {name: getattr(rules, name) for name in self.rules}
