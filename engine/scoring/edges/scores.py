"""Scores every edge, as Hanna et al. (2024) do.

    score[source, target] = Σ over tokens of (the source's output − the twin's) · ∫₀¹ ∂F/∂(the target's input) dα

1. For each α, the word embeddings go that share of the way from the twin's, and one backward pass serves all targets.
2. A head's or a neuron's gradients are summed where they are small, after its own weights.
3. Each sum is taken back to the stream once, a layer at a time, and meets the sources below it in one product.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.norms import Norm
from kattr.engine.models.pre_norm import PreNormNetwork
from kattr.engine.models.query import Query
from kattr.engine.records.graphs import Edge, Stage, Wiring
from kattr.engine.scoring.edges.passes import head_weights, heads_apart, neuron_weights, whole_pass, windows
from kattr.engine.scoring.edges.sources import SourceChanges
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import Head, evaluate
from kattr.engine.scoring.paths.window import Window, layer_passes
from kattr.engine.scoring.rules.quadrature import Quadrature
from kattr.engine.scoring.scaling import finite


@torch.no_grad()
def edge_scores(
    network: PreNormNetwork,
    wiring: Wiring,
    queries: Sequence[Query],
    objective: Objective,
    rule: Quadrature,
    budget: int,
    apart: Sequence[Edge] = (),
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each query's index with its scores, [sources, targets], or else those of `apart` as [tokens, edges]."""
    head = Head.of(network, objective)
    for indices, window in windows(network, wiring, queries, len(rule.nodes), budget):
        twin_words = network.baseline_embeddings([queries[index] for index in indices])
        words = network.embedding(window.batch.token_ids)
        gradients = _Gradients(network, wiring, window, head)
        for alpha, weight in zip(rule.nodes.tolist(), rule.weights.tolist(), strict=True):
            gradients.add(window.stream_of(twin_words.lerp(words, alpha)), weight)
        meetings = _meetings(network, wiring, window, window.stream_of(twin_words), gradients)
        if not apart:
            yield from zip(indices, _summed(wiring, window, meetings), strict=True)
            continue
        for index, own in zip(indices, _by_token(wiring, window, meetings, apart), strict=True):
            yield index, own[: len(queries[index].token_ids)]


class _Meeting(NamedTuple):
    """The two factors of a stage's scores, each [nodes, rows, tokens, hidden]."""

    stage: Stage
    changes: Tensor
    gradients: Tensor

    def products(self, groups: int) -> np.ndarray:
        """Returns [groups, sources, targets], where a group is a row or one token of a row."""
        by_source = self.changes.reshape(len(self.changes), groups, -1)
        by_target = self.gradients.to(by_source.device).reshape(len(self.gradients), groups, -1)
        return finite(by_source.transpose(0, 1) @ by_target.permute(1, 2, 0)).cpu().numpy()


class _Readers:
    """Sums the gradients of targets that each read the stream through one norm, and then weights W of their own.

    If z is the stream at unit size, s the factor that made it so and γ the norm's weight, a gradient g after W is
    s γ Wg − s z (g · Wᵀγz) / hidden at the stream, less its mean if the norm centres.
    """

    def __init__(self, norm: Norm, at_zero: Tensor) -> None:
        """`at_zero` is what the targets make of a stream of zeros, so that Wᵀγz is their values less that."""
        self._norm = norm
        self._at_zero = at_zero
        self._sum: Tensor | float = 0
        self._streams: list[Tensor] = []
        self._along: list[Tensor] = []

    def add(self, stream: Tensor, values: Tensor, gradient: Tensor) -> None:
        """`values` and their `gradient` are [rows, targets, tokens, n]."""
        standardised, factor = self._norm.standardised(stream)
        scaled = gradient * factor[:, None]
        self._sum += scaled
        self._streams.append(standardised)
        self._along.append((scaled * (values - self._at_zero)).sum(-1) / stream.shape[-1])

    def at_stream(self, weights: Tensor) -> Tensor:
        """`weights` is [targets, hidden, n]."""
        if isinstance(self._norm.module, torch.nn.Identity):
            return torch.einsum("rntd,nhd->nrth", self._sum, weights)
        weights = weights * self._norm.weight(self._streams[0])[:, None]
        if self._norm.centres:
            weights = weights - weights.mean(1, keepdim=True)
        along = torch.einsum("arnt,arth->nrth", torch.stack(self._along), torch.stack(self._streams))
        return torch.einsum("rntd,nhd->nrth", self._sum, weights).sub_(along)


class _Gradients:
    """The gradient of F at every target's input, summed along the path."""

    def __init__(self, network: PreNormNetwork, wiring: Wiring, window: Window, head: Head) -> None:
        self._network = network
        self._wiring = wiring
        self._batch = window.batch
        self._head = head
        self._heads: list[_Readers] = []
        self._neurons: dict[int, _Readers] = {}
        self._blocks: list[Tensor] = []
        for layer, (block, device) in enumerate(zip(network.blocks, network.layer_devices, strict=True)):
            zeros = torch.zeros_like(window.stream[:1, :1]).to(device)
            self._heads.append(_Readers(network.norm(block.attention_norm), heads_apart(network, layer, zeros)))
            if wiring.neurons[layer]:
                at_zero = self._of_neurons(layer, network.ups(layer, zeros))
                self._neurons[layer] = _Readers(network.norm(block.feed_forward_norm), at_zero)
            self._blocks.append(torch.zeros_like(window.stream).to(device))
        self.of_answer = torch.zeros_like(window.stream)[None]

    def add(self, stream: Tensor, weight: float) -> None:
        """Adds the gradients of the run that begins with this stream."""
        batch = self._batch
        with torch.enable_grad():
            layers, last = whole_pass(self._network, stream.requires_grad_(), batch)
            states = self._network.read_out(batch.at_readout(last))
        totals, slopes = evaluate(self._head, states.detach(), batch.answers, np.arange(len(states)))
        pull = weight * self._head.objective.slope(finite(totals))[:, :, None] * slopes[:, 0]
        wanted = [last]
        for layer, each in enumerate(layers):
            wanted += [each.heads, each.block_stream, *(each.ups if layer in self._neurons else ())]
        found = iter(torch.autograd.grad(states, wanted, pull.to(states.dtype)))
        self.of_answer += next(found)
        for layer, each in enumerate(layers):
            self._heads[layer].add(each.stream, each.heads, next(found))
            self._blocks[layer] += next(found)
            if layer in self._neurons:
                of_ups = self._of_neurons(layer, [next(found) for _ in each.ups])
                self._neurons[layer].add(each.block_stream, self._of_neurons(layer, each.ups), of_ups)

    def of_heads(self, layer: int) -> Tensor:
        targets = range(3 * self._network.head_count)
        return self._heads[layer].at_stream(head_weights(self._network, layer, targets, self._blocks[layer]))

    def of_block(self, layer: int) -> Tensor:
        """Returns the gradient of the block without its split neurons, and then theirs."""
        whole = self._blocks[layer]
        if layer not in self._neurons:
            return whole[None]
        weights = neuron_weights(self._network, layer, self._wiring.neurons[layer], whole)
        by_neuron = self._neurons[layer].at_stream(weights)
        return torch.cat([(whole - by_neuron.sum(0))[None], by_neuron])

    def _of_neurons(self, layer: int, ups: Sequence[Tensor]) -> Tensor:
        """Takes the split neurons' part of these, as [rows, neurons, tokens, ups]."""
        return torch.stack([each[..., self._wiring.neurons[layer]].mT for each in ups], -1)


def _meetings(
    network: PreNormNetwork, wiring: Wiring, window: Window, twin_stream: Tensor, gradients: _Gradients
) -> Iterator[_Meeting]:
    changes = SourceChanges(network, wiring, window.stream - twin_stream, np.arange(len(wiring.sources)))

    def meeting(stage: Stage, gradient: Tensor) -> _Meeting:
        return _Meeting(stage, changes.read_by(stage)[1], gradient)

    passes = (layer_passes(network, stream, window.batch) for stream in (window.stream, twin_stream))
    for layer, (own, twin) in enumerate(zip(*passes, strict=True)):
        changes.enter(layer)
        yield meeting(wiring.attention[layer], gradients.of_heads(layer))
        changes.add_heads(layer, own.mixed, twin.mixed)
        yield meeting(wiring.blocks[layer], gradients.of_block(layer))
        changes.add_block(layer, own.activations, twin.activations)
    yield meeting(wiring.answer, gradients.of_answer)


def _summed(wiring: Wiring, window: Window, meetings: Iterator[_Meeting]) -> np.ndarray:
    """Returns [rows, sources, targets]."""
    rows = len(window.stream)
    scores = np.zeros((rows, *wiring.shape), np.float32)
    for each in meetings:
        scores[:, : each.stage.reads, each.stage.targets] = each.products(rows)
    return scores


def _by_token(wiring: Wiring, window: Window, meetings: Iterator[_Meeting], edges: Sequence[Edge]) -> np.ndarray:
    """Returns [rows, tokens, edges], since all edges of a large model would take megabytes at each token."""
    rows, tokens, _ = window.stream.shape
    sources, targets = np.array(wiring.places_of(edges))
    scores = np.zeros((rows, window.first + tokens, len(edges)), np.float32)
    for each in meetings:
        here = (each.stage.targets.start <= targets) & (targets < each.stage.targets.stop)
        products = each.products(rows * tokens)[:, sources[here], targets[here] - each.stage.targets.start]
        scores[:, window.first :, here] = products.reshape(rows, tokens, -1)
    return scores
