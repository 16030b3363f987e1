"""log P(any right form) − log P(any foil)."""

from typing import TYPE_CHECKING

from kattr.engine.scoring.objectives.log_probability import LogProbability
from kattr.engine.scoring.objectives.objective import Objective

if TYPE_CHECKING:
    from torch import Tensor


class Margin(Objective):
    # On one input the softmax's sums cancel, which saves the product with the whole vocabulary.
    term = "logit"
    contrasts = True
    apart = LogProbability()

    def spread(self, value: "Tensor") -> "Tensor":
        return 1 + value.abs()  # a margin near 0 still has the rounding of its two logits
