"""The paths of a model that has no adapter: each point is a whole pass of the unmodified model."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kattr.engine.models.batch import MOST_ROWS, Batch
from kattr.engine.models.hooks import hooked_logits
from kattr.engine.models.network import Network
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import totals_of
from kattr.engine.scoring.paths.points import Points, Samples


class PlainPaths:
    """The batch holds no padding."""

    @torch.enable_grad()
    def __init__(self, network: Network, batch: Batch, objective: Objective, budget: int) -> None:
        self._network = network
        self._batch = batch
        self._objective = objective
        self._rows = min(MOST_ROWS, max(1, budget // (network.layers * batch.token_ids.shape[1])))
        activations: list[Tensor] = []

        def keep(_layer: int, found: Tensor) -> Tensor:
            activations.append(found.requires_grad_())
            return found

        logits = hooked_logits(network, batch, keep)
        total, gradients = self._differentiate(logits, batch, activations)
        self.logits = logits.detach()
        self._activations = self._moves(torch.stack(activations).detach())  # [layers, prompts, pieces, width]
        rates = [self._rates(torch.stack(each), self._activations) for each in gradients]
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
        logits, batch, clean, shift = self._run(points)
        total, gradients = self._differentiate(logits, batch, [shift])
        return Samples(total, torch.stack([self._rates(each, clean) for [each] in gradients], 1))

    def _run(self, points: Points) -> tuple[Tensor, Batch, Tensor, Tensor]:
        """The points' logits and batch, their layers' clean activations, and what was added to those."""
        layers, prompts, alphas = (
            torch.as_tensor(values, device=self._network.device)
            for values in (points.layer, points.prompt, points.alpha)
        )
        clean = self._activations[layers, prompts]
        shift = ((alphas - 1).to(clean.dtype)[:, None, None] * clean).requires_grad_()

        def shifted(layer: int, found: Tensor) -> Tensor:
            return found + shift * (layers == layer)[:, None, None] if layer in points.layer else found

        batch = self._batch.take(prompts)
        return hooked_logits(self._network, batch, shifted), batch, clean, shift

    def _differentiate(
        self, logits: Tensor, batch: Batch, inputs: list[Tensor]
    ) -> tuple[Tensor, list[tuple[Tensor, ...]]]:
        """The totals, and for each result the gradient of each input."""
        totals = totals_of(logits, batch.answers, self._objective)
        return totals.detach(), [torch.autograd.grad(total, inputs, retain_graph=True) for total in totals.sum(0)]

    def _moves(self, activations: Tensor) -> Tensor:
        """How far the activations go from α = 0 to 1."""
        return activations

    def _rates(self, gradient: Tensor, activations: Tensor) -> Tensor:
        return (gradient.double() * activations).sum(-2)
