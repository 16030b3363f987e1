"""Converts an objective's total to the scale on which it is interpolated along a path, and back.

The gradient of log p vanishes as p nears 1. That of the log-odds does not, so it is easier to interpolate.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.points import Samples


@dataclass(frozen=True)
class LogOdds:
    """Turns a log-probability into log-odds. A logit or a margin stays as it is."""

    objective: Objective

    def total(self, total: Tensor) -> Tensor:
        return total - _one_minus_p(total).log() if self._in_odds else total

    def samples(self, samples: Samples) -> Samples:
        if not self._in_odds:
            return samples
        return Samples(self.total(samples.total), samples.rates / _one_minus_p(samples.total)[..., None])

    def restored(self, converted: Samples) -> Samples:
        if not self._in_odds:
            return converted
        return Samples(logsigmoid(converted.total), converted.rates * torch.sigmoid(-converted.total)[..., None])

    def slope(self, converted: Tensor) -> Tensor:
        """The derivative of F by the converted total."""
        if not self._in_odds:
            return self.objective.slope(converted)
        return self.objective.slope(logsigmoid(converted)) * torch.sigmoid(-converted)

    @property
    def _in_odds(self) -> bool:
        return self.objective.term == "log-probability" and not self.objective.contrasts


def _one_minus_p(log_probability: Tensor) -> Tensor:
    return -log_probability.expm1()
