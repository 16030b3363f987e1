"""The tokens that must be computed to score or trace queries token by token, and fast passes over them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import FastNetwork
from kattr.engine.models.query import Query
from kattr.engine.models.running import changing, with_embeddings


class LayerPass(NamedTuple):
    """The tensors of one layer's pass, each [rows, the window's positions, n]."""

    entering: Tensor
    residual: Tensor
    mixed: Tensor
    activations: Tensor
    leaving: Tensor


class Window:
    """The positions from `first` on. A causal model computes those before any change once, for all passes."""

    def __init__(self, network: FastNetwork, queries: Sequence[Query]) -> None:
        self._network = network
        self.first = first_of(network, queries)
        self.stream, self.batch = network.start(Batch.of(queries, network.device).widened(self.first))

    def stream_of(self, words: Tensor) -> Tensor:
        """Returns the stream that enters layer 0 when the word embeddings are these, [rows, length, size]."""
        with changing(self._network, with_embeddings(words[:, self.first :])):
            return self._network.enter(self.batch)


def first_of(network: FastNetwork, queries: Sequence[Query]) -> int:
    """Returns the first position of a window that holds all these queries."""
    if not isinstance(network, Decoder):
        return 0
    return min(min(query.first_change, query.positions[0]) for query in queries)


def layer_passes(network: FastNetwork, stream: Tensor, batch: Batch, start: int = 0) -> Iterator[LayerPass]:
    """Yields each layer's tensors, on that layer's device."""
    for layer in range(start, network.layers):
        device = network.layer_devices[layer]
        residual, mixed = network.attend(layer, network.begin(layer, stream, batch), batch.on(device))
        leaving, activations = network.feed(layer, residual, mixed)
        yield LayerPass(stream.to(device), residual, mixed, activations, leaving)
        stream = leaving
