"""Paths from cheap rows, corrected by the gap between those and exact rows at an anchor and at α = 1.

The gap is small and smooth. Its gradient is taken to be linear in α, and its value to be the cubic that has the known
values and slopes. With no anchor, its gradient stays what it is at α = 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.building import ExactAndCheapPaths
from kattr.engine.scoring.paths.log_odds import LogOdds
from kattr.engine.scoring.paths.points import Points, Samples, concatenated

# This lowest share of the layers moves the final state so little that their anchors need only a shortlist, and a
# rough gradient.
_SHORTLISTED_ANCHORS = 2 / 3


class _Anchor(NamedTuple):
    alpha: Tensor
    gap: Samples


class AnchoredPaths:
    """Samples are cheap rows plus the gap. Layers below `lowest` get no cheap rows, so theirs are the gap alone."""

    def __init__(
        self, paths: ExactAndCheapPaths, lowest: int, objective: Objective, anchors: np.ndarray | None
    ) -> None:
        """`anchors` has the α of each path's full row: [layers, prompts, results]."""
        self.clean = paths.exact.clean
        self._cheap = paths.frozen
        self._lowest = lowest
        self._log_odds = LogOdds(objective)
        cheap_clean = self._log_odds.samples(paths.frozen.clean)
        self._at_one = _difference(self._log_odds.samples(self.clean), cheap_clean, slice(lowest, None))
        self._anchor = None
        # The drift is how far the gap's gradient moves from α = 1 to the anchor, in the units of scores.
        self.drift = torch.zeros_like(self.clean.total)
        if anchors is None:
            return
        layer, prompt, result = np.ix_(*map(range, anchors.shape))
        points, row = Points.distinct(layer, prompt, anchors)
        full = self._log_odds.samples(_full_samples(paths, points))
        gap = _difference(full, self._cheap_samples(points), slice(None)).picked(row, result)
        self._anchor = _Anchor(torch.as_tensor(anchors, device=self.drift.device), gap)
        scale = self._log_odds.slope(full.picked(row, result).total)
        self.drift = vector_norm(gap.rates - self._at_one.rates, dim=-1) * scale

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        cheap = self._cheap_samples(points)
        gap = self._gap(points)
        yield slice(len(points)), self._log_odds.restored(Samples(cheap.total + gap.total, cheap.rates + gap.rates))

    def _cheap_samples(self, points: Points) -> Samples:
        total = self.clean.total.new_zeros(len(points), *self.clean.total.shape[2:])
        rates = self.clean.rates.new_zeros(len(points), *self.clean.rates.shape[2:])
        first = int(np.searchsorted(points.layer, self._lowest))
        for span, samples in self._cheap.sample(points[first:]):
            converted = self._log_odds.samples(samples)
            total[first:][span] = converted.total
            rates[first:][span] = converted.rates
        return Samples(total, rates)

    def _gap(self, points: Points) -> Samples:
        layer, prompt, back = (
            torch.as_tensor(each, device=self.clean.total.device)
            for each in (points.layer, points.prompt, points.alpha[:, None] - 1)
        )
        value = self._at_one.total[layer, prompt]
        rates = self._at_one.rates[layer, prompt]
        slope = rates.sum(-1)
        if self._anchor is None:
            return Samples(value + back * slope, rates)
        span = self._anchor.alpha[layer, prompt] - 1
        way = back / span  # 0 at α = 1, and 1 at the anchor
        far_value = self._anchor.gap.total[layer, prompt]
        far_rates = self._anchor.gap.rates[layer, prompt]
        rise = (far_value - value) * way**2 * (3 - 2 * way)
        bends = span * way * (1 - way) * (slope * (1 - way) - far_rates.sum(-1) * way)
        return Samples(value + rise + bends, rates.lerp(far_rates, way[..., None]))


def _full_samples(paths: ExactAndCheapPaths, points: Points) -> Samples:
    upper = int(np.searchsorted(points.layer, int(_SHORTLISTED_ANCHORS * len(paths.exact.clean.total))))
    with paths.network.rough_gradients():
        lower = [*paths.shortlisted.sample(points[:upper])]
    return concatenated([*lower, *paths.exact.sample(points[upper:])])


def _difference(exact: Samples, cheap: Samples, where: slice) -> Samples:
    gap = Samples(exact.total.clone(), exact.rates.clone())
    gap.total[where] -= cheap.total[where]
    gap.rates[where] -= cheap.rates[where]
    return gap
