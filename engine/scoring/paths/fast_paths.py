"""Evaluates F and its gradient anywhere on the paths from a zeroed layer to the clean one.

1. A clean pass keeps each layer's stream, and one backward pass gives every layer's gradient at α = 1.
2. Scaling a[l] by α adds (α − 1)·W_down·a[l] to the stream at the answer, and leaves lower layers alone.
3. So other points share one pass whose batch grows: after layer l, that layer's points join as rows.
4. A row that joins differs from the clean one at the answer alone, so it keeps the other positions' projections.
5. Gradients stay in the narrow stream. One product with W_down maps their weighted sum to neurons.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import MOST_ROWS, Batch
from kattr.engine.models.network import FastNetwork, Projected
from kattr.engine.scoring.paths.head import Head, evaluate
from kattr.engine.scoring.paths.points import Points, Samples
from kattr.engine.scoring.paths.vocabulary import all_logits


class FastPaths:
    """`budget` bounds the token-layers that one pass keeps for its backward pass, and so the memory."""

    def __init__(self, network: FastNetwork, batch: Batch, head: Head, budget: int) -> None:
        self._network = network
        self._head = head
        self._budget = budget
        stream, self._batch = network.start(batch)
        self._projected: list[Projected] = []
        streams = []
        activations = []
        for layer in range(network.layers):
            projected = network.project(layer, stream, self._batch)
            stream, activation = network.finish(layer, projected, self._batch)
            self._projected.append(tuple(part.detach() for part in projected))
            streams.append(stream.requires_grad_())
            activations.append(self._at_answer(layer, activation.detach()))
        states = network.read_out(stream)
        value, scale, gradients = self._differentiate(states, batch, streams)

        self.logits = all_logits(head.unembedding, states.detach())
        self.activations = torch.stack(activations)
        # Both [layers, prompts, pieces, hidden]: the stream at the answer, and what the activations added to it.
        self._streams = torch.stack([self._at_answer(layer, each.detach()) for layer, each in enumerate(streams)])
        self._outputs = torch.stack(
            [a @ network.value_vectors(layer).to(a.dtype).T for layer, a in enumerate(activations)]
        )
        by_answer = [torch.stack([self._at_answer(*pair) for pair in enumerate(each)]) for each in gradients]
        self.clean = Samples(value.expand(network.layers, -1, -1), torch.stack(by_answer, 2) * scale[..., None, None])

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        for span in self._spans(points):
            states, batch, starts = self._resume(points, span)
            value, scale, gradients = self._differentiate(states, batch, starts)
            gradient = torch.stack([torch.cat(each) for each in gradients], 1)
            yield span, Samples(value, gradient * scale[..., None, None])

    @torch.no_grad()
    def values(self, points: Points) -> Tensor:
        passes = (self._resume(points, span) for span in self._spans(points))
        return torch.cat([evaluate(self._head, states, batch.answers).value for states, batch, _ in passes])

    def to_neurons(self, gradient: Tensor) -> Tensor:
        scale = gradient.abs().amax((-2, -1), keepdim=True).clamp_(min=1e-300)
        unit = (gradient / scale).to(self.activations.dtype)
        scores = [
            ((unit[layer] @ self._network.value_vectors(layer).to(unit.dtype)) * activations[:, None]).sum(2)
            for layer, activations in enumerate(self.activations)
        ]
        return torch.stack(scores) * scale[..., 0]

    def _spans(self, points: Points) -> Iterator[slice]:
        cost = np.cumsum((self._network.layers - points.layer) * self._network.path_tokens(self._batch))
        start = 0
        while start < len(cost):
            spent = cost[start - 1] if start else 0
            stop = max(start + 1, int(np.searchsorted(cost, spent + self._budget, side="right")))
            stop = min(stop, start + MOST_ROWS)
            yield slice(start, stop)
            start = stop

    def _resume(self, points: Points, span: slice) -> tuple[Tensor, Batch, list[Tensor]]:
        """The points' final states, their batch, and their shifted streams at the answer, grouped by layer."""
        network = self._network
        layers = points.layer[span]
        prompts = torch.as_tensor(points.prompt[span], device=network.device)
        steps = torch.as_tensor(points.alpha[span] - 1, device=network.device, dtype=self._streams.dtype)
        batch = self._batch.take(prompts)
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
            groups = [network.project(layer + 1, rows, batch.take(slice(old))) for rows in running]
            groups += [self._project_answer(layer, rows, batch.take(new)) for rows in joining]
            projected = groups[0] if len(groups) == 1 else tuple(map(torch.cat, zip(*groups, strict=True)))
            running = [network.finish(layer + 1, projected, batch.take(slice(joined)))[0]]
        return network.read_out(torch.cat(running + joining)), batch, starts

    def _project_answer(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        """The next layer's projections for rows whose stream after `layer` is the clean one but for the answer."""
        changed = self._network.project(layer + 1, stream, batch)
        if self._network.answer_only(layer):
            return changed
        pairs = zip(self._projected[layer + 1], changed, strict=True)
        return tuple(batch.put_at_answer(clean[batch.prompt], part) for clean, part in pairs)

    def _at_answer(self, layer: int, states: Tensor) -> Tensor:
        return states if self._network.answer_only(layer) else self._batch.at_answer(states)

    def _differentiate(
        self, states: Tensor, batch: Batch, inputs: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[tuple[Tensor, ...]]]:
        """F, its scale, and per answer the unscaled gradient of each input. Answers share the forward pass."""
        found = evaluate(self._head, states, batch.answers)
        directions = found.direction.unbind(1)
        gradients = [
            torch.autograd.grad(states, inputs, direction, retain_graph=index < len(directions) - 1)
            for index, direction in enumerate(directions)
        ]
        return found.value, found.scale, gradients
