"""What a circuit is asked for with, and what is measured of it."""

from msgspec import Struct

from kattr.engine.experiments.spec import Sampling
from kattr.prompts.errors import KattrError

MOST_NODES = 10_000
_SIZES = (1, 3, 10, 30, 100, 300, 1000, 3000)


class Circuit(Sampling, frozen=True, kw_only=True):
    limit: int = 100  # pairs to find it on, and as many to judge it on
    top: int = 1000  # the neurons of the largest circuit
    pool: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.top <= MOST_NODES:
            raise KattrError(f"The curve is to end at {self.top} neurons; that must be from 1 to {MOST_NODES:,}.")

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
    doubtful: list[list[bool]] | None = None  # of the cells. Earlier runs did not store it.


class Judged(Struct):
    """Each test pair's margin with just the first k neurons, with all but them, and with k random ones."""

    k: int
    alone: list[float]
    without: list[float]
    random: list[float]
