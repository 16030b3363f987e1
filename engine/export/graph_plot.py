"""A graph's strongest paths on matplotlib's axes, from the input at the bottom to the answer at the top."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kattr.engine.analysis.data import Graph
from kattr.engine.analysis.paths import strongest_paths
from kattr.engine.analysis.wording import number
from kattr.engine.records.graphs import Edge, Node

_MOST_EDGES = 40
_HELPS = "#0072b2"
_HURTS = "#d55e00"
_LINES: dict[str | None, Any] = {"q": (0, (3, 1.5)), "k": (0, (1, 1)), "v": "-", None: "-"}
_FILLS = ("#ffffff", "#e4e4e4", "#fdf3c8")  # of heads, blocks and neurons
_WIDEST_LINE = 3.2
_SWEEPS = 6
_INCHES_A_ROW = 0.3
_POINTS = 100
_BENDS = np.array(sorted(np.linspace(-0.3, 0.3, 41), key=abs))  # in widths of the axes, least first
_CLEARANCE = (0.05, 0.33)  # around a node's middle, in widths of the axes and in rows


def drawn_edges(graph: Graph) -> list[Edge]:
    """Takes whole paths, strongest first, while a figure can show their edges."""
    drawn: dict[Edge, None] = {}
    for path in strongest_paths(graph.edges):
        more = drawn | dict.fromkeys(path.edges)
        if drawn and len(more) > _MOST_EDGES:
            break
        drawn = more
    return [*drawn]


def graph_height(graph: Graph) -> float:
    return min(9, 1.2 + _INCHES_A_ROW * len(_rows(drawn_edges(graph))))


def plot_graph(axes: Axes, graph: Graph) -> list[tuple[Any, str]]:
    """Draws the graph, and returns the entries of its legend."""
    edges = drawn_edges(graph)
    places = _places(edges)
    top = max(abs(edge.score) for edge in edges) or 1
    for name, place in places.items():
        word = graph.words.get(name, "").split()[:1]
        box = {"boxstyle": "round,pad=0.25", "fc": _FILLS[Node.named(name).kind], "ec": "0.3", "lw": 0.5}
        axes.text(*place, "\n".join([name, *word]), ha="center", va="center", size=6, bbox=box, zorder=3)
    for edge in sorted(edges, key=lambda each: abs(each.score)):
        style: Any = {"color": _HELPS if edge.score >= 0 else _HURTS, "ls": _LINES[edge.input], "alpha": 0.8}
        width = _WIDEST_LINE * (abs(edge.score) / top) ** 0.5
        axes.plot(*_curve(edge, places), lw=width, solid_capstyle="butt", **style)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.5, max(row for _, row in places.values()) + 0.5))
    axes.set_axis_off()
    inputs = {"q": "into a query", "k": "into a key", "v": "into any other input"}
    return [
        (Line2D([], [], color=_HELPS, lw=1.5), "helps the answer"),
        (Line2D([], [], color=_HURTS, lw=1.5), "hurts it"),
        (Line2D([], [], color="0.3", lw=_WIDEST_LINE), f"size {number(top)}"),
        *((Line2D([], [], color="0.3", lw=1.2, ls=_LINES[own]), text) for own, text in inputs.items()),
        (Line2D([], [], lw=0), f"{len(edges):,} of {len(graph.edges):,} edges"),
    ]


def _rows(edges: Sequence[Edge]) -> list[list[str]]:
    by_depth = defaultdict(list)
    for name in sorted({name for edge in edges for name in (edge.source, edge.target)}, key=Node.named):
        by_depth[Node.named(name).depth].append(name)
    return [*by_depth.values()]


def _places(edges: Sequence[Edge]) -> Mapping[str, tuple[float, float]]:
    """Each row is a stage. Its nodes are put in the order of their neighbours' mean places, so that few edges cross."""
    rows = _rows(edges)
    neighbours = defaultdict(list)
    for edge in edges:
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    across = {name: 0.5 for row in rows for name in row}
    for _ in range(_SWEEPS):
        for height, row in enumerate(rows):
            row.sort(key=lambda name: np.mean([across[other] for other in neighbours[name]]))
            # Rows lean to alternate sides, so that an edge which skips a row does not pass behind its node.
            lean = 0.3 * (-1) ** height if 0 < height < len(rows) - 1 else 0
            across |= {name: (at + 0.5 + lean) / len(row) for at, name in enumerate(row)}
    return {name: (across[name], height) for height, row in enumerate(rows) for name in row}


def _curve(edge: Edge, places: Mapping[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Bends an edge no more than it must to pass clear of other nodes. A head's three inputs bend apart."""
    along = np.linspace(0, 1, _POINTS)
    straight, heights = np.linspace(places[edge.source], places[edge.target], _POINTS).T
    bends = _BENDS + {"q": 0.02, "k": -0.02}.get(edge.input or "", 0)
    curves = straight + 4 * bends[:, None] * along * (1 - along)
    others = np.array([place for name, place in places.items() if name not in (edge.source, edge.target)]).reshape(
        -1, 2
    )
    is_level = np.abs(heights[:, None] - others[:, 1]) < _CLEARANCE[1]
    is_behind = is_level & (np.abs(curves[..., None] - others[:, 0]) < _CLEARANCE[0])
    faults = is_behind.sum((1, 2)) + (np.abs(curves - 0.5) > 0.52).sum(1)
    return curves[faults.argmin()], heights
