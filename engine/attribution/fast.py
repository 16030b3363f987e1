"""Integrated gradients for a batch of queries. `paths` has the method, `reference` the formula."""

from collections.abc import Sequence

import torch

from kattr.engine.attribution.adaptive import auto_scores
from kattr.engine.attribution.batch import Attribution, Batch, Query
from kattr.engine.attribution.integral import Integrator
from kattr.engine.attribution.objective import Objective
from kattr.engine.attribution.paths import Paths
from kattr.engine.attribution.quadrature import EVEN_RULES, fixed_rule
from kattr.engine.models.network import Network

# About 300 MB of saved activations for BERT-base.
DEFAULT_BUDGET = 9_000
_FLOAT32_ROUNDING = 5e-6


@torch.enable_grad()
def attribute(
    network: Network, queries: Sequence[Query], rule: str, objective: str, budget: int = DEFAULT_BUDGET
) -> list[list[Attribution]]:
    """One attribution for each answer of each query."""
    paths = Paths(network, Batch.of(queries, network.device), Objective(objective, rule in EVEN_RULES), budget)
    integrator = Integrator(paths)
    if rule == "auto":
        value = paths.clean.value
        spread = value * (1 - value) if objective == "probability" else value.abs()
        scores = auto_scores(integrator, _FLOAT32_ROUNDING * spread)
    else:
        scores = integrator.scores(fixed_rule(rule))
    by_prompt = scores.permute(1, 2, 0, 3).cpu().numpy()
    changes = integrator.change().permute(1, 2, 0).cpu().numpy()
    states = paths.states
    return [
        [Attribution(*pair, states[row]) for pair in zip(by_prompt[row], changes[row], strict=True)]
        for row in range(len(queries))
    ]
