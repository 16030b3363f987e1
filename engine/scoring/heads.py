"""Where a head attends, and how much it adds to the stream."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import moved_mask, tokens_of
from kattr.engine.models.network import Network
from kattr.engine.models.pre_norm import NO_NORM, PreNormNetwork
from kattr.engine.models.product import weight_of
from kattr.engine.models.query import Query
from kattr.engine.models.running import attention_weights, in_layers, run_layers
from kattr.engine.models.sites import Place, Site
from kattr.engine.scoring.scaling import finite, forward_batches


@torch.no_grad()
def attention_of(network: Network, query: Query, layer: int, head: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the head's weights, [from, to], and the size of its output at each token."""
    sizes = []

    def keep(mixed: Tensor) -> None:
        sizes.append(_output_sizes(network, layer, mixed)[0, :, head])

    weights = attention_weights(
        network, tokens_of([query.token_ids], network.device), {Site(Place.ATTENTION, layer): keep}
    )
    return finite(weights[layer][0, head]).float().cpu().numpy(), sizes[0].cpu().numpy()


@torch.no_grad()
def mean_output_sizes(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """Returns [queries, heads], averaged over each query's moved positions, or else over its answer's."""
    found = np.zeros((len(queries), *network.head_space))
    for indices, batch in forward_batches(network, queries, budget):
        own = [queries[index] for index in indices]
        counted = moved_mask([replace(each, moved=each.moved or each.positions) for each in own], network.device)

        def keep(layer: int, mixed: Tensor, counted: Tensor = counted, indices: list[int] = indices) -> None:
            sizes = _output_sizes(network, layer, mixed).to(counted.device) * counted[..., None]
            found[indices, layer] = (sizes.sum(1) / counted.sum(1, keepdim=True)).cpu().numpy()

        run_layers(network, batch, in_layers(Place.ATTENTION, range(network.layers), keep))
    return found.reshape(len(queries), -1)


def _output_sizes(network: Network, layer: int, mixed: Tensor) -> Tensor:
    """Returns the length of what each head adds to the stream, as [rows, tokens, heads]."""
    projection = network.attention_projections[layer]
    gain: Tensor | float = 1
    if isinstance(network, PreNormNetwork) and (norm := network.blocks[layer].attention_output_norm) is not NO_NORM:
        gain = network.norm(norm).gain(network.linear(projection, mixed))
    weights = weight_of(projection).chunk(network.head_count, 1)
    by_head = zip(mixed.chunk(network.head_count, -1), weights, strict=True)
    return torch.stack([(gain * (values @ weight.to(values).T)).norm(dim=-1) for values, weight in by_head], -1)
