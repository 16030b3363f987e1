"""Forward passes in which chosen neurons are suppressed or amplified at the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.attribution.batch import Batch, Query
from kattr.engine.attribution.hooks import hooked_logits, unpadded_batches, value_of
from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError

# Of the budget for a backward pass. A forward pass keeps one layer at a time, but also its logits.
_TOKENS_PER_BUDGET = 0.1
_MOST_ROWS = 256


@dataclass(frozen=True, eq=False)
class Scaling:
    """A query with one answer, whose `neurons`, each layer · width + index, are multiplied by `factor`."""

    query: Query
    neurons: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    factor: float = 1


@torch.no_grad()
def scaled_logits(network: Network, scalings: Sequence[Scaling], budget: int) -> Iterator[tuple[int, Tensor]]:
    """Each scaling's place and its logits [pieces, vocabulary], in no particular order."""
    for places, batch in _batches(network, [each.query for each in scalings], budget):
        factors = np.ones((len(places), network.layers * network.width), np.float32)
        for row, place in enumerate(places):
            factors[row, scalings[place].neurons] = scalings[place].factor
        by_layer = torch.as_tensor(factors, device=network.device).unflatten(1, (network.layers, -1))
        logits = hooked_logits(network, batch, partial(_scaled, by_layer))
        if not logits.isfinite().all():
            raise KattrError("The model gave NaN or infinity.")
        yield from zip(places, logits, strict=True)


def scaled_values(network: Network, scalings: Sequence[Scaling], objective: str, budget: int) -> np.ndarray:
    """F for each scaling."""
    values = torch.zeros(len(scalings), dtype=torch.float64, device=network.device)
    for place, logits in scaled_logits(network, scalings, budget):
        answers = torch.tensor([scalings[place].query.answers], device=network.device)
        values[place] = value_of(logits[None], answers, objective)[0, 0]
    return values.cpu().numpy()


@torch.no_grad()
def activations_of(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """[queries, layers · width], averaged over the answer's positions."""
    found = np.zeros((len(queries), network.layers, network.width), np.float32)

    def keep(places: list[int], layer: int, activations: Tensor) -> Tensor:
        found[places, layer] = activations.float().mean(1).cpu().numpy()
        return activations

    for places, batch in _batches(network, queries, budget):
        hooked_logits(network, batch, partial(keep, places))
    return found.reshape(len(queries), network.layers * network.width)


def _scaled(factors: Tensor, layer: int, activations: Tensor) -> Tensor:
    return activations * factors[:, layer, None]


def _batches(network: Network, queries: Sequence[Query], budget: int) -> Iterator[tuple[list[int], Batch]]:
    shortest = min((len(query.token_ids) for query in queries), default=1)
    for places in unpadded_batches(queries, min(int(budget * _TOKENS_PER_BUDGET), _MOST_ROWS * shortest)):
        yield places, Batch.of([queries[place] for place in places], network.device)
