"""How far two selections of neurons agree, and how far they would by chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kattr.engine.analysis.selection import Levels

THRESHOLDS = tuple(round(step / 100, 2) for step in range(61))


@dataclass(frozen=True)
class Overlap:
    """Counts of neurons, in arrays that broadcast to one shape."""

    size_a: np.ndarray
    size_b: np.ndarray
    shared: np.ndarray
    expected: np.ndarray  # shared by chance, given how many each side has in each layer

    def value(self, measure: str) -> np.ndarray:
        return self._measured(self.shared, measure)

    def chance(self, measure: str) -> np.ndarray:
        return self._measured(self.expected, measure)

    def summed(self) -> "Overlap":
        """The counts summed over the last axis, which is the layers."""
        return Overlap(*(counts.sum(-1) for counts in (self.size_a, self.size_b, self.shared, self.expected)))

    def _measured(self, shared: np.ndarray, measure: str) -> np.ndarray:
        return measured(np.asarray(shared, float), self.size_a, self.size_b, measure)


def measured(shared: np.ndarray, size_a: np.ndarray, size_b: np.ndarray, measure: str) -> np.ndarray:
    """Empty selections have no overlap value, which is not the same as an overlap of 0."""
    if measure == "shared":
        return shared
    with np.errstate(invalid="ignore"):
        return shared / (size_a + size_b - shared if measure == "jaccard" else np.minimum(size_a, size_b))


def by_layer(a: Levels, b: Levels, t: float) -> Overlap:
    """The overlap at one t, in each layer."""
    in_a = a.at(t)
    in_b = b.at(t)
    size_a = in_a.sum(1)
    size_b = in_b.sum(1)
    return Overlap(size_a, size_b, (in_a & in_b).sum(1), size_a * size_b / in_a.shape[1])


@lru_cache(maxsize=32)
def against_t(a: Levels, b: Levels, thresholds: tuple[float, ...]) -> Overlap:
    """The overlap at each t and in each layer: [thresholds, layers]."""
    size_a, size_b, shared = (levels.counts(np.array(thresholds)) for levels in (a, b, a & b))
    return Overlap(size_a, size_b, shared, size_a * size_b / a.values.shape[1])


def thresholds_for(selections: Sequence[Levels], absolute: bool) -> tuple[float, ...]:
    """Absolute thresholds cover the same share of the highest level as relative ones do of 1."""
    return thresholds_under(max(float(each.values.max()) for each in selections) if absolute else 1)


def thresholds_under(highest: float) -> tuple[float, ...]:
    return tuple(float(f"{t * (highest or 1):.4g}") for t in THRESHOLDS)


def all_pairs(selections: Sequence[Levels], t: float) -> Overlap:
    """The overlap of every selection with every other, at one t."""
    masks = np.stack([each.at(t) for each in selections])
    per_layer = masks.sum(2).astype(float)
    used = masks[:, masks.any(0)].astype(np.float32)
    sizes = per_layer.sum(1).astype(int)
    shared = np.rint(used @ used.T).astype(int)
    return Overlap(sizes[:, None], sizes[None, :], shared, per_layer @ per_layer.T / masks.shape[2])
