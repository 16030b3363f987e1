"""A circuit's options, and what its steps measure."""

from typing import Annotated

from msgspec import Struct

from kattr.engine.analysis.parameters import Pool
from kattr.engine.experiments.spec import Limit, Sampling, TestPairs
from kattr.engine.records.options import Option

_SIZES = (1, 3, 10, 30, 100, 300, 1000, 3000)


class Circuit(Sampling, frozen=True, kw_only=True):
    """Find a circuit: the few neurons that carry a set of pairs.

    It ranks the neurons at each token by their score for the margin, from the twin. Then it sees how few of them carry
    the margin of other pairs.
    """

    test: TestPairs = None
    top: Annotated[int, Option("The neurons of the largest circuit.", 1, 10_000)] = 1000
    pool: Pool = "auto"
    limit: Limit = 100  # pairs to find it on, and as many to judge it on

    @property
    def sizes(self) -> list[int]:
        return [*(size for size in _SIZES if size < self.top), self.top]


class Ranked(Struct):
    """The strongest neurons on the training pairs, and the test pairs' margins with all neurons and with none."""

    labels: tuple[str, ...]
    pooled_by: str
    pairs: int
    cells: list[list[float]]  # [layers, slots]: the sum of all their neurons' mean scores
    nodes: list[tuple[int, int, int, float]]  # layer, slot, index and mean score
    whole: list[float]
    empty: list[float]
    doubtful: list[list[bool]] | None = None  # for each cell; earlier runs did not store it


class Judged(Struct):
    """Each test pair's margin with just the first k neurons, with all but them, and with k random ones."""

    k: int
    alone: list[float]
    without: list[float]
    random: list[float]
