"""The cursor of a chart that has one: a cell of a map, or a node of a graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kattr.engine.analysis.data import Graph, Panel, TokenMap
from kattr.engine.records.graphs import unit_named
from kattr.engine.records.space import Unit, head_name
from kattr_tui.charts.graphs import moved_in_graph, node_of


class MapCursor(NamedTuple):
    """A position in a token map. It applies only to maps that have the same token labels."""

    labels: tuple[str, ...]
    layer: int
    position: int


Cursor = MapCursor | str | None


def cell_of(grid: TokenMap, cursor: Cursor) -> tuple[int, int]:
    if isinstance(cursor, MapCursor) and cursor.labels == grid.labels and cursor.layer < len(grid.values):
        return cursor.layer, cursor.position
    return grid.strongest


def with_cursor(panels: Sequence[Panel], cursor: Cursor) -> list[Panel]:
    def placed(panel: Panel) -> Panel:
        if isinstance(panel, TokenMap):
            return replace(panel, cursor=cell_of(panel, cursor))
        return replace(panel, cursor=node_of(panel, cursor)) if isinstance(panel, Graph) else panel

    return [placed(each) for each in panels]


def moved(panel: Panel | None, cursor: Cursor, across: int, down: int) -> Cursor:
    """Returns the cursor after an arrow key, or None if the panel has no cursor."""
    if isinstance(panel, Graph):
        return moved_in_graph(panel, cursor, across, down) or None
    if not isinstance(panel, TokenMap):
        return None
    layer, position = cell_of(panel, cursor)
    layer = max(0, min(layer + across, len(panel.values) - 1))
    return MapCursor(panel.labels, layer, max(0, min(position + down, len(panel.labels) - 1)))


def unit_under(panel: Panel | None, cursor: Cursor) -> Unit | None:
    """Returns the head or the neuron that the cursor is on, if any."""
    if isinstance(panel, Graph):
        return unit_named(node_of(panel, cursor))
    return head_name(*cell_of(panel, cursor)) if isinstance(panel, TokenMap) and panel.by_head else None
