"""Weighted sums of gradients along the paths, which reuse the points already known."""

import numpy as np
import torch
from torch import Tensor

from kattr.engine.scoring.paths.points import Paths, Points, Samples
from kattr.engine.scoring.rules.quadrature import Quadrature


class Integrator:
    """Tensors here are indexed [layers, prompts, answers, ...]."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._grid = tuple(paths.clean.value.shape[:2])
        self._known: dict[float, Samples] = {1.0: paths.clean}

    def remember(self, alphas: list[float]) -> None:
        """Samples every path at these α, for all later rules to share."""
        points = _points(np.ones(self._grid, bool), np.array(alphas))
        parts = [samples for _, samples in self._paths.sample(points)]
        shape = (*self._grid, len(alphas))
        values = torch.cat([part.value for part in parts]).unflatten(0, shape)
        gradients = torch.cat([part.gradient for part in parts]).unflatten(0, shape)
        for index, alpha in enumerate(alphas):
            self._known[alpha] = Samples(values[:, :, index], gradients[:, :, index])

    def scores(self, rule: Quadrature, wanted: np.ndarray | None = None) -> Tensor:
        """The rule's scores, which hold only for the `wanted` [layers, prompts]."""
        known = np.isin(rule.nodes, list(self._known))
        total = torch.zeros_like(self._paths.clean.gradient)
        for alpha, weight in zip(rule.nodes[known], rule.weights[known], strict=True):
            total += weight * self._known[alpha].gradient

        wanted = np.ones(self._grid, bool) if wanted is None else wanted
        points = _points(wanted, rule.nodes[~known])
        path = torch.as_tensor(np.ravel_multi_index((points.layer, points.prompt), self._grid), device=total.device)
        weights = torch.as_tensor(np.tile(rule.weights[~known], wanted.sum()), device=total.device)
        for span, samples in self._paths.sample(points):
            total.flatten(0, 1).index_add_(0, path[span], samples.gradient * weights[span, None, None, None])
        return self._paths.to_neurons(total)

    def change(self) -> Tensor:
        """F(1) − F(layer zeroed)."""
        if 0.0 in self._known:
            return self._paths.clean.value - self._known[0.0].value
        zeroed = self._paths.values(_points(np.ones(self._grid, bool), np.zeros(1)))
        return self._paths.clean.value - zeroed.unflatten(0, self._grid)


def _points(wanted: np.ndarray, alphas: np.ndarray) -> Points:
    layers, prompts = np.nonzero(wanted)
    return Points(layers.repeat(len(alphas)), prompts.repeat(len(alphas)), np.tile(alphas, len(layers)))
