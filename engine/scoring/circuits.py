"""Forward passes in which only a circuit's neurons keep their own activations.

A slot is a position, or the tokens of one role. A node is a neuron in a slot, and is numbered as an array
[layers, slots, width] is flattened.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.models.running import in_layers, run, with_embeddings
from kattr.engine.models.sites import Place
from kattr.engine.scoring.objectives.margin import Margin
from kattr.engine.scoring.paths.head import totals_of
from kattr.engine.scoring.scaling import finite, forward_batches


@dataclass(frozen=True, eq=False)
class Slotted:
    """A query with a baseline and answers to contrast, and the slot that each of its tokens belongs to."""

    query: Query
    slots: np.ndarray


@torch.no_grad()
def baseline_means(network: Network, pairs: Sequence[Slotted], slots: int, budget: int) -> np.ndarray:
    """Returns each node's mean activation in the baselines' runs: [layers, slots, width]."""
    sums = torch.zeros(network.layers, slots, network.width, dtype=torch.float64, device=network.device)

    def add(by_token: Tensor, layer: int, activations: Tensor) -> None:
        sums[layer].index_add_(0, by_token.flatten(), activations.flatten(0, 1).to(sums.device, sums.dtype))

    for indices, batch, by_token in _batches(network, pairs, budget):
        baselines = with_embeddings(network.baseline_embeddings([pairs[index].query for index in indices]))
        run(network, batch, baselines | in_layers(Place.NEURONS, range(network.layers), partial(add, by_token)))
    counts = np.bincount(np.concatenate([each.slots for each in pairs]), minlength=slots)
    return (sums.cpu().numpy() / counts.clip(1)[:, None]).astype(np.float32)


@torch.no_grad()
def margins_keeping(
    network: Network, pairs: Sequence[Slotted], kept: np.ndarray, means: np.ndarray, budget: int
) -> np.ndarray:
    """Returns each pair's margin when every node that is not `kept` has its mean. Both are [layers, slots, width]."""
    is_kept, mean = (torch.as_tensor(each, device=network.device) for each in (kept, means))

    def ablate(by_token: Tensor, layer: int, activations: Tensor) -> Tensor:
        is_kept_here, mean_here = (each[layer][by_token].to(activations.device) for each in (is_kept, mean))
        return activations.where(is_kept_here, mean_here)

    margins = np.zeros(len(pairs))
    for indices, batch, by_token in _batches(network, pairs, budget):
        logits = run(network, batch, in_layers(Place.NEURONS, range(network.layers), partial(ablate, by_token)))
        margins[indices] = totals_of(finite(logits), batch.answers, Margin())[:, 0].cpu().numpy()
    return margins


def _batches(network: Network, pairs: Sequence[Slotted], budget: int) -> Iterator[tuple[list[int], Batch, Tensor]]:
    """Yields each batch's indices in `pairs`, the batch, and its tokens' slots as [rows, length]."""
    for indices, batch in forward_batches(network, [each.query for each in pairs], budget):
        slots = np.stack([pairs[index].slots for index in indices])
        yield indices, batch, torch.as_tensor(slots, device=network.device)
