"""Lays out a page: its answer, as many panels as fit, its notes, and the keys for what to do next."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from rich.text import Text

from kattr.engine.analysis.data import Panel, Table, ViewData
from kattr_tui.charts.panel import draw_panel, height_wanted, lines_needed
from kattr_tui.charts.style import flowed
from kattr_tui.keys import key
from kattr_tui.tables.layout import TableLayout
from kattr_tui.text import fitted, key_hint, wrapped

_ROOMY_PANEL = (54, 16)
_LOWEST_PANEL = 10
_TILED_MATRIX = 16  # a panel taller than this gets a whole row; a matrix of ten names just fits
_GUTTER = 3
_ROOMY_PAGE = 24  # lines
_LINES_A_SENTENCE = 4


@dataclass
class _Strip:
    places: list[int]  # of the panels that stand side by side
    height: int
    lowest: int
    most: float  # the height beyond which it would only have blank lines


@dataclass(frozen=True)
class Sheet:
    """The lines of a page."""

    answer: Sequence[Text] = ()
    about: Sequence[Text] = ()  # what the page rests on, which stays above the table of its values
    body: Sequence[Text] = ()


def is_short(height: int) -> bool:
    return height < _ROOMY_PAGE


def sheet_of(
    data: ViewData,
    place: int,
    about: Sequence[Text],
    notes: Sequence[str],
    page: Callable[[Sequence[Panel], int], list[Text]],
    width: int,
    height: int,
) -> Sheet:
    """Lays out a view or a report at one of its charts. `page` is called with the panels and its height.

    In a short pane only the first chart has the answer, which then stands for that chart's own reading.
    """
    answer: list[Text] = []
    panels = data.panels
    if not (place and is_short(height)):
        for sentence in data.headline:
            answer += wrapped(sentence, width, _LINES_A_SENTENCE, "" if answer else "bold")
    room = height - len(answer) - len(about)
    is_tight = bool(answer) and room < _ROOMY_PANEL[1]
    if is_tight:
        panels = (replace(panels[0], reading=""), *panels[1:])
    most_notes = 1 if is_tight else 2 if is_short(height) else 3
    return Sheet(answer, about, _framed(partial(page, panels), notes, most_notes, width, room))


def _framed(page: Callable[[int], list[Text]], notes: Sequence[str], most: int, width: int, height: int) -> list[Text]:
    """Puts notes below a page, which is called with its height. Long notes also get the lines that it leaves blank."""

    def footing(most_lines: int) -> list[Text]:
        return wrapped(" ".join(notes), width, most_lines, "yellow") if notes else []

    room = max(0, height - len(footing(most)))
    body = page(room)[:room]
    while body and not body[-1].plain.strip():
        body.pop()
    below = footing(max(1, height - len(body)))
    if len(below) < len(footing(len(below) + 1)):
        more = Text(f" ({key('main.menu')} › Chart › Read)", "dim")
        below[-1] = Text.assemble(fitted(below[-1], width - more.cell_len), more)
    return [*body, *[Text()] * (height - len(body) - len(below)), *below]


def centred(paragraphs: Sequence[tuple[str, str]], width: int, height: int) -> list[Text]:
    """Centres paragraphs in the pane. Each paragraph is a text and its style."""
    lines = [line for text, style in paragraphs for line in (*wrapped(text, min(width, 70), 5, style), Text())]
    for line in lines:
        line.rstrip()
        line.align("center", width)
    return [Text()] * max(0, (height - len(lines)) // 2 - 1) + lines


def tile(
    panels: Sequence[Panel], current: int, width: int, height: int, dark: bool, intervals: bool | None
) -> list[Text]:
    """Draws the page of panels that holds the current one."""
    if height < 1:
        return []
    page = next(page for page in _pages(panels, width, height) if any(current in row.places for row in page))
    is_alone = sum(len(row.places) for row in page) == 1
    lines: list[Text] = []
    for row in page:
        size = (_share_of(width, len(row.places)), row.height)
        blocks = [draw_panel(panels[index], *size, dark, intervals) for index in row.places]
        if current in row.places and not is_alone:
            title = blocks[row.places.index(current)][0]
            title.stylize("underline", 0, len(title.plain.rstrip()))
        lines += [Text(" " * _GUTTER).join(parts) for parts in zip(*blocks, strict=True)]
        lines.append(Text())
    return lines[:height]


def _pages(panels: Sequence[Panel], width: int, height: int) -> list[list[_Strip]]:
    """Splits the panels into pages of rows. A page's spare lines go to the rows that can use them."""
    pages: list[list[_Strip]] = []
    left = 0
    for strip in _strips(panels, width, height):
        if left < strip.lowest:
            pages.append([])
            left = height
        strip.height = min(strip.height, left)
        pages[-1].append(strip)
        left -= strip.height + 1
    for page in pages:
        for _ in range(height + 1 - sum(strip.height + 1 for strip in page)):
            if growing := [strip for strip in page if strip.height < strip.most]:
                min(growing, key=lambda strip: strip.height).height += 1
    return pages


def _strips(panels: Sequence[Panel], width: int, height: int) -> list[_Strip]:
    """Puts the panels in rows. One that is too tall or too wide for a tile gets a whole row."""
    columns = max(1, min(len(panels), (width + _GUTTER) // (_ROOMY_PANEL[0] + _GUTTER)))
    rows = max(1, min(math.ceil(len(panels) / columns), (height + 1) // (_ROOMY_PANEL[1] + 1)))
    usual = (height + 1) // rows - 1

    def is_large(place: int) -> bool:
        panel = panels[place]
        if isinstance(panel, Table) and columns > 1:
            return bool(TableLayout(panel, _share_of(width, columns)).hidden)
        return height_wanted(panel) > _TILED_MATRIX

    strips = []
    for are_large, group in groupby(range(len(panels)), is_large):
        places = [*group]
        step = 1 if are_large else columns
        for beside in (places[start : start + step] for start in range(0, len(places), step)):
            most = max(lines_needed(panels[place], _share_of(width, len(beside))) or math.inf for place in beside)
            wanted = height_wanted(panels[beside[0]])
            if wanted > _TILED_MATRIX:
                tall = int(min(height, wanted, most))
                strips.append(_Strip(beside, tall, tall, most))
            else:
                tall = int(min(usual, most))
                strips.append(_Strip(beside, tall, min(tall, _LOWEST_PANEL), most))
    return strips


def _share_of(width: int, panels: int) -> int:
    return (width + _GUTTER) // panels - _GUTTER


def next_steps(steps: Mapping[str, str], width: int) -> list[Text]:
    """Returns the "Next:" line of key hints. `steps` maps an action's id to its label."""
    hints = [key_hint(key(action), does) for action, does in steps.items()]
    return [fitted(line, width) for line in flowed([Text("Next:", "bold"), *hints], width, 2)]
