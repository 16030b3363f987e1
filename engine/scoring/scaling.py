"""Forward passes in which chosen neurons are suppressed or amplified at the answer."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.hooks import hooked_logits, unpadded_batches
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import totals_of
from kattr.prompts.errors import KattrError

# Of the budget for a backward pass. A forward pass keeps one layer at a time, but also its logits.
_TOKENS_PER_BUDGET = 0.1
_MOST_ROWS = 256


@torch.no_grad()
def scaled_logits(network: Network, scalings: Sequence[Scaling], budget: int) -> Iterator[tuple[int, Tensor]]:
    """Each scaling's place and its logits [pieces, vocabulary], in no particular order."""
    for places, batch in _batches(network, [each.query for each in scalings], budget):
        factors = np.ones((len(places), network.space.size), np.float32)
        for row, place in enumerate(places):
            factors[row, scalings[place].neurons] = scalings[place].factor
        by_layer = torch.as_tensor(factors, device=network.device).unflatten(1, network.space)
        logits = hooked_logits(network, batch, partial(_scaled, by_layer))
        if not logits.isfinite().all():
            raise KattrError("The model gave NaN or infinity.")
        yield from zip(places, logits, strict=True)


def scaled_values(network: Network, scalings: Sequence[Scaling], objective: Objective, budget: int) -> np.ndarray:
    """F for each scaling, whose query has one result."""
    totals = torch.zeros(len(scalings), dtype=torch.float64, device=network.device)
    for place, logits in scaled_logits(network, scalings, budget):
        answers = torch.tensor([scalings[place].query.answers], device=network.device)
        totals[place] = totals_of(logits[None], answers, objective)[0, 0]
    return objective.value(totals).cpu().numpy()


@torch.no_grad()
def activations_of(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """[queries, neurons], averaged over the answer's positions."""
    found = np.zeros((len(queries), *network.space), np.float32)

    def keep(places: list[int], layer: int, activations: Tensor) -> Tensor:
        found[places, layer] = activations.float().mean(1).cpu().numpy()
        return activations

    for places, batch in _batches(network, queries, budget):
        hooked_logits(network, batch, partial(keep, places))
    return found.reshape(len(queries), network.space.size)


@torch.no_grad()
def direct_effect(network: Network, neuron: Neuron, queries: Sequence[Query], budget: int) -> np.ndarray:
    """The mean change in each word's logit when the neuron's value vector is added to the last layer's output.

    Its bare product with the unembedding would skip a masked model's head, and gives noise on BERT.
    """
    layer, index = neuron
    vector = network.value_vectors(layer)[:, index]

    def mean_logits() -> Tensor:
        found = scaled_logits(network, [Scaling(query) for query in queries], budget)
        return torch.stack([logits[0] for _, logits in found]).mean(0)

    before = mean_logits()
    with network.down_projections[-1].register_forward_hook(lambda _module, _inputs, output: output + vector):
        return (mean_logits() - before).cpu().numpy()


def _scaled(factors: Tensor, layer: int, activations: Tensor) -> Tensor:
    return activations * factors[:, layer, None]


def _batches(network: Network, queries: Sequence[Query], budget: int) -> Iterator[tuple[list[int], Batch]]:
    shortest = min((len(query.token_ids) for query in queries), default=1)
    for places in unpadded_batches(queries, min(int(budget * _TOKENS_PER_BUDGET), _MOST_ROWS * shortest)):
        yield places, Batch.of([queries[place] for place in places], network.device)
