"""Lays out a view's page: as many panels as fit, and the keys for what to do next."""

import math
from collections.abc import Mapping, Sequence

from rich.text import Text

from kattr.engine.analysis.data import Panel
from kattr_tui.charts.panel import draw_panel
from kattr_tui.charts.style import flowed
from kattr_tui.keys import key
from kattr_tui.text import fitted, key_hint

_ROOMY_PANEL = (54, 16)
_GUTTER = 3


def tile(
    panels: Sequence[Panel], current: int, width: int, height: int, dark: bool, intervals: bool | None
) -> list[Text]:
    """The page that holds the current panel."""
    if height < 1:
        return []
    columns = max(1, min(len(panels), (width + _GUTTER) // (_ROOMY_PANEL[0] + _GUTTER)))
    rows = max(1, min(math.ceil(len(panels) / columns), (height + 1) // (_ROOMY_PANEL[1] + 1)))
    first = current - current % (columns * rows)
    page = range(first, min(len(panels), first + columns * rows))
    lines: list[Text] = []
    for start in range(0, len(page), columns):
        beside = page[start : start + columns]
        size = ((width + _GUTTER) // len(beside) - _GUTTER, (height + 1) // rows - 1)
        blocks = [draw_panel(panels[index], *size, dark, intervals) for index in beside]
        if current in beside and columns * rows > 1:
            title = blocks[beside.index(current)][0]
            title.stylize("underline", 0, len(title.plain.rstrip()))
        lines += [Text(" " * _GUTTER).join(parts) for parts in zip(*blocks, strict=True)]
        lines.append(Text())
    return lines[:height]


def next_steps(steps: Mapping[str, str], width: int) -> list[Text]:
    """`steps` has what each action does."""
    hints = [key_hint(f"{key(action)} {does}") for action, does in steps.items()]
    return [fitted(line, width) for line in flowed([Text("Next:", "bold"), *hints], width, 2)]
