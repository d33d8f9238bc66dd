"""Platform differences, emulated on the platform that runs the tests."""

import io
import logging
import os
import subprocess
import sys
import tomllib
import warnings

import pytest
import yaml
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from helpers import ROOT
from matplotlib import font_manager
from packaging.requirements import Requirement

from banditfit.report import style
from banditfit.study.workflow.display import ProgressDisplay
from banditfit.support.errors import quote_argument


def test_slurm_plugin_is_required_on_linux_and_not_on_windows():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = (ROOT / "envs" / "requirements.txt").read_text().splitlines()
    plugins = [Requirement(line) for line in dependencies + pins if "plugin-slurm" in line]
    assert len(plugins) == 3
    for plugin in plugins:
        assert plugin.marker.evaluate({"sys_platform": "linux"})
        assert not plugin.marker.evaluate({"sys_platform": "win32"})


def test_conda_environment_provides_the_dependency_that_has_no_wheel():
    environment = yaml.safe_load((ROOT / "envs" / "environment.yaml").read_text())
    assert "immutables" in environment["dependencies"]


@pytest.mark.slow
def test_study_command_keeps_spaces_and_returns_the_exit_status_without_exec(tmp_path):
    (tmp_path / "my config.yaml").write_text("arms: [1]\n")
    code = "import os, sys, banditfit.cli; del os.execv; sys.exit(banditfit.cli.main())"
    command = [sys.executable, "-c", code, "study", "-n", "--configfile", "my config.yaml"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1 and "In the config, at arms" in process.stderr


@pytest.mark.parametrize(
    ("value", "posix_form", "windows_form"),
    [
        ("key_resp.keys", "key_resp.keys", "key_resp.keys"),
        ("my column", "'my column'", '"my column"'),
        ("a,b", "a,b", '"a,b"'),
        ("it's", "'it'\"'\"'s'", '"it\'s"'),
        ("$5 isn't", "'$5 isn'\"'\"'t'", "'$5 isn''t'"),
        ("", "''", '""'),
    ],
)
def test_advice_is_quoted_for_the_platforms_shell(monkeypatch, value, posix_form, windows_form):
    for platform, expected in {"linux": posix_form, "win32": windows_form}.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            assert quote_argument(value) == expected


def test_manual_has_no_command_that_powershell_5_cannot_parse():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        assert " && " not in page.read_text("utf-8"), page.name


def test_summary_prints_to_a_cp1252_pipe(tmp_path, monkeypatch):
    (tmp_path / "summary.txt").write_text("α ÷ 2\n", "utf-8")
    display = ProgressDisplay()
    fields = {"event": "job_info", "input": [], "output": [tmp_path / "summary.txt"]}
    display.filter(logging.makeLogRecord(fields | {"levelno": logging.INFO}))
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", pipe)
    display.print_summaries()
    assert f"? ÷ 2{os.linesep}" in pipe.buffer.getvalue().decode("cp1252")


def write_font(path, family, characters):
    """Write a TrueType font with a triangle for each of `characters`."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((250, 700))
    pen.lineTo((500, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (500, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


def test_labels_in_other_scripts_use_installed_fallback_fonts(tmp_path, monkeypatch):
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", list(manager.ttflist))
    for index, font in enumerate([("Microsoft YaHei", "患者"), ("Nirmala UI", "रोगी")]):
        write_font(tmp_path / f"font{index}.ttf", *font)
        manager.addfont(tmp_path / f"font{index}.ttf")

    @style.defer_drawing
    def draw_labels():
        figure, ((axes,),) = style.create_panels(1, 1)
        style.set_category_ticks(axes, ["患者", "रोगी", "α"])
        return figure

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        draw_labels().render_formats("png", "pdf")
    assert [str(warning.message) for warning in caught if "Glyph" in str(warning.message)] == []
