"""What an objective is. Objectives use only a tensor's methods, so that naming one imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Objective:
    """F = value(total). An answer's total is the sum of its tokens' `term`s, less the foil's if it `contrasts`."""

    term: ClassVar[Literal["logit", "log-probability"]]
    contrasts: ClassVar[bool] = False
    # If the target and the foil need different inputs, each is scored by this objective and the scores are subtracted.
    apart: ClassVar["Objective | None"] = None
    causal_warning: ClassVar[str] = ""

    def totals(self, by_answer: "Tensor") -> "Tensor":
        """Turns [rows, answers, ...] into [rows, results, ...]. That is linear, so it serves for gradients too."""
        return by_answer[:, :1] - by_answer[:, 1:] if self.contrasts else by_answer

    def value(self, total: "Tensor") -> "Tensor":
        return total

    def slope(self, total: "Tensor") -> "Tensor":
        """The derivative of `value`."""
        return total.new_ones(total.shape)

    def spread(self, value: "Tensor") -> "Tensor":
        """The size that F's rounding errors are in proportion to."""
        return value.abs()
