"""The answer's probability, as in Dai et al."""

from typing import TYPE_CHECKING

from kattr.engine.scoring.objectives.objective import Objective

if TYPE_CHECKING:
    from torch import Tensor


class Probability(Objective):
    term = "log-probability"

    def value(self, total: "Tensor") -> "Tensor":
        return total.exp()

    def slope(self, total: "Tensor") -> "Tensor":
        return total.exp()

    def spread(self, value: "Tensor") -> "Tensor":
        return value * (1 - value)
