"""Draws a graph as its strongest paths, and beside or below them what one node reads and feeds."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.text import Text

from kattr.engine.analysis.data import Graph
from kattr.engine.analysis.paths import Path, strongest_paths
from kattr.engine.analysis.wording import number
from kattr.engine.records.graphs import ANSWER, INPUT, Edge, Node
from kattr_tui.charts.style import QUIET, flowed, signed_bar, signed_colour
from kattr_tui.text import fitted, plain

_HELPS = "→"
_HURTS = "⊣"
_BAR = 8
_WIDEST_COLUMN = 34
_NARROWEST_PATHS = 76
_GUTTER = 3
_SCORE = 8  # cells
_SHARE_FOR_PATHS = 0.55


def node_of(graph: Graph, cursor: object) -> str:
    """Returns the cursor's node if the graph has it, or else the one that feeds the answer most."""
    if isinstance(cursor, str) and cursor in graph.nodes:
        return cursor
    return graph.reads(ANSWER)[0].source if graph.edges else ""


def moved_in_graph(graph: Graph, cursor: object, across: int, down: int) -> str:
    """Left and right follow the node's largest edge. Up and down go through all nodes, by layer."""
    node = node_of(graph, cursor)
    if across < 0:
        return next((edge.source for edge in graph.reads(node)), node)
    if across > 0:
        return next((edge.target for edge in graph.feeds(node)), node)
    nodes = graph.nodes
    return nodes[(nodes.index(node) + down) % len(nodes)] if nodes else node


def draw_graph(graph: Graph, width: int, height: int, dark: bool) -> list[Text]:
    if not graph.edges:
        return [Text("No path leads from the input to the answer. A graph with more edges may have one.", QUIET)]
    node = node_of(graph, graph.cursor)
    beside = width - 2 * _WIDEST_COLUMN - _GUTTER
    if beside >= _NARROWEST_PATHS:
        paths = _paths(graph, node, beside, height, dark)
        focus = [_heading(graph, node), *_neighbours(graph, node, width, height - 2, dark)]
        pairs = zip_longest(paths, focus, fillvalue=Text())
        return [Text.assemble(fitted(own, beside + _GUTTER), other) for own, other in pairs]
    paths = _paths(graph, node, width, max(2, int(height * _SHARE_FOR_PATHS)), dark)
    return [*paths, _heading(graph, node), *_neighbours(graph, node, width, max(1, height - len(paths) - 2), dark)]


def _paths(graph: Graph, focus: str, width: int, height: int, dark: bool) -> list[Text]:
    lines: list[Text] = []
    shown: set[Edge] = set()
    for path in strongest_paths(graph.edges):
        own = _path(path, shown, focus, width, dark)
        if len(lines) + len(own) >= height:
            break
        lines += own
        shown.update(path.edges)
    return [
        *lines,
        Text(f"{_HELPS} helps the answer  {_HURTS} hurts it  A path's score is its largest new edge's.", QUIET),
    ]


def _path(path: Path, shown: set[Edge], focus: str, width: int, dark: bool) -> list[Text]:
    """What earlier paths have `shown` is drawn quietly."""
    new = {name for edge in path.edges if edge not in shown for name in (edge.source, edge.target)}

    def named(node: str) -> Text:
        return Text(node, "bold reverse" if node == focus else "bold" if node in new else QUIET)

    steps = [named(INPUT)]
    for edge in path.edges:
        arrow = (_HELPS if edge.score >= 0 else _HURTS) + (edge.input or "")
        style = QUIET if edge in shown else signed_colour(edge.score, dark)
        steps.append(Text.assemble((arrow, style), " ", named(edge.target)))
    score = Text(f"{number(path.through.score):>{_SCORE}} ", signed_colour(path.through.score, dark))
    first, *rest = flowed(steps, width - _SCORE - 1, len(steps), " ")
    return [Text.assemble(score, first), *(Text.assemble(" " * (_SCORE + 1), line) for line in rest)]


def _heading(graph: Graph, node: str) -> Text:
    place = Node.named(node)
    what = {INPUT: "the embeddings", ANSWER: "the stream after the last layer"}.get(node)
    if place.is_head:
        what = f"head {place.number} of layer {place.layer}"
    elif place.is_neuron:
        what = f"promotes {graph.words[node]}"
    return Text.assemble((f"◆ {node}  ", "bold"), plain(what or f"the feed-forward block of layer {place.layer}"))


def _neighbours(graph: Graph, node: str, width: int, rows: int, dark: bool) -> list[Text]:
    reads, feeds = graph.reads(node), graph.feeds(node)
    top = max(abs(edge.score) for edge in (*reads, *feeds)) or 1
    column = min(_WIDEST_COLUMN, width // 2)

    def side(verb: str, edges: Sequence[Edge], others: Sequence[str]) -> list[Text]:
        shown = "" if len(edges) <= rows else f", the largest {rows}"
        lines = [Text(f"{verb} {len(edges)}{shown}", QUIET)]
        for edge, other in zip(edges[:rows], others, strict=False):
            cells = (f"{other:<10}", (f"{edge.input or '':<2}", QUIET), f"{number(edge.score):>{_SCORE}} ")
            lines.append(Text.assemble(*cells, signed_bar(edge.score / top, _BAR, dark)))
        return lines

    left = side("reads", reads, [edge.source for edge in reads])
    right = side("feeds", feeds, [edge.target for edge in feeds])
    return [Text.assemble(fitted(own, column), other) for own, other in zip_longest(left, right, fillvalue=Text())]
