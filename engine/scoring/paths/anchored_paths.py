"""Paths from cheap rows, corrected by the gap between those and exact rows at an anchor and at α = 1.

The gap is small and smooth. Its gradient is taken to be linear in α, and its value to be the cubic that has the known
values and slopes. With no anchor, its gradient stays what it is at α = 1.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import logsigmoid

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.opening import Fidelities
from kattr.engine.scoring.paths.points import Points, Samples, concatenated

# With this point and α = 1, the integral of a line is also that of every parabola through the two.
ANCHOR = 1 / 3
# The share of the layers, from the lowest, that move the final state so little that a shortlist does for their anchors.
_SHORTLISTED_ANCHORS = 2 / 3


class AnchoredPaths:
    """Layers below `lowest` get no cheap rows, so there the gap is all that there is."""

    def __init__(self, paths: Fidelities, lowest: int, objective: Objective, has_anchor: bool) -> None:
        exact = paths.exact
        self.clean = exact.clean
        self._cheap = paths.frozen
        self._lowest = lowest
        # The gradient of log p vanishes as p nears 1. That of the log-odds does not, so it is the steadier one.
        self._in_odds = objective.term == "log-probability" and not objective.contrasts

        cheap_clean = self._steadied(paths.frozen.clean)
        self._at_one = _less(self._steadied(exact.clean), cheap_clean, slice(lowest, None))
        self._at_anchor = None
        self.drift = torch.zeros_like(exact.clean.total)
        if has_anchor:
            layers, prompts = exact.clean.total.shape[:2]
            points = Points.on_every_path(layers, prompts, np.array([ANCHOR]))
            upper = int(_SHORTLISTED_ANCHORS * layers) * prompts
            full = concatenated([*paths.shortlisted.sample(points[:upper]), *exact.sample(points[upper:])])
            gap = _less(self._steadied(full), self._cheap_samples(points), slice(None))
            self._at_anchor = Samples(*(each.unflatten(0, (layers, prompts)) for each in (gap.total, gap.rates)))
            scale = objective.slope(full.total) * self._rest(full.total)
            # [layers, prompts, results]: how far the gap's gradient moves between the two, in the units of scores.
            self.drift = vector_norm(self._at_anchor.rates - self._at_one.rates, dim=-1) * scale.view_as(self.drift)

    def sample(self, points: Points) -> Iterator[tuple[slice, Samples]]:
        cheap = self._cheap_samples(points)
        gap = self._gap(points)
        total = cheap.total + gap.total
        rates = cheap.rates + gap.rates
        if self._in_odds:
            total, rates = logsigmoid(total), rates * torch.sigmoid(-total)[..., None]
        yield slice(len(points)), Samples(total, rates)

    def _cheap_samples(self, points: Points) -> Samples:
        total = self.clean.total.new_zeros(len(points), *self.clean.total.shape[2:])
        rates = self.clean.rates.new_zeros(len(points), *self.clean.rates.shape[2:])
        first = int(np.searchsorted(points.layer, self._lowest))
        for span, samples in self._cheap.sample(points[first:]):
            steady = self._steadied(samples)
            total[first:][span] = steady.total
            rates[first:][span] = steady.rates
        return Samples(total, rates)

    def _gap(self, points: Points) -> Samples:
        layer, prompt, back = (
            torch.as_tensor(each, device=self.clean.total.device)
            for each in (points.layer, points.prompt, points.alpha[:, None] - 1)
        )
        value = self._at_one.total[layer, prompt]
        rates = self._at_one.rates[layer, prompt]
        slope = rates.sum(-1)
        if self._at_anchor is None:
            return Samples(value + back * slope, rates)
        span = ANCHOR - 1
        way = back / span  # 0 at α = 1, and 1 at the anchor
        far_value = self._at_anchor.total[layer, prompt]
        far_rates = self._at_anchor.rates[layer, prompt]
        rise = (far_value - value) * way**2 * (3 - 2 * way)
        bends = span * way * (1 - way) * (slope * (1 - way) - far_rates.sum(-1) * way)
        return Samples(value + rise + bends, rates.lerp(far_rates, way[..., None]))

    def _steadied(self, samples: Samples) -> Samples:
        if not self._in_odds:
            return samples
        rest = self._rest(samples.total)
        return Samples(samples.total - rest.log(), samples.rates / rest[..., None])

    def _rest(self, total: Tensor) -> Tensor:
        """The derivative of the total by its steadier form: 1 − p, or else 1."""
        return -total.expm1() if self._in_odds else torch.ones_like(total)


def _less(exact: Samples, cheap: Samples, where: slice) -> Samples:
    gap = Samples(exact.total.clone(), exact.rates.clone())
    gap.total[where] -= cheap.total[where]
    gap.rates[where] -= cheap.rates[where]
    return gap
