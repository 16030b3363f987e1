"""Notes every neuron's extremes and moments in one pass. All is reduced on the device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import Network
from kattr.engine.records.scans import EXAMPLES_KEPT, WINDOW, Passage, Tally
from kattr.engine.scoring.texts.passes import text_batches, watch
from kattr.prompts.errors import KattrError


def tally_of(
    network: Network, passages: Sequence[Passage], groups: int, most_tokens: int, unknown_id: int | None
) -> Tally:
    device = network.device
    # Layers and neurons come first, so that the few best of each neuron lie side by side.
    extremes = torch.full((*network.space, 2, EXAMPLES_KEPT), -torch.inf, device=device)
    places = torch.zeros(extremes.shape, dtype=torch.int64, device=device)
    moments = torch.zeros(network.layers, 3, groups, network.width, dtype=torch.float64, device=device)
    tokens = torch.zeros(groups, dtype=torch.float64, device=device)

    def note(ignored: Tensor, group: Tensor, place: Tensor, layer: int, activations: Tensor, gate: Tensor) -> None:
        highest, lowest, sums = _by_passage(activations, gate, ignored)
        moments[layer].index_add_(1, group, sums.double())
        values = torch.cat([extremes[layer], torch.stack([highest, -lowest]).permute(2, 0, 1)], -1)
        extremes[layer], kept = values.topk(EXAMPLES_KEPT)
        places[layer] = torch.cat([places[layer], place.expand(network.width, 2, -1)], -1).gather(-1, kept)

    for batch in text_batches(network, passages, most_tokens):
        chosen = [passages[each] for each in batch.places]
        group, place = torch.tensor([(each.group, each.place) for each in chosen], device=device).reshape(-1, 2).T
        tokens.index_add_(0, group, batch.own.sum(1).double())
        ignored = batch.own.logical_not().flatten().nonzero()[:, 0]
        watch(network, batch, partial(note, ignored, group, place))
    if not moments.isfinite().all():
        raise KattrError("The model gave NaN or infinity on these texts.")
    peaks, where = (each.flatten(0, 1).permute(1, 2, 0).cpu().numpy() for each in (extremes, places))
    counts = [each.token_ids[each.own].count(unknown_id) for each in passages]
    unknown = np.bincount([each.group for each in passages], counts, groups) if passages else np.zeros(groups)
    sums = moments.permute(1, 2, 0, 3).flatten(2).cpu().numpy()
    return Tally(peaks, where, tokens.cpu().numpy(), sums, unknown, gated=network.gated, window=WINDOW)


def _by_passage(activations: Tensor, gate: Tensor, ignored: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The highest, the lowest and the three sums. One copy serves for all, since fresh memory is slow."""
    work = activations.to(torch.float32, memory_format=torch.contiguous_format, copy=True)

    def with_ignored_as(value: float) -> Tensor:
        work.flatten(0, 1).index_fill_(0, ignored, value)
        return work

    highest = with_ignored_as(-torch.inf).amax(1)
    lowest = with_ignored_as(torch.inf).amin(1)
    total = with_ignored_as(0).sum(1)
    squares = work.square_().sum(1)
    work.copy_(gate).gt_(0)
    on = with_ignored_as(0).sum(1)
    return highest, lowest, torch.stack([total, squares, on])
