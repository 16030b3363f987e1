"""Draws a matrix as numbers, as shades, or with two rows to a line, depending on the room."""

import math
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from kattr.engine.analysis.data import Matrix
from kattr.engine.analysis.wording import number
from kattr.prompts.display import printable
from kattr_tui.charts.grids import shade, shade_key
from kattr_tui.charts.style import QUIET, RAISING, SHADES, series_style
from kattr_tui.text import fitted

# Each is one of a terminal's 256 colours, so no two become alike there.
_RAMP_ON_DARK = ("#262626", "#00005f", "#005f87", "#005fd7", "#0087ff", "#5fafff", "#afd7ff", "#ffffff")
_RAMP_ON_LIGHT = ("#eeeeee", "#d7ffff", "#afd7ff", "#87afff", "#5f87ff", "#005fd7", "#005f87", "#00005f")
_LONGEST_CODE = 3  # a name this short, such as a language code, can head a column
_FITS_NUMBER = 4


def draw_matrix(matrix: Matrix, width: int, height: int, dark: bool) -> list[Text]:
    names = [printable(name) for name in matrix.names]
    top = float(np.nan_to_num(matrix.values).max()) or 1
    are_codes = all(name.isascii() and len(name) <= _LONGEST_CODE for name in names)
    heads = names if are_codes else [str(place) for place in range(1, len(names) + 1)]
    labels = names if are_codes else [f"{head:>{len(heads[-1])}} {n}" for head, n in zip(heads, names, strict=True)]
    margin = min(max(map(cell_len, labels)), max(8, width // 3)) + 1
    cell = max(1, min(7, (width - margin) // len(names)))
    heading = _heading(heads, margin, cell)
    room = height - len(heading) - 1
    if are_codes and len(names) > room:
        return _halved(matrix, names, top, width, height, dark)
    as_numbers = cell >= _FITS_NUMBER and all(len(_written(value, top)) < cell for value in matrix.values.flat)
    rows = [
        Text.assemble(fitted(label, margin - 1), " ", *(_cell(value, top, cell, dark, as_numbers) for value in row))
        for label, row in zip(labels[:room], matrix.values, strict=False)
    ]
    key = Text(matrix.value_label, QUIET) if as_numbers else shade_key(matrix.value_label, top, dark)
    return [*heading, *rows, _with_what_is_cut(key, min(len(rows), width - margin), len(names))]


def _heading(heads: Sequence[str], margin: int, cell: int) -> list[Text]:
    """Returns the column headings, written downwards if they would touch one another."""
    longest = max(map(len, heads))
    lines = [heads] if longest < cell else zip(*(head.rjust(longest) for head in heads), strict=True)
    return [Text(" " * margin + "".join(f"{text:^{cell}}" for text in line), QUIET) for line in lines]


def _written(value: float, top: float) -> str:
    return f"{value:.2f}".removeprefix("0")[:3] if top <= 1 else number(value)


def _cell(value: float, top: float, cell: int, dark: bool, as_number: bool) -> tuple[str, str]:
    level = shade(value, top)
    if math.isnan(value):
        return " " * cell, QUIET
    if as_number:
        return f"{_written(value, top):^{cell}}", RAISING[dark][level] if value > 0 else QUIET
    return (SHADES[level] * cell, series_style(0, dark).colour) if value > 0 else (f"{'·':^{cell}}", QUIET)


def _halved(matrix: Matrix, codes: Sequence[str], top: float, width: int, height: int, dark: bool) -> list[Text]:
    """Draws two rows to a line with half blocks. A line's label names its upper row, then its lower one."""
    ramp = _RAMP_ON_DARK if dark else _RAMP_ON_LIGHT
    colours = [
        [None if math.isnan(value) else ramp[min(len(ramp) - 1, int(value / top * len(ramp)))] for value in row]
        for row in matrix.values.tolist()
    ]
    colours.append([None] * len(codes))
    margin = 2 * max(map(len, codes)) + 2
    cell = max(1, min(3, (width - margin) // len(codes)))
    heading = _heading(codes, margin, cell)
    firsts = range(0, len(codes), 2)[: height - len(heading) - 1]
    rows = [
        Text.assemble(
            "/".join(codes[first : first + 2]).ljust(margin),
            *(_halves(upper, lower, cell) for upper, lower in zip(*colours[first : first + 2], strict=True)),
        )
        for first in firsts
    ]
    key = Text.assemble(f"{matrix.value_label} 0 ", *(("█", colour) for colour in ramp), f" {number(top)}")
    return [*heading, *rows, _with_what_is_cut(key, min(2 * len(rows), width - margin), len(codes))]


def _halves(upper: str | None, lower: str | None, cell: int) -> tuple[str, str]:
    if upper:
        return "▀" * cell, f"{upper} on {lower}" if lower else upper
    return ("▄" * cell, lower) if lower else (" " * cell, "")


def _with_what_is_cut(key: Text, shown: int, count: int) -> Text:
    return Text.assemble((f"{shown} of {count}; the table has all. ", QUIET), key) if shown < count else key
