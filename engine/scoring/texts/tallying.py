"""Notes every neuron's extremes and moments in one pass, and reduces them on the device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import Network
from kattr.engine.models.running import in_layers, run_layers
from kattr.engine.models.sites import Place
from kattr.engine.records.scans import EXAMPLES_KEPT, WINDOW, Passage, Tally
from kattr.engine.scoring.texts.passes import text_batches
from kattr.prompts.errors import KattrError


@torch.no_grad()
def tally_of(
    network: Network, passages: Sequence[Passage], groups: int, most_tokens: int, unknown_id: int | None
) -> Tally:
    device = network.device
    # Layers and neurons come first, so that the few best of each neuron lie side by side.
    extremes = torch.full((*network.space, 2, EXAMPLES_KEPT), -torch.inf, device=device)
    places = torch.zeros(extremes.shape, dtype=torch.int64, device=device)
    moments = torch.zeros(network.layers, 3, groups, network.width, dtype=torch.float64, device=device)
    gates: dict[int, Tensor] = {}  # A layer's gate waits here until the pass reaches its neurons.

    def keep_gate(layer: int, gate: Tensor) -> None:
        gates[layer] = gate

    def note(ignored: Tensor, group: Tensor, place: Tensor, layer: int, activations: Tensor) -> None:
        gate = gates.pop(layer) if layer in gates else _in_place_of_gate(network, activations)
        highest, lowest, sums = (each.to(device) for each in _by_passage(activations, gate, ignored))
        moments[layer].index_add_(1, group, sums.double())
        values = torch.cat([extremes[layer], torch.stack([highest, -lowest]).permute(2, 0, 1)], -1)
        extremes[layer], kept = values.topk(EXAMPLES_KEPT)
        places[layer] = torch.cat([places[layer], place.expand(network.width, 2, -1)], -1).gather(-1, kept)

    read_gates = in_layers(Place.GATE, range(len(network.gates)), keep_gate)
    for indices, batch in text_batches(network, passages, most_tokens):
        chosen = [passages[index] for index in indices]
        group, place = torch.tensor([(each.group, each.place) for each in chosen], device=device).T
        is_ignored = np.ones(batch.token_ids.shape, bool)
        for row, passage in zip(is_ignored, chosen, strict=True):
            row[passage.own] = False
        ignored = torch.as_tensor(np.flatnonzero(is_ignored), device=device)
        read_neurons = in_layers(Place.NEURONS, range(network.layers), partial(note, ignored, group, place))
        run_layers(network, batch, read_gates | read_neurons)
    if not moments.isfinite().all():
        raise KattrError("The model gave NaN or infinity on these texts.")
    peaks, where = (each.flatten(0, 1).permute(1, 2, 0).cpu().numpy() for each in (extremes, places))
    tokens, unknown = np.zeros((2, groups))
    for passage in passages:
        tokens[passage.group] += len(passage.token_ids[passage.own])
        unknown[passage.group] += passage.token_ids[passage.own].count(unknown_id)
    sums = moments.permute(1, 2, 0, 3).flatten(2).cpu().numpy()
    return Tally(peaks, where, tokens, sums, unknown, gated=network.gated, window=WINDOW)


def _in_place_of_gate(network: Network, activations: Tensor) -> Tensor:
    """Returns what is above 0 where a neuron is on. A gated neuron is on if it is larger than its layer's mean size."""
    if not network.gated:
        return activations
    sizes = activations.abs()
    return sizes - sizes.mean(-1, keepdim=True)


def _by_passage(activations: Tensor, gate: Tensor, ignored: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Reduces each row to its highest and lowest values, and the sums of its values, squares and tokens that are on.

    The `ignored` tokens do not count. One copy of the activations serves for all five, since fresh memory is slow.
    """
    work = activations.to(torch.float32, memory_format=torch.contiguous_format, copy=True)

    def with_ignored_as(value: float) -> Tensor:
        work.flatten(0, 1).index_fill_(0, ignored.to(work.device), value)
        return work

    highest = with_ignored_as(-torch.inf).amax(1)
    lowest = with_ignored_as(torch.inf).amin(1)
    total = with_ignored_as(0).sum(1)
    squares = work.square_().sum(1)
    work.copy_(gate).gt_(0)
    on = with_ignored_as(0).sum(1)
    return highest, lowest, torch.stack([total, squares, on])
