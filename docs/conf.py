"""The Sphinx configuration of the manual."""

from importlib.metadata import version as get_version

from pygments.lexers.python import PythonLexer
from sphinx.application import Sphinx

project = "banditfit"
release = get_version("banditfit")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3  # the same anchors as GitHub's, so that links work in both
smartquotes = False  # it would turn the `--` of an option in a docstring into a dash
default_role = "code"  # docstrings mark code with single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_title = f"banditfit {release}"
html_show_copyright = False


def setup(app: Sphinx) -> None:
    app.add_lexer("snakemake", PythonLexer)
