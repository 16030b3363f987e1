"""P(any right form) − P(any foil), as in Hanna et al.'s greater-than task."""

from typing import TYPE_CHECKING

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.objectives.probability import Probability

if TYPE_CHECKING:
    from torch import Tensor


class Difference(Objective):
    term = "log-probability"
    contrasts = True
    apart = Probability()

    def between(self, right: "Tensor", wrong: "Tensor") -> "Tensor":
        return right.exp() - wrong.exp()

    def is_linear(self, answers: int) -> bool:
        return False

    def spread(self, value: "Tensor") -> "Tensor":
        return value.abs() * (1 - value.abs()).abs()
