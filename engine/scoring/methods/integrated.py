"""Integrated gradients. `paths` samples the model, `rules` says where, and `reference` has the formula."""

from torch import Tensor

from kattr.engine.models.post_norm import PostNormEncoder
from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.paths.anchored_paths import AnchoredPaths
from kattr.engine.scoring.paths.building import exact_and_cheap_paths
from kattr.engine.scoring.paths.points import ModelPaths
from kattr.engine.scoring.rules import AUTO, EVEN_RULES, QUICK
from kattr.engine.scoring.rules.adaptive import anchored_scores, auto_scores
from kattr.engine.scoring.rules.integral import exact_change, fixed_scores
from kattr.engine.scoring.rules.quadrature import RADAU_2, RADAU_3, fixed_rule

# Frozen rows begin at this share of the depth. Those of lower layers would cost most, and catch least.
_AUTO_FROZEN_FROM = 1 / 3
_QUICK_FROZEN_FROM = 1 / 4
# With no anchor to correct them, frozen rows also compute this many of the other positions.
_QUICK_COMPANIONS = 3


def attribute(work: Work) -> Attributions:
    network = work.network
    if work.rule not in (AUTO, QUICK):
        return _by_fixed_rule(work)
    if not (isinstance(network, PostNormEncoder) and work.is_linear):
        # No row is cheaper than an exact one, so `quick` has nothing to save.
        exact = work.paths()
        return _attributions(exact, *auto_scores(exact, work.objective, work.rounding))
    if work.rule == AUTO:
        return _by_anchor(work, network)
    with network.rough_gradients():
        return _by_quick(work, network)


def _by_anchor(work: Work, network: PostNormEncoder) -> Attributions:
    paths = exact_and_cheap_paths(network, work.batch(), work.objective, work.budget, companions=0)
    lowest = round(_AUTO_FROZEN_FROM * network.layers)
    return _attributions(paths.exact, *anchored_scores(paths, lowest, work.objective, work.rounding))


def _by_quick(work: Work, network: PostNormEncoder) -> Attributions:
    """Scores by the `quick` rule, which never runs the model with a layer zeroed and so gives no residual."""
    paths = exact_and_cheap_paths(network, work.batch(), work.objective, work.budget, _QUICK_COMPANIONS)
    lowest = round(_QUICK_FROZEN_FROM * network.layers)
    anchored = AnchoredPaths(paths, lowest, work.objective, anchors=None)
    # Lower down, the gap's error dwarfs that of the coarser rule.
    rules = [RADAU_2 if layer < network.layers / 2 else RADAU_3 for layer in range(network.layers)]
    return _attributions(paths.exact, fixed_scores(anchored, work.objective, rules), None)


def _by_fixed_rule(work: Work) -> Attributions:
    paths = work.paths(float32_softmax=work.rule in EVEN_RULES)
    scores = fixed_scores(paths, work.objective, [fixed_rule(work.rule)] * work.network.layers)
    return _attributions(paths, scores, exact_change(paths, work.objective))


def _attributions(paths: ModelPaths, scores: Tensor, change: Tensor | None) -> Attributions:
    return Attributions(scores.permute(1, 2, 0, 3), paths.logits, None if change is None else change.permute(1, 2, 0))
