"""A scan: some texts, and what one pass over them has noted of every neuron."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from kattr.engine.records.inputs import Chat
from kattr.engine.records.models import Model

EXAMPLES_KEPT = 8
WINDOW = 2048  # tokens. A longer text is read in such pieces, or in the longest that the model takes.
_WINDOW_OF_FORMAT_6 = 128
WINDOWS_A_TEXT = 2**16


class Corpus(Struct, frozen=True, omit_defaults=True):
    """The workspace's copy of a scan's texts."""

    digest: str = ""
    size: int = 0  # in bytes
    texts: int = 0
    groups: tuple[str, ...] = ()
    replies: bool = False  # whether each text is a prompt that ends in its mask, followed by a causal model's reply
    chat: Chat | None = None  # in which those were asked


class Passage(NamedTuple):
    """One window of a text, as the model reads it."""

    token_ids: tuple[int, ...]
    own: slice  # without the tokens that the tokenizer adds, a causal model's first, and those that are only context
    group: int = 0
    place: int = 0  # its text's offset in the corpus, times WINDOWS_A_TEXT, plus its number in that text


class ActivationSpread(Struct, frozen=True):
    """The range and statistics of one neuron's activations in a scan."""

    lowest: float
    highest: float
    mean: float
    deviation: float
    on: float  # the share of tokens on which it is on
    sign: int = 1  # -1 for a gated neuron that reaches further below 0 than above it

    @property
    def furthest(self) -> float:
        """The size of the value that lies furthest from 0."""
        return max(self.highest, -self.lowest)

    def share_at(self, value: float) -> float:
        """Returns where a value lies in the range: 1 at the end where the neuron fires, and 0 at the other."""
        from_other_end = value - self.lowest if self.sign > 0 else self.highest - value
        return from_other_end / (self.highest - self.lowest or 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """What a scan has noted of every neuron so far."""

    extremes: np.ndarray  # [2, EXAMPLES_KEPT, neurons]: the passages' highest values, then their lowest, negated
    places: np.ndarray  # of those passages
    tokens: np.ndarray  # [groups]
    moments: np.ndarray  # [3, groups, neurons]: the sums of the activations, of their squares, and of their being on
    unknown: np.ndarray  # [groups]: how many of the tokens were the unknown token
    covered: int = 0  # bytes of the corpus
    # The defaults are those of a tally from format 6, whose file has neither.
    gated: bool = False
    window: int = _WINDOW_OF_FORMAT_6

    @classmethod
    def empty(cls, groups: int, neurons: int, gated: bool) -> "Tally":
        shape = (2, EXAMPLES_KEPT, neurons)
        extremes = np.full(shape, -np.inf, np.float32)
        sums = (np.zeros(groups), np.zeros((3, groups, neurons)), np.zeros(groups))
        return cls(extremes, np.zeros(shape, np.int64), *sums, gated=gated, window=WINDOW)

    def joined(self, later: "Tally", covered: int) -> "Tally":
        extremes = np.concatenate([self.extremes, later.extremes], 1)
        kept = np.argsort(-extremes, 1, kind="stable")[:, :EXAMPLES_KEPT]
        places = np.take_along_axis(np.concatenate([self.places, later.places], 1), kept, 1)
        sums = (self.tokens + later.tokens, self.moments + later.moments, self.unknown + later.unknown)
        return Tally(np.take_along_axis(extremes, kept, 1), places, *sums, covered, self.gated, self.window)

    def spread_of(self, neuron: int) -> ActivationSpread:
        mean, square, on = (self.moments[:, :, neuron].sum(1) / self.tokens.sum()).tolist()
        highest, negated = self.extremes[:, 0, neuron].tolist()
        sign = -1 if self.gated and negated > highest else 1
        return ActivationSpread(-negated, highest, mean, max(0.0, square - mean**2) ** 0.5, on, sign)

    def holds_for(self, model: Model) -> bool:
        """Returns whether the tally is valid. Format 6 counted a causal model's first tokens, and ignored gates."""
        return self.window == WINDOW or not (model.causal or model.may_be_gated)

    def places_of(self, neuron: int, side: int) -> list[int]:
        """Returns the places of a neuron's highest passages, or with `side` 1 its lowest, the most extreme first."""
        return self.places[side, np.isfinite(self.extremes[side, :, neuron]), neuron].tolist()

    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}
