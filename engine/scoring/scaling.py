"""Forward passes in which chosen neurons are scaled: at the answer, or where a placed query has them move."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import MOST_ROWS, Batch, moved_mask
from kattr.engine.models.hooks import hooked_logits, unpadded_batches
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import totals_of
from kattr.prompts.errors import KattrError

# The budget is in token-layers of a backward pass. A forward pass keeps one layer at a time, but more of it.
_COST_OF_A_TOKEN = 5
# In floats: a logit is held in float32 and twice in float64.
_FLOATS_PER_LOGIT = 5


@torch.no_grad()
def scaled_logits(
    network: Network, scalings: Sequence[Scaling], budget: int
) -> Iterator[tuple[list[int], Batch, Tensor]]:
    """For each batch: the places of its scalings, and its logits [rows, pieces, vocabulary]."""
    for places, batch in forward_batches(network, [each.query for each in scalings], budget):
        chosen = [scalings[place] for place in places]
        factors = _factors(network, chosen)
        if chosen[0].query.moved:
            moved = moved_mask([each.query for each in chosen], network.device)
            logits = hooked_logits(network, batch.widened(), partial(_scaled_where, moved, factors))
        else:
            logits = hooked_logits(network, batch, partial(_scaled, factors))
        yield places, batch, finite(logits)


def scaled_values(network: Network, scalings: Sequence[Scaling], objective: Objective, budget: int) -> np.ndarray:
    """F for each scaling, whose query has one result."""
    values = np.zeros(len(scalings))
    for places, batch, logits in scaled_logits(network, scalings, budget):
        values[places] = objective.value(totals_of(logits, batch.answers, objective)[:, 0]).cpu().numpy()
    return values


@torch.no_grad()
def logits_and_activations(network: Network, batch: Batch, moved: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The latter are [rows, layers, width], averaged over the answer's positions or the `moved` ones."""
    means = []

    def keep(_layer: int, activations: Tensor) -> Tensor:
        if moved is None:
            means.append(activations.double().mean(1))
        else:
            means.append((activations.double() * moved[..., None]).sum(1) / moved.sum(1, keepdim=True))
        return activations

    return hooked_logits(network, batch if moved is None else batch.widened(), keep), torch.stack(means, 1)


def activations_of(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """[queries, neurons], averaged over the positions where they move."""
    found = np.zeros((len(queries), *network.space), np.float32)
    for places, batch in forward_batches(network, queries, budget):
        moved = moved_mask([queries[place] for place in places], network.device) if queries[0].moved else None
        found[places] = logits_and_activations(network, batch, moved)[1].float().cpu().numpy()
    return found.reshape(len(queries), network.space.size)


@torch.no_grad()
def direct_effects(
    network: Network, neurons: Sequence[Neuron], signs: np.ndarray, queries: Sequence[Query], budget: int
) -> np.ndarray:
    """[neurons, vocabulary]: the mean change in each logit when a signed value vector joins the last layer's output.

    Its bare product with the unembedding would skip a masked model's head, and gives noise on BERT.
    """
    vectors = torch.stack([network.value_vectors(layer)[:, index] for layer, index in neurons])
    vectors = vectors * torch.as_tensor(signs[:, None], device=network.device).to(vectors.dtype)
    vectors = torch.cat([torch.zeros_like(vectors[:1]), vectors])
    layers = torch.tensor([0, *(layer for layer, _ in neurons)], device=network.device)
    totals = torch.zeros(len(vectors), len(network.unembedding.weight), device=network.device)
    for places, batch in forward_batches(network, [query for query in queries for _ in vectors], budget):
        which = torch.tensor(places, device=network.device) % len(vectors)
        with _adding(network, vectors[which], layers[which]):
            totals.index_add_(0, which, finite(hooked_logits(network, batch))[:, 0].float())
    return ((totals[1:] - totals[0]) / len(queries)).cpu().numpy()


@contextmanager
def _adding(network: Network, vectors: Tensor, layers: Tensor) -> Iterator[None]:
    """Each row's vector joins the last layer's output, scaled as the norm on its own layer's output would scale it."""
    shifts = vectors[:, None]

    def scale(layer: int, _module: object, inputs: tuple[Tensor]) -> None:
        nonlocal shifts
        shifts = shifts * network.held_gain(layer, inputs[0]).where((layers == layer)[:, None, None], 1)

    def add(_module: object, _inputs: object, output: Tensor) -> Tensor:
        return (output.reshape(len(vectors), -1, vectors.shape[1]) + shifts).reshape(output.shape)

    with ExitStack() as hooks:
        for layer, norm in enumerate(network.output_norms):
            hooks.enter_context(norm.register_forward_pre_hook(partial(scale, layer)))
        hooks.enter_context((network.output_norms or network.down_projections)[-1].register_forward_hook(add))
        yield


def finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise KattrError("The model gave NaN or infinity.")
    return logits


def _factors(network: Network, scalings: Sequence[Scaling]) -> Tensor:
    """[rows, layers, width]. Only the few that are not 1 travel to the device."""
    counts = [len(each.neurons) for each in scalings]
    rows = np.arange(len(scalings)).repeat(counts)
    neurons = np.concatenate([each.neurons for each in scalings]).astype(int)
    values = np.array([each.factor for each in scalings], np.float32).repeat(counts)
    row, neuron, value = (torch.as_tensor(each, device=network.device) for each in (rows, neurons, values))
    factors = value.new_ones(len(scalings), network.space.size)
    factors[row, neuron] = value
    return factors.unflatten(1, network.space)


def _scaled(factors: Tensor, layer: int, activations: Tensor) -> Tensor:
    return activations * factors[:, layer, None]


def _scaled_where(moved: Tensor, factors: Tensor, layer: int, activations: Tensor) -> Tensor:
    return _scaled(factors, layer, activations).where(moved[..., None], activations)


def forward_batches(network: Network, queries: Sequence[Query], budget: int) -> Iterator[tuple[list[int], Batch]]:
    """Unpadded, and as large as a forward pass may be. Each comes with the places of its queries."""

    def most_rows(query: Query) -> int:
        floats = _FLOATS_PER_LOGIT * len(query.positions) * len(network.unembedding.weight) + network.space.size
        cost = _COST_OF_A_TOKEN * len(query.token_ids) + floats / network.floats_per_token_layer
        return min(MOST_ROWS, max(1, int(budget / cost)))

    for places in unpadded_batches(queries, most_rows):
        yield places, Batch.of([queries[place] for place in places], network.device)
