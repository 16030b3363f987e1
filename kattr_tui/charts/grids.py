"""Draws neuron maps with shaded characters, so that they can be read without colour."""

import math

import numpy as np
from rich.text import Text

from kattr.engine.analysis.data import NeuronMap
from kattr.engine.analysis.wording import number
from kattr_tui.charts.style import QUIET, SHADES, series_style


def shade_key(label: str, top: float, dark: bool) -> Text:
    return Text.assemble(f"{label} 0 ", (SHADES, series_style(0, dark).colour), f" {number(top)}")


def draw_map(neurons: NeuronMap, width: int, height: int, dark: bool) -> list[Text]:
    """Draws layers by neuron index. Each cell shows the strongest of the neurons that fall in it."""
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
        cells = "".join(SHADES[shade(value, top)] if value else " " for value in row)
        lines.append(Text.assemble((f"{label:>{margin}}┤", QUIET), (cells, series_style(0, dark).colour)))
    last = str(neurons_per_layer - 1)
    scale = f"{'':{margin}} 0{'neuron index':^{columns - 1 - len(last)}}{last}"
    axis = Text(f"{'':{margin}}└{'─' * columns}", QUIET)
    return [*lines, axis, Text(scale, QUIET), shade_key(f"rows: layer · {neurons.value_label}", top, dark)]


def shade(value: float, top: float) -> int:
    return min(len(SHADES) - 1, int(value / top * len(SHADES))) if value > 0 else 0
