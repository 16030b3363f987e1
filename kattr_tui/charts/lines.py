"""Draws line charts with plotext. plotext's figure is global, so only `_plotted` touches it."""

import math
import re
import threading
from collections.abc import Mapping, Sequence

from rich.text import Text

from kattr.engine.analysis.data import Chart
from kattr_tui.charts.strokes import Point, Stroke, assign_cells
from kattr_tui.charts.style import QUIET, series_style
from kattr_tui.charts.ticks import row_axis, tick_label, ticks

# plotext is given a palette index for each layer, which is swapped for the theme's colour afterwards.
_FIRST_COLOUR = 16
_COLOUR_CODE = re.compile(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m")
_figure_lock = threading.Lock()
_FEW_POINTS = 16

Layer = tuple[Sequence[Point], str, str]  # points, with their symbol and colour


def draw_lines(chart: Chart, width: int, height: int, dark: bool, intervals: bool) -> list[Text]:
    given = [float(x) for x in chart.x]
    xs = [math.log10(x) for x in given] if chart.log_x else given
    values = [y for s in chart.series for y in (s.y + s.low + s.high if intervals else s.y) if math.isfinite(y)]
    low = min([0.0, *values])
    high = max([0.0, *values])
    rows = height - 2
    low, high, y_ticks = row_axis(low, high if high > low else 1.0, rows - 1)
    columns = width - 1 - max(len(tick_label(y)) for y in y_ticks)
    step = xs[1] - xs[0] if len(xs) > 1 else 1.0
    margin = step / 2 if len(xs) <= _FEW_POINTS else 0
    left = xs[0] - margin
    span = xs[-1] + margin - left or 1

    def column(x: float) -> float:
        return (x - left) / span * (columns - 1)

    def row(y: float) -> float:
        return (y - low) / (high - low) * (rows - 1)

    strokes = []
    for place, series in enumerate(chart.series):
        # Series step aside from one another so that their intervals do not coincide.
        aside = (
            margin * (place - (len(chart.series) - 1) / 2) / len(chart.series) if intervals and chart.interval else 0
        )
        placed = [column(x + aside) for x in xs]
        ends = zip(placed, series.low, series.high, strict=False) if intervals else ()
        bars = [((x, row(bottom)), (x, row(top))) for x, bottom, top in ends]
        points = [(x, row(y)) for x, y in zip(placed, series.y, strict=True) if math.isfinite(y) or not chart.pointed]
        strokes.append(Stroke(points, bars))
    assign_cells(strokes, columns)
    if chart.pointed:
        for stroke in strokes:
            stroke.markers = [(round(x), round(y)) for x, y in stroke.points]

    # An empty figure has no axes, so the zero line is there even where it is blank.
    layers: list[Layer] = [([(at, row(0)) for at in range(columns)], "┈" if low < 0 else " ", QUIET)]
    if chart.cursor is not None and 0 <= column(chart.cursor) <= columns - 1:
        layers.append(([(round(column(chart.cursor)), at) for at in range(rows)], "┊", QUIET))
    styles = [series_style(place, dark, each.reference) for place, each in enumerate(chart.series)]
    layers += [(stroke.dots, "braille", style.colour) for stroke, style in zip(strokes, styles, strict=True)]
    layers += [(stroke.markers, style.point, style.colour) for stroke, style in zip(strokes, styles, strict=True)]
    most_ticks = max(2, min(len(xs), width // (3 if step >= 1 else 6) - 2))
    x_ticks = ticks(xs[0], max(xs[-1], xs[0] + step / 2), most_ticks, step >= 1)
    x_labels = {round(column(x)): tick_label(x) for x in x_ticks}
    if chart.log_x:
        x_labels = {round(column(x)): tick_label(own) for x, own in zip(xs, given, strict=True)}
    y_labels = {round(row(y)): tick_label(y) for y in y_ticks}
    return _plotted(layers, x_labels, y_labels, (width, height), (columns, rows))


def _plotted(
    layers: Sequence[Layer],
    x_labels: Mapping[int, str],
    y_labels: Mapping[int, str],
    size: tuple[int, int],
    grid: tuple[int, int],
) -> list[Text]:
    """Plots layers whose points are in cells. It drops NaNs and outside points, on which plotext aborts the process."""
    import plotext  # slow to import, and not needed until there is a chart

    with _figure_lock:
        plotext.terminal.limit(False, False)
        figure = plotext.figure
        figure.clear()
        figure.plot_size(*size)
        figure.theme("colorless")
        figure.axes(False, axis="x", side="upper")
        figure.axes(False, axis="y", side="right")
        for colour, (points, symbol, _) in enumerate(layers, _FIRST_COLOUR):
            if inside := [(x, y) for x, y in points if -0.5 < x < grid[0] - 0.5 and -0.5 < y < grid[1] - 0.5]:
                marker = plotext.marker(symbol, plotext.pixel(colour))
                figure.draw(figure.signal([x for x, _ in inside], [y for _, y in inside], marker=marker))
        figure.ruler("x").lim(0, grid[0] - 1).ticks([*x_labels], [*x_labels.values()])
        figure.ruler("y").lim(0, grid[1] - 1).ticks([*y_labels], [*y_labels.values()])
        drawn = figure.build().string()
    colours = {str(code): colour for code, (_, _, colour) in enumerate(layers, _FIRST_COLOUR)}
    return [_recoloured(line, colours) for line in drawn.split("\n")[: size[1]]]


def _recoloured(line: str, colours: dict[str, str]) -> Text:
    parts = [None, *_COLOUR_CODE.split(line)]
    runs = zip(parts[::2], parts[1::2], strict=True)
    return Text.assemble(*((text, colours.get(code or "", QUIET)) for code, text in runs if text))
