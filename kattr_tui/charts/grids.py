"""Matrices and neuron maps, shaded by character so that they read without colour."""

import math

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from kattr.engine.analysis.data import Matrix, NeuronMap
from kattr.engine.analysis.wording import number
from kattr.prompts.display import printable
from kattr_tui.charts.style import QUIET, look
from kattr_tui.text import fitted

_SHADES = "░▒▓█"
_CELL_ON_DARK = ("on #1c2f45", "on #1f4a75", "white on #2668ab", "black on #5fafff")
_CELL_ON_LIGHT = ("on #e1eefb", "on #afd2f5", "black on #6fb0ee", "white on #005faf")


def shade_key(label: str, top: float, dark: bool) -> Text:
    return Text.assemble(f"{label} 0 ", (_SHADES, look(0, dark).colour), f" {number(top)}")


def draw_matrix(matrix: Matrix, width: int, height: int, dark: bool) -> list[Text]:
    count = min(len(matrix.names), height - 2)
    names = [f"{place:>{len(str(count))}} {printable(name)}" for place, name in enumerate(matrix.names[:count], 1)]
    margin = min(max(map(cell_len, names)), max(8, width // 3)) + 1
    cell = max(1, min(7, (width - margin) // count))
    top = float(np.nan_to_num(matrix.values).max()) or 1
    heading = "".join(f"{place % 10**cell:^{cell}}" for place in range(1, count + 1))
    lines = [Text(" " * margin + heading, QUIET)]
    for name, row in zip(names, matrix.values, strict=False):
        line = Text.assemble(fitted(name, margin - 1), " ")
        for value in row[:count]:
            shade = _shade(value, top)
            if cell >= 4:
                text = f"{value:.2f}".removeprefix("0")[:3] if value <= 1 and top <= 1 else number(value)
                style = (_CELL_ON_DARK if dark else _CELL_ON_LIGHT)[shade] if value > 0 else QUIET
                line.append(f"{text:^{cell}}", style)
            elif value > 0:
                line.append(_SHADES[shade] * cell, look(0, dark).colour)
            else:
                line.append(f"{'·' if value == 0 else '':^{cell}}", QUIET)
        lines.append(line)
    if count < len(matrix.names):
        return [*lines, Text(f"{count} of {len(matrix.names)}; the table has all", QUIET)]
    return [*lines, Text(matrix.value_label, QUIET) if cell >= 4 else shade_key(matrix.value_label, top, dark)]


def draw_map(neurons: NeuronMap, width: int, height: int, dark: bool) -> list[Text]:
    """Each cell shows the strongest of the neurons that fall in it."""
    layers, neurons_per_layer = neurons.shape
    per_row = math.ceil(layers / max(1, height - 3))
    spans = [(first, min(first + per_row, layers) - 1) for first in range(0, layers, per_row)]
    labels = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    margin = max(map(len, labels))
    columns = width - margin - 1
    grid = np.zeros((len(spans), columns), np.float32)
    np.maximum.at(grid, (neurons.layers // per_row, neurons.indices * columns // neurons_per_layer), neurons.values)
    top = float(grid.max()) or 1

    lines = []
    for label, row in zip(labels[::-1], grid[::-1].tolist(), strict=True):
        cells = "".join(_SHADES[_shade(value, top)] if value else " " for value in row)
        lines.append(Text.assemble((f"{label:>{margin}}┤", QUIET), (cells, look(0, dark).colour)))
    last = str(neurons_per_layer - 1)
    scale = f"{'':{margin}} 0{'neuron index':^{columns - 1 - len(last)}}{last}"
    axis = Text(f"{'':{margin}}└{'─' * columns}", QUIET)
    return [*lines, axis, Text(scale, QUIET), shade_key(f"rows: layer · {neurons.value_label}", top, dark)]


def _shade(value: float, top: float) -> int:
    return min(len(_SHADES) - 1, int(value / top * len(_SHADES))) if value > 0 else 0
