"""Several queries as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.query import Query

# In one pass. Before torch 2.8, CUDA's attention fails on more.
MOST_ROWS = 65_535


def moved_mask(queries: Sequence[Query], device: torch.device) -> Tensor:
    """[rows, length]: where the neurons of placed queries move."""
    mask = np.zeros((len(queries), max(len(query.token_ids) for query in queries)), bool)
    for row, query in zip(mask, queries, strict=True):
        row[list(query.moved)] = True
    return torch.as_tensor(mask, device=device)


@dataclass(frozen=True)
class Context:
    """Positions that rows attend to without computing them. Its tensors have one entry for each query."""

    layers: tuple[tuple[Tensor, ...], ...]  # what each layer's attention needs of them, such as keys and values
    visible: Tensor  # [queries, length]


@dataclass(frozen=True)
class Batch:
    """Queries with equal numbers of positions and of answers, padded to one length."""

    token_ids: Tensor  # [rows, length]
    attended: Tensor  # [rows, length], False on padding
    positions: Tensor  # [rows, pieces]
    answers: Tensor  # [rows, answers, pieces]
    prompt: Tensor  # [rows], the query that each row is a copy of
    context: Context | None = None  # a causal model's prefix, or a masked model's frozen positions
    readout: Tensor | None = None  # [rows, pieces] in a widened batch: which of its positions are the answer's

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
            prompt=torch.arange(len(queries), device=device),
        )

    def take(self, rows: Tensor | slice) -> "Batch":
        by_row = (self.token_ids, self.attended, self.positions, self.answers, self.prompt)
        token_ids, attended, positions, answers, prompt = (each[rows] for each in by_row)
        readout = None if self.readout is None else self.readout[rows]
        return Batch(token_ids, attended, positions, answers, prompt, self.context, readout)

    def widened(self, first: int = 0) -> "Batch":
        """With every position from `first` on in place of the answer's, so that all of them are computed."""
        rows, length = self.token_ids.shape
        positions = torch.arange(first, length, device=self.positions.device).expand(rows, -1)
        return replace(self, positions=positions, readout=self.positions - first)

    def at_readout(self, states: Tensor) -> Tensor:
        """From states at the batch's positions to those that F is read from."""
        if self.readout is None:
            return states
        return states.gather(1, self.readout[:, :, None].expand(-1, -1, states.shape[-1]))

    def context_at(self, layer: int) -> tuple[Tensor, ...]:
        """For each row: which of the context's positions it sees, and then that layer's tensors."""
        assert self.context
        return tuple(each.index_select(0, self.prompt) for each in (self.context.visible, *self.context.layers[layer]))

    def at_answer(self, states: Tensor) -> Tensor:
        """[rows, length, n] -> [rows, pieces, n]"""
        return states.gather(1, self._index(states))

    def put_at_answer(self, states: Tensor, values: Tensor) -> Tensor:
        """Writes [rows, pieces, n] into [rows, length, n], in place."""
        return states.scatter_(1, self._index(states), values)

    def _index(self, states: Tensor) -> Tensor:
        return self.positions[:, :, None].expand(-1, -1, states.shape[-1])
