"""Draws any panel as lines of text: its title, its picture, its legend and the sentence that explains it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

from rich.text import Text

from kattr.engine.analysis.data import Chart, Graph, Matrix, NeuronMap, Panel, SideBySide, Table, TokenMap, TokenTexts
from kattr.engine.analysis.wording import axis_name, cell_name, number
from kattr.engine.records.space import head_name, neuron_name
from kattr.prompts.display import counted, printable
from kattr_tui.charts.bars import draw_bars, fits_as_bars
from kattr_tui.charts.effects import draw_effects
from kattr_tui.charts.graphs import draw_graph
from kattr_tui.charts.grids import draw_map
from kattr_tui.charts.lines import draw_lines
from kattr_tui.charts.matrices import draw_matrix
from kattr_tui.charts.style import MOST_SERIES, QUIET, flowed, legend
from kattr_tui.charts.tokens import coloured, draw_texts, draw_token_map
from kattr_tui.tables.layout import TableLayout
from kattr_tui.text import fitted, plain, wrapped

_SMALLEST = (24, 8)
_MOST_LINES_A_ROW = 3
_MOST_LINES_A_TEXT = 200
_TALLEST_BARS = 60
_GRAPH_LINES = 24
_WRAPPED_AT = 28  # cells, in a narrow terminal
_CELL_TABLE = (44, 11)
_MAP_BESIDE_TABLE = 52


def draw_panel(panel: Panel, width: int, height: int, dark: bool = True, intervals: bool | None = None) -> list[Text]:
    """Returns exactly `height` lines of `width` cells. By default it draws intervals only for one or two series."""
    if width < _SMALLEST[0] or (height < _SMALLEST[1] and not 0 < lines_needed(panel, width) <= height):
        return [fitted("" if row else "Too small to draw.", width) for row in range(height)]
    room = height - 1 - (len(wrapped(panel.reading, width, 2)) if panel.reading else 0)
    if isinstance(panel, Chart):
        intervals = has_room_for_intervals(panel) if intervals is None else intervals
        # The reading often changes with t while the picture does not, so it stays out of the cache's key.
        body = list(_chart(replace(panel, reading=""), width, room, dark, intervals))
    elif isinstance(panel, Matrix):
        body = draw_matrix(panel, width, room, dark)
    elif isinstance(panel, NeuronMap):
        body = draw_map(panel, width, room, dark)
    elif isinstance(panel, TokenMap):
        body = _token_page(panel, width, room, dark)
    elif isinstance(panel, Graph):
        body = draw_graph(panel, width, room, dark)
    elif isinstance(panel, SideBySide):
        body = _columns(panel, width, room)
    elif isinstance(panel, TokenTexts):
        body = draw_texts(panel, width, room, dark)
    else:
        body = first_rows(panel, width, room, dark)
    left = height - 1 - len(body[:room])  # a short picture leaves the reading more lines
    reading = wrapped(panel.reading, width, left) if panel.reading else []
    lines = [plain(panel.title, "bold"), *body[:room], *reading]
    return [fitted(line, width) for line in lines + [Text()] * (height - len(lines))]


def stacked(panels: Sequence[Panel], width: int, height: int, dark: bool = True) -> list[Text]:
    """Draws the panels one below another, without their empty lines."""
    lines = []
    for panel in panels:
        # A token map cannot scroll here, so it needs a line for every token.
        needed = len(panel.labels) + 10 if isinstance(panel, TokenMap) else height_wanted(panel)
        drawn = draw_panel(panel, width, max(height, needed), dark)
        for line in drawn:
            line.rstrip()
        lines += [*filter(None, drawn), Text()]
    return lines[:-1]


def height_wanted(panel: Panel) -> int:
    """Returns the height that shows a whole matrix, texts or a graph, or 0 for a panel that adapts to any."""
    if isinstance(panel, SideBySide):
        return 6 + max(len(printable(text)) for text in panel.texts.values()) // _WRAPPED_AT
    if isinstance(panel, Graph):
        return _GRAPH_LINES
    return len(panel.names) + 6 if isinstance(panel, Matrix) else 0


def lines_needed(panel: Panel, width: int) -> int:
    """Returns the height beyond which a panel would only have blank lines, or 0 for one that fills any height."""
    if isinstance(panel, Table):
        layout = TableLayout(panel, width)
        body = 1 + len(panel) * (_MOST_LINES_A_ROW - 1 if layout.cuts_text else 1)
        if layout.hidden:
            body += 3 + len(panel)
    elif isinstance(panel, TokenTexts):
        body = 3 + sum(len(coloured(text, width, _MOST_LINES_A_TEXT, True)) for text in panel.texts)
    elif isinstance(panel, SideBySide):
        body = len(_columns(panel, width, _MOST_LINES_A_TEXT))
    elif isinstance(panel, Chart) and isinstance(panel.x[0], str):
        body = len(_chart(replace(panel, reading=""), width, _TALLEST_BARS, True, True))
    else:
        return 0
    return 1 + body + (len(wrapped(panel.reading, width, _MOST_LINES_A_TEXT)) if panel.reading else 0)


def has_room_for_intervals(chart: Chart) -> bool:
    return len(chart.series) <= 2


@lru_cache(maxsize=64)
def _chart(chart: Chart, width: int, height: int, dark: bool, intervals: bool) -> tuple[Text, ...]:
    if chart.kind == "effect":
        label = f"→ {chart.y_label}" + (f"  ├─┤ {chart.interval}" if chart.interval else "")
        return (plain(label, QUIET), *draw_effects(chart, width, height - 1, dark))
    hidden = len(chart.series) - MOST_SERIES
    chart = replace(chart, series=chart.series[:MOST_SERIES])
    bars = chart.kind == "bar" and fits_as_bars(chart, width)
    entries = legend(chart.series, dark, bars)
    if hidden > 0:
        entries.append(Text(f"+{hidden} in the table", QUIET))
    if chart.legend_title:
        entries.insert(0, plain(f"{chart.legend_title}:", QUIET))
    across = isinstance(chart.x[0], str)
    key = [] if across and len(entries) == 1 else flowed(entries, width, 2 if height < 14 else 3)
    axes = f"→ {chart.y_label}" if across else f"↑ {chart.y_label}  → {axis_name(chart.x_label)}"
    if intervals and chart.interval and not bars:
        axes += f"  ⡇{chart.interval}"
    elif across and chart.interval:
        axes += f" ({chart.interval})"
    room = max(4, height - 1 - len(key))
    picture = draw_bars(chart, width, room, dark) if bars else draw_lines(chart, width, room, dark, intervals)
    return (plain(axes, QUIET), *picture, *key)


def _columns(panel: SideBySide, width: int, height: int) -> list[Text]:
    each = (width + 3) // len(panel.texts) - 3
    headings = [*zip_longest(*(wrapped(heading, each, 2, "underline") for heading in panel.texts), fillvalue=Text())]
    texts = (wrapped(text.strip() or "(nothing)", each, height - len(headings)) for text in panel.texts.values())
    rows = [*headings, *zip_longest(*texts, fillvalue=Text())]
    return [Text.assemble((" │ ", QUIET)).join(Text.assemble(fitted(cell, each)) for cell in row) for row in rows]


def _token_page(grid: TokenMap, width: int, height: int, dark: bool) -> list[Text]:
    """Draws a prompt, its map, and the neurons of the cursor's cell: beside the map, below it, or in one line."""
    top = coloured(grid.text, width, 1 if height < 16 else 3, dark) if grid.text else []
    if top and height >= len(grid.labels) + 8:
        top.append(Text())
    room = height - len(top)
    if not grid.cursor:
        return [*top, *draw_token_map(grid, width, room, dark)]
    layer, position = grid.cursor
    cell = head_name(layer, position) if grid.by_head else cell_name(grid.labels, layer, position)
    heading = plain(f"◆ {cell}: {number(grid.values[grid.cursor])}", "bold")
    if grid.is_doubtful(layer, position):
        heading.append(" ?")
    neurons = Table("", "", {}) if grid.neurons is None else grid.neurons_in(layer, position)
    if len(neurons) and width >= _MAP_BESIDE_TABLE + _CELL_TABLE[0]:
        left = width - _CELL_TABLE[0] - 3
        beside = [heading, *first_rows(neurons, _CELL_TABLE[0], min(room, _CELL_TABLE[1]) - 1, dark)]
        pairs = zip_longest(draw_token_map(grid, left, room, dark), beside, fillvalue=Text())
        return [*top, *(Text.assemble(fitted(own, left + 3), other) for own, other in pairs)]
    spare = room - len(grid.labels) - 3
    if len(neurons) and spare > 4:
        below = first_rows(neurons, width, min(spare, _CELL_TABLE[1]), dark)
    else:
        named = (
            f"{neuron_name(neurons.neuron(at) or ())} {number(neurons.columns['score'][at])}"
            for at in range(len(neurons))
        )
        below = [Text("  ".join(named))] if len(neurons) else []
    return [*top, *draw_token_map(grid, width, room - 1 - len(below), dark), heading, *below]


def _rows_of_replies(table: Table, layout: TableLayout, height: int) -> list[Text]:
    """Gives each row several lines, and so shows fewer."""
    lines = [layout.header()]
    for row in range(len(table)):
        own = layout.lines(row, _MOST_LINES_A_ROW)
        if len(lines) + len(own) + (row < len(table) - 1) > height:
            return [*lines, Text(f"… {counted(len(table) - row, 'more row')}", QUIET)]
        lines += own
    return lines


def first_rows(table: Table, width: int, height: int, dark: bool, wrap: bool = True) -> list[Text]:
    """Draws as many of a table's rows as fit. With `wrap`, long texts and further columns take any spare lines."""
    if not table.columns:
        return []
    layout = TableLayout(table, width, dark)
    own = len(table) + 1
    if layout.has_replies and wrap and layout.cuts_text:
        return _rows_of_replies(table, layout, height)
    if wrap and (rest := layout.hidden_part()) and 2 * own + 1 <= height:
        rows = [layout.header(), *map(layout.row, range(len(table)))]
        return [*rows, Text(), *first_rows(rest, width, height - own - 1, dark)]
    shown = len(table) if len(table) + bool(layout.hidden) < height else max(0, height - 2)
    left_out = {"more row": len(table) - shown, "more column": layout.hidden}
    more = " and ".join(counted(count, noun) for noun, count in left_out.items() if count)
    ending = [Text(f"… {more}", QUIET)] if more else []
    room = height - 1 - len(ending)
    lines_each = min(_MOST_LINES_A_ROW, room // shown) if wrap and shown and layout.cuts_text else 1
    return [layout.header(), *(line for row in range(shown) for line in layout.lines(row, lines_each)), *ending]
