"""Forward passes in which chosen neurons are scaled: at the answer, or at the positions that a query has `moved`."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch, moved_mask
from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import Network
from kattr.engine.models.planner import RowSize, SharedPrefix, plan_batches, shared_prefixes
from kattr.engine.models.query import Query, Scaling
from kattr.engine.models.running import Changes, in_layers, record, run
from kattr.engine.models.sites import Place, Site
from kattr.engine.records.space import Neuron, Space
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import totals_of
from kattr.prompts.errors import KattrError

# The budget is in token-layers of a backward pass. A forward pass keeps one layer at a time, but more of it.
_COST_OF_A_TOKEN = 5
# A logit is held once in float32 and twice in float64.
FLOATS_PER_LOGIT = 5
_NO_PREFIX = SharedPrefix(-1, 0)


@torch.no_grad()
def scaled_logits(
    network: Network, scalings: Sequence[Scaling], budget: int
) -> Iterator[tuple[list[int], Batch, Tensor]]:
    """Yields, a batch at a time: the indices of its scalings, the batch, and its logits [rows, pieces, vocabulary]."""
    queries = [each.query for each in scalings]
    has_heads = any(each.of_heads for each in scalings)
    skipped = [None] * len(queries) if has_heads else _skipped_prefixes(network, queries)
    for indices, batch in forward_batches(network, queries, budget, skipped):
        own = [scalings[index] for index in indices]
        if skipped[indices[0]]:
            assert isinstance(network, Decoder)
            first = min(at for each in own for at in (*each.query.moved, *each.query.positions))
            logits = _logits_from(first, network, batch, _scaling_changes(network, own, first))
        else:
            logits = run(network, batch, _scaling_changes(network, own))
        yield indices, batch, finite(logits)


def scaled_values(network: Network, scalings: Sequence[Scaling], objective: Objective, budget: int) -> np.ndarray:
    """Returns the objective's value for each scaling, whose query must have one result."""
    values = np.zeros(len(scalings))
    for indices, batch, logits in scaled_logits(network, scalings, budget):
        values[indices] = objective.value(totals_of(logits, batch.answers, objective)[:, 0]).cpu().numpy()
    return values


@torch.no_grad()
def logits_and_activations(network: Network, batch: Batch, moved: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Returns the logits, and the mean activations [rows, layers, width] at the `moved` tokens or else the answer."""

    def mean(activations: Tensor) -> Tensor:
        if moved is None:
            return batch.at_answer(activations).double().mean(1)
        counted = moved.to(activations.device)[..., None]
        return (activations.double() * counted).sum(1) / counted.sum(1)

    logits, means = record(network, batch, Place.NEURONS, mean)
    return logits, torch.stack(means, 1)


def activations_of(network: Network, queries: Sequence[Query], budget: int) -> np.ndarray:
    """Returns the activations, [queries, neurons], averaged over the positions where each query's neurons move."""
    found = np.zeros((len(queries), *network.space), np.float32)
    for indices, batch in forward_batches(network, queries, budget):
        moved = moved_mask([queries[index] for index in indices], network.device) if queries[0].moved else None
        found[indices] = logits_and_activations(network, batch, moved)[1].float().cpu().numpy()
    return found.reshape(len(queries), network.space.size)


@torch.no_grad()
def direct_effects(
    network: Network, neurons: Sequence[Neuron], signs: np.ndarray, queries: Sequence[Query], budget: int
) -> np.ndarray:
    """Adds each signed value vector to the last layer's output. Returns the mean change in logits, [neurons, words].

    The vector's bare product with the unembedding would skip a masked model's head, and gives noise on BERT.
    """
    vectors = torch.stack([network.value_vectors(layer)[:, index].to(network.device) for layer, index in neurons])
    vectors = vectors * torch.as_tensor(signs[:, None], device=network.device).to(vectors.dtype)
    vectors = torch.cat([torch.zeros_like(vectors[:1]), vectors])
    layers = torch.tensor([0, *(layer for layer, _ in neurons)], device=network.device)
    totals = torch.zeros(len(vectors), len(network.unembedding.weight), device=network.device)
    for indices, batch in forward_batches(network, [query for query in queries for _ in vectors], budget):
        which = torch.tensor(indices, device=network.device) % len(vectors)
        logits = run(network, batch, _adding_changes(network, vectors[which], layers[which]))
        totals.index_add_(0, which, finite(logits)[:, 0].float())
    return ((totals[1:] - totals[0]) / len(queries)).cpu().numpy()


def forward_batches(
    network: Network, queries: Sequence[Query], budget: int, skipped: Sequence[SharedPrefix | None] = ()
) -> Iterator[tuple[list[int], Batch]]:
    """Yields unpadded batches that are as large as a forward pass may be, each with the indices of its queries."""
    vocabulary = len(network.unembedding.weight)
    sizes = []
    for query, shared in zip(queries, skipped or [None] * len(queries), strict=True):
        prefix = shared or _NO_PREFIX
        floats = FLOATS_PER_LOGIT * len(query.positions) * vocabulary + network.space.size
        cost = _COST_OF_A_TOKEN * (len(query.token_ids) - prefix.length) + floats / network.floats_per_token_layer
        if shared:  # The keys and values of the other tokens are kept for every layer.
            cost += network.layers * network.clean_tokens(query, prefix.length)
        sizes.append(RowSize(len(query.token_ids), int(budget / cost), (prefix.group, *query.shape)))
    for indices in plan_batches(sizes):
        yield indices, Batch.of([queries[index] for index in indices], network.device)


def finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise KattrError("The model gave NaN or infinity.")
    return logits


def _skipped_prefixes(network: Network, queries: Sequence[Query]) -> list[SharedPrefix | None]:
    """Finds the prefixes that need no pass for each row, since nothing changes in them. None is for a whole pass."""
    # In bfloat16 the two ways to run a row round so differently that their gap could pass for an effect.
    if not isinstance(network, Decoder) or network.storage.rounds:
        return [None] * len(queries)
    return [
        prefix if min(query.moved or query.positions) >= max(1, prefix.length) else None
        for query, prefix in zip(queries, shared_prefixes(queries), strict=True)
    ]


def _logits_from(first: int, network: Decoder, batch: Batch, changes: Changes) -> Tensor:
    """Does what `run` does by the fast path, for changes of neurons that are given the tokens from `first` on."""
    stream, window = network.start(batch.widened(first))
    for layer in range(network.layers):
        stream, activations = network.finish(layer, network.begin(layer, stream, window), window)
        change = changes.get(Site(Place.NEURONS, layer))
        if change and (changed := change(activations)) is not None:
            stream = stream + (network.output(layer, changed) - network.output(layer, activations))
    return network.logits(network.read_out(window.at_readout(stream).to(network.device)))


def _adding_changes(network: Network, vectors: Tensor, layers: Tensor) -> Changes:
    """Adds each row's vector to the last layer's output, scaled as its own layer's output norm would scale it."""
    shifts = vectors[:, None]

    def scale_shifts(layer: int, projected: Tensor) -> None:
        nonlocal shifts
        gain = network.held_gain(layer, projected).to(shifts.device)
        shifts = shifts * gain.where((layers == layer)[:, None, None], 1)

    changes = in_layers(Place.DOWN_PROJECTION, range(len(network.output_norms)), scale_shifts)
    changes[Site(Place.FEED_FORWARD, network.layers - 1)] = lambda output: output + shifts.to(output.device)
    return changes


def _scaling_changes(network: Network, scalings: Sequence[Scaling], first: int = 0) -> Changes:
    """Scales each row's neurons or heads at its own tokens, counted from `first`. Other layers are left alone."""
    of_heads = any(each.of_heads for each in scalings)
    assert all(each.of_heads == of_heads for each in scalings if len(each.neurons))
    space = network.head_space if of_heads else network.space
    factors = _factors(space, scalings, network.device)
    pairs = [(row, at - first) for row, each in enumerate(scalings) for at in each.query.moved or each.query.positions]
    tokens = torch.tensor(pairs, device=network.device)

    def scale(layer: int, values: Tensor) -> Tensor:
        rows, positions = tokens.to(values.device).T
        by_unit = values[rows, positions].unflatten(-1, (space.width, -1))
        scaled = by_unit * factors[:, layer].to(values.device)[rows, :, None]
        return values.index_put((rows, positions), scaled.flatten(1))

    layers, _ = space.unravel(np.concatenate([each.neurons for each in scalings]))
    return in_layers(Place.ATTENTION if of_heads else Place.NEURONS, np.unique(layers).tolist(), scale)


def _factors(space: Space, scalings: Sequence[Scaling], device: torch.device) -> Tensor:
    """Returns every unit's factor, [rows, layers, width]. Only the few that are not 1 are copied to the device."""
    counts = [len(each.neurons) for each in scalings]
    rows = np.arange(len(scalings)).repeat(counts)
    neurons = np.concatenate([each.neurons for each in scalings]).astype(int)
    values = np.array([each.factor for each in scalings], np.float32).repeat(counts)
    row, neuron = torch.as_tensor(np.stack([rows, neurons]), device=device)
    factors = torch.ones(len(scalings), space.size, dtype=torch.float32, device=device)
    factors[row, neuron] = torch.as_tensor(values, device=device)
    return factors.unflatten(1, space)
