"""Line charts, through plotext. Its figure is global, so only `draw_lines` touches it."""

import itertools
import math
import re
import threading
from collections.abc import Iterator, Sequence

from rich.text import Text

from kattr.engine.analysis.data import Chart
from kattr_tui.charts.style import QUIET, look
from kattr_tui.charts.ticks import row_axis, tick_label, ticks

# plotext is given a palette index per series, which is swapped for the theme's colour afterwards.
_FIRST_COLOUR = 17
_QUIET_COLOUR = 16
_COLOUR_CODE = re.compile(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m")
_figure_lock = threading.Lock()
_FEW_POINTS = 16
_FEW_SERIES = 4


def draw_lines(chart: Chart, width: int, height: int, dark: bool, intervals: bool) -> list[Text]:
    import plotext  # slow to import, and not needed until there is a chart

    xs = [float(x) for x in chart.x]
    values = [y for s in chart.series for y in (s.y + s.low + s.high if intervals else s.y) if math.isfinite(y)]
    low = min([0.0, *values])
    high = max([0.0, *values])
    low, high, y_ticks = row_axis(low, high if high > low else 1.0, height - 3)
    step = xs[1] - xs[0] if len(xs) > 1 else 1.0
    margin = step / 2 if len(xs) <= _FEW_POINTS else 0
    left = xs[0] - margin
    right = xs[-1] + margin
    looks = [look(place, dark, each.reference) for place, each in enumerate(chart.series)]
    # Series step aside from one another so that their intervals do not coincide.
    aside = margin / len(looks) if intervals and chart.interval else 0
    places = [[x + aside * (place - (len(looks) - 1) / 2) for x in xs] for place in range(len(looks))]

    with _figure_lock:
        plotext.terminal.limit(False, False)
        figure = plotext.figure
        figure.clear()
        figure.plot_size(width, height)
        figure.theme("colorless")
        figure.axes(False, axis="x", side="upper")
        figure.axes(False, axis="y", side="right")

        def stroke(x: Sequence[float], y: Sequence[float], symbol: str, colour: int, joined: bool = True) -> None:
            signal = figure.signal(list(x), list(y), marker=plotext.marker(symbol, plotext.pixel(colour)))
            figure.draw(signal.lines() if joined else signal)

        # An empty figure has no axes, and this also marks the zero line.
        stroke([left, right], [0, 0], "┈" if low < 0 else " ", _QUIET_COLOUR)
        if chart.cursor is not None and left <= chart.cursor <= right:
            stroke([chart.cursor] * 2, [low, high], "┊", _QUIET_COLOUR)
        # The first series is drawn last, on top, and all points go over all lines.
        layered = list(zip(itertools.count(_FIRST_COLOUR), chart.series, places, looks, strict=False))[::-1]
        for colour, series, placed, _ in layered:
            for x, bottom, top in zip(placed, series.low, series.high, strict=False) if intervals else ():
                if math.isfinite(bottom + top):
                    stroke([x, x], [bottom, top], "braille", colour)
            for run in _unbroken(placed, series.y):
                stroke(*run, "braille", colour)
        # Many series take turns, or the first would hide the marks of those that lie under it.
        crowded = len(looks) > _FEW_SERIES and len(xs) >= 2 * _FEW_SERIES
        every = len(xs) // 6 if len(xs) > _FEW_POINTS else min(len(looks), len(xs) // 2) if crowded else 1
        for colour, series, placed, its in layered:
            marked = slice(colour * (1 if len(xs) <= _FEW_POINTS else 3) % every, None, every)
            for run in _unbroken(placed[marked], series.y[marked]):
                stroke(*run, its.point, colour, joined=False)

        x_ticks = ticks(
            xs[0], max(xs[-1], xs[0] + step / 2), max(2, min(len(xs), width // (3 if step >= 1 else 6) - 2)), step >= 1
        )
        figure.ruler("x").lim(left, right).ticks(x_ticks, [tick_label(x) for x in x_ticks])
        figure.ruler("y").lim(low, high).ticks(y_ticks, [tick_label(y) for y in y_ticks])
        drawn = figure.build().string()
    colours = {str(_FIRST_COLOUR + place): each.colour for place, each in enumerate(looks)}
    return [_recoloured(line, colours) for line in drawn.split("\n")[:height]]


def _unbroken(xs: Sequence[float], ys: Sequence[float]) -> Iterator[tuple[Sequence[float], Sequence[float]]]:
    """A NaN would abort the whole process inside plotext, so lines are split at gaps."""
    for finite, points in itertools.groupby(zip(xs, ys, strict=True), lambda point: math.isfinite(point[1])):
        if finite:
            run = list(points)
            yield [x for x, _ in run], [y for _, y in run]


def _recoloured(line: str, colours: dict[str, str]) -> Text:
    parts = [None, *_COLOUR_CODE.split(line)]
    runs = zip(parts[::2], parts[1::2], strict=True)
    return Text.assemble(*((text, colours.get(code or "", QUIET)) for code, text in runs if text))
