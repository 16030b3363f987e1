"""A scan: some texts, and what one pass over them has noted of every neuron."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from msgspec import Struct

EXAMPLES_KEPT = 8
WINDOW = 128  # tokens. A longer text is read in such pieces.
WINDOWS_A_TEXT = 2**16


class Corpus(Struct, frozen=True):
    """The workspace's copy of a scan's texts."""

    digest: str = ""
    size: int = 0  # in bytes
    texts: int = 0
    groups: tuple[str, ...] = ()


class Passage(NamedTuple):
    """One window of a text, as the model reads it."""

    token_ids: tuple[int, ...]
    own: slice  # without the tokens that the tokenizer adds
    group: int = 0
    place: int = 0  # its text's offset in the corpus, times WINDOWS_A_TEXT, plus its number in that text


class ActivationSpread(Struct, frozen=True):
    """Of one neuron's activations in a scan."""

    lowest: float
    highest: float
    mean: float
    deviation: float
    on: float  # the share of tokens

    def share_at(self, value: float) -> float:
        """0 at its lowest, and 1 at its highest."""
        return (value - self.lowest) / (self.highest - self.lowest or 1)


@dataclass(frozen=True, eq=False)
class Tally:
    extremes: np.ndarray  # [2, EXAMPLES_KEPT, neurons]: the passages' highest values, then their lowest, negated
    places: np.ndarray  # of those passages
    tokens: np.ndarray  # [groups]
    moments: np.ndarray  # [3, groups, neurons]: the sums of the activations, of their squares, and of their being on
    unknown: np.ndarray  # [groups]: of the tokens
    covered: int = 0  # bytes of the corpus

    @classmethod
    def empty(cls, groups: int, neurons: int) -> "Tally":
        shape = (2, EXAMPLES_KEPT, neurons)
        extremes = np.full(shape, -np.inf, np.float32)
        sums = (np.zeros(groups), np.zeros((3, groups, neurons)), np.zeros(groups))
        return cls(extremes, np.zeros(shape, np.int64), *sums)

    def joined(self, later: "Tally", covered: int) -> "Tally":
        extremes = np.concatenate([self.extremes, later.extremes], 1)
        kept = np.argsort(-extremes, 1, kind="stable")[:, :EXAMPLES_KEPT]
        places = np.take_along_axis(np.concatenate([self.places, later.places], 1), kept, 1)
        sums = (self.tokens + later.tokens, self.moments + later.moments, self.unknown + later.unknown)
        return Tally(np.take_along_axis(extremes, kept, 1), places, *sums, covered)

    def spread_of(self, neuron: int) -> ActivationSpread:
        mean, square, on = (self.moments[:, :, neuron].sum(1) / self.tokens.sum()).tolist()
        highest, negated = self.extremes[:, 0, neuron].tolist()
        return ActivationSpread(-negated, highest, mean, max(0.0, square - mean**2) ** 0.5, on)

    def places_of(self, neuron: int, side: int) -> list[int]:
        """Of its highest passages, or with `side` 1 of its lowest; the most extreme first."""
        return self.places[side, np.isfinite(self.extremes[side, :, neuron]), neuron].tolist()

    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}
