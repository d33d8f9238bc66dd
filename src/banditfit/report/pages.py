"""Rendering self-contained HTML pages. Every value is escaped."""

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from banditfit.report.flags import list_flag_definitions
from banditfit.report.tables.scores import format_scores

_environment = Environment(
    loader=PackageLoader("banditfit.report"), autoescape=True, undefined=StrictUndefined
)


def render_page(template_name: str, **values: object) -> str:
    return _environment.get_template(template_name).render(**values)


def _render_table(table: pd.DataFrame) -> Markup:
    """Render a display table. A column is text, and not numbers, if a cell starts with a letter."""
    cells = table.astype(object).where(table.notna(), "")
    rows = cells.map(str).to_numpy().tolist()
    is_text = [any(row[index][:1].isalpha() for row in rows) for index in range(table.shape[1])]
    return Markup(render_page("table.html", headers=table.columns, rows=rows, is_text=is_text))


_environment.filters["table"] = _render_table
_environment.filters["flag_definitions"] = list_flag_definitions


def render_table_page(title: str, table: pd.DataFrame) -> str:
    return render_page("page.html", title=title, table=format_scores(table))
