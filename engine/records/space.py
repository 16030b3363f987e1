"""The axes of a result's scores. Only this module knows how a neuron or a head is numbered, named and parsed."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kattr.prompts.errors import KattrError

Neuron = tuple[int, int]  # layer, index
Unit = Neuron | str  # a neuron, or a head by its name
MOST_PICKED = 1000
_HEAD = re.compile(r"[Hh](\d{1,4})[.:](\d{1,4})")


class Space(NamedTuple):
    """The shape of a model's scores. A neuron's `number` is its place in them when they are flattened."""

    layers: int
    width: int

    @property
    def axes(self) -> tuple[str, ...]:
        return ("layer", "index")

    @property
    def size(self) -> int:
        return self.layers * self.width

    @property
    def score_bytes(self) -> int:
        """The size of one result's scores, in float32."""
        return 4 * self.size

    def ravel(self, neurons: Sequence[Unit] | np.ndarray) -> np.ndarray:
        """Returns the numbers of these (layer, index) pairs."""
        layers, indices = np.array(neurons, int).reshape(-1, 2).T
        return layers * self.width + indices

    def unravel(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the layers and the indices of these neurons."""
        return np.divmod(numbers.astype(int), self.width)

    def neurons(self, numbers: np.ndarray) -> tuple[Neuron, ...]:
        layers, indices = self.unravel(numbers)
        return tuple(zip(layers.tolist(), indices.tolist(), strict=True))

    def units(self, numbers: np.ndarray) -> tuple[Unit, ...]:
        return self.neurons(numbers)

    def layers_of(self, numbers: np.ndarray) -> np.ndarray:
        return numbers // self.width

    def numbers_in_layer(self, layer: int) -> np.ndarray:
        return np.arange(layer * self.width, (layer + 1) * self.width)

    def check(self, neurons: Iterable[Unit]) -> None:
        """Raises unless the model has these neurons. Heads pass, since only a loaded model tells their number."""
        for layer, index in only_neurons(neurons):
            if not (0 <= layer < self.layers and 0 <= index < self.width):
                raise KattrError(
                    f"The model has no neuron {neuron_name((layer, index))}: its layers are 0 to {self.layers - 1}, "
                    f"and their neurons 0 to {self.width - 1}."
                )


class HeadSpace(Space):
    """A model's attention heads, numbered as a `Space` numbers neurons."""

    def ravel(self, neurons: Sequence[Unit] | np.ndarray) -> np.ndarray:
        places = [_place_of_head(str(name)) for name in neurons]
        for layer, head in places:
            if layer >= self.layers or head >= self.width:
                raise KattrError(
                    f"The model has no head {head_name(layer, head)}: its layers are 0 to {self.layers - 1}, "
                    f"and their heads 0 to {self.width - 1}."
                )
        return super().ravel(places)

    def units(self, numbers: np.ndarray) -> tuple[Unit, ...]:
        return tuple(head_name(*place) for place in self.neurons(numbers))


BERT_BASE = Space(12, 3072)


def parse_neurons(text: str, most: int | None = None) -> tuple[Neuron, ...]:
    neurons = []
    for word in text.replace(",", " ").split():
        if not (found := re.fullmatch(r"[Ll]?(\d{1,4})[.:](\d{1,7})", word)):
            raise KattrError(f"Cannot read '{text.strip()[:80]}' as neurons. Write LAYER:INDEX, such as L9:1234.")
        neurons.append((int(found[1]), int(found[2])))
    if len(neurons) > (most or MOST_PICKED):
        raise KattrError(f"That is {len(neurons):,} neurons; the limit is {most or MOST_PICKED:,}.")
    return tuple(dict.fromkeys(neurons))


def parse_heads(words: Iterable[str]) -> tuple[str, ...]:
    """Returns the heads among these words, each by its usual name."""
    return tuple(dict.fromkeys(head_name(*_place_of_head(word)) for word in words if is_head(word)))


def is_head(word: str) -> bool:
    return bool(_HEAD.fullmatch(word))


def _place_of_head(name: str) -> tuple[int, int]:
    layer, head = re.findall(r"\d+", name)
    return int(layer), int(head)


def are_heads(units: Sequence[Unit]) -> bool:
    """A job is given either heads or neurons, never both."""
    return bool(units) and isinstance(units[0], str)


def only_neurons(units: Iterable[Unit]) -> tuple[Neuron, ...]:
    return tuple(each for each in units if not isinstance(each, str))


def noun_of(units: Sequence[Unit]) -> str:
    return "head" if are_heads(units) else "neuron"


def neuron_name(neuron: Sequence[int] | str) -> str:
    if isinstance(neuron, str):
        return neuron
    layer, index = neuron
    return f"L{layer}:{index}"


def neuron_names(neurons: Iterable[Sequence[int] | str]) -> str:
    return " ".join(map(neuron_name, neurons))


def neurons_in_brief(neurons: Sequence[Unit]) -> str:
    return neuron_names(neurons) if len(neurons) <= 3 else f"{len(neurons):,} {noun_of(neurons)}s"


def head_name(layer: int, head: int) -> str:
    return f"H{layer}:{head}"
