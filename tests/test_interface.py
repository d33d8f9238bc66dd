"""The CLI and the Python API expose the same documented options."""

import inspect
import subprocess
import sys

import pytest

import banditfit
from banditfit.cli import main
from banditfit.inference.options import Options


def test_every_option_is_in_the_help_and_the_signatures(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    help_text = capsys.readouterr().out
    for name, field in Options.model_fields.items():
        assert field.description, f"Option '{name}' has no description: use support.schema.option."
        assert f"--{name.replace('_', '-')}" in help_text
        for function in (banditfit.fit, banditfit.compare, banditfit.recover):
            default = inspect.signature(function).parameters[name].default
            assert Options(**{name: default}) == Options()
            assert f"\n{name}\n" in function.__doc__
    assert {"fit", "compare", "Model"} <= set(dir(banditfit))


def test_help_imports_no_heavy_dependency():
    command = [sys.executable, "-X", "importtime", "-m", "banditfit", "fit", "--help"]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "pydantic" in imported_modules
    assert not imported_modules & {"jax", "pandas", "scipy", "matplotlib"}


def test_plot_signatures_resolve_despite_deferred_imports():
    for result_class in (banditfit.Fit, banditfit.Comparison, banditfit.Recovery):
        plot_methods = [
            getattr(result_class, name) for name in dir(result_class) if name.startswith("plot_")
        ]
        assert {inspect.signature(plot).return_annotation for plot in plot_methods} == {"Figure"}
