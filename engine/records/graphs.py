"""A graph's nodes and edges: their names, and their places in a matrix of sources by targets."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from kattr.engine.records.space import Neuron, Unit, head_name, neuron_name

INPUT = "input"
ANSWER = "answer"
HEAD_INPUTS = ("q", "k", "v")
_NODE = re.compile(r"([HML])(\d+):?(\d*)")
_KINDS = "HML"  # heads, blocks and neurons, in a layer's order
_LAST = 10**6


class Edge(Struct, frozen=True, array_like=True):
    source: str
    target: str
    input: str | None  # which input of the target, if that is a head
    score: float  # A positive one helps the answer.
    error: float | None = None  # its standard error over pairs


class OnePrompt(Struct, frozen=True):
    """A graph's edges as one prompt scores them."""

    pieces: tuple[str, ...]
    read_at: int  # the position of the answer's last token
    answer: str
    probability: float
    scores: tuple[float, ...]  # for each edge of the graph
    positions: tuple[int, ...]  # for each edge, the token at which it is largest

    def only(self, places: Sequence[int]) -> "OnePrompt":
        """Keeps the edges at these places."""
        scores = tuple(self.scores[place] for place in places)
        return structs.replace(self, scores=scores, positions=tuple(self.positions[place] for place in places))


class Stage(NamedTuple):
    """A layer's attention, its feed-forward block, or the answer."""

    reads: int  # Its targets read this many of the first sources.
    targets: slice
    sources: slice


class Wiring:
    """Numbers a model's sources and targets in the order that a forward pass meets them."""

    def __init__(self, layers: int, heads: int, is_parallel: bool, neurons: Sequence[Neuron] = ()) -> None:
        """`neurons` are split out of their blocks. A parallel block does not read its own layer's heads."""
        self.sources = [INPUT]
        self.targets: list[tuple[str, str | None]] = []
        self.neurons = [sorted(index for own, index in neurons if own == layer) for layer in range(layers)]
        self.attention: list[Stage] = []
        self.blocks: list[Stage] = []
        for layer in range(layers):
            below = len(self.sources)
            names = [head_name(layer, head) for head in range(heads)]
            self.attention.append(self._add(below, [(name, own) for own in HEAD_INPUTS for name in names], names))
            names = [f"M{layer}", *(neuron_name((layer, index)) for index in self.neurons[layer])]
            self.blocks.append(
                self._add(below if is_parallel else len(self.sources), [(n, None) for n in names], names)
            )
        self.answer = self._add(len(self.sources), [(ANSWER, None)], [])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.targets)

    def all_edges(self) -> np.ndarray:
        """Marks the edges that the model has, as [sources, targets]."""
        exists = np.zeros(self.shape, bool)
        for stage in (*self.attention, *self.blocks, self.answer):
            exists[: stage.reads, stage.targets] = True
        return exists

    def places_of(self, edges: Sequence[Edge]) -> tuple[list[int], list[int]]:
        """Returns the numbers of these edges' sources, and those of their targets."""
        sources = {name: number for number, name in enumerate(self.sources)}
        targets = {target: number for number, target in enumerate(self.targets)}
        return [sources[each.source] for each in edges], [targets[each.target, each.input] for each in edges]

    def only(self, edges: Sequence[Edge]) -> np.ndarray:
        """Marks these edges, as [sources, targets]."""
        kept = np.zeros(self.shape, bool)
        kept[self.places_of(edges)] = True
        return kept

    def edge(self, source: int, target: int, score: float = 0, error: float | None = None) -> Edge:
        return Edge(self.sources[source], *self.targets[target], score, error)

    def _add(self, reads: int, targets: list[tuple[str, str | None]], sources: list[str]) -> Stage:
        first_source, first_target = self.shape
        self.targets += targets
        self.sources += sources
        return Stage(reads, slice(first_target, len(self.targets)), slice(first_source, len(self.sources)))


class Node(NamedTuple):
    """A node's name, taken apart so that nodes sort in the order of a forward pass."""

    layer: int
    kind: int
    number: int

    @classmethod
    def named(cls, name: str) -> "Node":
        if found := _NODE.fullmatch(name):
            return cls(int(found[2]), _KINDS.index(found[1]), int(found[3] or 0))
        return cls(-1 if name == INPUT else _LAST, 1, 0)

    @property
    def is_head(self) -> bool:
        return self.kind == 0

    @property
    def is_neuron(self) -> bool:
        return self.kind == 2

    @property
    def depth(self) -> int:
        """Its stage: a layer's heads lie below its block, whose neurons are beside that."""
        return 2 * self.layer + (not self.is_head)


def unit_named(name: str) -> Unit | None:
    """Returns the head or the neuron that a node is, if it is one."""
    node = Node.named(name)
    if node.is_neuron:
        return node.layer, node.number
    return name if node.is_head else None
