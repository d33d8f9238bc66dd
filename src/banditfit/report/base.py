"""The behaviour that the results of every command share: summaries, figures and saving."""

from __future__ import annotations

from abc import abstractmethod
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import pandas as pd

from banditfit.report.wording import describe_formula_omissions
from banditfit.results.directory import FileContents, write_results
from banditfit.results.layout import FIGURE_FORMATS, ResultLayout
from banditfit.results.records import FORMAT_VERSION, CommandRecord, has_converged
from banditfit.results.serialisation import StoredResults, encode_results, encode_sources
from banditfit.support.errors import InputError, warn_user
from banditfit.support.progress import track_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from banditfit.report.style import LazyFigure

NOT_IN_FORMAT_1 = "release 0.1.0 did not save them"


class Finding(NamedTuple):
    text: str
    is_alarm: bool = False


def render_figures(figures: Mapping[str, LazyFigure], sources: str) -> dict[str, bytes]:
    """Return each figure in each format, by path. `sources` goes into their metadata."""
    contents = {}
    for name, figure in track_progress(figures.items(), "Drawing figures", len(figures)):
        images = figure.render_formats(*FIGURE_FORMATS, description=f"Data: {sources}")
        for suffix, image in zip(FIGURE_FORMATS, images, strict=True):
            contents[f"figures/{name}.{suffix}"] = image
    return contents


class Results[Record: CommandRecord]:
    """Every method uses only the tables and the record, so it works on loaded results too."""

    layout: ClassVar[ResultLayout]
    record: Record
    stored_methods: str | None = None
    """The methods paragraph as it was saved, if these results were loaded."""
    directory: Path | None = None
    """Where these results were last saved."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def list_findings(self) -> list[Finding]:
        """Return the statements that open the summary and the report."""

    @abstractmethod
    def get_summary_tables(self) -> dict[str, pd.DataFrame]:
        """Return a few small display tables, by title."""

    @abstractmethod
    def format_page_tables(self) -> dict[str, pd.DataFrame]:
        """Return the page's display tables, by the attribute that has their full data."""

    @abstractmethod
    def _make_unmarked_figures(self) -> dict[str, LazyFigure]: ...

    @abstractmethod
    def _write_methods(self) -> str: ...

    @property
    def converged(self) -> bool:
        """Whether every fit behind these results passed its diagnostics."""
        return has_converged(self.record)

    @property
    def methods(self) -> str:
        """A draft of a paper's methods paragraph, with its references."""
        if self.stored_methods is not None:
            return self.stored_methods
        if self.record["format"] == FORMAT_VERSION:
            return self._write_methods()
        record = cast(dict[str, Any], self.record)
        lines = [*record.get("data", []), *record.get("assumptions", []), record.get("verdict", "")]
        return "\n".join(lines) + "\n"

    def _list_caveats(self) -> list[Finding]:
        record: CommandRecord = self.record
        findings = [Finding(text, is_alarm=True) for text in record.get("warnings", [])]
        if omissions := describe_formula_omissions(record):
            findings.insert(0, Finding(omissions))
        return findings

    def make_figures(self) -> dict[str, LazyFigure]:
        """Return the figures by file stem. Those of unconverged results carry a watermark."""
        from banditfit.report.style import add_watermark

        figures = self._make_unmarked_figures()
        if self.converged:
            return figures
        return {name: add_watermark(figure, "NOT CONVERGED") for name, figure in figures.items()}

    def _draw_figure(self, name: str, requirement: str = "") -> Figure:
        if (figure := self.make_figures().get(name)) is None:
            reason = f": {requirement}" if requirement else ""
            raise InputError(f"These results have no figure of {name}{reason}.")
        return figure.create_figure()

    def __repr__(self) -> str:
        lines = [self.title, *(finding.text for finding in self.list_findings())]
        for title, table in self.get_summary_tables().items():
            text = table.to_string(index=False)
            lines += ["", title, text]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from banditfit.report.pages import render_page

        return render_page("summary.html", results=self)

    def _render_figure_files(self) -> dict[str, bytes]:
        return render_figures(self.make_figures(), encode_sources(self.record))

    def encode_data_files(self) -> FileContents:
        """Return every file but the figures and the page."""
        tables = {name: getattr(self, name) for name in self.layout.table_files}
        tables = {name: table for name, table in tables.items() if table is not None}
        posterior = getattr(self, "posterior", None)
        stored = StoredResults(self.record, tables, self.methods, posterior)
        return encode_results(stored, self.layout)

    def save(self, folder: str | Path) -> None:
        """Write the tables, figures, record and report. Only banditfit's own files are replaced.

        Unconverged results that would replace converged ones go into the subdirectory
        `unconverged`, with a warning. The attribute `directory` then says where they are.
        """
        from banditfit.report.pages import render_page

        figures = self._render_figure_files()
        images = {
            Path(name).stem: b64encode(image).decode()
            for name, image in figures.items()
            if name.endswith(".png")
        }
        template = f"{self.layout.command}.html"
        page = render_page(template, title=self.title, results=self, images=images)
        contents = {**self.encode_data_files(), **figures, self.layout.page_file: page.encode()}
        self.directory = write_results(Path(folder), self.layout, contents, self.converged)
        if self.directory != Path(folder):
            warn_user(
                f"The converged results in {folder} were kept. These did not converge, and are in "
                f"{self.directory}."
            )
