"""The paths of a contrast whose forms need several inputs, as answers of several tokens do.

Each input has paths of its own, for log P(any of its forms). At every point, those of a prompt are joined into the
contrast's total, and their rates by the chain rule.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch, occurrences
from kattr.engine.models.forms import Forms
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.building import exact_paths
from kattr.engine.scoring.paths.points import ModelPaths, Points, Samples, sample_all


class _LogOfAny(Objective):
    term = "log-probability"

    def totals(self, by_answer: Tensor) -> Tensor:
        return by_answer.logsumexp(1, keepdim=True)

    def is_linear(self, answers: int) -> bool:
        return answers == 1


@dataclass(frozen=True)
class _Inputs:
    """Inputs of one shape, which share a batch."""

    paths: ModelPaths
    prompt: np.ndarray  # that each belongs to
    is_right: np.ndarray

    def spread(self, points: Points) -> tuple[Points, np.ndarray]:
        """Repeats each point for the inputs of its prompt. Also returns the index of the point that each repeats."""
        point, own = np.nonzero(points.prompt[:, None] == self.prompt)
        return Points(points.layer[point], own, points.alpha[point]), point


# Some inputs, with what their `spread` gives for some points.
_Part = tuple[_Inputs, Points, np.ndarray]


class FormPaths:
    """Its `logits` are only of one position of one input for each prompt."""

    def __init__(self, network: Network, asked: Sequence[Forms], objective: Objective, budget: int) -> None:
        self._objective = objective
        self._device = network.device
        by_shape: dict[tuple[int, ...], list[tuple[Query, int, bool]]] = defaultdict(list)
        for prompt, forms in enumerate(asked):
            for query, is_right in forms.rows:
                unpadded = () if isinstance(network, FastNetwork) else (len(query.token_ids),)
                by_shape[*query.shape, *unpadded].append((query, prompt, is_right))
        self._groups = []
        for rows in by_shape.values():
            queries, prompts, sides = zip(*rows, strict=True)
            paths = exact_paths(network, Batch.of(queries, network.device), _LogOfAny(), budget)
            self._groups.append(_Inputs(paths, np.array(prompts), np.array(sides)))
        self._most_inputs = max(len(forms.rows) for forms in asked)
        self._points_at_once = max(1, budget // self._most_inputs)

        every = Points.on_every_path(network.layers, len(asked), np.ones(1))
        clean = self._joined(every, lambda paths, own: paths.clean.picked(own.layer, own.prompt))
        self.clean = Samples(*(each.unflatten(0, (network.layers, -1)) for each in (clean.total, clean.rates)))
        firsts = {
            prompt: own for each in self._groups for prompt, own in zip(each.prompt, each.paths.logits, strict=True)
        }
        self.logits = torch.stack([firsts[prompt][:1] for prompt in range(len(asked))])

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        for start in range(0, len(points), self._points_at_once):
            span = slice(start, start + self._points_at_once)
            yield span, self._joined(points[span], sample_all)

    def totals(self, points: Points) -> Tensor:
        parts = list(self._spread(points))
        totals = torch.cat([each.paths.totals(own) for each, own, _ in parts])
        return self._contrast(totals, parts, len(points))

    def _spread(self, points: Points) -> Iterator[_Part]:
        for each in self._groups:
            own, point = each.spread(points)
            if len(own):
                yield each, own, point

    def _joined(self, points: Points, sample: Callable[[ModelPaths, Points], Samples]) -> Samples:
        parts = list(self._spread(points))
        found = [sample(each.paths, own) for each, own, _ in parts]
        with torch.enable_grad():
            totals = torch.cat([each.total for each in found]).requires_grad_()
            total = self._contrast(totals, parts, len(points))
            [weights] = torch.autograd.grad(total.sum(), totals)
        rates = torch.cat([each.rates for each in found]) * weights[..., None]
        owners = torch.as_tensor(np.concatenate([point for _, _, point in parts]), device=self._device)
        return Samples(total.detach(), rates.new_zeros(len(points), *rates.shape[1:]).index_add_(0, owners, rates))

    def _contrast(self, totals: Tensor, parts: Sequence[_Part], points: int) -> Tensor:
        """Turns the inputs' totals, [repeated points, 1], into the objective's: [points, 1]."""
        point = np.concatenate([point for _, _, point in parts])
        is_wrong = np.concatenate([~each.is_right[own.prompt] for each, own, _ in parts])
        seat = is_wrong * self._most_inputs + occurrences(point)
        seats = tuple(torch.as_tensor(np.stack([point, seat]), device=self._device))
        by_answer = totals.new_full((points, 2 * self._most_inputs), -torch.inf)
        return self._objective.totals(by_answer.index_put(seats, totals[:, 0]))
