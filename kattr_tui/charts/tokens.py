"""Draws signed values on tokens, as coloured text or as a map of tokens by layers."""

import math

from rich.cells import cell_len
from rich.text import Text

from kattr.engine.analysis.data import TokenMap, TokenText, TokenTexts
from kattr.engine.analysis.wording import DOUBTFUL, number
from kattr.prompts.display import counted
from kattr_tui.charts.style import LOWERING, QUIET, RAISING, SHADES, flowed, signed_colour
from kattr_tui.text import fitted, plain

_WIDEST_CELL = 5


def coloured(text: TokenText, width: int, most_lines: int, dark: bool) -> list[Text]:
    """Shades each token by its value. The deepest shade is also underlined, for a terminal without colour."""
    top = _deepest(text)
    lines = [Text.assemble(plain(text.label, QUIET))]
    for piece, value in zip(text.pieces, text.values, strict=True):
        depth = _depth(value, top)
        style = (RAISING if value > 0 else LOWERING)[dark][depth - 1] if depth else ""
        token = plain(piece.removeprefix(" "), f"{style} underline" if depth == len(SHADES) else style)
        gap = " " if piece.startswith(" ") and lines[-1] and not lines[-1].plain.endswith(" ") else ""
        if lines[-1].cell_len + len(gap) + token.cell_len > width and len(lines) < most_lines:
            lines.append(Text.assemble(token))
        else:
            lines[-1] = Text.assemble(lines[-1], gap, token)
    return lines


def draw_texts(panel: TokenTexts, width: int, height: int, dark: bool) -> list[Text]:
    lines: list[Text] = []
    for shown, text in enumerate(panel.texts):
        own = coloured(text, width, max(1, height - 2), dark)
        if len(lines) + len(own) >= height:
            return [*lines, Text(f"… {counted(len(panel.texts) - shown, 'more text')}", QUIET)]
        lines += own
    tops = set(map(_deepest, panel.texts))
    if len(tops) == 1 and len(lines) + 2 <= height:
        lines += [Text(), _text_key(tops.pop(), panel.value_label, dark)]
    return lines


def _deepest(text: TokenText) -> float:
    return max(text.scale, *map(abs, text.values)) or 1


def _text_key(top: float, label: str, dark: bool) -> Text:
    lower = [("·", style) for style in LOWERING[dark][::-1]]
    higher = [("·", style) for style in RAISING[dark]]
    ends = (f"−{number(top)} ", QUIET), (f" {number(top)}  {label}", QUIET)
    return Text.assemble(ends[0], *lower, (" 0 ", QUIET), *higher, ends[1])


def draw_token_map(grid: TokenMap, width: int, height: int, dark: bool) -> list[Text]:
    """Draws a row for each token and a column for each layer. A map that does not fit scrolls with the cursor."""
    layer, position = grid.cursor or grid.strongest
    margin = min(max(5, *map(cell_len, grid.labels)), max(6, width // 3))
    layers = len(grid.values)
    cell = max(2, min(_WIDEST_CELL, (width - margin - 1) // layers))
    columns = _window(layers, (width - margin - 1) // cell, layer)
    key = flowed(_key(grid, len(columns) < layers, dark), width, 2 if _has_doubts(grid) else 1)
    room = height - 1 - len(key)
    rows = _window(len(grid.labels), room, position)
    is_tall = 2 * len(grid.labels) <= room and cell >= 4

    every = 1 if cell > len(str(layers - 1)) else 2
    numbers = "".join(f"{at:<{cell * every}}" for at in columns[::every])
    lines = [Text(f"{'layer':>{margin}} {' ' * ((cell - 1) // 2)}{numbers}", QUIET)]
    for at in rows:
        is_edge = (at == rows[0] and at > 0) or (at == rows[-1] and at < len(grid.labels) - 1)
        label = fitted(grid.labels[at], margin, "bold" if grid.cursor and at == position else "")
        label.rstrip()
        label.align("right", margin)
        edge = ("↑" if at == rows[0] else "↓") if is_edge else " "
        cells = (_cell(grid, own, at, cell, dark, grid.cursor == (own, at)) for own in columns)
        lines.append(Text.assemble(label, (edge, QUIET), *cells))
        if is_tall:
            lines.append(Text.assemble(" " * (margin + 1), *(_shade(grid, own, at, cell, dark) for own in columns)))
    return [*lines, *key]


def _key(grid: TokenMap, is_cut: bool, dark: bool) -> list[Text]:
    lower = (SHADES[::-1], signed_colour(-1, dark))
    higher = (SHADES, signed_colour(1, dark))
    scale = Text.assemble(
        (f"−{number(grid.top)} ", QUIET), lower, ("·", QUIET), higher, (f" {number(grid.top)}", QUIET)
    )
    label = f"{grid.value_label}, of {len(grid.values)} layers" if is_cut else grid.value_label
    key = [scale, Text(label, QUIET)]
    if _has_doubts(grid):
        key.append(Text(f"? {DOUBTFUL}", QUIET))
    return key


def _has_doubts(grid: TokenMap) -> bool:
    """Returns whether any doubtful cell is large enough to be shaded."""
    return grid.doubtful is not None and _depth(abs(grid.values[grid.doubtful]).max(initial=0), grid.top) > 0


def _shade(grid: TokenMap, layer: int, position: int, width: int, dark: bool) -> Text:
    """Draws the second line of a cell. It has no marks, or it would be read as another row."""
    value = grid.values[layer, position]
    depth = 0 if grid.is_doubtful(layer, position) else _depth(value, grid.top)
    return Text((SHADES[depth - 1] if depth else " ") * width, signed_colour(value, dark))


def _cell(grid: TokenMap, layer: int, position: int, width: int, dark: bool, has_cursor: bool) -> Text:
    """Draws one cell. A negative cell has a minus sign, and a doubtful one has a question mark in place of a shade."""
    value = grid.values[layer, position]
    depth = _depth(value, grid.top)
    middle = (width - 1) // 2
    filling = (SHADES[depth - 1] if depth else " ") * width
    if depth and grid.is_doubtful(layer, position):
        after_mark = has_cursor or value < 0
        filling = (" " * (middle + after_mark) + "?").ljust(width)
    cell = Text(filling, signed_colour(value, dark))
    if has_cursor:
        mark = Text("◆", "bold reverse")
    elif not depth:
        mark = Text("·", QUIET)
    elif value < 0:
        mark = Text("−", signed_colour(value, dark))
    else:
        return Text.assemble(cell)
    return Text.assemble(cell[:middle], mark, cell[middle + 1 :])


def _depth(value: float, top: float) -> int:
    """Returns a shade from 0 to `len(SHADES)`. It takes the square root, since one cell often dwarfs the rest."""
    return round(math.sqrt(min(1, abs(value) / top)) * len(SHADES))


def _window(count: int, room: int, around: int) -> range:
    room = max(1, min(count, room))
    first = max(0, min(around - room // 2, count - room))
    return range(first, first + room)
