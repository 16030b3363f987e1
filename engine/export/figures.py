"""Panels as figures for a paper."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from kattr.engine.analysis.data import Chart, Matrix, NeuronMap, Panel, Table
from kattr.engine.analysis.wording import number
from kattr.prompts.display import printable
from kattr.prompts.errors import KattrError

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^DPvX"
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "oo", "++")
_WIDE_SCRIPT_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "PingFang SC")
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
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
    """It keeps its style when it is saved, and a notebook shows it with no pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        output = io.BytesIO()
        self.savefig(output, format="png", dpi=110)
        return output.getvalue()


def draw_figure(panels: Sequence[Panel], caption: str = "") -> Figure:
    pictures = [panel for panel in panels if not isinstance(panel, Table)]
    if not pictures:
        raise KattrError("A table has no figure. Export it as .csv or .json.")
    columns = min(2, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    with _styled():
        figure = StyledFigure((4.6 * columns, 3.2 * rows), layout="constrained")
        # Subfigures have their own margins, so one panel's long labels do not squeeze its neighbours.
        for cell, panel in zip(figure.subfigures(rows, columns, squeeze=False).flat, pictures, strict=False):
            axes = cell.add_subplot()
            axes.set_title(textwrap.fill(printable(panel.title), 50), loc="left")
            _DRAWERS[type(panel)](axes, panel)
        if caption:
            figure.supxlabel(textwrap.fill(printable(caption), 80 * columns), fontsize=7, color="0.35")
    return figure


def figure_bytes(panels: Sequence[Panel], file_type: str, caption: str = "", dpi: int = 300) -> bytes:
    output = io.BytesIO()
    draw_figure(panels, caption).savefig(output, format=file_type, dpi=dpi)
    return output.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _WIDE_SCRIPT_FONTS if name in installed), "sans-serif"]
    with _style_lock, matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _chart(axes: Axes, chart: Chart) -> None:
    across = isinstance(chart.x[0], str)
    xs = np.arange(len(chart.x)) if across else np.array(chart.x, float)
    handles: list[Any] = []
    for place, series in enumerate(chart.series):
        colour = "0.5" if series.reference else _COLOURS[place % len(_COLOURS)]
        if chart.kind == "bar":
            thickness = 0.8 / len(chart.series)
            at = xs + thickness * (place - (len(chart.series) - 1) / 2)
            style: Any = {"color": colour, "edgecolor": "white", "hatch": _HATCHES[place % len(_HATCHES)], "lw": 0}
            handles.append((axes.barh if across else axes.bar)(at, series.y, thickness, **style))
            if series.low:
                (axes.hlines if across else axes.vlines)(at, series.low, series.high, "black", lw=1)
        else:
            marker = "" if series.reference else _MARKERS[place % len(_MARKERS)]
            style = {"ls": "--" if series.reference else "-", "markevery": max(1, len(xs) // 12), "ms": 3.5, "lw": 1.2}
            handles += axes.plot(xs, series.y, color=colour, marker=marker, **style)
            if series.low:
                axes.fill_between(xs, series.low, series.high, color=colour, alpha=0.12, lw=0)
    interval = f"{'lines' if chart.kind == 'bar' else 'bands'}: {chart.interval}" if chart.interval else ""
    if across:
        axes.set_yticks(xs, [printable(str(name)) for name in chart.x])
        axes.set_ylim(max(len(xs), 4) - 0.5, -0.5)  # so that a lone bar is still a bar
        axes.set_xlabel(textwrap.fill(chart.y_label, 36) + f"\n{interval}".rstrip())
        return
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.xaxis.set_major_locator(MaxNLocator(12 if xs[-1] >= 1 else 7, integer=xs[-1] >= 1, steps=[1, 2, 5, 10]))
    if chart.kind == "bar":
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    elif axes.get_ylim()[0] < 0:
        axes.axhline(0, color="0.8", lw=0.6, zorder=0)
    names = [printable(series.name) for series in chart.series]
    axes.legend(handles, names, fontsize=8, title=interval or None, title_fontsize=7, alignment="left")


def _matrix(axes: Axes, matrix: Matrix) -> None:
    top = float(np.nan_to_num(matrix.values).max()) or 1
    image = axes.imshow(matrix.values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    names = [printable(name) for name in matrix.names]
    size = min(8, 150 / len(matrix.names))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    for (row, column), value in np.ndenumerate(matrix.values) if len(names) <= 10 else ():
        text = f"{value:.2f}" if 0 <= value <= top <= 1 else number(value)
        axes.text(column, row, text, ha="center", va="center", size=6.5, color="white" if value > top / 2 else "black")
    axes.figure.colorbar(image, ax=axes, label=matrix.value_label)


def _map(axes: Axes, neurons: NeuronMap) -> None:
    layers, width = neurons.shape
    weakest_first = slice(None, None, -1)
    points = axes.scatter(
        neurons.indices[weakest_first],
        neurons.layers[weakest_first],
        c=neurons.values[weakest_first],
        s=16,
        marker="s",
        cmap="viridis_r",
        vmin=0,
        rasterized=len(neurons.values) > 2000,
    )
    axes.set(xlabel="neuron index", ylabel="layer", xlim=(-0.02 * width, 1.02 * width), ylim=(-0.5, layers - 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.figure.colorbar(points, ax=axes, label=neurons.value_label)


_DRAWERS: dict[type, Any] = {Chart: _chart, Matrix: _matrix, NeuronMap: _map}
