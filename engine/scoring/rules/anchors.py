"""Where on each path `auto` takes its one full row.

A score is the integral of a weight, such as p(1 − p), times the gradient of the log-odds. That gradient is known
at α = 1 and at the anchor. If the anchor is Radau's node for the weight, the line through those two values has the same
integral as every parabola through them. For an even weight that node is 1/3.
"""

import numpy as np
import torch
from torch import Tensor

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.log_odds import LogOdds
from kattr.engine.scoring.paths.points import Samples
from kattr.engine.scoring.rules.quadrature import fixed_rule

# Anchors are rounded to twelfths, so that an answer and its foil mostly share their row.
_STEPS = 12
_LOWEST = 1
_HIGHEST = 9  # the gap is extrapolated below its anchor, which a shorter span would make wild
_FOR_EVEN_WEIGHT = 1 / 3
_RULE = fixed_rule("gauss:8")


def anchors_for(clean: Samples, zeroed: Tensor, objective: Objective) -> np.ndarray:
    """Returns each anchor's α, [layers, prompts, results]. `zeroed` has the totals at α = 0, in that shape."""
    log_odds = LogOdds(objective)
    nodes, weights = (torch.as_tensor(each, device=zeroed.device) for each in (_RULE.nodes, _RULE.weights))
    at_one = log_odds.samples(clean)
    # The log-odds are taken to be the parabola with the known ends, and the known slope at α = 1.
    end = at_one.total[..., None]
    slope = at_one.rates.sum(-1, keepdim=True)
    bend = log_odds.total(zeroed)[..., None] - end + slope
    back = nodes - 1
    mass = weights * back * log_odds.slope(end + slope * back + bend * back**2)
    best = (mass @ nodes / mass.sum(-1)).nan_to_num(_FOR_EVEN_WEIGHT)
    return (_STEPS * best).round().clamp(_LOWEST, _HIGHEST).cpu().numpy() / _STEPS
