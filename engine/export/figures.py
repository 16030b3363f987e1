"""Panels as one figure for a paper: lettered, at a chosen width, with a caption."""

import io
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from string import ascii_lowercase
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from kattr.engine.analysis.data import Chart, Graph, Matrix, Panel, SideBySide, Table, TokenTexts, is_picture
from kattr.engine.export.labels import wrapped
from kattr.engine.export.layout import Layout
from kattr.engine.export.plots import height_of, plot
from kattr.engine.export.table_charts import as_chart
from kattr.prompts.errors import KattrError

_NARROWEST_PANEL = 3.2  # inches
_MOST_NAMES_BESIDE = 14
_WIDE_SCRIPT_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "PingFang SC")
_STYLE: Any = {
    "font.size": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a set's name is text
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
}
_style_lock = threading.Lock()  # matplotlib's settings are global


class StyledFigure(Figure):
    """A figure that keeps its style when it is saved, and that a notebook shows with no pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        output = io.BytesIO()
        self.savefig(output, format="png", dpi=140)
        return output.getvalue()


def pictures_among(panels: Sequence[Panel]) -> list[Panel]:
    """The panels that a figure can draw, and that have a value to draw."""
    drawable = [as_chart(each) if isinstance(each, Table) else each for each in panels]
    return [each for each in drawable if each is not None and _has_values(each)]


def draw_figure(panels: Sequence[Panel], layout: Layout, caption: str = "") -> Figure:
    pictures = pictures_among(panels)
    if not pictures and not any(map(is_picture, panels)):
        raise KattrError("A table or a text has no figure. Export it as .csv or .json.")
    if not pictures:
        raise KattrError("There are no values to draw, so there is no figure.")
    width = layout.width_for(len(pictures))
    rows = _rows(pictures, max(1, int(width / _NARROWEST_PANEL)))
    heights = [max(height_of(each, width / len(row)) for each in row) for row in rows]
    title = wrapped(layout.title, width, 11)
    caption = wrapped(caption, width, 6.5).replace("\n· ", " ·\n")
    margins = 0.22 * len(title.splitlines()) + 0.12 * len(caption.splitlines())
    letters = iter(ascii_lowercase if len(pictures) > 1 else "")
    with _styled():
        figure = StyledFigure((width, sum(heights) + margins), layout="constrained")
        # Subfigures have their own margins, so one panel's long labels do not squeeze its neighbours.
        strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights).flat
        for strip, row in zip(strips, rows, strict=True):
            for cell, panel in zip(strip.subfigures(1, len(row), squeeze=False).flat, row, strict=True):
                heading = f"({letter}) {panel.title}" if (letter := next(letters, "")) else panel.title
                if len(pictures) > 1 or not title:
                    cell.suptitle(wrapped(heading, width / len(row), 9.5), x=0.02, ha="left", size=8.5, weight="bold")
                plot(cell.add_subplot(), panel, width / len(row))
        if title:
            figure.suptitle(title, size=10, weight="bold")
        if caption:
            figure.supxlabel(caption, fontsize=6, color="0.3")
    return figure


def figure_bytes(panels: Sequence[Panel], file_type: str, layout: Layout, caption: str = "", dpi: int = 300) -> bytes:
    output = io.BytesIO()
    draw_figure(panels, layout, caption).savefig(output, format=file_type, dpi=dpi)
    return output.getvalue()


def _rows(pictures: Sequence[Panel], most_columns: int) -> list[Sequence[Panel]]:
    """A shorter last row spreads over the whole width. A graph or a large matrix has a row to itself."""
    first = pictures[0]
    is_large = isinstance(first, Graph) or (isinstance(first, Matrix) and len(first.names) > _MOST_NAMES_BESIDE)
    if len(pictures) > 1 and is_large:
        return [pictures[:1], *_rows(pictures[1:], most_columns)]
    columns = math.ceil(len(pictures) / math.ceil(len(pictures) / most_columns))
    return [pictures[start : start + columns] for start in range(0, len(pictures), columns)]


def _has_values(panel: Panel) -> bool:
    if isinstance(panel, Chart):
        return any(np.isfinite(each.y).any() for each in panel.series)
    if isinstance(panel, Graph):
        return bool(panel.edges)
    return not isinstance(panel, SideBySide | Table | TokenTexts) and bool(np.isfinite(panel.values).any())


@contextmanager
def _styled() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _WIDE_SCRIPT_FONTS if name in installed), "sans-serif"]
    with _style_lock, matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
