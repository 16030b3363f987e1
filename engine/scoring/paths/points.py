"""Places on the paths from a zeroed layer to the clean one, and what a model gives there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor


@dataclass(frozen=True)
class Points:
    """Places on the paths, as three arrays of one length, sorted by layer."""

    layer: np.ndarray
    prompt: np.ndarray
    alpha: np.ndarray


@dataclass(frozen=True)
class Samples:
    value: Tensor  # [..., answers], F
    gradient: Tensor  # [..., answers, pieces, n], ∂F at the answer, in whatever space `to_neurons` maps from


class Paths(Protocol):
    clean: Samples  # [layers, prompts, ...]
    logits: Tensor  # [prompts, pieces, vocabulary]
    activations: Tensor  # [layers, prompts, pieces, width]

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        """F and its gradient at the points, a memory-bounded span at a time."""

    def values(self, points: Points) -> Tensor:
        """F alone, at half the cost: [points, answers]."""

    def to_neurons(self, gradient: Tensor) -> Tensor:
        """[layers, prompts, answers, pieces, n] -> scores [layers, prompts, answers, width]"""
