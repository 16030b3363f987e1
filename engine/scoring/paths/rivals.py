"""The softmax's sums over every word but the best. With that one in them, 1 − p would lose its digits near p = 1."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import soft_capped
from kattr.engine.models.product import Product
from kattr.engine.scoring.paths.vocabulary import all_logits, weighted_words

# So many rows of logits are held at once. With 100,000 words, 128 rows take 50 MB.
_CPU_ROWS = 128
_GPU_ROWS = 2048
# Denormal weights would slow the product with the words, and are far too small to count.
_LEAST_LOG_WEIGHT = -70


class Rivals(NamedTuple):
    """Sums over the rivals, which are all words but the best. A rival's weight is its probability over the best's."""

    best: Tensor  # [rows, pieces], the likeliest token
    odds: Tensor  # [rows, pieces], the sum of the weights
    vectors: Tensor  # [rows, pieces, hidden], the weighted sum of the rivals' vectors, if it was asked for


class Words(Protocol):
    def rivals(self, states: Tensor, prompts: np.ndarray, with_vectors: bool) -> Rivals:
        """Sums over the rivals. `states` is [rows, pieces, hidden], and `prompts` has each row's prompt."""


@dataclass(frozen=True)
class AllWords:
    unembedding: Product
    # torch's float32 softmax drops the smallest terms of a large vocabulary, which shifts the scores of a nearly
    # certain answer by up to 1e-3. The rules that exist to reproduce other tools keep that rounding.
    float32_softmax: bool = False
    cap: float | None = None

    def rivals(self, states: Tensor, prompts: np.ndarray, with_vectors: bool) -> Rivals:
        spans = states.flatten(0, 1).split(_CPU_ROWS if states.is_cpu else _GPU_ROWS)
        parts = zip(*(self._rivals(rows, with_vectors) for rows in spans), strict=True)
        return Rivals(*(torch.cat(part).unflatten(0, states.shape[:2]) for part in parts))

    def _rivals(self, states: Tensor, with_vectors: bool) -> Rivals:
        logits = soft_capped(all_logits(self.unembedding, states), self.cap)
        slopes = cap_slope(logits, self.cap) if self.cap and with_vectors else None
        highest, best = logits.max(-1, keepdim=True)
        rounded = logits.softmax(-1).gather(-1, best)[:, 0] if self.float32_softmax else None
        weights = to_weights(logits, highest).scatter_(-1, best, 0.0)
        odds = weights.sum(-1) if rounded is None else (1 - rounded) / rounded
        if slopes is not None:
            weights *= slopes
        vectors = weighted_words(self.unembedding, weights) if with_vectors else states[:, :0]
        return Rivals(best[:, 0], odds, vectors)


def cap_slope(capped: Tensor, cap: float) -> Tensor:
    return 1 - (capped / cap).square()


def to_weights(logits: Tensor, highest: Tensor) -> Tensor:
    """Computes exp(logits − highest), in place."""
    return logits.sub_(highest).clamp_(min=_LEAST_LOG_WEIGHT).exp_()
