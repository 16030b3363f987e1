"""Integrated gradients. `attribution.fast_paths` has the method, `attribution.reference` the formula."""

from collections.abc import Sequence

import torch

from kattr.engine.attribution.adaptive import auto_scores
from kattr.engine.attribution.batch import Attributions, Batch, Query
from kattr.engine.attribution.fast_paths import FastPaths
from kattr.engine.attribution.integral import Integrator
from kattr.engine.attribution.objective import Objective
from kattr.engine.attribution.plain_paths import PlainPaths
from kattr.engine.attribution.points import Paths
from kattr.engine.attribution.quadrature import fixed_rule
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.settings import EVEN_RULES, Settings

# The relative noise in F and in its gradient, which more nodes cannot remove.
_ROUNDING = {"float32": 5e-6, "tf32": 1e-3, "bfloat16": 1e-2}


@torch.enable_grad()
def attribute(network: Network, queries: Sequence[Query], settings: Settings, budget: int) -> Attributions:
    paths = open_paths(network, queries, settings, budget)
    integrator = Integrator(paths)
    if settings.rule == "auto":
        value = paths.clean.value
        spread = value * (1 - value) if settings.objective == "probability" else value.abs()
        scores = auto_scores(integrator, _ROUNDING[settings.precision], spread)
    else:
        scores = integrator.scores(fixed_rule(settings.rule))
    return Attributions(scores.permute(1, 2, 0, 3), paths.logits, integrator.change().permute(1, 2, 0))


@torch.enable_grad()
def open_paths(network: Network, queries: Sequence[Query], settings: Settings, budget: int) -> Paths:
    """Makes the clean pass."""
    batch = Batch.of(queries, network.device)
    if isinstance(network, FastNetwork):
        return FastPaths(network, batch, Objective(settings.objective, settings.rule in EVEN_RULES), budget)
    return PlainPaths(network, batch, settings.objective, budget)
