"""The Tokens view's first page: the map alone, and what to do next."""

from rich.text import Text

from kattr.engine.analysis.data import Panel
from kattr_tui.charts.panel import draw_panel
from kattr_tui.views.layout import next_steps

_STEPS = {"main.trace": "trace", "main.circuit": "circuit", "views.pool": "pool", "main.settings": "baseline"}


def map_page(grid: Panel, width: int, height: int, dark: bool) -> list[Text]:
    bottom = next_steps(_STEPS, width)
    return [*draw_panel(grid, width, height - len(bottom), dark), *bottom]
