"""The Tokens view's first page: the map, the prompts if there is room, and what to do next."""

from rich.text import Text

from kattr.engine.analysis.data import Panel
from kattr_tui.charts.panel import draw_panel
from kattr_tui.views.layout import next_steps

_STEPS = {"main.menu": "trace, or find a circuit", "main.settings": "baseline"}
_FEWEST_LINES_OF_PROMPTS = 6


def map_page(grid: Panel, prompts: Panel, width: int, height: int, dark: bool) -> list[Text]:
    bottom = next_steps(_STEPS, width)
    lines = draw_panel(grid, width, height - len(bottom), dark)
    used = 2 + max((place for place, line in enumerate(lines) if line.plain.strip()), default=0)
    if len(lines) - used >= _FEWEST_LINES_OF_PROMPTS:
        lines[used:] = draw_panel(prompts, width, len(lines) - used, dark)
    return [*lines, *bottom]
