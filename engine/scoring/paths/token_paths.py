"""Paths on which neurons move at many tokens, from zero or from another run's activations b.

    score[l, t, i] = (a − b)[l, t, i] · ∫₀¹ ∂F/∂a[l, t, i] dα

They are the answer's paths on a widened batch, with a − b in place of a, and with no sum over positions.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import torch
from torch import Tensor

from kattr.engine.models.batch import Batch, moved_mask
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.query import Query
from kattr.engine.models.running import changing, record, with_embeddings
from kattr.engine.models.sites import Place
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.clean_pass import CleanPass, clean_pass
from kattr.engine.scoring.paths.fast_paths import FastPaths
from kattr.engine.scoring.paths.head import Head
from kattr.engine.scoring.paths.plain_paths import PlainPaths, held_gains
from kattr.engine.scoring.paths.points import ModelPaths, Samples
from kattr.engine.scoring.paths.window import Window, layer_passes

# This replaces a shift of exactly 0, so that the gradient can be recovered by division.
_NO_SHIFT = 1e-30


class TokenPaths(Protocol):
    """A batch's paths from its baseline to itself. Their rates sum to F's slope, and `scores` maps them to neurons."""

    logits: Tensor

    def by_layer(self) -> ModelPaths:
        """Returns the paths on which one layer's activations move at a time."""

    def along_input(self, alpha: float) -> Samples:
        """Samples every layer when the embeddings have come this share of the way from the baseline's."""

    def scores(self, integral: Tensor) -> Tensor:
        """Turns integrated rates, [layers, prompts, results, n], into [prompts, results, layers, length, width]."""


def token_paths_for(network: Network, queries: Sequence[Query], objective: Objective, budget: int) -> TokenPaths:
    if isinstance(network, FastNetwork):
        return _FastTokenPaths(network, queries, objective, budget)
    return _PlainTokenPaths(network, queries, objective, budget)


class _StreamPaths(FastPaths):
    """Fast paths whose rates are by coordinate of the stream, which takes less memory than by neuron."""

    def shifts(self, layer: int) -> Tensor:
        shifts = self._outputs[layer].double()
        return shifts.where(shifts != 0, _NO_SHIFT)

    def _rates(self, layer: int, gradient: Tensor, prompts: Tensor) -> Tensor:
        return (gradient * self.shifts(layer)[prompts, None]).flatten(2)


class _FastTokenPaths:
    def __init__(self, network: FastNetwork, queries: Sequence[Query], objective: Objective, budget: int) -> None:
        self._network = network
        self._budget = budget
        self._window = window = Window(network, queries)
        self._head = Head.of(network, objective)
        clean = clean_pass(network, window.stream, window.batch)
        self.logits = self._head.logits(clean.states.detach())
        self._gains = clean.gains
        moves = clean.activations
        if queries[0].baseline:
            self._baseline_words = network.baseline_embeddings(queries)
            passes = layer_passes(network, window.stream_of(self._baseline_words), window.batch)
            moves = moves - torch.stack([each.activations.to(network.device) for each in passes])
        self._moves = moves.where(moved_mask(queries, network.device)[:, window.first :, None], 0)
        self._clean: CleanPass | None = replace(clean, activations=self._moves)
        self._paths: _StreamPaths

    def by_layer(self) -> ModelPaths:
        assert self._clean
        return self._open(self._clean)

    def along_input(self, alpha: float) -> Samples:
        self._clean = None  # its graph is not needed, and is as large as each pass's own
        batch = self._window.batch
        stream = self._window.stream_of(self._baseline_words.lerp(self._network.embedding(batch.token_ids), alpha))
        moved = clean_pass(self._network, stream, batch)
        return self._open(replace(moved, activations=self._moves, gains=self._gains)).clean

    def scores(self, integral: Tensor) -> Tensor:
        network = self._network
        _, prompts, results, _ = integral.shape
        length = self._window.batch.token_ids.shape[1]
        scores = integral.new_zeros(prompts, results, network.layers, length, network.width)
        for layer, down in enumerate(network.down_projections):
            gradient = integral[layer].unflatten(-1, (-1, network.hidden)) / self._paths.shifts(layer)[:, None]
            if self._gains is not None:
                gradient = gradient * self._gains[layer, :, None]
            # Gradients of a small probability would lose their digits in the weight's own precision.
            size = gradient.abs().amax((2, 3), keepdim=True).clamp(min=1e-300)
            by_neuron = network.product(down).backward((gradient / size).to(self._moves.dtype))
            scores[:, :, layer, self._window.first :] = size * (by_neuron * self._moves[layer, :, None])
        return scores

    def _open(self, clean: CleanPass) -> _StreamPaths:
        self._paths = _StreamPaths(self._network, clean, self.logits, self._head, self._budget)
        return self._paths


class _PlainTokenPaths:
    """The paths of a model that has no adapter. The batch holds no padding."""

    @torch.no_grad()
    def __init__(self, network: Network, queries: Sequence[Query], objective: Objective, budget: int) -> None:
        self._network = network
        self._objective = objective
        self._budget = budget
        self._batch = Batch.of(queries, network.device).widened()
        self.logits, own = record(network, self._batch, Place.NEURONS)
        self._gains = held_gains(network, self._batch)
        moves = torch.stack(own)
        if queries[0].baseline:
            self._baseline_words = network.baseline_embeddings(queries)
            with changing(network, with_embeddings(self._baseline_words)):
                moves -= torch.stack(record(network, self._batch, Place.NEURONS)[1])
        self._moves = moves.where(moved_mask(queries, network.device)[..., None], 0)

    def by_layer(self) -> ModelPaths:
        return PlainPaths(self._network, self._batch, self._objective, self._budget, self._moves, self._gains)

    def along_input(self, alpha: float) -> Samples:
        words = self._baseline_words.lerp(self._network.embedding(self._batch.token_ids), alpha)
        with changing(self._network, with_embeddings(words)):
            return self.by_layer().clean

    def scores(self, integral: Tensor) -> Tensor:
        return integral.unflatten(-1, (-1, self._network.width)).permute(1, 2, 0, 3, 4)
