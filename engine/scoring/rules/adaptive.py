"""The `auto` rule: as few rows as keep each prompt's estimated error below that of 20 even steps.

1. Every layer starts with Simpson's rule.
2. The mean of 20 even steps errs by about 1/19 of the gap between the trapezoid rule and the integral.
   That sets each result's allowance.
3. A panel's error is estimated from its own residual, and from how far it is from the trapezoid rule.
4. Until the estimates fit the allowance, the panels with most error per unit of cost are halved.
5. If that was done on anchored paths, the exact residual and the gap's drift estimate what those got wrong.
   The layers that do not fit the allowance are done again on exact rows.

Every decision uses one result's numbers alone, never the rest of the batch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.anchored_paths import AnchoredPaths
from kattr.engine.scoring.paths.building import ExactAndCheapPaths
from kattr.engine.scoring.paths.points import ModelPaths
from kattr.engine.scoring.rules.anchors import anchors_for
from kattr.engine.scoring.rules.integral import zeroed_totals
from kattr.engine.scoring.rules.panels import Curves, Panels
from kattr.engine.scoring.rules.quadrature import EVEN_STEPS

_SIMPSON = (1 / 6, 4 / 6, 1 / 6)
_SIMPSON_LESS_TRAPEZOID = (-1 / 3, 2 / 3, -1 / 3)
_MOST_HALVINGS = 12
_MOST_PANELS = 64  # of one curve; past that, only the residual tells of its error
# These were fitted on mBERT, XLM-R and GPT-2; docs/method.md says how.
_ERROR_PER_RESIDUAL = 0.6
_ERROR_PER_BEND = 0.4
_GAP_ERROR_PER_RESIDUAL = 0.45
_GAP_ERROR_PER_DRIFT = 0.012
_GAP_ERROR_PER_SQUARED_DRIFT = 0.6
# Where even steps would hardly err, the allowance is still this many times the rounding, within its limit of size.
_TIGHTEST_IN_ROUNDINGS = 4


class _Limit(NamedTuple):
    """Two bounds on an estimated error, as shares of the even steps' error and of the scores' size. Both must hold."""

    of_even_steps_error: float
    of_size: float


_EXACT_PANELS = _Limit(0.7, 3e-3)
# Errors add over layers in squares. A deeper model's limit grows so, and its smooth layers are left as a shallow one's.
_SHALLOW_LAYERS = 12
_DEEPEST = 2.75  # as a multiple of that depth, which keeps the limit below 5e-3
# Halving on frozen rows is cheap, and doing a layer again is dear. The gap's estimate is high by about half.
_ANCHORED_PANELS = _Limit(0.2, 1e-3)
_GAP = _Limit(1.6, 4.5e-3)
_REDONE_PANELS = _Limit(0.5, 2e-3)


@dataclass(frozen=True)
class _Allowance:
    """The error that each result may have."""

    even_steps_error: Tensor  # [prompts, results]
    rounding: float  # the relative noise in F, which more rows cannot remove

    @classmethod
    def of(cls, whole: Panels, shape: tuple[int, ...], rounding: float) -> "_Allowance":
        bends = whole.weighted(*_SIMPSON_LESS_TRAPEZOID).unflatten(0, shape)
        return cls(vector_norm(bends, dim=(0, 3)) / (EVEN_STEPS - 1), rounding)

    def given(self, scores: Tensor, limit: _Limit) -> np.ndarray:
        size = vector_norm(scores, dim=(0, 3))
        tightest = _TIGHTEST_IN_ROUNDINGS * self.rounding * size
        wanted = (limit.of_even_steps_error * self.even_steps_error).maximum(tightest)
        return wanted.minimum(limit.of_size * size).flatten().cpu().numpy()


def auto_scores(exact: ModelPaths, objective: Objective, rounding: float) -> tuple[Tensor, Tensor]:
    """Returns scores [layers, prompts, results, width], and the exact change in F that each layer's should sum to."""
    curves = Curves(exact, objective)
    panels = Panels.whole(curves, np.arange(exact.clean.total.numel()))
    allowance = _Allowance.of(panels, curves.shape, rounding)
    change = (panels.values[:, 2] - panels.values[:, 0]).view(curves.shape)
    depth = np.clip(curves.shape[0] / _SHALLOW_LAYERS, 1, _DEEPEST)
    limit = _EXACT_PANELS._replace(of_size=_EXACT_PANELS.of_size * depth**0.5)
    return _refined(curves, panels, torch.zeros_like(exact.clean.rates), allowance, limit), change


def anchored_scores(
    paths: ExactAndCheapPaths, lowest: int, objective: Objective, rounding: float
) -> tuple[Tensor, Tensor]:
    """Does what `auto_scores` does, with frozen rows from the `lowest` layer up."""
    exact = paths.exact
    zeroed = zeroed_totals(exact)
    anchored = AnchoredPaths(paths, lowest, objective, anchors_for(exact.clean, zeroed, objective))
    curves = Curves(anchored, objective)
    every_curve = np.arange(zeroed.numel())
    panels = Panels.whole(curves, every_curve)
    allowance = _Allowance.of(panels, curves.shape, rounding)
    scores = _refined(curves, panels, torch.zeros_like(exact.clean.rates), allowance, _ANCHORED_PANELS)

    clean = objective.value(exact.clean.total)
    change = clean - objective.value(zeroed)
    residual = _beyond(rounding * objective.spread(clean), scores.sum(-1) - change)
    error = _gap_errors(scores, residual, anchored.drift)
    doubted = _over_allowance(error, every_curve, curves.shape, allowance.given(scores, _GAP))
    if doubted.any():
        curves = Curves(exact, objective)
        trusted = torch.as_tensor(~doubted, device=scores.device).view(*curves.shape, 1)
        panels = Panels.whole(curves, every_curve[doubted])
        scores = _refined(curves, panels, scores.where(trusted, 0), allowance, _REDONE_PANELS)
    return scores, change


def _refined(curves: Curves, panels: Panels, others: Tensor, allowance: _Allowance, limit: _Limit) -> Tensor:
    """Halves panels until their errors fit the allowance, and adds their curves' scores to those of the `others`."""
    for halvings in range(_MOST_HALVINGS + 1):
        parts = panels.weighted(*_SIMPSON)
        owners = torch.as_tensor(panels.curve, device=parts.device)
        scores = others.flatten(0, 2).index_add(0, owners, parts).view_as(others)
        error = _panel_errors(curves, panels, parts, allowance.rounding)
        error[np.bincount(panels.curve)[panels.curve] >= _MOST_PANELS] = 0
        chosen = _over_allowance(error, panels.curve, curves.shape, allowance.given(scores, limit))
        if halvings == _MOST_HALVINGS or not chosen.any():
            break
        panels = panels.halved(curves, chosen)
    return scores


def _panel_errors(curves: Curves, panels: Panels, parts: Tensor, rounding: float) -> np.ndarray:
    bend = vector_norm(panels.weighted(*_SIMPSON_LESS_TRAPEZOID), dim=-1)
    # The terms of a smooth path shrink geometrically, so the next is to this one as this one is to the whole.
    error = _ERROR_PER_BEND * bend * (bend / vector_norm(parts, dim=-1)).nan_to_num(0).clamp(max=1)
    # On anchored paths the value and the gradient are interpolated apart, and no halving would make them agree.
    if not isinstance(curves.paths, AnchoredPaths):
        noise = rounding * curves.objective.spread(panels.values).amax(1)
        residual = _beyond(noise, parts.sum(-1) - panels.values[:, 2] + panels.values[:, 0])
        error = torch.hypot(error, _ERROR_PER_RESIDUAL * residual)
    return error.cpu().numpy()


def _gap_errors(scores: Tensor, residual: Tensor, drift: Tensor) -> np.ndarray:
    """Estimates each curve's error from its gap. A gap that drifts far, beside all the scores, is far from linear."""
    far = (drift / vector_norm(scores, dim=(0, 3))).nan_to_num(0)
    terms = [
        _GAP_ERROR_PER_RESIDUAL * residual,
        _GAP_ERROR_PER_DRIFT * drift,
        _GAP_ERROR_PER_SQUARED_DRIFT * far * drift,
    ]
    return vector_norm(torch.stack(terms), dim=0).flatten().cpu().numpy()


def _beyond(noise: Tensor, residual: Tensor) -> Tensor:
    return (residual.abs() - noise).clamp(min=0)


def _over_allowance(error: np.ndarray, curve: np.ndarray, shape: tuple[int, ...], allowed: np.ndarray) -> np.ndarray:
    """Chooses the errors to mend. A result keeps those with least error per cost, while they fit its allowance."""
    layer, result = np.divmod(curve, len(allowed))
    with np.errstate(all="ignore"):
        used = np.nan_to_num((error / allowed[result]) ** 2)  # a result that is not finite is past mending
    order = np.lexsort((used / (shape[0] - layer), result))
    # The shares are capped, so that one result's large errors cannot round away the next one's.
    shares = used[order].clip(max=2)
    running = shares.cumsum()
    first = np.searchsorted(result[order], result[order])
    over = np.empty(len(error), bool)
    over[order] = running - (running - shares)[first] > 1
    return over
