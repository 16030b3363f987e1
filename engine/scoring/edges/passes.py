"""Batches of pairs, and a forward pass in which each target's input can be told apart."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kattr.engine.machine.memory import floats_per_graph_token
from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.planner import RowSize, plan_batches
from kattr.engine.models.post_norm import PostNormEncoder
from kattr.engine.models.pre_norm import PreNormNetwork
from kattr.engine.models.query import Query
from kattr.engine.records.graphs import Wiring
from kattr.engine.scoring.paths.window import Window, first_of
from kattr.engine.scoring.scaling import FLOATS_PER_LOGIT
from kattr.prompts.errors import KattrError


class Inputs(NamedTuple):
    """What one layer's nodes read, and what they make of it."""

    stream: Tensor  # as attention reads it
    heads: Tensor  # [rows, 3 · heads, tokens, head size]: every head's query, then its key, then its value
    mixed: Tensor
    block_stream: Tensor
    ups: list[Tensor]
    activations: Tensor


def with_edges(network: Network) -> PreNormNetwork:
    """Returns the network, or raises if its stream is not known to be a sum."""
    if isinstance(network, PreNormNetwork):
        return network
    kind = network.model.config.model_type
    why = "has no fast path, so kattr does not know that its stream is a sum"
    if isinstance(network, PostNormEncoder):
        why = "norms its stream after every block, so the stream is no sum of their outputs"
    raise KattrError(f"This model ({kind}) {why}, and it has no graph. 'trace --site heads' and 'circuit' work on it.")


def windows(
    network: PreNormNetwork, wiring: Wiring, queries: Sequence[Query], nodes: int, budget: int
) -> Iterator[tuple[list[int], Window]]:
    """Yields each batch's indices in `queries`, and its window. `nodes` are those of the rule."""
    sizes = (network.layers, network.hidden, network.width, network.gated, network.head_count)
    per_token = floats_per_graph_token(*sizes, sum(map(len, wiring.neurons)), nodes)
    first = first_of(network, queries)

    def size_of(query: Query) -> RowSize:
        length = len(query.token_ids)
        floats = (length - first) * per_token + length * network.layers * network.floats_per_kept_token
        floats += FLOATS_PER_LOGIT * len(query.positions) * len(network.unembedding.weight)
        return RowSize(length, int(budget * network.floats_per_token_layer / floats), query.shape)

    for indices in plan_batches([size_of(query) for query in queries], network.is_worth_padding):
        yield indices, Window(network, [queries[index] for index in indices])


def whole_pass(network: PreNormNetwork, stream: Tensor, batch: Batch) -> tuple[list[Inputs], Tensor]:
    """Returns each layer's inputs, and the stream that the answer reads."""
    layers = []
    for layer, device in enumerate(network.layer_devices):
        stream = network.entering(layer, stream.to(device))
        heads = heads_apart(network, layer, stream)
        mixed = attended(network, layer, stream, heads, batch)
        after = stream + network.attention_output(layer, mixed)
        # The block reads a copy, whose gradient is then the block's alone.
        block_stream = (stream if network.is_parallel else after).clone()
        ups = network.ups(layer, block_stream)
        activations = network.activations(layer, ups)
        layers.append(Inputs(stream, heads, mixed, block_stream, ups, activations))
        stream = after + network.output(layer, activations)
    return layers, stream.to(network.device)


def heads_apart(network: PreNormNetwork, layer: int, stream: Tensor) -> Tensor:
    """Returns `Inputs.heads`, in which heads that share a key and a value each have a copy."""
    query, *shared = network.projected_heads(layer, stream)
    return torch.cat([query, *(each.repeat_interleave(network.group_size(layer), 1) for each in shared)], 1)


def attended(network: PreNormNetwork, layer: int, stream: Tensor, heads: Tensor, batch: Batch) -> Tensor:
    query, key, value = heads.chunk(3, 1)
    return network.attend_apart(layer, stream, (query, key, value), batch.on(stream.device))


def head_weights(network: PreNormNetwork, layer: int, targets: Sequence[int], like: Tensor) -> Tensor:
    """Returns the weights of these targets among a layer's heads, as [targets, hidden, head size]."""
    weights = network.head_weights(layer)
    groups = (1, network.group_size(layer), network.group_size(layer))
    places = (divmod(target, network.head_count) for target in targets)
    return torch.stack([weights[part][head // groups[part]] for part, head in places]).to(like)


def neuron_weights(network: PreNormNetwork, layer: int, indices: Sequence[int], like: Tensor) -> Tensor:
    """Returns these neurons' input weights, as [neurons, hidden, ups]."""
    return torch.stack([each[list(indices)].to(like) for each in network.up_weights(layer)], -1)
