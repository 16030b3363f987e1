"""Places on the paths from a zeroed layer to the clean one, and what a model gives there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Points:
    """Places on the paths, as three arrays of one length, sorted by layer."""

    layer: np.ndarray
    prompt: np.ndarray
    alpha: np.ndarray

    @classmethod
    def on_every_path(cls, layers: int, prompts: int, alphas: np.ndarray) -> "Points":
        """Makes a point at each α of each path, in the order of an array [layers, prompts, alphas]."""
        grids = np.meshgrid(np.arange(layers), np.arange(prompts), alphas, indexing="ij")
        return cls(*(grid.ravel() for grid in grids))

    @classmethod
    def distinct(cls, layer: np.ndarray, prompt: np.ndarray, alpha: np.ndarray) -> tuple["Points", np.ndarray]:
        """Broadcasts the arrays, and returns their distinct points and, for every entry, the index of its point."""
        asked = np.stack(np.broadcast_arrays(layer, prompt, alpha), -1)
        unique, row = np.unique(asked.reshape(-1, 3), axis=0, return_inverse=True)
        return cls(unique[:, 0].astype(int), unique[:, 1].astype(int), unique[:, 2]), row.reshape(asked.shape[:-1])

    def __len__(self) -> int:
        return len(self.layer)

    def __getitem__(self, span: slice) -> "Points":
        return Points(self.layer[span], self.prompt[span], self.alpha[span])


@dataclass(frozen=True)
class Samples:
    """The objective's total and its gradient at some points. Unlike a probability's, that cannot underflow."""

    total: Tensor  # [..., results], float64
    rates: Tensor  # [..., results, width], float64: a · ∂total/∂a, summed over the answer's positions

    def picked(self, *places: np.ndarray) -> "Samples":
        index = tuple(torch.as_tensor(each, device=self.total.device) for each in places)
        return Samples(self.total[index], self.rates[index])


class Paths(Protocol):
    clean: Samples  # [layers, prompts, ...]

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        """Yields the points' samples, as many at a time as memory allows, each with its span of the points."""


class ModelPaths(Paths, Protocol):
    """Paths that the model itself is run on."""

    logits: Tensor  # [prompts, pieces, vocabulary], of the clean pass

    def totals(self, points: Points) -> Tensor:
        """Returns the totals, [points, results], with no gradient and so at half the cost."""


def sample_all(paths: Paths, points: Points) -> Samples:
    return concatenated(paths.sample(points))


def concatenated(spans: Iterable[tuple[slice, Samples]]) -> Samples:
    parts = [samples for _, samples in spans]
    return Samples(torch.cat([part.total for part in parts]), torch.cat([part.rates for part in parts]))
