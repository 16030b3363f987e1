"""What is kept of a score for every layer, token and neuron: each cell's total, and the strongest neurons."""

from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec import Struct

TOP_OVERALL = 512
TOP_IN_CELL = 8


class TokenLayout(Struct, frozen=True):
    """A prompt's tokens, as the vocabulary writes them, and the positions of those that have a role."""

    tokens: tuple[str, ...]
    answer: tuple[int, ...]  # where F is read
    subject: tuple[int, ...] = ()


class _Packed(Struct):
    layout: TokenLayout
    cells: bytes
    numbers: bytes
    scores: bytes
    floor: float


@dataclass(frozen=True, eq=False)
class TokenScores:
    layout: TokenLayout
    cells: np.ndarray  # [layers, tokens]: the sum over a cell's neurons
    numbers: np.ndarray  # of the kept scores, in an array [layers, tokens, width] that is flattened
    scores: np.ndarray
    floor: float  # no score that was left out is larger than this in size

    def places(self, width: int) -> tuple[np.ndarray, ...]:
        """Returns the layer, position and index of each kept score."""
        return np.unravel_index(self.numbers, (*self.cells.shape, width))

    def to_bytes(self) -> bytes:
        arrays = (self.cells.astype("<f4"), self.numbers.astype("<i8"), self.scores.astype("<f4"))
        cells, numbers, scores = (each.tobytes() for each in arrays)
        return msgspec.msgpack.encode(_Packed(self.layout, cells, numbers, scores, self.floor))

    @classmethod
    def from_bytes(cls, data: bytes) -> "TokenScores":
        packed = msgspec.msgpack.decode(data, type=_Packed)
        cells = np.frombuffer(packed.cells, "<f4").reshape(-1, len(packed.layout.tokens))
        numbers = np.frombuffer(packed.numbers, "<i8")
        return cls(packed.layout, cells, numbers, np.frombuffer(packed.scores, "<f4"), packed.floor)
