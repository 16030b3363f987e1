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
    """Gradients here are taken at the neurons themselves. The batch holds no padding."""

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
        value, scale, gradients = self._differentiate(logits, batch, activations)
        self.logits = logits.detach()
        self.activations = torch.stack(activations).detach()  # [layers, prompts, pieces, width]
        gradient = torch.stack([torch.stack(each) for each in gradients], 2) * scale[..., None, None]
        self.clean = Samples(value.expand(network.layers, -1, -1), gradient)

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        for span in self._spans(points):
            logits, batch, shift = self._run(points, span)
            value, scale, gradients = self._differentiate(logits, batch, [shift])
            yield span, Samples(value, torch.stack([each for [each] in gradients], 1) * scale[..., None, None])

    @torch.no_grad()
    def values(self, points: Points) -> Tensor:
        passes = (self._run(points, span) for span in self._spans(points))
        totals = [totals_of(logits, batch.answers, self._objective) for logits, batch, _ in passes]
        return self._objective.value(torch.cat(totals))

    def to_neurons(self, gradient: Tensor) -> Tensor:
        return (gradient * self.activations[:, :, None]).sum(3)

    def _spans(self, points: Points) -> Iterator[slice]:
        return (slice(start, start + self._rows) for start in range(0, len(points.layer), self._rows))

    def _run(self, points: Points, span: slice) -> tuple[Tensor, Batch, Tensor]:
        layers, prompts, alphas = (
            torch.as_tensor(values[span], device=self._network.device)
            for values in (points.layer, points.prompt, points.alpha)
        )
        clean = self.activations[layers, prompts]
        shift = ((alphas - 1).to(clean.dtype)[:, None, None] * clean).requires_grad_()

        def shifted(layer: int, found: Tensor) -> Tensor:
            return found + shift * (layers == layer)[:, None, None] if layer in points.layer[span] else found

        batch = self._batch.take(prompts)
        return hooked_logits(self._network, batch, shifted), batch, shift

    def _differentiate(
        self, logits: Tensor, batch: Batch, inputs: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[tuple[Tensor, ...]]]:
        """F, its slope, and the gradients of its total. Kept apart, a tiny probability cannot underflow."""
        totals = totals_of(logits, batch.answers, self._objective)
        gradients = [torch.autograd.grad(total, inputs, retain_graph=True) for total in totals.sum(0)]
        return self._objective.value(totals.detach()), self._objective.slope(totals.detach()), gradients
