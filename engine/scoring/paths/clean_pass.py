"""The unchanged model's forward pass, with all that the paths resume from."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, Projected


@dataclass(frozen=True)
class CleanPass:
    """What the unchanged model's pass keeps. Each list has an entry for each layer."""

    batch: Batch
    projected: list[Projected]
    streams: list[Tensor]  # after the layer; `states` can be differentiated by them, once
    activations: Tensor  # [layers, prompts, pieces, width]
    states: Tensor  # [prompts, pieces, hidden], the unembedding's input
    gains: Tensor | None  # [layers, prompts, pieces, hidden], of the feed-forward outputs' norms, if there are any


@torch.enable_grad()
def clean_pass(network: FastNetwork, stream: Tensor, batch: Batch) -> CleanPass:
    """`stream` and `batch` are what `network.start` gives."""
    kept = []
    streams = []
    activations = []
    for layer in range(network.layers):
        projected = network.begin(layer, stream, batch)
        stream, activation = network.finish(layer, projected, batch)
        kept.append(tuple(part.detach() for part in projected))
        streams.append(stream.requires_grad_())
        activations.append(at_answer(network, batch, layer, activation.detach()).to(network.device))
    states = network.read_out(batch.at_readout(stream).to(network.device))
    return CleanPass(batch, kept, streams, torch.stack(activations), states, _gains(network, activations))


def _gains(network: FastNetwork, activations: list[Tensor]) -> Tensor | None:
    if not network.output_norms:
        return None
    outputs = map(network.linear, network.down_projections, activations)
    return torch.stack([network.held_gain(layer, output) for layer, output in enumerate(outputs)])


def at_answer(network: FastNetwork, batch: Batch, layer: int, states: Tensor) -> Tensor:
    return states if network.answer_only(layer) else batch.at_answer(states)
