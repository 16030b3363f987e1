"""Puts passages of plain text into batches, and reads neurons' activations on one passage."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Tokens, tokens_of
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.planner import RowSize, plan_batches
from kattr.engine.models.running import in_layers, run_layers
from kattr.engine.models.sites import Place
from kattr.engine.records.scans import Passage

_MOST_PADDING = 0.1  # as a share of a row
_SMALL_BATCH = 200  # In a batch of fewer tokens than this, any padding costs less than another pass would.


def text_batches(network: Network, passages: Sequence[Passage], most_tokens: int) -> Iterator[tuple[list[int], Tokens]]:
    """Yields batches of passages that have like lengths, each with the indices of its passages."""
    sizes = [RowSize(len(each.token_ids), most_tokens // len(each.token_ids)) for each in passages]
    may_pad = _is_cheap_to_pad if isinstance(network, FastNetwork) else None
    for indices in plan_batches(sizes, may_pad, longest_first=True):
        yield indices, tokens_of([passages[index].token_ids for index in indices], network.device)


def _is_cheap_to_pad(rows: int, longest: int, length: int) -> bool:
    return length >= longest * (1 - _MOST_PADDING) or rows * longest < _SMALL_BATCH


@torch.no_grad()
def activations_on(network: Network, passage: Passage, neurons: np.ndarray) -> np.ndarray:
    """Returns these neurons' mean at each token. Several gated ones count by size, since their signs would cancel."""
    layers, indices = network.space.unravel(neurons)
    found = []

    def keep(layer: int, activations: Tensor) -> None:
        found.append(activations[0][:, indices[layers == layer].tolist()].to(network.device))

    tokens = tokens_of([passage.token_ids], network.device)
    run_layers(network, tokens, in_layers(Place.NEURONS, range(network.layers), keep))
    values = torch.cat(found, 1).float()
    if network.gated and len(neurons) > 1:
        values = values.abs()
    return values.mean(1).cpu().numpy()
