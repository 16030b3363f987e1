"""The integral that errors are measured against: Gauss-Legendre on exact rows, with the nodes that each layer needs."""

import numpy as np
import torch

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.paths.building import exact_paths
from kattr.engine.scoring.paths.points import Points, sample_all
from kattr.engine.scoring.rules.integral import exact_change, integrand
from kattr.engine.scoring.rules.quadrature import fixed_rule

_NODES = (6, 24, 96, 384, 1536)
_LARGEST_RESIDUAL = 1e-4


def converged_scores(network: Network, query: Query) -> np.ndarray:
    """[layers, width]"""
    objective = Probability()
    paths = exact_paths(network, Batch.of([query], network.device), objective, 9000)
    change = exact_change(paths, objective).flatten()
    scores = torch.zeros_like(paths.clean.rates[:, 0, 0])
    layers = np.arange(network.layers)
    for count in _NODES:
        rule = fixed_rule(f"gauss:{count}")
        points = Points(layers.repeat(count), np.zeros(len(layers) * count, int), np.tile(rule.nodes, len(layers)))
        samples = integrand(sample_all(paths, points), objective).view(len(layers), count, -1)
        scores[layers] = torch.as_tensor(rule.weights, device=network.device) @ samples
        residuals = (scores.sum(1) - change).abs() / scores.norm()
        layers = np.flatnonzero(residuals.cpu() > _LARGEST_RESIDUAL)
        if not len(layers):
            break
    return scores.cpu().numpy()
