"""A graph's options, and what its steps measure."""

from typing import Annotated

from msgspec import Struct

from kattr.engine.experiments.spec import Limit, Sampling, TestPairs
from kattr.engine.records.graphs import Edge, OnePrompt
from kattr.engine.records.options import Option
from kattr.engine.records.space import Neuron

_SIZES = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000)


class Graphing(Sampling, frozen=True, kw_only=True):
    """Find a graph: how heads and neurons wire a prompt to its answer.

    It scores every edge between the input, heads, feed-forward blocks and the answer, from the twin. Then it runs the
    model on other pairs with only the largest edges. A file named NAME.neuronpedia.json gets one prompt's graph.
    """

    test: TestPairs = None
    top: Annotated[int, Option("The edges of the largest graph.", 1, 100_000)] = 1000
    neurons: Annotated[int, Option("So many of the strongest neurons become nodes of their own.", 0, 500)] = 0
    limit: Limit = 100  # pairs to find it on, and as many to judge it on

    def sizes_among(self, edges: int) -> list[int]:
        largest = min(self.top, edges)
        return [*(size for size in _SIZES if size < largest), largest]


class SplitNeuron(Struct, frozen=True):
    neuron: Neuron
    score: float
    promotes: tuple[str, ...]


class Found(Struct):
    """The largest edges on the training pairs, in that order."""

    edges: list[Edge]
    among: int  # the model's edges
    pairs: int
    neurons: list[SplitNeuron]
    example: OnePrompt  # the first test pair
    is_judged_on_same: bool


class Judged(Struct):
    """F for some test pairs: with all edges, with none, and for each size with the largest and with random ones."""

    whole: list[float]
    empty: list[float]
    kept: list[list[float]]  # [sizes, pairs]
    random: list[list[float]]
    random_on_paths: list[int]  # for each size, the random edges that join the input to the answer
