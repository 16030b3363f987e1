"""The paths of a model that has no adapter: each point is a whole pass of the model, with changes.

Under a held norm, the pass leaves the activations alone. Their shift is added after the norm, times its clean gain.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import MOST_ROWS, Batch
from kattr.engine.models.network import Network
from kattr.engine.models.running import changing, in_layers, record, run, run_layers
from kattr.engine.models.sites import Place
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import totals_of
from kattr.engine.scoring.paths.points import Points, Samples


class PlainPaths:
    """Paths for an unpadded batch. The activations move from zero, and rates are summed over the answer's positions.

    Given `moves`, [layers, prompts, length, width], they move that far instead, and each position has its own rates.
    `gains` are what `held_gains` gives, if the norms are to be held as in another pass than this batch's own.
    """

    @torch.enable_grad()
    def __init__(
        self,
        network: Network,
        batch: Batch,
        objective: Objective,
        budget: int,
        moves: Tensor | None = None,
        gains: Tensor | None = None,
    ) -> None:
        self._by_token = moves is not None
        self._network = network
        self._batch = batch
        self._objective = objective
        self._rows = min(MOST_ROWS, max(1, budget // (network.layers * batch.token_ids.shape[1])))
        self._gains = held_gains(network, batch) if gains is None else gains
        self._place = Place.NEURONS if self._gains is None else Place.FEED_FORWARD
        shifts: list[Tensor] = []

        def shift_by_zero(layer: int, found: Tensor) -> Tensor:
            shape = (*batch.positions.shape, network.width)
            shifts.append(torch.zeros(shape, dtype=found.dtype, device=network.device, requires_grad=True))
            return self._shifted(layer, found, batch, shifts[-1])

        with changing(network, in_layers(self._place, range(network.layers), shift_by_zero), batch.token_ids.shape):
            logits, activations = record(network, batch, Place.NEURONS, lambda found: batch.at_answer(found.detach()))
        total, gradients = self._differentiate(logits, batch, shifts)
        self.logits = logits.detach()
        self._moves = torch.stack(activations) if moves is None else moves  # [layers, prompts, pieces, width]
        rates = [self._rates(torch.stack(each), self._moves) for each in gradients]
        self.clean = Samples(total.expand(network.layers, -1, -1), torch.stack(rates, 2))

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        for span in self._spans(points):
            yield span, self._sample(points[span])

    @torch.no_grad()
    def totals(self, points: Points) -> Tensor:
        passes = (self._run(points[span]) for span in self._spans(points))
        return torch.cat([totals_of(logits, batch.answers, self._objective) for logits, batch, _, _ in passes])

    def _spans(self, points: Points) -> Iterator[slice]:
        return (slice(start, start + self._rows) for start in range(0, len(points), self._rows))

    @torch.enable_grad()
    def _sample(self, points: Points) -> Samples:
        logits, batch, moves, shift = self._run(points)
        total, gradients = self._differentiate(logits, batch, [shift])
        return Samples(total, torch.stack([self._rates(each, moves) for [each] in gradients], 1))

    def _run(self, points: Points) -> tuple[Tensor, Batch, Tensor, Tensor]:
        """Returns the points' logits, their batch, their layers' whole moves, and what was added to the activations."""
        layers, prompts, alphas = (
            torch.as_tensor(values, device=self._network.device)
            for values in (points.layer, points.prompt, points.alpha)
        )
        moves = self._moves[layers, prompts]
        shift = ((alphas - 1).to(moves.dtype)[:, None, None] * moves).requires_grad_()
        batch = self._batch.copies_of(points.prompt)

        def shifted(layer: int, found: Tensor) -> Tensor:
            return self._shifted(layer, found, batch, shift.where((layers == layer)[:, None, None], 0))

        changes = in_layers(self._place, np.unique(points.layer).tolist(), shifted)
        return run(self._network, batch, changes), batch, moves, shift

    def _shifted(self, layer: int, found: Tensor, batch: Batch, shift: Tensor) -> Tensor:
        """Returns what the layer's tensor becomes when its activations at the answer move by `shift`."""
        shift = shift.to(found.device)
        if self._gains is not None:
            down = self._network.down_projections[layer]
            bias = self._network.linear(down, torch.zeros_like(shift[:1, :1]))  # An adapter may have added one.
            shift = (self._network.linear(down, shift) - bias) * self._gains[layer, batch.prompt].to(found.device)
        return batch.put_at_answer(found.clone(), batch.at_answer(found) + shift)

    def _differentiate(
        self, logits: Tensor, batch: Batch, inputs: list[Tensor]
    ) -> tuple[Tensor, list[tuple[Tensor, ...]]]:
        """Returns the totals, and for each result the gradient of each input."""
        totals = totals_of(logits, batch.answers, self._objective)
        return totals.detach(), [torch.autograd.grad(total, inputs, retain_graph=True) for total in totals.sum(0)]

    def _rates(self, gradient: Tensor, moves: Tensor) -> Tensor:
        rates = gradient.double() * moves
        return rates.flatten(-2) if self._by_token else rates.sum(-2)


@torch.no_grad()
def held_gains(network: Network, batch: Batch) -> Tensor | None:
    """Returns the gains of the feed-forward outputs' norms, [layers, prompts, pieces, hidden], if there are any."""
    if not network.output_norms:
        return None
    gains = []

    def keep(layer: int, projected: Tensor) -> None:
        gains.append(network.held_gain(layer, batch.at_answer(projected)).to(network.device))

    run_layers(network, batch, in_layers(Place.DOWN_PROJECTION, range(network.layers), keep))
    return torch.stack(gains)
