"""Which neurons belong to a prompt, a fact or a set."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

# Up to this many prompts, a running top-k of whole arrays beats numpy's partition along the first axis.
_FEW_PROMPTS = 48


class Levels:
    """For each neuron, the t below which it is selected. Moving t is then one comparison."""

    def __init__(self, values: np.ndarray, floor: float = 0) -> None:
        self.values = values  # [layers, width], float32
        self.floor = floor  # the lowest t that they answer exactly

    def at(self, t: float) -> np.ndarray:
        return self.values > np.float32(t)

    def known(self, layers: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """These neurons' levels. NaN below the floor, where too little was kept to tell."""
        values = self.values[layers, indices]
        return np.where(values < self.floor, np.float32(np.nan), values)

    def counts(self, thresholds: np.ndarray) -> np.ndarray:
        """Selected neurons: [thresholds, layers]. NaN below the floor."""
        limits = thresholds.astype(np.float32)
        counts = np.stack([len(layer) - layer.searchsorted(limits, "right") for layer in self._sorted], 1)
        return np.where(limits[:, None] < self.floor, np.nan, counts) if self.floor else counts

    def ranked(self, t: float) -> tuple[np.ndarray, np.ndarray]:
        """Layers and indices of the selected neurons, best first."""
        layers, indices = np.nonzero(self.at(t))
        order = np.argsort(-self.values[layers, indices], kind="stable")
        return layers[order], indices[order]

    def __and__(self, other: "Levels") -> "Levels":
        return Levels(np.minimum(self.values, other.values), max(self.floor, other.floor))

    def __or__(self, other: "Levels") -> "Levels":
        return Levels(np.maximum(self.values, other.values), max(self.floor, other.floor))

    @cached_property
    def _sorted(self) -> np.ndarray:
        return np.sort(self.values, axis=1)


def prompt_levels(scores: np.ndarray, absolute: bool) -> np.ndarray:
    if absolute:
        return scores
    peak = scores.max()
    return scores / peak if peak > 0 else np.zeros_like(scores)


def agreeing_prompts(p: float, prompts: int) -> int:
    """How many of these prompts must select a neuron: the fewest that are more than P of them."""
    # The nudge keeps 0.29 · 100, which floats make 28.999…, at 29.
    return min(math.floor(p * prompts + 1e-9) + 1, prompts)


def fact_levels(prompts: Sequence[np.ndarray], p: float) -> np.ndarray:
    """A neuron is in more than P of n prompts if its (⌊P·n⌋+1)-th largest level passes."""
    rank = agreeing_prompts(p, len(prompts)) - 1
    if len(prompts) > _FEW_PROMPTS:
        layers = zip(*prompts, strict=True)
        return np.stack([np.partition(np.stack(layer, 1), -1 - rank, axis=1)[:, -1 - rank] for layer in layers])
    largest: list[np.ndarray] = []
    for levels in prompts:
        for place, held in enumerate(largest):
            largest[place] = np.maximum(held, levels)
            levels = np.minimum(held, levels)
        if len(largest) <= rank:
            largest.append(levels)
    return largest[rank]


def union(facts: Iterable[np.ndarray], shape: tuple[int, int]) -> Levels:
    values = np.zeros(shape, np.float32)
    for levels in facts:
        np.maximum(values, levels, out=values)
    return Levels(values)
