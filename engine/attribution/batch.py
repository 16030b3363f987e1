"""What is asked of a model, in tokens, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Query:
    """One input and the answers to score on it, each with one token per position."""

    token_ids: tuple[int, ...]
    positions: tuple[int, ...]
    answers: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Attribution:
    scores: np.ndarray  # [layers, width]
    change: np.ndarray  # [layers], F(1) − F(layer zeroed), which each layer's scores should sum to
    states: Tensor  # [pieces, hidden], the unembedding's clean input, from which predictions follow


@dataclass(frozen=True)
class Batch:
    """Queries with equal numbers of positions and of answers, padded to one length."""

    token_ids: Tensor  # [rows, length]
    attended: Tensor  # [rows, length], False on padding
    positions: Tensor  # [rows, pieces]
    answers: Tensor  # [rows, answers, pieces]

    @classmethod
    def of(cls, queries: Sequence[Query], device: torch.device) -> "Batch":
        lengths = [len(query.token_ids) for query in queries]
        longest = max(lengths)
        padded = [query.token_ids + (0,) * (longest - len(query.token_ids)) for query in queries]
        return cls(
            token_ids=torch.tensor(padded, device=device),
            attended=torch.arange(longest, device=device) < torch.tensor(lengths, device=device)[:, None],
            positions=torch.tensor([query.positions for query in queries], device=device),
            answers=torch.tensor([query.answers for query in queries], device=device),
        )

    def take(self, rows: Tensor) -> "Batch":
        return Batch(self.token_ids[rows], self.attended[rows], self.positions[rows], self.answers[rows])

    def at_answer(self, states: Tensor) -> Tensor:
        """[rows, length, n] -> [rows, pieces, n]"""
        return states.gather(1, self._index(states))

    def add_at_answer(self, states: Tensor, shift: Tensor) -> Tensor:
        """[rows, length, n] + [rows, pieces, n]"""
        return states.scatter_add(1, self._index(states), shift)

    def _index(self, states: Tensor) -> Tensor:
        return self.positions[:, :, None].expand(-1, -1, states.shape[-1])
