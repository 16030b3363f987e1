"""Draws bar charts on whole cells. plotext is not used, because its rounding makes narrow bars uneven."""

import math

from rich.cells import cell_len
from rich.text import Text

from kattr.engine.analysis.data import Chart, Series
from kattr.engine.analysis.wording import number
from kattr.prompts.display import printable, shortened
from kattr_tui.charts.style import QUIET, SeriesStyle, bar, series_style
from kattr_tui.charts.ticks import row_axis, tick_label
from kattr_tui.text import fitted

_SHORTEST_BAR = 6
EIGHTHS_UP = " ▁▂▃▄▅▆▇█"


def fits_as_bars(chart: Chart, width: int) -> bool:
    return isinstance(chart.x[0], str) or len(chart.x) * len(chart.series) <= width - 7


def draw_bars(chart: Chart, width: int, height: int, dark: bool) -> list[Text]:
    """Draws upright bars, or horizontal ones for named categories. Only horizontal bars can be negative."""
    styles = [series_style(place, dark, each.reference) for place, each in enumerate(chart.series)]
    top = max((abs(y) for each in chart.series for y in each.y if math.isfinite(y)), default=0) or 1
    draw = _across if isinstance(chart.x[0], str) else _upright
    return draw(chart, styles, top, width, height)


def _upright(chart: Chart, styles: list[SeriesStyle], top: float, width: int, height: int) -> list[Text]:
    rows = height - 2
    whole = all(y.is_integer() for each in chart.series for y in each.y if math.isfinite(y))
    _, top, marked = row_axis(0, top, rows, whole)
    labels = {round(y / top * rows): tick_label(y) for y in marked}
    margin = max(map(len, labels.values()))
    slot = max(len(styles), (width - margin - 1) // len(chart.x))
    thickness = max(1, min(4, (slot - 1) // len(styles)))
    before = (slot - thickness * len(styles) + 1) // 2

    lines = []
    for row in range(rows, 0, -1):
        line = Text.assemble((f"{labels.get(row, ''):>{margin}}{'┤' if row in labels else '│'}", QUIET))
        for column in range(len(chart.x)):
            line.append(" " * before)
            for series, style in zip(chart.series, styles, strict=True):
                eighths = _eighths(series.y[column], top, rows) - 8 * (row - 1)
                line.append((style.fill if eighths >= 8 else EIGHTHS_UP[max(0, eighths)]) * thickness, style.colour)
            line.append(" " * (slot - before - thickness * len(styles)))
        lines.append(line)
    every = math.ceil((len(str(chart.x[-1])) + 1) / slot)
    indent = " " * (margin + 1 + before + (thickness * len(styles) - 1) // 2)
    names = "".join(f"{x!s:<{slot * every}}" for x in chart.x[::every])
    return [*lines, Text(f"{0:>{margin}}└{'─' * slot * len(chart.x)}", QUIET), Text(indent + names.rstrip(), QUIET)]


def _across(chart: Chart, styles: list[SeriesStyle], top: float, width: int, height: int) -> list[Text]:
    values = [[_value_text(chart, series, row) for series in chart.series] for row in range(len(chart.x))]
    widest = max(len(text) for row in values for text in row)
    margin = max(4, min(max(cell_len(str(x)) for x in chart.x), width * 3 // 5, width - widest - 3 - _SHORTEST_BAR))
    shares = [0, *(y / top for each in chart.series for y in each.y if math.isfinite(y))]
    cells = int((width - margin - widest - 3) / max(1, max(shares) - min(shares)))  # the longest bar's length
    below = round(-min(shares) * cells)
    spaced = len(chart.x) * (len(styles) + 1) - 1 <= height
    lines = []
    for row, name in enumerate(chart.x):
        for place, (series, style) in enumerate(zip(chart.series, styles, strict=True)):
            label = fitted("" if place else shortened(printable(str(name)), margin), margin)
            share = series.y[row] / top
            leftward = (style.fill * round(-share * cells) if share < 0 else "").rjust(below)
            drawn = [(leftward, style.colour), ("│", QUIET), (bar(share, cells, style.fill), style.colour)]
            lines.append(Text.assemble(label, " ", *drawn, " ", values[row][place]))
        if spaced and row < len(chart.x) - 1:
            lines.append(Text(" " * (margin + below) + " │", QUIET))
    return lines if len(lines) <= height else [*lines[: height - 1], Text("… the table has the rest", QUIET)]


def _value_text(chart: Chart, series: Series, row: int) -> str:
    def written(value: float) -> str:
        return f"{value:.0%}" if chart.shares and math.isfinite(value) else number(value)

    has_interval = bool(series.low) and math.isfinite(series.low[row] + series.high[row])
    if not has_interval:
        return written(series.y[row])
    joint = " to " if series.low[row] < 0 else "–"  # a dash would run into a minus
    return f"{written(series.y[row])} ({written(series.low[row])}{joint}{written(series.high[row])})"


def _eighths(value: float, top: float, cells: int) -> int:
    """Returns a bar's height in eighths of a cell, which is at least 1 for any positive value."""
    return max(1, round(value / top * cells * 8)) if value > 0 else 0
