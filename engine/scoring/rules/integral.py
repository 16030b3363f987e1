"""From the samples of a total to F and to scores. Results are indexed [layers, prompts, results, ...]."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.points import ModelPaths, Paths, Points, Samples
from kattr.engine.scoring.rules.quadrature import Quadrature


def integrand(samples: Samples, objective: Objective) -> Tensor:
    """Computes a · ∂F/∂a from samples of the total."""
    return objective.slope(samples.total)[..., None] * samples.rates


def fixed_scores(paths: Paths, objective: Objective, rules: Sequence[Quadrature]) -> Tensor:
    """Integrates each layer's paths by that layer's rule. A node at α = 1 is the clean pass, and costs nothing."""
    clean = integrand(paths.clean, objective)
    at_one = torch.as_tensor([rule.weights[rule.nodes == 1].sum() for rule in rules], device=clean.device)
    scores = at_one[:, None, None, None] * clean

    layers = np.arange(len(rules)).repeat([len(rule.nodes) for rule in rules])
    nodes = np.concatenate([rule.nodes for rule in rules])
    weights = np.concatenate([rule.weights for rule in rules])
    prompts = scores.shape[1]
    node = np.flatnonzero(nodes < 1).repeat(prompts)
    points = Points(layers[node], np.arange(len(node)) % prompts, nodes[node])
    path = torch.as_tensor(points.layer * prompts + points.prompt, device=scores.device)
    weight = torch.as_tensor(weights[node], device=scores.device)
    for span, samples in paths.sample(points):
        scores.flatten(0, 1).index_add_(0, path[span], integrand(samples, objective) * weight[span, None, None])
    return scores


def exact_change(paths: ModelPaths, objective: Objective) -> Tensor:
    """Computes F(1) − F(layer zeroed), which a layer's scores should sum to."""
    return objective.value(paths.clean.total) - objective.value(zeroed_totals(paths))


def zeroed_totals(paths: ModelPaths) -> Tensor:
    clean = paths.clean.total
    return paths.totals(Points.on_every_path(len(clean), clean.shape[1], np.zeros(1))).view(clean.shape)
