"""Coverage-guided fuzzing of our parsers: each input must give a result or an `InputError`.

With Atheris installed: python benchmarks/fuzz_parsers.py -max_total_time=600 -timeout=20
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
import pandas as pd

with atheris.instrument_imports(include=["banditfit"]):
    from banditfit.data.covariates import read_with_covariates
    from banditfit.data.dataset import read_dataset
    from banditfit.data.formula import design, parsing  # noqa: F401  (imported lazily otherwise)
    from banditfit.data.options import Reading
    from banditfit.data.trials import Needs
    from banditfit.inference.options import Options
    from banditfit.models.catalog import load_model
    from banditfit.support.errors import InputError
    from banditfit.support.schema import validate_options

_ROWS = np.arange(24)
_TABLE = pd.DataFrame(
    {"subject": _ROWS // 4, "choice": _ROWS % 2, "reward": _ROWS % 3, "age": 20 + _ROWS // 4}
    | {"drug": np.where(_ROWS % 4 < 2, "on", "off")}
)
_MODEL = load_model("delta")
_DIRECTORY = tempfile.TemporaryDirectory()


def _apply_where(text: str) -> None:
    read_dataset(_TABLE, Reading(where=text))


def _apply_formula(text: str) -> None:
    read_with_covariates(_TABLE, Reading(), Needs(), (), text, None, _MODEL.names)


def _configure_model(name: str, text: str) -> None:
    options = validate_options(Options, {name: text}, "the options")
    options.validate_against_models(_MODEL)
    options.build_populations(options.configure_model(_MODEL))


def _read_text(text: str) -> None:
    path = Path(_DIRECTORY.name, "table.csv")
    path.write_bytes(text.encode())
    read_dataset(path, Reading(subject="none"))


# Each target, with inputs to start from.
_TARGETS: list[tuple[Callable[[str], None], list[str]]] = [
    (_apply_where, ["drug=on; age>=21", "subject!=1,2; drug=o*"]),
    (_apply_formula, ["alpha ~ age + drug; ~ 1", "~ log(age) * C(drug) + poly(`age`, 2)"]),
    (lambda text: _configure_model("fix", text), ["beta=3", "alpha=0.5; beta=alpha"]),
    (lambda text: _configure_model("priors", text), ["alpha=beta(2,2); beta=gamma(2, 3e0)"]),
    (lambda text: _configure_model("hyperpriors", text), ["beta_mu=normal(0,1)"]),
    (_read_text, ['Title\n\nchoice;reward\n"L";1,5\nR;0\n', '[{"choice": 1, "reward": 0}]']),
    (_read_text, ["trial block choice reward\n1 1 a 1\n2 1 NA 0\n3 2 b 1\n"]),
]


def run_input(data: bytes) -> None:
    """The first byte selects the target, and the rest is its text."""
    if data:
        with suppress(InputError):
            _TARGETS[data[0] % len(_TARGETS)][0](data[1:].decode(errors="replace"))


def main() -> None:
    warnings.simplefilter("ignore")
    corpus = Path(_DIRECTORY.name, "corpus")
    corpus.mkdir()
    for index, (_, texts) in enumerate(_TARGETS):
        for number, text in enumerate(texts):
            (corpus / f"{index}-{number}").write_bytes(bytes([index]) + text.encode())
    atheris.Setup([*sys.argv, str(corpus)], run_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
