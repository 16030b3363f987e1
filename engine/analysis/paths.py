"""The routes from the input to the answer in a list of edges."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kattr.engine.records.graphs import ANSWER, INPUT, Edge, Node

Route = tuple[Edge, ...]


class Path(NamedTuple):
    edges: Route
    through: Edge  # the edge that it was chosen for


def connected(edges: Sequence[Edge]) -> list[Edge]:
    """Keeps the edges that lie on a route from the input to the answer."""
    ordered = _in_order(edges)
    reached = {INPUT}
    for edge in ordered:
        if edge.source in reached:
            reached.add(edge.target)
    leading = {ANSWER}
    for edge in reversed(ordered):
        if edge.target in leading:
            leading.add(edge.source)
    return [edge for edge in edges if edge.source in reached and edge.target in leading]


def strongest_paths(edges: Sequence[Edge]) -> Iterator[Path]:
    """Yields the strongest route through each edge that no earlier route has, from the largest edge down.

    The edges must be `connected`. Of two routes, the stronger is the one whose weakest edge is larger.
    """
    ordered = _in_order(edges)
    leading_to: dict[str, Route] = {INPUT: ()}
    for edge in ordered:
        _offer(leading_to, edge.target, (*leading_to[edge.source], edge))
    going_on: dict[str, Route] = {ANSWER: ()}
    for edge in reversed(ordered):
        _offer(going_on, edge.source, (edge, *going_on[edge.target]))
    shown: set[Edge] = set()
    for edge in sorted(edges, key=lambda each: -abs(each.score)):
        if edge not in shown:
            route = (*leading_to[edge.source], edge, *going_on[edge.target])
            shown.update(route)
            yield Path(route, edge)


def _in_order(edges: Sequence[Edge]) -> list[Edge]:
    depths = {name: Node.named(name).depth for name in {edge.target for edge in edges}}
    return sorted(edges, key=lambda edge: depths[edge.target])


def _offer(best: dict[str, Route], node: str, route: Route) -> None:
    if node not in best or _strength(route) > _strength(best[node]):
        best[node] = route


def _strength(route: Route) -> list[float]:
    """Routes that share their weakest edges are told apart by the next, and then the shorter one wins."""
    return [*sorted(abs(edge.score) for edge in route), math.inf]
