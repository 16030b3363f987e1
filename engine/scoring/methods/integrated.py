"""Integrated gradients. `paths.fast_paths` has the method, and `reference` the formula."""

import torch

from kattr.engine.models.network import FastNetwork
from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.paths.fast_paths import FastPaths
from kattr.engine.scoring.paths.head import Head
from kattr.engine.scoring.paths.plain_paths import PlainPaths
from kattr.engine.scoring.paths.points import Paths
from kattr.engine.scoring.rules import EVEN_RULES
from kattr.engine.scoring.rules.adaptive import auto_scores
from kattr.engine.scoring.rules.integral import Integrator
from kattr.engine.scoring.rules.quadrature import fixed_rule

# The relative noise in F and in its gradient, which more nodes cannot remove.
_ROUNDING = {"float32": 5e-6, "tf32": 1e-3, "bfloat16": 1e-2}


@torch.enable_grad()
def attribute(work: Work) -> Attributions:
    paths = open_paths(work)
    integrator = Integrator(paths)
    if work.rule == "auto":
        scores = auto_scores(integrator, _ROUNDING[work.precision], work.objective.spread(paths.clean.value))
    else:
        scores = integrator.scores(fixed_rule(work.rule))
    return Attributions(scores.permute(1, 2, 0, 3), paths.logits, integrator.change().permute(1, 2, 0))


@torch.enable_grad()
def open_paths(work: Work) -> Paths:
    """Makes the clean pass."""
    if isinstance(work.network, FastNetwork):
        head = Head(work.objective, work.network.product(work.network.unembedding), work.rule in EVEN_RULES)
        return FastPaths(work.network, work.batch(), head, work.budget)
    return PlainPaths(work.network, work.batch(), work.objective, work.budget)
