"""The docs' `python` and `sh` examples run, and their relative links resolve."""

import re
import shlex
import shutil
import subprocess

import jax
import nbclient
import nbformat
import pytest
from helpers import ROOT, run_snakemake

import banditfit
from banditfit.cli import main

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "config" / "README.md"]
TUTORIAL = ROOT / "docs" / "tutorials" / "first-analysis.md"  # it runs as a notebook
FILE_NAME_BY_LANGUAGE = {"yaml": "config.yaml", "snakemake": "Snakefile"}


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def collect_example_pages():
    """Return a test case for each page with examples, except the tutorial."""
    cases = []
    for page in sorted(set(PAGES) - {TUTORIAL}):
        if find_code_blocks(page, "(?:python|sh)"):
            marks = [] if page.stem == "README" else [pytest.mark.slow]
            case_id = page.relative_to(ROOT).as_posix()
            cases.append(pytest.param(page, id=case_id, marks=marks))
    return cases


def run_command(line, directory):
    """Run one line of an sh example, with the `Snakefile` in `directory` if there is one."""
    snakefile = directory / "Snakefile"
    match shlex.split(line.removeprefix("uv run "), comments=True):
        case ["banditfit", *arguments]:
            assert main(arguments) == 0
        case ["snakemake", *arguments] if snakefile.exists():
            run_snakemake(directory, *arguments, snakefile=snakefile)
        case ["snakemake", *arguments]:
            run_snakemake(directory, *arguments)
            assert (directory / arguments[-1]).exists()
        case _:
            pytest.fail(f"Unsupported command in an sh example: {line}")


@pytest.mark.parametrize("page", collect_example_pages())
@jax.enable_x64(False)  # JAX's default, which conftest.py overrides
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S):
        if language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in code.splitlines():
                run_command(line, tmp_path)
        elif language in FILE_NAME_BY_LANGUAGE:
            (tmp_path / FILE_NAME_BY_LANGUAGE[language]).write_text(code)


@pytest.mark.slow
def test_tutorial_runs_in_a_notebook(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = find_code_blocks(TUTORIAL, "python")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, blocks)))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.outputs]
    html_outputs = [output["text/html"] for output in outputs if "text/html" in output]
    image_count = sum("image/png" in output for output in outputs)
    assert image_count == sum(".plot_" in block for block in blocks[:-1])
    assert "delta misses the staying" in html_outputs[1]
    assert "delta+perseveration predicts new subjects best" in html_outputs[2]
    differences = banditfit.load(tmp_path / "paper").differences.set_index("parameter")
    excludes_zero = differences["low"] * differences["high"] > 0
    assert excludes_zero.to_dict() == {"alpha": 0, "beta": 0, "kappa": 1, "guessing": 0}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_example_runs(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (code,) = find_code_blocks(ROOT / "docs" / "how-to" / "from-r.md", "r")
    check = "stopifnot(nrow(subjects) == 24, nrow(trials) == 2400, 'alpha' %in% names(trials))"
    (tmp_path / "recipe.R").write_text(code + check)
    subprocess.run(["Rscript", "recipe.R"], cwd=tmp_path, check=True)


def test_api_reference_lists_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text()
    classes = banditfit.Fit, banditfit.Comparison, banditfit.Recovery
    plot_methods = [name for cls in classes for name in dir(cls) if name.startswith("plot_")]
    assert [name for name in [*dir(banditfit), *plot_methods] if f"`{name}" not in page] == []


@pytest.mark.parametrize("file_name", ["kalman.py", "confidence.py"])
def test_listing_matches_the_example_file(file_name):
    source = (ROOT / "examples" / file_name).read_text()
    assert source in (ROOT / "docs" / "how-to" / "own-model.md").read_text()


def test_relative_links_resolve():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
