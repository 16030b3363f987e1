"""The `auto` rule: as few nodes as keep each prompt's error below that of 20 even steps.

1. Every layer starts with Simpson's rule. Its node at 0 also gives the completeness residual.
2. The mean of 20 even steps errs by about 1/19 of the gap between the trapezoid rule and the integral.
   That sets each answer's allowance.
3. A layer's error is estimated from its residual and from how far its scores moved at the last step.
4. Until the estimates fit the allowance, the layers with most error per unit of cost get more nodes.

Every decision uses one answer's numbers alone, never the rest of the batch.
"""

import torch
from torch import Tensor
from torch.linalg import vector_norm

from kattr.engine.scoring.rules.integral import Integrator
from kattr.engine.scoring.rules.quadrature import EVEN_STEPS, lobatto

_REFINEMENTS = tuple(lobatto(count) for count in (5, 9, 17, 33, 65, 129))
# Fitted on mBERT; docs/method.md says how.
_ERROR_PER_RESIDUAL = 0.6
_ERROR_PER_MOVE = 0.4
_SHARE_OF_EVEN_STEPS_ERROR = 0.7
# Bounds on the allowance, relative to the scores' norm: a multiple of the rounding, and a fixed share.
_TIGHTEST_IN_ROUNDINGS = 4
_LOOSEST = 5e-3


def auto_scores(integrator: Integrator, rounding: float, spread: Tensor) -> Tensor:
    """Scores [layers, prompts, answers, width]. A residual below `rounding` · `spread` says nothing about the rule."""
    integrator.remember([0.0, 0.5])
    change = integrator.change()
    scores = integrator.scores(lobatto(3))
    earlier_move = vector_norm(scores, dim=-1)
    move = vector_norm(scores - integrator.scores(lobatto(2)), dim=-1)
    size = vector_norm(earlier_move, dim=0)
    even_steps_error = vector_norm(move, dim=0) / (EVEN_STEPS - 1)
    allowance = (_SHARE_OF_EVEN_STEPS_ERROR * even_steps_error).minimum(_LOOSEST * size)
    allowance = allowance.maximum(_TIGHTEST_IN_ROUNDINGS * rounding * size)

    steps = torch.zeros_like(move, dtype=torch.long)
    while True:
        residual = ((scores.sum(-1) - change).abs() - rounding * spread).clamp(min=0)
        # Successive rules converge geometrically, so the next move shrinks as the last one did.
        next_move = move * (move / earlier_move).nan_to_num(0).clamp(max=1)
        error = torch.hypot(_ERROR_PER_RESIDUAL * residual, _ERROR_PER_MOVE * next_move)
        chosen = _worth_refining(error * (steps < len(_REFINEMENTS)), allowance)
        if not chosen.any():
            return scores
        for step in steps[chosen].unique().tolist():
            here = chosen & (steps == step)
            finer = integrator.scores(_REFINEMENTS[step], here.any(-1).cpu().numpy())
            earlier_move = torch.where(here, move, earlier_move)
            move = torch.where(here, vector_norm(finer - scores, dim=-1), move)
            scores = torch.where(here[..., None], finer, scores)
        steps += chosen


def _worth_refining(error: Tensor, allowance: Tensor) -> Tensor:
    """Keeps as they are the layers with least error per cost, for as long as their errors fit."""
    layers_above = torch.arange(len(error), 0, -1, device=error.device)[:, None, None]
    order = (error.square() / layers_above).argsort(dim=0, stable=True)
    overflows = error.gather(0, order).square().cumsum(0) > allowance.square()
    return torch.zeros_like(overflows).scatter(0, order, overflows) & (error > 0)
