"""What each source adds to the stream in one run, less what it adds in the twin's."""

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.pre_norm import NO_NORM, PreNormNetwork
from kattr.engine.models.product import weight_of
from kattr.engine.records.graphs import Stage, Wiring


class SourceChanges:
    """It is filled in layer by layer, and holds only the `wanted` sources."""

    def __init__(self, network: PreNormNetwork, wiring: Wiring, of_input: Tensor, wanted: np.ndarray) -> None:
        self._network = network
        self._wiring = wiring
        self._wanted = wanted
        self._changes = of_input.new_zeros(len(wanted), *of_input.shape)
        self._changes[self._rows_of(slice(0, 1))] = of_input

    def wants(self, stage: Stage) -> bool:
        return len(self._wanted[self._rows_of(stage.sources)]) > 0

    def read_by(self, stage: Stage) -> tuple[np.ndarray, Tensor]:
        """Returns the numbers of the sources that the stage reads, and their changes."""
        rows = self._rows_of(slice(0, stage.reads))
        return self._wanted[rows], self._changes[rows]

    def enter(self, layer: int) -> None:
        """Does to every change so far what the model does to the stream between two layers."""
        _, changes = self.read_by(self._wiring.attention[layer])
        entered = self._network.entering(layer, changes)
        if entered is not changes:
            changes.copy_(entered)

    def add_heads(self, layer: int, mixed: Tensor, twin_mixed: Tensor) -> None:
        """A bias belongs to the heads in equal parts. It matters only if a norm scales it."""
        network = self._network
        block = network.blocks[layer]
        stage = self._wiring.attention[layer]
        rows = self._rows_of(stage.sources)
        heads = (self._wanted[rows] - stage.sources.start).tolist()
        weights = weight_of(block.attention_output).T.unflatten(0, (network.head_count, -1))[heads].to(mixed)

        def projected(values: Tensor) -> Tensor:
            by_head = values.unflatten(-1, (network.head_count, -1))[:, :, heads]
            return torch.einsum("rtnd,ndh->nrth", by_head, weights)

        def output(values: Tensor) -> Tensor:
            bias = _bias(block.attention_output, values) / network.head_count
            whole = network.linear(block.attention_output, values)
            return network.norm(block.attention_output_norm).gain(whole) * (projected(values) + bias)

        if block.attention_output_norm is NO_NORM:
            changes = projected(mixed - twin_mixed)
        else:
            changes = output(mixed) - output(twin_mixed)
        self._changes[rows] = changes.to(self._changes.device)

    def add_block(self, layer: int, activations: Tensor, twin_activations: Tensor) -> None:
        """The block's own node has what is left once its split neurons are taken out."""
        network = self._network
        stage = self._wiring.blocks[layer]
        indices = self._wiring.neurons[layer]
        vectors = network.value_vectors(layer)[:, indices].T.to(activations)[:, None, None]

        def outputs(values: Tensor) -> Tensor:
            whole = network.linear(network.down_projections[layer], values)
            by_neuron = values[..., indices].permute(2, 0, 1)[..., None] * vectors
            parts = torch.cat([(whole - by_neuron.sum(0))[None], by_neuron])
            return parts * network.held_gain(layer, whole) if network.output_norms else parts

        rows = self._rows_of(stage.sources)
        wanted = (self._wanted[rows] - stage.sources.start).tolist()
        self._changes[rows] = (outputs(activations) - outputs(twin_activations))[wanted].to(self._changes.device)

    def _rows_of(self, sources: slice) -> slice:
        return slice(*np.searchsorted(self._wanted, [sources.start, sources.stop]).tolist())


def _bias(module: nn.Module, like: Tensor) -> Tensor | float:
    return module.bias.to(like) if isinstance(module.bias, Tensor) else 0
