"""What an objective is. Objectives use only a tensor's methods, so that naming one imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Objective:
    """F = value(total). An answer's total is the sum of its tokens' `term`s.

    An objective that `contrasts` has one total for a row, whose first half of answers is right and whose second is not.
    """

    term: ClassVar[Literal["logit", "log-probability"]]
    contrasts: ClassVar[bool] = False
    # If the target and the foil need different inputs, each is scored by this objective and the scores are subtracted.
    apart: ClassVar["Objective | None"] = None
    causal_warning: ClassVar[str] = ""

    def totals(self, by_answer: "Tensor") -> "Tensor":
        """Turns [rows, answers, ...] into [rows, results, ...]."""
        if not self.contrasts:
            return by_answer
        right, wrong = (side.logsumexp(1, keepdim=True) for side in by_answer.chunk(2, 1))
        return self.between(right, wrong)

    def between(self, right: "Tensor", wrong: "Tensor") -> "Tensor":
        """Contrasts log P(any right form) with log P(any foil)."""
        return right - wrong

    def is_linear(self, answers: int) -> bool:
        """Whether `totals` is linear for a row with so many answers, and so serves for their gradients too."""
        return not self.contrasts or answers == 2

    def value(self, total: "Tensor") -> "Tensor":
        return total

    def slope(self, total: "Tensor") -> "Tensor":
        """The derivative of `value`."""
        return total.new_ones(total.shape)

    def spread(self, value: "Tensor") -> "Tensor":
        """The size that F's rounding errors are in proportion to."""
        return value.abs()
