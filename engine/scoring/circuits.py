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
from kattr.engine.models.embeddings import baseline_embeddings, fed
from kattr.engine.models.hooks import hooked_logits
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.margin import Margin
from kattr.engine.scoring.paths.head import totals_of
from kattr.engine.scoring.scaling import finite, forward_batches


@dataclass(frozen=True, eq=False)
class Slotted:
    """A placed query with a baseline and two answers, and the slot of each of its tokens."""

    query: Query
    slots: np.ndarray


@torch.no_grad()
def baseline_means(network: Network, pairs: Sequence[Slotted], slots: int, budget: int) -> np.ndarray:
    """[layers, slots, width]: the mean activation in the baselines' runs."""
    sums = torch.zeros(network.layers, slots, network.width, dtype=torch.float64, device=network.device)

    def add(by_token: Tensor, layer: int, activations: Tensor) -> Tensor:
        sums[layer].index_add_(0, by_token.flatten(), activations.flatten(0, 1).double())
        return activations

    for places, batch, by_token in _batches(network, pairs, budget):
        with fed(network, baseline_embeddings(network, [pairs[place].query for place in places])):
            hooked_logits(network, batch, partial(add, by_token))
    counts = np.bincount(np.concatenate([each.slots for each in pairs]), minlength=slots)
    return (sums.cpu().numpy() / counts.clip(1)[:, None]).astype(np.float32)


@torch.no_grad()
def margins_keeping(
    network: Network, pairs: Sequence[Slotted], kept: np.ndarray, means: np.ndarray, budget: int
) -> np.ndarray:
    """Each pair's margin when every node that is not `kept` has its mean. Both are [layers, slots, width]."""
    is_kept, mean = (torch.as_tensor(each, device=network.device) for each in (kept, means))

    def ablate(by_token: Tensor, layer: int, activations: Tensor) -> Tensor:
        return activations.where(is_kept[layer][by_token], mean[layer][by_token])

    margins = np.zeros(len(pairs))
    for places, batch, by_token in _batches(network, pairs, budget):
        logits = finite(hooked_logits(network, batch, partial(ablate, by_token)))
        margins[places] = totals_of(logits, batch.answers, Margin())[:, 0].cpu().numpy()
    return margins


def _batches(network: Network, pairs: Sequence[Slotted], budget: int) -> Iterator[tuple[list[int], Batch, Tensor]]:
    for places, batch in forward_batches(network, [each.query for each in pairs], budget):
        slots = np.stack([pairs[place].slots for place in places])
        yield places, batch.widened(), torch.as_tensor(slots, device=network.device)
