"""Evaluates F and its gradient anywhere on the paths from a zeroed layer to the clean one.

1. A clean pass keeps each layer's stream, and one backward pass gives every layer's gradient at α = 1.
2. Scaling a[l] by α adds (α − 1)·W_down·a[l] to the stream at the answer, and leaves lower layers alone.
3. So other points share one pass whose batch grows: after layer l, that layer's points join as rows.
4. Gradients stay in the narrow stream. One product with W_down maps their weighted sum to neurons.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattr.engine.attribution.batch import Batch
from kattr.engine.attribution.objective import Objective, evaluate
from kattr.engine.models.network import Network


@dataclass(frozen=True)
class Points:
    """Places to evaluate, sorted by layer."""

    layer: np.ndarray
    prompt: np.ndarray
    alpha: np.ndarray


@dataclass(frozen=True)
class Samples:
    value: Tensor  # [..., answers], F
    gradient: Tensor  # [..., answers, pieces, hidden], ∂F/∂stream at the answer


class Paths:
    """`budget` bounds the token-layers that one pass keeps for its backward pass, and so the memory."""

    def __init__(self, network: Network, batch: Batch, objective: Objective, budget: int) -> None:
        self.network, self.batch = network, batch
        self._objective, self._budget = objective, budget

        stream, streams, activations = network.embed(batch), [], []
        for layer in range(network.layers):
            stream, activation = network.advance(layer, stream, batch)
            streams.append(stream.requires_grad_())
            activations.append(self._at_answer(layer, activation.detach()))
        states = network.read_out(stream)
        value, scale, gradients = self._differentiate(states, batch, streams)

        self.states = states.detach()  # [prompts, pieces, hidden]
        self._streams = [stream.detach() for stream in streams]
        self._activations = activations  # per layer [prompts, pieces, width]
        # [layers, prompts, pieces, hidden], what each layer's activations add to the stream
        self.outputs = torch.stack(
            [a @ down.weight.T for a, down in zip(activations, network.down_projections, strict=True)]
        )
        by_answer = [torch.stack([self._at_answer(*pair) for pair in enumerate(each)]) for each in gradients]
        self.clean = Samples(  # [layers, prompts, ...]
            value.expand(network.layers, -1, -1), torch.stack(by_answer, 2) * scale[..., None, None]
        )

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        """F and its gradient at the points, a memory-bounded span at a time."""
        for span in self._spans(points):
            states, batch, shifts = self._resume(points, span)
            value, scale, gradients = self._differentiate(states, batch, shifts)
            gradient = torch.stack([torch.cat(each) for each in gradients], 1)
            yield span, Samples(value, gradient * scale[..., None, None])

    @torch.no_grad()
    def values(self, points: Points) -> Tensor:
        """F alone, at half the cost: [points, answers]."""
        passes = (self._resume(points, span) for span in self._spans(points))
        unembedding = self.network.unembedding
        return torch.cat([evaluate(self._objective, unembedding, s, b.answers).value for s, b, _ in passes])

    def to_neurons(self, gradient: Tensor) -> Tensor:
        """[layers, prompts, answers, pieces, hidden] -> scores [layers, prompts, answers, width]"""
        scale = gradient.abs().amax((-2, -1), keepdim=True).clamp_(min=1e-300)
        unit = (gradient / scale).to(self.states.dtype)
        layers = zip(unit, self.network.down_projections, self._activations, strict=True)
        return torch.stack([((g @ down.weight) * a[:, None]).sum(2) for g, down, a in layers]) * scale[..., 0]

    def _spans(self, points: Points) -> Iterator[slice]:
        cost = np.cumsum((self.network.layers - points.layer) * self.batch.token_ids.shape[1])
        start = 0
        while start < len(cost):
            spent = cost[start - 1] if start else 0
            stop = max(start + 1, int(np.searchsorted(cost, spent + self._budget, side="right")))
            yield slice(start, stop)
            start = stop

    def _resume(self, points: Points, span: slice) -> tuple[Tensor, Batch, list[Tensor]]:
        network, layers = self.network, points.layer[span]
        prompts = torch.as_tensor(points.prompt[span], device=network.device)
        steps = torch.as_tensor(points.alpha[span] - 1, device=network.device, dtype=self.states.dtype)
        rows: list[Tensor] = []  # empty until the first points join
        shifts, joined = [], 0
        for layer in range(layers[0], network.layers):
            if joined:
                rows = [network.advance(layer, rows[0], self.batch.take(prompts[:joined]))[0]]
            new = slice(joined, joined + int((layers == layer).sum()))
            if new.stop > joined:
                shift = (steps[new, None, None] * self.outputs[layer, prompts[new]]).requires_grad_()
                shifts.append(shift)
                rows = [torch.cat([*rows, self._shifted(layer, prompts[new], shift)])]
                joined = new.stop
        return network.read_out(rows[0]), self.batch.take(prompts), shifts

    def _shifted(self, layer: int, prompts: Tensor, shift: Tensor) -> Tensor:
        stream = self._streams[layer][prompts]
        if layer == self.network.layers - 1:
            return stream + shift
        return self.batch.take(prompts).add_at_answer(stream, shift)

    def _at_answer(self, layer: int, states: Tensor) -> Tensor:
        return states if layer == self.network.layers - 1 else self.batch.at_answer(states)

    def _differentiate(
        self, states: Tensor, batch: Batch, inputs: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[tuple[Tensor, ...]]]:
        """F, its scale, and per answer the unscaled gradient of each input. Answers share the forward pass."""
        found = evaluate(self._objective, self.network.unembedding, states, batch.answers)
        directions = found.direction.unbind(1)
        gradients = [
            torch.autograd.grad(states, inputs, direction, retain_graph=index < len(directions) - 1)
            for index, direction in enumerate(directions)
        ]
        return found.value, found.scale, gradients
