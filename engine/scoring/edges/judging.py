"""Runs the true model with only a graph's edges. Every other edge carries what it does in the twin's run.

A target's input is then the twin's stream, plus the changes of the sources that it has an edge from. So the twin's run
is made once, and a graph computes only the nodes that it has.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.pre_norm import PreNormNetwork
from kattr.engine.models.query import Query
from kattr.engine.records.graphs import Stage, Wiring
from kattr.engine.scoring.edges.passes import attended, head_weights, neuron_weights, whole_pass, windows
from kattr.engine.scoring.edges.sources import SourceChanges
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import Head, totals_at
from kattr.engine.scoring.paths.window import Window, layer_passes
from kattr.engine.scoring.scaling import finite


@torch.no_grad()
def values_under(
    network: PreNormNetwork,
    wiring: Wiring,
    queries: Sequence[Query],
    graphs: Sequence[np.ndarray],
    objective: Objective,
    budget: int,
) -> np.ndarray:
    """Returns F as [runs, queries]: on the prompts, on their twins, and then under each graph [sources, targets]."""
    head = Head.of(network, objective)
    values = np.zeros((2 + len(graphs), len(queries)))
    for indices, window in windows(network, wiring, queries, 1, budget):
        own = [queries[index] for index in indices]
        for run, states in enumerate(final_states(network, wiring, window, own, graphs)):
            totals = totals_at(head, states, window.batch.answers, np.arange(len(own)))
            values[run, indices] = objective.value(finite(totals))[:, 0].cpu().numpy()
    return values


def final_states(
    network: PreNormNetwork, wiring: Wiring, window: Window, queries: Sequence[Query], graphs: Sequence[np.ndarray]
) -> Iterator[Tensor]:
    """Yields the unembedding's input at the answers, for the runs that `values_under` lists."""

    def read_out(stream: Tensor) -> Tensor:
        return network.read_out(window.batch.at_readout(stream).to(network.device))

    for each in layer_passes(network, window.stream, window.batch):
        stream = each.leaving
    yield read_out(stream)
    twin = _TwinRun(network, wiring, window, window.stream_of(network.baseline_embeddings(queries)))
    yield read_out(twin.last)
    for kept in graphs:
        yield read_out(twin.last_with(kept))


class _TwinRun:
    def __init__(self, network: PreNormNetwork, wiring: Wiring, window: Window, stream: Tensor) -> None:
        self._network = network
        self._wiring = wiring
        self._batch = window.batch
        self._change_of_input = window.stream - stream
        self._layers, self.last = whole_pass(network, stream, window.batch)

    def last_with(self, kept: np.ndarray) -> Tensor:
        """Returns the stream that the answer reads when these edges are kept."""
        wiring = self._wiring
        changes = SourceChanges(self._network, wiring, self._change_of_input, np.flatnonzero(kept.any(1)))

        def shifts_of(stage: Stage) -> tuple[list[int], Tensor]:
            """Lists the stage's targets that have an edge, and how far each one's input is from the twin's."""
            sources, read = changes.read_by(stage)
            edges = kept[sources, stage.targets]
            targets = np.flatnonzero(edges.any(0))
            return targets.tolist(), torch.tensordot(torch.as_tensor(edges[:, targets].T).to(read), read, 1)

        for layer, twin in enumerate(self._layers):
            changes.enter(layer)
            if changes.wants(wiring.attention[layer]):
                changes.add_heads(layer, self._mixed(layer, *shifts_of(wiring.attention[layer])), twin.mixed)
            if changes.wants(wiring.blocks[layer]):
                changes.add_block(layer, self._activations(layer, *shifts_of(wiring.blocks[layer])), twin.activations)
        return self.last + shifts_of(wiring.answer)[1].sum(0)

    def _mixed(self, layer: int, targets: list[int], shifts: Tensor) -> Tensor:
        twin = self._layers[layer]
        if not targets:
            return twin.mixed
        weights = head_weights(self._network, layer, targets, twin.stream)
        heads = twin.heads.clone()
        heads[:, targets] += _moved(self._network.blocks[layer].attention_norm, twin.stream, shifts, weights)
        return attended(self._network, layer, twin.stream, heads, self._batch)

    def _activations(self, layer: int, targets: list[int], shifts: Tensor) -> Tensor:
        """Target 0 is the block, and the others are its split neurons."""
        network = self._network
        twin = self._layers[layer]
        split = self._wiring.neurons[layer]
        ups = torch.stack(twin.ups, -1)
        if targets[:1] == [0]:
            of_split = ups[:, :, split]
            ups = torch.stack(network.ups(layer, twin.block_stream + shifts[0].to(ups.device)), -1)
            ups[:, :, split] = of_split
            targets, shifts = targets[1:], shifts[1:]
        if targets:
            indices = [split[target - 1] for target in targets]
            weights = neuron_weights(network, layer, indices, ups)
            moves = _moved(network.blocks[layer].feed_forward_norm, twin.block_stream, shifts, weights)
            ups[:, :, indices] += moves.transpose(1, 2)
        return network.activations(layer, ups.unbind(-1))


def _moved(norm: nn.Module, stream: Tensor, shifts: Tensor, weights: Tensor) -> Tensor:
    """Returns how far each target's values move when its own input is shifted, as [rows, targets, tokens, n]."""
    return torch.einsum("nrth,nhd->rntd", norm(stream + shifts.to(stream.device)) - norm(stream), weights)
