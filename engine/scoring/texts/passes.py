"""Runs passages through a model's layers in batches, while its activations are watched."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.records.scans import Passage

# Is given a layer, its activations and its gate's, each [rows, length, width].
Watcher = Callable[[int, Tensor, Tensor], None]
_GATE_NAMES = ("act_fn", "activation_fn", "act")
_MOST_PADDING = 0.1  # of a row
_SMALL_BATCH = 200  # tokens. Below that, padding costs less than another pass would.


@dataclass(frozen=True)
class TextBatch:
    places: list[int]  # of its passages
    token_ids: Tensor  # [rows, length]
    attended: Tensor
    own: Tensor  # without padding and the tokens that the tokenizer adds


def text_batches(network: Network, passages: Sequence[Passage], most_tokens: int) -> Iterator[TextBatch]:
    """Of like lengths. Only an architecture with an adapter is trusted to ignore padding."""
    may_pad = isinstance(network, FastNetwork)
    lengths = [len(each.token_ids) for each in passages]

    def joins(length: int, longest: int, rows: int) -> bool:
        is_cheap = length >= longest * (1 - _MOST_PADDING) or rows * longest < _SMALL_BATCH
        return (length == longest or (may_pad and is_cheap)) and (rows + 1) * longest <= most_tokens

    waiting = sorted(range(len(passages)), key=lengths.__getitem__)
    while waiting:
        longest = lengths[waiting[-1]]
        places = [waiting.pop()]
        while waiting and joins(lengths[waiting[-1]], longest, len(places)):
            places.append(waiting.pop())
        token_ids = np.zeros((len(places), longest), np.int64)
        attended, own = np.zeros((2, *token_ids.shape), bool)
        for row, place in enumerate(places):
            token_ids[row, : lengths[place]] = passages[place].token_ids
            attended[row, : lengths[place]] = own[row, passages[place].own] = True
        yield TextBatch(places, *(torch.as_tensor(each, device=network.device) for each in (token_ids, attended, own)))


@torch.no_grad()
def watch(network: Network, batch: TextBatch, watcher: Watcher) -> None:
    """It stops short of the vocabulary head."""
    gates: list[Tensor] = []

    def see(layer: int, _module: nn.Module, inputs: tuple[Tensor]) -> None:
        activations = inputs[0].reshape(*batch.token_ids.shape, network.width)
        watcher(layer, activations, gates.pop().reshape(activations.shape) if gates else _as_gate(network, activations))

    with ExitStack() as hooks:
        for gate in gates_of(network):
            hooks.enter_context(gate.register_forward_hook(lambda _module, _inputs, output: gates.append(output)))
        for layer, down in enumerate(network.down_projections):
            hooks.enter_context(down.register_forward_pre_hook(partial(see, layer)))
        network.model.base_model(input_ids=batch.token_ids, attention_mask=batch.attended.long())


def _as_gate(network: Network, activations: Tensor) -> Tensor:
    """Above 0 where a neuron is on. A gated one whose gate was not found is judged by size, beside its layer."""
    if not network.gated:
        return activations
    sizes = activations.abs()
    return sizes - sizes.mean(-1, keepdim=True)


def gates_of(network: Network) -> list[nn.Module]:
    """The non-linearity of each gated block; none if the blocks have no gate, or it cannot be found."""
    downs = set(network.down_projections)
    blocks = [each for each in network.model.modules() if not downs.isdisjoint(each.children())]
    gates = [gate for block in blocks for name, gate in block.named_children() if name in _GATE_NAMES]
    return gates if network.gated and len(set(gates)) == len(gates) == network.layers else []


def activations_on(network: Network, passage: Passage, neurons: np.ndarray) -> np.ndarray:
    """For each token, the mean of these neurons. Several gated ones count by size, since their signs would cancel."""
    layers, indices = network.space.unravel(neurons)
    [batch] = text_batches(network, [passage], 1)
    found = []
    watch(network, batch, lambda layer, values, _: found.append(values[0][:, indices[layers == layer].tolist()]))
    values = torch.cat(found, 1).float()
    if network.gated and len(neurons) > 1:
        values = values.abs()
    return values.mean(1).cpu().numpy()
