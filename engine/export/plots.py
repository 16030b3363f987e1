"""One panel on matplotlib's axes."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kattr.engine.analysis.data import Chart, Graph, Matrix, NeuronMap, Panel, Series, TokenMap
from kattr.engine.analysis.wording import DOUBTFUL, axis_name, number
from kattr.engine.export.graph_plot import graph_height, plot_graph
from kattr.engine.export.labels import characters_in, fitted, wrapped

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_CONTROL = "0.45"
_MARKERS = "os^DPvX"
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "oo", "++")
_SMALL = 7
_CLEARED = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
_MOST_IN_LEGEND = 24
_MOST_WITH_BANDS = 6


def plot(axes: Axes, panel: Panel, inches: float) -> None:
    if isinstance(panel, Matrix):
        _matrix(axes, panel, inches)
    elif isinstance(panel, NeuronMap):
        _map(axes, panel)
    elif isinstance(panel, TokenMap):
        _token_map(axes, panel, inches)
    elif isinstance(panel, Graph):
        _legend(axes, plot_graph(axes, panel), "", inches)
    elif isinstance(panel, Chart) and panel.kind == "effect":
        _effects(axes, panel, inches)
    elif isinstance(panel, Chart):
        _chart(axes, panel, inches)


def height_of(panel: Panel, inches: float) -> float:
    """The height in inches that the panel needs at this width."""
    if isinstance(panel, Matrix):
        return min(inches, max(2.9, 0.11 * len(panel.names) + 1.2))
    if isinstance(panel, TokenMap):
        return min(9, max(2.2, 0.13 * len(panel.labels) + 0.9))
    if isinstance(panel, Graph):
        return graph_height(panel)
    if not isinstance(panel, Chart):
        return 2.3
    names = [each.shown for each in panel.series[:_MOST_IN_LEGEND]]
    legend = 0.15 * (math.ceil(len(names) / _legend_columns(names, inches)) + bool(panel.interval))
    if isinstance(panel.x[0], str):
        return 0.95 + legend + max(3, len(panel.x)) * max(0.27 if len(panel.x) < 7 else 0.17, 0.14 * len(names))
    return 2.2 + legend


def _chart(axes: Axes, chart: Chart, inches: float) -> None:
    across = isinstance(chart.x[0], str)
    xs = np.arange(len(chart.x)) if across else np.array(chart.x, float)
    draw = _bars if chart.kind == "bar" else _line
    entries = [(draw(axes, chart, xs, place), each.shown) for place, each in enumerate(chart.series)]
    if across:
        _name_rows(axes, chart, inches)
        entries = entries if len(entries) > 1 else []  # the axis names a lone series
    else:
        axes.set(xlabel=axis_name(chart.x_label), ylabel=wrapped(chart.y_label, 1.7, 8))
        is_whole = xs[-1] >= 1 and bool((xs[-2:] % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator(12 if is_whole else 7, integer=is_whole, steps=[1, 2, 5, 10]))
        if chart.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,.0f}")
        if chart.kind == "bar":
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        elif axes.get_ylim()[0] < 0:
            axes.axhline(0, color="0.8", lw=0.6, zorder=0)
    if chart.shares:
        (axes.xaxis if across else axes.yaxis).set_major_formatter(PercentFormatter(1, 0))
    mark = Line2D([], [], color="black", lw=1) if chart.kind == "bar" else Patch(color="0.85", lw=0)
    if any(_has_interval(chart, each) for each in chart.series):
        entries.append((mark, chart.interval))
    _legend(axes, entries, chart.legend_title, inches)


def _bars(axes: Axes, chart: Chart, xs: np.ndarray, place: int) -> Any:
    series = chart.series[place]
    across = isinstance(chart.x[0], str)
    thickness = 0.75 / len(chart.series)
    at = xs + thickness * (place - (len(chart.series) - 1) / 2)
    style: Any = {"color": _colour(series, place), "edgecolor": "white", "hatch": _HATCHES[place % len(_HATCHES)]}
    if _has_interval(chart, series):
        (axes.hlines if across else axes.vlines)(at, series.low, series.high, "black", lw=1, zorder=3)
    return (axes.barh if across else axes.bar)(at, series.y, thickness, lw=0, **style)


def _line(axes: Axes, chart: Chart, xs: np.ndarray, place: int) -> Any:
    series = chart.series[place]
    colour = _colour(series, place)
    marker = "" if series.reference else _MARKERS[place % len(_MARKERS)]
    style: Any = {"ls": "--" if series.reference else "-", "markevery": max(1, len(xs) // 12), "ms": 3, "lw": 1.1}
    if _has_interval(chart, series):
        axes.fill_between(xs, series.low, series.high, color=colour, alpha=0.13, lw=0)
    ys = np.array(series.y)
    if chart.pointed:
        xs, ys = xs[np.isfinite(ys)], ys[np.isfinite(ys)]
        style["markevery"] = 1
    return axes.plot(xs, ys, color=colour, marker=marker, **style)[0]


def _effects(axes: Axes, chart: Chart, inches: float) -> None:
    """The first row is what was tested, and the others are its controls."""
    [series] = chart.series
    tested: Any = {"color": _COLOURS[1], "marker": "o", "ms": 5, "ls": ""}
    control: Any = {"color": _CONTROL, "marker": "s", "ms": 4, "ls": ""}
    for row, (value, low, high) in enumerate(zip(series.y, series.low, series.high, strict=True)):
        style = control if row else tested
        axes.plot([low, high], [row, row], color=style["color"], lw=1.2)
        axes.plot(value, row, **style)
        text = f"{value:+z.1%}".replace("-", "−") if math.isfinite(value) else "not measured"
        place = (value if math.isfinite(value) else 0, row)
        axes.annotate(text, place, (0, 4), textcoords="offset points", ha="center", size=6.5, bbox=_CLEARED)
    axes.axvline(0, color="0.75", lw=0.6, zorder=0)
    axes.margins(x=0.15)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _place: f"{100 * value:zg}%".replace("-", "−"))
    _name_rows(axes, chart, inches)
    axes.set_ylim(len(chart.x) - 0.6, -0.7)
    entries = [(Line2D([], [], **tested), "tested"), (Line2D([], [], **control), "control")]
    if chart.interval:
        entries.append((Line2D([], [], color=_CONTROL, lw=1.2), chart.interval))
    _legend(axes, entries, "", inches)


def _name_rows(axes: Axes, chart: Chart, inches: float) -> None:
    lines = 2 if len(chart.x) < 7 else 1
    axes.set_yticks(range(len(chart.x)), [fitted(str(name), inches * 0.52, _SMALL, lines) for name in chart.x])
    axes.set_ylim(max(len(chart.x), 3) - 0.5, -0.5)  # so that a lone bar is still a bar
    axes.set_xlabel(wrapped(chart.y_label, inches * 0.5, 8))
    if str(chart.x[0])[:1].isdigit():  # such names do not say what they are
        axes.set_ylabel(chart.x_label)
    axes.locator_params("x", nbins=4)


def _legend(axes: Axes, entries: list[tuple[Any, str]], title: str, inches: float) -> None:
    """Draws the legend below the axes, where it covers nothing."""
    if not entries:
        return
    if len(entries) > _MOST_IN_LEGEND:
        more = (Patch(color="none"), f"and {len(entries) - _MOST_IN_LEGEND + 1} more")
        entries = [*entries[: _MOST_IN_LEGEND - 1], more]
    names = [fitted(name, inches - 0.6, _SMALL) for _, name in entries]
    options: Any = {"fontsize": _SMALL, "title_fontsize": _SMALL, "handlelength": 1.6, "columnspacing": 1.2}
    axes.figure.legend(
        [handle for handle, _ in entries],
        names,
        loc="outside lower center",
        ncols=_legend_columns(names, inches),
        title=title or None,
        borderaxespad=0,
        **options,
    )


def _legend_columns(names: list[str], inches: float) -> int:
    """The most columns that fit, given that matplotlib fills one column after another."""
    for columns in range(len(names), 1, -1):
        widths = [max(map(len, column)) + 6 for column in np.array_split(np.array(names, object), columns)]
        if sum(widths) <= characters_in(inches, _SMALL):
            return columns
    return 1


def _has_interval(chart: Chart, series: Series) -> bool:
    return len(chart.series) <= _MOST_WITH_BANDS and bool(np.isfinite(series.low).any())


def _colour(series: Series, place: int) -> str:
    return _CONTROL if series.reference else _COLOURS[place % len(_COLOURS)]


def _matrix(axes: Axes, matrix: Matrix, inches: float) -> None:
    top = float(np.nan_to_num(matrix.values).max()) or 1
    image = axes.imshow(matrix.values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    size = min(_SMALL, 40 * inches / len(matrix.names))
    names = [fitted(name, min(1, inches / 4), size) for name in matrix.names]
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    for (row, column), value in np.ndenumerate(matrix.values) if len(names) <= 3 * inches else ():
        if np.isnan(value):
            continue
        text = f"{value:.2f}".removeprefix("0") if 0 <= value <= top <= 1 else number(value)
        axes.text(column, row, text, ha="center", va="center", size=5.5, color="white" if value > top / 2 else "black")
    axes.figure.colorbar(image, ax=axes, label=matrix.value_label)


def _map(axes: Axes, neurons: NeuronMap) -> None:
    layers, width = neurons.shape
    weakest_first = slice(None, None, -1)
    points = axes.scatter(
        neurons.indices[weakest_first],
        neurons.layers[weakest_first],
        c=neurons.values[weakest_first],
        s=12,
        marker="s",
        cmap="viridis_r",
        vmin=0,
        rasterized=len(neurons.values) > 2000,
    )
    axes.set(xlabel="neuron index", ylabel="layer", xlim=(-0.02 * width, 1.02 * width), ylim=(-0.5, layers - 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.figure.colorbar(points, ax=axes, label=axis_name(neurons.value_label))


def _token_map(axes: Axes, grid: TokenMap, inches: float) -> None:
    """Shades follow the square root, since one cell often dwarfs the rest."""
    colours = LinearSegmentedColormap.from_list("signed", [_COLOURS[1], "white", _COLOURS[0]])
    roots = (lambda value: np.sign(value) * np.sqrt(np.abs(value)), lambda root: root * np.abs(root))
    image = axes.imshow(grid.values.T, cmap=colours, norm=FuncNorm(roots, -grid.top, grid.top), aspect="auto")
    size = min(_SMALL, 540 / len(grid.labels))
    axes.set_yticks(range(len(grid.labels)), [fitted(each, inches / 3, size) for each in grid.labels], fontsize=size)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.set_xlabel("layer")
    ticks = grid.top * np.array([-1, -0.25, 0, 0.25, 1])
    bar = axes.figure.colorbar(image, ax=axes, label=grid.value_label)
    bar.set_ticks(list(ticks), labels=[number(each).replace("-", "−") for each in ticks])
    if grid.doubtful is not None and grid.doubtful.any():
        _hatch(axes, grid.doubtful, inches)


def _hatch(axes: Axes, cells: np.ndarray, inches: float) -> None:
    """The lines are white, so they show only on cells that have a shade."""
    style: Any = {"hatch": "//////", "edgecolor": "white", "lw": 0}
    for layer, position in np.argwhere(cells):
        axes.add_artist(Rectangle((layer - 0.5, position - 0.5), 1, 1, fill=False, in_layout=False, **style))
    _legend(axes, [(Patch(facecolor=_COLOURS[0], **style), DOUBTFUL)], "", inches)
