"""Passes in which one vector is added to a layer's down projection, at one token of each query.

That token is the query's last `moved` one. On the fast path, all that comes before it or below the layer runs once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import torch
from torch import Tensor

from kattr.engine.models.batch import Batch, tokens_of
from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.planner import RowSize, plan_batches
from kattr.engine.models.query import Query
from kattr.engine.models.running import run_for, run_layers
from kattr.engine.models.sites import Place, Site
from kattr.engine.scoring.paths.window import layer_passes


class Shifted(Protocol):
    activations: Tensor  # [queries, width], at the token
    outputs: Tensor  # [queries, hidden], of the down projection there

    def logits(self, shift: Tensor) -> Tensor:
        """Returns [positions, vocabulary], for the positions of one query after another."""


def shifted_batches(
    network: Network, queries: Sequence[Query], layer: int, budget: int
) -> Iterator[tuple[list[int], Shifted]]:
    """Yields batches that are as large as a backward pass may be, each with the indices of its queries."""
    is_fast = isinstance(network, FastNetwork)
    from_token = [replace(each, positions=tuple(range(each.moved[-1], len(each.token_ids)))) for each in queries]
    costs = [network.layers * network.clean_tokens(each, 0) for each in from_token]
    sizes = [RowSize(len(each.token_ids), int(budget / cost)) for each, cost in zip(queries, costs, strict=True)]
    for indices in plan_batches(sizes, (lambda *_: True) if is_fast else None):
        own = [queries[index] for index in indices]
        yield indices, _Fast(network, own, layer) if isinstance(network, FastNetwork) else _Plain(network, own, layer)


class _Fast:
    @torch.no_grad()
    def __init__(self, network: FastNetwork, queries: Sequence[Query], layer: int) -> None:
        self._network = network
        self._layer = layer
        windows = _windows(queries, isinstance(network, Decoder))
        widened = [replace(each, positions=own, answers=(own,)) for each, own in zip(queries, windows, strict=True)]
        stream, self._batch = network.start(Batch.of(widened, network.device))
        below = next(each for at, each in enumerate(layer_passes(network, stream, self._batch)) if at == layer)
        firsts = [own[0] for own in windows]
        self._stream = below.leaving
        self._token = _token_index(queries, firsts, self._stream.device)
        self._read = _position_index(queries, firsts, network.device)
        self.activations = below.activations[self._token]
        self.outputs = network.linear(network.down_projections[layer], self.activations)

    def logits(self, shift: Tensor) -> Tensor:
        network = self._network
        added = shift.to(self.outputs).expand_as(self.outputs)
        if network.output_norms:
            norm = network.output_norms[self._layer]
            added = norm(self.outputs + added) - norm(self.outputs)
        stream = self._stream.index_put(self._token, added, accumulate=True)
        for each in layer_passes(network, stream, self._batch, self._layer + 1):
            stream = each.leaving
        states = network.read_out(stream.to(network.device)[self._read][None])[0]
        return network.logits(states)


class _Plain:
    """Each pass is a whole one of the model. The batch holds no padding."""

    @torch.no_grad()
    def __init__(self, network: Network, queries: Sequence[Query], layer: int) -> None:
        self._network = network
        self._site = Site(Place.DOWN_PROJECTION, layer)
        self._tokens = tokens_of([each.token_ids for each in queries], network.device)
        self._token = _token_index(queries, [0] * len(queries), network.layer_devices[layer])
        self._read = _position_index(queries, [0] * len(queries), network.device)

        def keep_activations(values: Tensor) -> None:
            self.activations = values[self._token]

        def keep_outputs(values: Tensor) -> None:
            self.outputs = values[self._token]

        run_layers(network, self._tokens, {Site(Place.NEURONS, layer): keep_activations, self._site: keep_outputs})

    def logits(self, shift: Tensor) -> Tensor:
        def add(outputs: Tensor) -> Tensor:
            return outputs.index_put(self._token, shift.to(outputs).expand_as(self.outputs), accumulate=True)

        def pick(states: Tensor) -> Tensor:
            return states.to(self._network.device)[self._read][None]

        return run_for(self._network, self._tokens, {self._site: add}, pick)[0]


def _windows(queries: Sequence[Query], is_causal: bool) -> list[tuple[int, ...]]:
    """Returns equally many positions of each query, which cover all that a shift can change. Some may be padding."""
    size = max(len(each.token_ids) - (each.moved[-1] if is_causal else 0) for each in queries)
    firsts = [max(0, len(each.token_ids) - size) for each in queries]
    return [tuple(range(first, first + size)) for first in firsts]


def _token_index(queries: Sequence[Query], firsts: Sequence[int], device: torch.device) -> tuple[Tensor, Tensor]:
    columns = [each.moved[-1] - first for each, first in zip(queries, firsts, strict=True)]
    return torch.arange(len(queries), device=device), torch.tensor(columns, device=device)


def _position_index(queries: Sequence[Query], firsts: Sequence[int], device: torch.device) -> tuple[Tensor, Tensor]:
    pairs = [(row, at - firsts[row]) for row, each in enumerate(queries) for at in each.positions]
    rows, columns = torch.tensor(pairs, device=device).T
    return rows, columns
