"""Lays out a view's page: as many panels as fit, and the keys for what to do next."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from kattr.engine.analysis.data import Panel
from kattr_tui.charts.panel import draw_panel, height_wanted
from kattr_tui.charts.style import flowed
from kattr_tui.keys import key
from kattr_tui.text import fitted, key_hint

_ROOMY_PANEL = (54, 16)
_LOWEST_PANEL = 10
_TILED_MATRIX = 16  # a panel taller than this gets a whole row; a matrix of ten names just fits
_GUTTER = 3


class _Strip(NamedTuple):
    places: list[int]  # of the panels that stand side by side
    height: int
    lowest: int


def tile(
    panels: Sequence[Panel], current: int, width: int, height: int, dark: bool, intervals: bool | None
) -> list[Text]:
    """Draws the page of panels that holds the current one."""
    if height < 1:
        return []
    page = next(page for page in _pages(panels, width, height) if any(current in row.places for row in page))
    is_alone = sum(len(row.places) for row in page) == 1
    lines: list[Text] = []
    for places, tall, _ in page:
        size = ((width + _GUTTER) // len(places) - _GUTTER, tall)
        blocks = [draw_panel(panels[index], *size, dark, intervals) for index in places]
        if current in places and not is_alone:
            title = blocks[places.index(current)][0]
            title.stylize("underline", 0, len(title.plain.rstrip()))
        lines += [Text(" " * _GUTTER).join(parts) for parts in zip(*blocks, strict=True)]
        lines.append(Text())
    return lines[:height]


def _pages(panels: Sequence[Panel], width: int, height: int) -> list[list[_Strip]]:
    """Splits the panels into pages of rows. A panel that is too tall for a tile gets a whole row."""
    columns = max(1, min(len(panels), (width + _GUTTER) // (_ROOMY_PANEL[0] + _GUTTER)))
    rows = max(1, min(math.ceil(len(panels) / columns), (height + 1) // (_ROOMY_PANEL[1] + 1)))
    usual = (height + 1) // rows - 1
    strips = []
    for is_large, group in groupby(range(len(panels)), lambda place: height_wanted(panels[place]) > _TILED_MATRIX):
        places = [*group]
        if is_large:
            heights = (min(height, height_wanted(panels[place])) for place in places)
            strips += [_Strip([place], tall, tall) for place, tall in zip(places, heights, strict=True)]
        else:
            beside = (places[start : start + columns] for start in range(0, len(places), columns))
            strips += [_Strip(each, usual, min(usual, _LOWEST_PANEL)) for each in beside]
    pages: list[list[_Strip]] = []
    left = 0
    for strip in strips:
        if left < strip.lowest:
            pages.append([])
            left = height
        pages[-1].append(strip._replace(height=min(strip.height, left)))
        left -= strip.height + 1
    return pages


def next_steps(steps: Mapping[str, str], width: int) -> list[Text]:
    """Returns the "Next:" line of key hints. `steps` maps an action's id to its label."""
    hints = [key_hint(f"{key(action)} {does}") for action, does in steps.items()]
    return [fitted(line, width) for line in flowed([Text("Next:", "bold"), *hints], width, 2)]
