"""The methods that give a score for every layer, token and neuron, from zero or from another run."""

from functools import reduce

import torch
from torch import Tensor

from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.paths.token_paths import TokenPaths, token_paths_for
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.engine.scoring.rules.adaptive import auto_scores
from kattr.engine.scoring.rules.integral import exact_change, fixed_scores, integrand
from kattr.engine.scoring.rules.quadrature import fixed_rule, rule_along_input


def integrated(work: Work) -> Attributions:
    """One layer at a time moves from the baseline's activations to its own, at all the moved positions together."""
    token_paths = _token_paths(work)
    paths = token_paths.by_layer()
    if work.rule in (AUTO, QUICK):
        integral, change = auto_scores(paths, work.objective, work.rounding)
    else:
        integral = fixed_scores(paths, work.objective, [fixed_rule(work.rule)] * work.network.layers)
        change = exact_change(paths, work.objective)
    return _attributions(token_paths, integral, change.permute(1, 2, 0))


def along_input(work: Work) -> Attributions:
    """The embeddings move from the baseline's to their own, so each pass serves every layer (Hanna et al., 2024)."""
    token_paths = _token_paths(work)
    rule = rule_along_input("ig-input", work.rule)
    nodes = zip(rule.nodes.tolist(), rule.weights.tolist(), strict=True)
    terms = (weight * integrand(token_paths.along_input(alpha), work.objective) for alpha, weight in nodes)
    return _attributions(token_paths, reduce(torch.add, terms), None)


def gradient(work: Work) -> Attributions:
    token_paths = _token_paths(work)
    return _attributions(token_paths, integrand(token_paths.by_layer().clean, work.objective), None)


def _token_paths(work: Work) -> TokenPaths:
    return token_paths_for(work.network, work.queries, work.objective, work.budget)


def _attributions(token_paths: TokenPaths, integral: Tensor, change: Tensor | None) -> Attributions:
    by_token = token_paths.scores(integral)
    return Attributions(by_token.sum(3), token_paths.logits, change, by_token=by_token)
