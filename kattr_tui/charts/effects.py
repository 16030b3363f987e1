"""Draws effects as points with their intervals, on both sides of zero."""

import math

from rich.text import Text

from kattr.engine.analysis.data import Chart
from kattr_tui.charts.style import QUIET, signed_colour
from kattr_tui.text import fitted

_NARROWEST_AXIS = 12


def draw_effects(chart: Chart, width: int, height: int, dark: bool) -> list[Text]:
    """Draws a row for each effect. The first row is what was tested, and the others are its controls."""
    [series] = chart.series
    rows = list(zip(series.y, series.low, series.high, strict=True))
    known = [0.0, *(value for row in rows for value in row if math.isfinite(value))]
    least = min(known)
    span = max(known) - least or 1
    margin = min(max(len(str(name)) for name in chart.x), width // 3)
    texts = [_written(*row) for row in rows]
    if width - margin - max(map(len, texts)) - 3 < _NARROWEST_AXIS:
        texts = [_written(value, math.nan, math.nan) for value in series.y]
    cells = max(2, width - margin - max(map(len, texts)) - 3)

    def place(value: float) -> int:
        return round((value - least) / span * (cells - 1))

    blank = Text.assemble(" " * (margin + 1 + place(0)), ("┊", QUIET))
    lines = []
    for row, (name, (value, low, high)) in enumerate(zip(chart.x, rows, strict=True)):
        marks = {}
        if math.isfinite(low + high):
            marks = dict.fromkeys(range(place(low), place(high)), "─") | {place(low): "├", place(high): "┤"}
        if math.isfinite(value):
            marks[place(value)] = "■" if row else "●"
        colour = "" if row else signed_colour(value, dark)
        axis = [(marks[at], colour) if at in marks else ("┊" if at == place(0) else " ", QUIET) for at in range(cells)]
        weight = "" if row else "bold"
        lines.append(Text.assemble(fitted(str(name), margin, weight), " ", *axis, "  ", (texts[row], weight)))
        if 2 * len(rows) < height:
            lines.append(blank)
    return [*lines, Text(" " * (margin + 1 + place(0)) + "0", QUIET)]


def _written(value: float, low: float, high: float) -> str:
    if not math.isfinite(value):
        return "not measured"
    return f"{value:+z7.1%}" + (f" ({low:+z.1%} to {high:+z.1%})" if math.isfinite(low + high) else "")
