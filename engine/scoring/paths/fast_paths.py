"""Evaluates the objective's total and its gradient anywhere on the paths from a zeroed layer to the clean one.

1. A clean pass keeps each layer's stream, and one backward pass gives every layer's gradient at α = 1.
2. Scaling a[l] by α adds (α − 1)·W_down·a[l] to the stream at the answer, and leaves lower layers alone.
3. So other points share one pass whose batch grows: after layer l, that layer's points join as rows.
4. A row that joins differs from the clean one at the answer alone, so it keeps the other positions' projections.
5. The backward pass ends in the narrow stream. One product with W_down maps it to neurons.
6. A norm on the moving layer's output would undo the scaling. Its divisor is held, which makes it a fixed gain.
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import MOST_ROWS, Batch
from kattr.engine.models.network import FastNetwork, Projected
from kattr.engine.models.product import Product
from kattr.engine.scoring.paths.clean_pass import CleanPass, at_answer
from kattr.engine.scoring.paths.head import Head, evaluate, totals_at
from kattr.engine.scoring.paths.points import Points, Samples


class FastPaths:
    """`budget` bounds the token-layers that one pass keeps for its backward pass, and so the memory."""

    def __init__(self, network: FastNetwork, clean: CleanPass, logits: Tensor, head: Head, budget: int) -> None:
        self.logits = logits
        self._network = network
        self._head = head
        self._budget = budget
        self._batch = clean.batch
        self._projected = clean.projected
        self._activations = clean.activations
        self._downs = [network.product(down) for down in network.down_projections]
        # Both [layers, prompts, pieces, hidden]: the stream at the answer, and what the activations added to it.
        self._streams = self._at_answer(clean.streams).detach()
        self._outputs = torch.stack(list(map(Product.without_bias, self._downs, clean.activations)))
        self._gains = clean.gains
        if clean.gains is not None:
            self._outputs *= clean.gains

        total, direction = evaluate(head, clean.states, clean.batch.answers, np.arange(len(logits)))
        gradients = _pulled_back(clean.states, direction, clean.streams)
        by_layer = torch.stack([self._at_answer(each) for each in gradients], 2)
        rates = [self._rates(layer, gradient, clean.batch.prompt) for layer, gradient in enumerate(by_layer)]
        self.clean = Samples(total.expand(network.layers, -1, -1), torch.stack(rates))

    def with_head(self, head: Head) -> "FastPaths":
        """The same paths, for another head that agrees on the clean pass."""
        other = copy.copy(self)
        vars(other).update(_head=head)
        return other

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        for span in self._spans(points):
            yield span, self._sample(points[span])

    @torch.no_grad()
    def totals(self, points: Points) -> Tensor:
        totals = []
        for span in self._spans(points):
            states, batch, _ = self._resume(points[span])
            totals.append(totals_at(self._head, states, batch.answers, points.prompt[span]))
        return torch.cat(totals)

    @torch.enable_grad()
    def _sample(self, points: Points) -> Samples:
        states, batch, starts = self._resume(points)
        total, direction = evaluate(self._head, states, batch.answers, points.prompt)
        gradients = _pulled_back(states, direction, starts)
        layers, counts = np.unique(points.layer, return_counts=True)
        by_layer = zip(layers, zip(*gradients, strict=True), batch.prompt.split(counts.tolist()), strict=True)
        rates = [self._rates(layer, torch.stack(by_result, 1), prompts) for layer, by_result, prompts in by_layer]
        return Samples(total, torch.cat(rates))

    def _rates(self, layer: int, gradient: Tensor, prompts: Tensor) -> Tensor:
        """From the stream's gradient, [rows, results, pieces, hidden], to [rows, results, width]."""
        if self._gains is not None:
            gradient = gradient * self._gains[layer, prompts, None]
        return (self._downs[layer].backward(gradient) * self._activations[layer, prompts, None]).sum(2).double()

    def _spans(self, points: Points) -> Iterator[slice]:
        cost = np.cumsum((self._network.layers - points.layer) * self._network.path_tokens(self._batch))
        start = 0
        while start < len(cost):
            spent = cost[start - 1] if start else 0
            stop = max(start + 1, int(np.searchsorted(cost, spent + self._budget, side="right")))
            stop = min(stop, start + MOST_ROWS)
            yield slice(start, stop)
            start = stop

    def _resume(self, points: Points) -> tuple[Tensor, Batch, list[Tensor]]:
        """The points' final states, their batch, and their shifted streams at the answer, grouped by layer."""
        network = self._network
        layers = points.layer
        steps = torch.as_tensor(points.alpha - 1, device=network.device, dtype=self._streams.dtype)
        batch = self._batch.copies_of(points.prompt)
        prompts = batch.prompt
        starts = []
        running: list[Tensor] = []  # the stream of the rows that have joined, once there are any
        for layer in range(layers[0], network.layers):
            old, joined = (int(np.searchsorted(layers, layer, side)) for side in ("left", "right"))
            new = slice(old, joined)
            joining = []
            if joined > old:
                start = self._streams[layer, prompts[new]] + steps[new, None, None] * self._outputs[layer, prompts[new]]
                joining = [start.requires_grad_()]
                starts.append(start)
            if layer == network.layers - 1:
                break
            if network.answer_only(layer):  # All rows then have one shape, and share their products.
                streams = [rows.to(network.layer_devices[layer + 1]) for rows in running + joining]
                groups = [network.begin(layer + 1, _joined(streams), batch.take(slice(joined)))]
            else:
                groups = [network.begin(layer + 1, rows, batch.take(slice(old))) for rows in running]
                groups += [self._project_answer(layer, rows, batch.take(new)) for rows in joining]
            projected = tuple(map(_joined, zip(*groups, strict=True)))
            running = [network.finish(layer + 1, projected, batch.take(slice(joined)))[0]]
        final = _joined([rows.to(network.device) for rows in running + joining])
        return network.read_out(batch.at_readout(final)), batch, starts

    def _project_answer(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        """The next layer's projections for rows whose stream after `layer` is the clean one but for the answer."""
        changed = self._network.begin(layer + 1, stream, batch)
        pairs = zip(self._projected[layer + 1], changed, strict=True)
        return tuple(batch.put_at_answer(clean[batch.prompt.to(clean.device)], part) for clean, part in pairs)

    def _at_answer(self, by_layer: Sequence[Tensor]) -> Tensor:
        network = self._network
        return torch.stack([at_answer(network, self._batch, *pair).to(network.device) for pair in enumerate(by_layer)])


def _joined(groups: Sequence[Tensor]) -> Tensor:
    return groups[0] if len(groups) == 1 else torch.cat(list(groups))


def _pulled_back(states: Tensor, directions: Tensor, inputs: list[Tensor]) -> list[tuple[Tensor, ...]]:
    """For each result, the gradient of each input. Results share the forward pass."""
    results = directions.shape[1]
    return [
        torch.autograd.grad(states, inputs, direction, retain_graph=result < results - 1)
        for result, direction in enumerate(directions.unbind(1))
    ]
