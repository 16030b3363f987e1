"""The form of an objective's total that is interpolated along a path.

The gradient of log p vanishes as p nears 1. That of the log-odds does not, so it is the steadier one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.points import Samples


@dataclass(frozen=True)
class Steadying:
    objective: Objective

    def total(self, total: Tensor) -> Tensor:
        return total - _rest(total).log() if self._in_odds else total

    def samples(self, samples: Samples) -> Samples:
        if not self._in_odds:
            return samples
        return Samples(self.total(samples.total), samples.rates / _rest(samples.total)[..., None])

    def undone(self, steady: Samples) -> Samples:
        if not self._in_odds:
            return steady
        return Samples(logsigmoid(steady.total), steady.rates * torch.sigmoid(-steady.total)[..., None])

    def slope(self, steady: Tensor) -> Tensor:
        """The derivative of F by the steady total."""
        if not self._in_odds:
            return self.objective.slope(steady)
        return self.objective.slope(logsigmoid(steady)) * torch.sigmoid(-steady)

    @property
    def _in_odds(self) -> bool:
        return self.objective.term == "log-probability" and not self.objective.contrasts


def _rest(log_probability: Tensor) -> Tensor:
    return -log_probability.expm1()
