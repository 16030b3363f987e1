"""Runs the unmodified model, while reading or changing its activations at the answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query

# Given a layer and its activations at the batch's positions, [rows, positions, width], returns those to use.
Change = Callable[[int, Tensor], Tensor]


def hooked_logits(network: Network, batch: Batch, change: Change | None = None) -> Tensor:
    """[rows, pieces, vocabulary]. Only architectures with an adapter are trusted to ignore padding."""
    rows = torch.arange(len(batch.positions), device=network.device)[:, None]

    def apply(layer: int, _module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        assert change
        activations = inputs[0].reshape(*batch.token_ids.shape, network.width)
        changed = change(layer, batch.at_answer(activations)).to(activations.dtype)
        return activations.index_put((rows, batch.positions), changed).reshape(inputs[0].shape)

    def narrow(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return batch.at_readout(batch.at_answer(inputs[0]))

    with ExitStack() as hooks:
        for layer, down in enumerate(network.down_projections if change else ()):
            hooks.enter_context(down.register_forward_pre_hook(partial(apply, layer)))
        hooks.enter_context(network.unembedding.register_forward_pre_hook(narrow))
        logits = network.model(input_ids=batch.token_ids, attention_mask=batch.attended.long()).logits
    # A head that uses the unembedding's weight without calling it gives every position.
    return logits if logits.shape[1] == batch.answers.shape[2] else batch.at_readout(batch.at_answer(logits))


def every_activation(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The logits, and the activations at the batch's positions: [layers, rows, positions, width]."""
    found = []

    def keep(_layer: int, activations: Tensor) -> Tensor:
        found.append(activations)
        return activations

    return hooked_logits(network, batch, keep), torch.stack(found)


def unpadded_batches(queries: Sequence[Query], most_rows: Callable[[Query], int]) -> Iterator[list[int]]:
    """The places of the queries, in groups that need no padding. `most_rows` is asked about one query of each shape."""
    alike = defaultdict(list)
    for place, query in enumerate(queries):
        alike[len(query.token_ids), len(query.positions), len(query.answers)].append(place)
    for places in alike.values():
        rows = most_rows(queries[places[0]])
        yield from (places[start : start + rows] for start in range(0, len(places), rows))
