"""From the samples of a total to F and to scores. Results are indexed [layers, prompts, results, ...]."""

import numpy as np
import torch
from torch import Tensor

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.points import ModelPaths, Paths, Points, Samples
from kattr.engine.scoring.rules.quadrature import Quadrature


def integrand(samples: Samples, objective: Objective) -> Tensor:
    """a · ∂F/∂a"""
    return objective.slope(samples.total)[..., None] * samples.rates


def fixed_scores(paths: Paths, objective: Objective, rule: Quadrature) -> Tensor:
    is_clean = rule.nodes == 1
    scores = rule.weights[is_clean].sum() * integrand(paths.clean, objective)
    layers, prompts = scores.shape[:2]
    points = Points.on_every_path(layers, prompts, rule.nodes[~is_clean])
    path = torch.as_tensor(points.layer * prompts + points.prompt, device=scores.device)
    weights = torch.as_tensor(np.tile(rule.weights[~is_clean], layers * prompts), device=scores.device)
    for span, samples in paths.sample(points):
        scores.flatten(0, 1).index_add_(0, path[span], integrand(samples, objective) * weights[span, None, None])
    return scores


def exact_change(paths: ModelPaths, objective: Objective) -> Tensor:
    """F(1) − F(layer zeroed), which a layer's scores should sum to."""
    clean = paths.clean.total
    zeroed = paths.totals(Points.on_every_path(len(clean), clean.shape[1], np.zeros(1)))
    return objective.value(clean) - objective.value(zeroed.view(clean.shape))
