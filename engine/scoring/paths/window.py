"""The tokens that placed queries must have computed, and whole passes over them on the fast path."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import FastNetwork
from kattr.engine.models.query import Query
from kattr.engine.models.running import changing, with_embeddings


class LayerPass(NamedTuple):
    """Each is [rows, the window's positions, n]."""

    entering: Tensor
    residual: Tensor
    mixed: Tensor
    activations: Tensor
    leaving: Tensor


class Window:
    """From `first` on. In a causal model, what comes before any change is computed once, and shared by all passes."""

    def __init__(self, network: FastNetwork, queries: Sequence[Query]) -> None:
        self._network = network
        is_causal = isinstance(network, Decoder)
        self.first = min(min(query.first_change, query.positions[0]) for query in queries) if is_causal else 0
        self.stream, self.batch = network.start(Batch.of(queries, network.device).widened(self.first))

    def stream_of(self, words: Tensor) -> Tensor:
        """What enters layer 0 for other embeddings, [rows, length, size]."""
        with changing(self._network, with_embeddings(words[:, self.first :])):
            return self._network.enter(self.batch)


def layer_passes(network: FastNetwork, stream: Tensor, batch: Batch, start: int = 0) -> Iterator[LayerPass]:
    for layer in range(start, network.layers):
        residual, mixed = network.attend(layer, network.project(layer, stream, batch), batch)
        leaving, activations = network.feed(layer, residual, mixed)
        yield LayerPass(stream, residual, mixed, activations, leaving)
        stream = leaving
