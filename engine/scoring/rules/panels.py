"""Stretches of the paths, each integrated by Simpson's rule, which can be halved where a path bends."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.points import Paths, Points, Samples, sample_all
from kattr.engine.scoring.rules.integral import integrand


@dataclass(frozen=True)
class Curves:
    """F along the paths: a curve for each result, numbered as an array [layers, prompts, results] is flattened."""

    paths: Paths
    objective: Objective

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.paths.clean.total.shape)

    def at_end(self, curves: np.ndarray) -> tuple[Tensor, Tensor]:
        """Returns F and a · ∂F/∂a at α = 1."""
        return self._in_f(self.paths.clean.picked(*np.unravel_index(curves, self.shape)))

    def at(self, curves: np.ndarray, alphas: np.ndarray) -> tuple[Tensor, Tensor]:
        """Returns F and a · ∂F/∂a at `alphas`, [curves, n]. The results of one prompt share a point that both need."""
        layer, prompt, result = np.unravel_index(curves[:, None], self.shape)
        points, row = Points.distinct(layer, prompt, alphas)
        return self._in_f(sample_all(self.paths, points).picked(row, result))

    def _in_f(self, samples: Samples) -> tuple[Tensor, Tensor]:
        return self.objective.value(samples.total), integrand(samples, self.objective)


@dataclass(frozen=True)
class Panels:
    curve: np.ndarray  # [panels]
    start: np.ndarray
    length: np.ndarray
    values: Tensor  # [panels, 3], F at its start, middle and end
    integrands: Tensor  # [panels, 3, width], a · ∂F/∂a there

    @classmethod
    def whole(cls, curves: Curves, wanted: np.ndarray) -> "Panels":
        """Makes one panel from 0 to 1 for each of the `wanted` curves."""
        inner = curves.at(wanted, np.tile([0.0, 0.5], (len(wanted), 1)))
        values, integrands = (torch.cat([a, b[:, None]], 1) for a, b in zip(inner, curves.at_end(wanted), strict=True))
        return cls(wanted, np.zeros(len(wanted)), np.ones(len(wanted)), values, integrands)

    def halved(self, curves: Curves, chosen: np.ndarray) -> "Panels":
        """Replaces each chosen panel by its two halves. They keep its three samples, and so cost two more."""
        curve, start, length = self.curve[chosen], self.start[chosen], self.length[chosen]
        quarters = curves.at(curve, start[:, None] + length[:, None] * [0.25, 0.75])
        kept, parents = (torch.as_tensor(np.flatnonzero(each), device=self.values.device) for each in (~chosen, chosen))

        def with_halves(samples: Tensor, middles: Tensor) -> Tensor:
            ends = samples[parents]
            halves = [torch.stack([ends[:, half], middles[:, half], ends[:, half + 1]], 1) for half in (0, 1)]
            return torch.cat([samples[kept], *halves])

        return Panels(
            np.concatenate([self.curve[~chosen], curve, curve]),
            np.concatenate([self.start[~chosen], start, start + length / 2]),
            np.concatenate([self.length[~chosen], length / 2, length / 2]),
            with_halves(self.values, quarters[0]),
            with_halves(self.integrands, quarters[1]),
        )

    def weighted(self, *weights: float) -> Tensor:
        """Integrates each panel with these weights for its start, middle and end: [panels, width]."""
        scaled = torch.as_tensor(self.length[:, None, None] * weights, device=self.values.device)
        return (scaled @ self.integrands)[:, 0]
