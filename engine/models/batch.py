"""Several queries or texts as tensors, padded to one length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.query import Query

# The limit for one pass. Before torch 2.8, CUDA's attention fails on more rows.
MOST_ROWS = 65_535


def moved_mask(queries: Sequence[Query], device: torch.device) -> Tensor:
    """Returns [rows, length], which is True at each query's `moved` positions."""
    mask = np.zeros((len(queries), max(len(query.token_ids) for query in queries)), bool)
    for row, query in zip(mask, queries, strict=True):
        row[list(query.moved)] = True
    return torch.as_tensor(mask, device=device)


def padded_ids(rows: Sequence[tuple[int, ...]], device: torch.device) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + (0,) * (longest - len(row)) for row in rows], device=device)


def occurrences(values: np.ndarray) -> np.ndarray:
    """Counts, for each entry, the equal ones before it."""
    order = values.argsort(kind="stable")
    counts = np.empty(len(values), int)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts


@dataclass(frozen=True)
class Tokens:
    """A model's input."""

    token_ids: Tensor  # [rows, length]
    attended: Tensor  # [rows, length], False on padding


def tokens_of(rows: Sequence[tuple[int, ...]], device: torch.device) -> Tokens:
    token_ids = padded_ids(rows, device)
    lengths = torch.tensor([len(row) for row in rows], device=device)
    return Tokens(token_ids, torch.arange(token_ids.shape[1], device=device) < lengths[:, None])


@dataclass(frozen=True)
class Context:
    """Positions that rows attend to without computing them. Its tensors have one entry for each query."""

    layers: tuple[tuple[Tensor, ...], ...]  # what each layer's attention needs of them, such as keys and values
    visible: Tensor  # [queries, length]
    shared: tuple[tuple[Tensor, ...], ...] = ()  # the same, but held once, for positions that begin every query


@dataclass(frozen=True)
class Batch(Tokens):
    """Queries with equal numbers of positions and of answers. A piece is one token of an answer."""

    positions: Tensor  # [rows, pieces]
    answers: Tensor  # [rows, answers, pieces]
    prompt: Tensor  # [rows], the query that each row is a copy of
    copy: Tensor  # [rows], which copy of that query the row is
    copy_on_host: np.ndarray
    context: Context | None = None  # a causal model's prefix, or a masked model's frozen positions
    readout: Tensor | None = None  # [rows, pieces] in a widened batch: which of its positions are the answer's

    @classmethod
    def of(cls, queries: Sequence[Query], device: torch.device) -> "Batch":
        tokens = tokens_of([query.token_ids for query in queries], device)
        return cls(
            token_ids=tokens.token_ids,
            attended=tokens.attended,
            positions=torch.tensor([query.positions for query in queries], device=device),
            answers=torch.tensor([query.answers for query in queries], device=device),
            prompt=torch.arange(len(queries), device=device),
            copy=torch.zeros(len(queries), dtype=torch.long, device=device),
            copy_on_host=np.zeros(len(queries), int),
        )

    @property
    def most_copies(self) -> int:
        """How many copies a query has at most. This is known without waiting for the device."""
        return int(self.copy_on_host.max()) + 1

    def copies_of(self, prompts: np.ndarray) -> "Batch":
        """Makes a row for each of these queries, from a batch that has one row for each query."""
        numbers = occurrences(prompts)
        rows, copy = torch.as_tensor(np.stack([prompts, numbers]), device=self.prompt.device)
        return replace(self._with_each(lambda each: each[rows]), copy=copy, copy_on_host=numbers)

    def take(self, rows: slice) -> "Batch":
        return replace(self._with_each(lambda each: each[rows]), copy_on_host=self.copy_on_host[rows])

    def on(self, device: torch.device) -> "Batch":
        return self if device == self.prompt.device else self._with_each(lambda each: each.to(device))

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Changes every tensor that has an entry for each row."""
        changed: dict[str, Any] = {name: change(each) for name, each in vars(self).items() if isinstance(each, Tensor)}
        return replace(self, **changed)

    def widened(self, first: int = 0) -> "Batch":
        """Makes every position from `first` on one of the batch's `positions`, so that all of them are computed."""
        rows, length = self.token_ids.shape
        positions = torch.arange(first, length, device=self.positions.device).expand(rows, -1)
        return replace(self, positions=positions, readout=self.positions - first)

    def at_readout(self, states: Tensor) -> Tensor:
        """Takes the answer's own states from those at the batch's positions, which a widened batch has more of."""
        if self.readout is None:
            return states
        return states.gather(1, _index(self.readout, states))

    def context_at(self, layer: int) -> tuple[Tensor, ...]:
        """Returns, row by row, the mask of the context's visible positions and then that layer's tensors."""
        assert self.context
        visible = self.context.visible.to(self.prompt.device)
        return tuple(each.index_select(0, self.prompt) for each in (visible, *self.context.layers[layer]))

    def at_answer(self, states: Tensor) -> Tensor:
        """[rows, length, n] -> [rows, pieces, n]"""
        return states.gather(1, _index(self.positions, states))

    def put_at_answer(self, states: Tensor, values: Tensor) -> Tensor:
        """Writes [rows, pieces, n] into [rows, length, n], in place."""
        return states.scatter_(1, _index(self.positions, states), values)


def _index(positions: Tensor, states: Tensor) -> Tensor:
    return positions.to(states.device)[:, :, None].expand(-1, -1, states.shape[-1])
