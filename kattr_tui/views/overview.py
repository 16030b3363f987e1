"""The Overview's first page: the layers, the strongest neurons and what to do next."""

import math
from collections.abc import Sequence

from rich.text import Text

from kattr.engine.analysis.data import Chart, Table, ViewData
from kattr_tui.charts.bars import EIGHTHS_UP
from kattr_tui.charts.panel import draw_panel, first_rows
from kattr_tui.charts.style import QUIET, series_style
from kattr_tui.tables.layout import TableLayout
from kattr_tui.views.layout import next_steps

_TWO_COLUMNS = 112
_GUTTER = 3
_NARROWEST_LIST = 50
_ROOMY = 20  # lines
_LABEL = "neurons "


def front_page(data: ViewData, is_past: bool, width: int, height: int, dark: bool) -> list[Text]:
    neurons, by_layer, answers, *_ = data.panels
    assert isinstance(neurons, Table) and isinstance(by_layer, Chart) and isinstance(answers, Table)
    gap = [Text()] if height >= _ROOMY else []
    bottom = _next_steps(is_past, width)
    room = height - len(gap) - len(bottom)
    if width >= _TWO_COLUMNS and room >= _ROOMY:
        body = _side_by_side(neurons, by_layer, answers, width, room - 1, dark)
    else:
        body = [*_layer_strip(by_layer.series[0].y, width, dark), *gap]
        if len(neurons):
            body += first_rows(neurons, width, room - len(body) - len(gap), dark, wrap=False)
        if room - len(body) > min(len(answers), 4) + 3:
            body += [Text(), *first_rows(answers, width, room - len(body) - 2, dark)]
    return [*gap, *body[:room], *[Text()] * (room - len(body)), *bottom]


def _side_by_side(neurons: Table, by_layer: Chart, answers: Table, width: int, height: int, dark: bool) -> list[Text]:
    left = min((width - _GUTTER) * 11 // 20, max(_NARROWEST_LIST, TableLayout(neurons).width))
    right = width - _GUTTER - left
    lower = max(8, min(len(answers) + 4, height // 2))
    beside = [*draw_panel(by_layer, right, height - lower - 1, dark), Text(), *draw_panel(answers, right, lower, dark)]
    listed = draw_panel(neurons, left, height, dark)
    return [Text(" " * _GUTTER).join(parts) for parts in zip(listed, beside, strict=True)]


def _layer_strip(counts: Sequence[float], width: int, dark: bool) -> list[Text]:
    """Draws how many neurons each layer has. Neighbouring layers are added up if they do not all fit."""
    digits = max(2, len(str(len(counts) - 1)))
    most = max(1, (width - len(_LABEL)) // (digits + 1))
    span = math.ceil(len(counts) / most)
    sums = [int(sum(counts[first : first + span])) for first in range(0, len(counts), span)]
    cell = max(digits + 1, min(5, (width - len(_LABEL)) // len(sums)))
    top = max(sums) or 1
    bars = "".join(f" {EIGHTHS_UP[math.ceil(8 * count / top)] * (cell - 1)}" for count in sums)
    amounts = "".join(f"{_short(count, cell - 1):>{cell}}" for count in sums)
    layers = "".join(f"{first:>{cell}}" for first in range(0, len(counts), span))
    return [
        Text.assemble(" " * len(_LABEL), (bars, series_style(0, dark).colour)),
        Text.assemble((_LABEL, QUIET), amounts),
        Text(("layer" if span == 1 else "from L").ljust(len(_LABEL)) + layers, QUIET),
    ]


def _short(count: int, width: int) -> str:
    if len(str(count)) <= width:
        return str(count or "·")
    thousands = f"{round(count / 1000)}k"
    return thousands if count >= 1000 and len(thousands) <= width else "+" * width


def _next_steps(is_past: bool, width: int) -> list[Text]:
    steps = {"main.test": "test", "views.table": "inspect", "views.save_group": "save", "main.generate": "steer"}
    steps["views.export"] = "export"
    if is_past:
        steps |= {"main.back": "go back", "main.menu": "keep as a set, or run again"}
    return next_steps(steps, width)
