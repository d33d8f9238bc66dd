"""The shared figure style: Okabe and Ito's colour-blind-safe palette, at journal page width."""

import io
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import wraps
from math import ceil
from typing import TYPE_CHECKING, Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
SKY_BLUE = "#56B4E9"
PURPLE = "#CC79A7"
BLACK = "#000000"
GREY = "#888888"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY_BLUE, BLACK, GREY]
MARKERS = "osD^vPX*"
type PlotStyle = dict[str, Any]  # keyword arguments for Matplotlib
PAGE_WIDTH = 7.2  # inches
# For a dash across an interval: unlike a dot, it does not hide a short one.
MEAN_MARKER_STYLE: PlotStyle = {"color": BLACK, "markersize": 8, "markeredgewidth": 1}

_RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "text.parse_math": False,  # a `$` in a user's label is literal
}
# For glyphs that DejaVu Sans lacks: the system fonts of Linux, macOS and Windows.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "WenQuanYi Zen Hei"),
    *("Droid Sans Fallback", "Noto Sans Devanagari", "Lohit Devanagari", "Noto Sans Bengali"),
    *("Noto Sans Tamil", "Noto Sans Thai"),
    *("Arial Unicode MS", "PingFang SC", "Hiragino Sans GB", "Kohinoor Devanagari"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
_SYMBOLS = {
    "alpha": "α",
    "alpha_pos": "α⁺",
    "alpha_neg": "α⁻",
    "alpha2": "α₂",
    "beta": "β",
    "beta2": "β₂",
    "kappa": "κ",
    "phi": "φ",
    "xi": "ξ",
    "rho": "ρ",
}
_matplotlib_lock = threading.RLock()  # rcParams and font caches are shared by all threads


def _use_style() -> AbstractContextManager[None]:
    """Return a context with the shared style, and the installed fallback fonts."""
    installed_fonts = set(font_manager.get_font_names())
    fonts = ["sans-serif", *(name for name in _FALLBACK_FONTS if name in installed_fonts)]
    return mpl.rc_context(_RC_PARAMS | {"font.family": fonts})


class StyledFigure(Figure):
    """A figure that is saved in the shared style, and displays in notebooks without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _matplotlib_lock, _use_style():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=120)
        return buffer.getvalue()


@dataclass(frozen=True)
class LazyFigure:
    """A lazily drawn figure. `draw_figure` runs under the shared style and lock."""

    draw_figure: Callable[[], Figure]

    def create_figure(self) -> Figure:
        """Draw and return a new Matplotlib figure."""
        with _matplotlib_lock, _use_style():
            return self.draw_figure()

    def render_formats(self, *formats: str, description: str | None = None) -> list[bytes]:
        """Return the file contents in each of `formats`. `description` goes in their metadata."""
        with _matplotlib_lock, _use_style():
            figure = self.draw_figure()
            contents = []
            for format_name in formats:
                metadata = {"Subject": description} if description else None
                buffer = io.BytesIO()
                figure.savefig(buffer, format=format_name, metadata=metadata)
                figure.set_layout_engine(None)  # reuse the layout of the first format
                contents.append(buffer.getvalue())
            return contents


def defer_drawing[**Arguments](
    draw: Callable[Arguments, Figure],
) -> Callable[Arguments, LazyFigure]:
    """Decorate `draw` so that it returns a lazy figure, which is drawn in the shared style."""

    @wraps(draw)
    def create_lazy_figure(*args: Arguments.args, **kwargs: Arguments.kwargs) -> LazyFigure:
        return LazyFigure(lambda: draw(*args, **kwargs))

    return create_lazy_figure


def add_watermark(source: LazyFigure, text: str) -> LazyFigure:
    """Return `source` with `text` overlaid across its centre."""

    def draw_with_watermark() -> Figure:
        figure = source.draw_figure()
        style: PlotStyle = {"color": VERMILION, "alpha": 0.35, "fontsize": 28, "fontweight": "bold"}
        figure.text(0.5, 0.5, text, ha="center", va="center", rotation=10, **style)
        return figure

    return LazyFigure(draw_with_watermark)


def create_panels(
    row_count: int, column_count: int, height: float = 2.1, **subplot_options: Any
) -> tuple[Figure, np.ndarray]:
    """Return a page-wide figure, and a 2-D array of its axes, each `height` inches high."""
    size = (max(PAGE_WIDTH, 1.5 * column_count), row_count * height + 0.4)
    figure = StyledFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, **subplot_options)


def create_wrapped_panels(
    panel_count: int, height: float = 2.1, max_columns: int = 4, **subplot_options: bool
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `panel_count` axes, in balanced rows of at most `max_columns`."""
    row_count = ceil(panel_count / max_columns)
    figure, axes_grid = create_panels(
        row_count, ceil(panel_count / row_count), height, **subplot_options
    )
    figure.set_layout_engine("constrained", wspace=0.05, hspace=0.08)
    if panel_count == 1:
        figure.set_figwidth(PAGE_WIDTH * 0.6)
    for unused_axes in axes_grid.flat[panel_count:]:
        unused_axes.remove()
    return figure, list(axes_grid.flat[:panel_count])


def get_palette_color(index: int) -> str:
    """Return the colour at `index`, cycling through the palette."""
    return PALETTE[index % len(PALETTE)]


def set_category_ticks(axes: Axes, labels: Sequence[object]) -> None:
    """Put `labels` at x = 0, 1, ..., wrapped or else rotated if they would overlap."""
    texts = [str(label) for label in labels]
    characters_per_figure = 15 * axes.figure.bbox.width / axes.figure.dpi
    max_characters = characters_per_figure * axes.get_position().width / len(texts)
    text_style: PlotStyle = {}
    if max(map(len, texts)) > max_characters:
        wrapped_texts = [text.replace(" ", "\n") for text in texts]
        if max(len(line) for text in wrapped_texts for line in text.split("\n")) > max_characters:
            text_style = {"rotation": 35, "ha": "right"}
        else:
            texts = wrapped_texts
    axes.set_xticks(range(len(texts)), texts, **text_style)
    axes.set_xlim(-0.6, len(texts) - 0.4)


def add_figure_legend(figure: Figure, columns: int | None = None) -> None:
    """Add one legend of `columns` columns above the panels, without duplicate labels."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=columns or min(len(entries), 5)
    )


def get_parameter_symbol(parameter: str) -> str:
    """Return the Greek symbol of `parameter`, or its name if it has none."""
    return _SYMBOLS.get(parameter, parameter)


def set_log_level_axis(axes: Axes, levels: Collection[float], label: str) -> None:
    """Make the x axis logarithmic, with the title `label` and a tick at each of `levels`."""
    ticks = sorted(set(levels))
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, labels=[f"{tick:g}" for tick in ticks])
    axes.set_xticks([], minor=True)


def set_log_scale(axes: Axes, axis_name: Literal["x", "y"] = "y") -> None:
    """Make the axis `axis_name` logarithmic, with decimal tick labels."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def needs_log_scale(values: ArrayLike, upper_limits: ArrayLike | None = None) -> bool:
    """Return whether `values` are non-negative and too right-skewed for a linear axis.

    `upper_limits` are the tops of any intervals that the axis must also show.
    """
    points = np.asarray(values, float)
    limits = points if upper_limits is None else np.asarray(upper_limits, float)
    points = points[np.isfinite(points)]
    limits = limits[np.isfinite(limits)]
    if not len(points) or points.min() < 0 or np.quantile(points, 0.1) <= 0:
        return False
    return bool(limits.max(initial=0) > 8 * np.median(points) and points.max() > 10 * points.min())


def compute_log_limits(values: ArrayLike) -> tuple[float, float]:
    """Return log-axis limits for `values`, excluding those below a thousandth of the median."""
    points = np.asarray(values, float).ravel()
    points = points[np.isfinite(points) & (points > 0)]
    return max(points.min(), np.median(points) / 1000) / 1.3, points.max() * 1.3


def plot_score_line(
    axes: Axes, rows: pd.DataFrame, x_column: str, score_column: str, **line_style: Any
) -> None:
    """Plot `score_column` against `x_column`, with error bars of two Monte Carlo SEs."""
    errors = 2 * rows[f"{score_column}_mcse"]
    axes.errorbar(rows[x_column], rows[score_column], errors, elinewidth=0.7, **line_style)
