"""The methods for placed queries: a score for every layer, token and neuron, from zero or from another run."""

from torch import Tensor

from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.paths.token_paths import Journey, journey_for
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.engine.scoring.rules.adaptive import auto_scores
from kattr.engine.scoring.rules.integral import exact_change, fixed_scores, integrand
from kattr.engine.scoring.rules.quadrature import fixed_rule

_ALONG_INPUT = "gauss:5"


def integrated(work: Work) -> Attributions:
    """One layer at a time moves from the baseline's activations to its own, at all the moved positions together."""
    journey = _journey(work)
    paths = journey.paths()
    if work.rule in (AUTO, QUICK):
        integral, change = auto_scores(paths, work.objective, work.rounding)
    else:
        integral = fixed_scores(paths, work.objective, [fixed_rule(work.rule)] * work.network.layers)
        change = exact_change(paths, work.objective)
    return _attributions(journey, integral, change.permute(1, 2, 0))


def along_input(work: Work) -> Attributions:
    """The embeddings move instead, so that each pass serves every layer (Hanna et al., 2024)."""
    journey = _journey(work)
    rule = fixed_rule(_ALONG_INPUT if work.rule in (AUTO, QUICK) else work.rule)
    nodes = zip(rule.nodes.tolist(), rule.weights.tolist(), strict=True)
    terms = (weight * integrand(journey.along_input(alpha), work.objective) for alpha, weight in nodes)
    return _attributions(journey, sum(terms, next(terms)), None)


def gradient(work: Work) -> Attributions:
    journey = _journey(work)
    return _attributions(journey, integrand(journey.paths().clean, work.objective), None)


def _journey(work: Work) -> Journey:
    return journey_for(work.network, work.queries, work.objective, work.budget)


def _attributions(journey: Journey, integral: Tensor, change: Tensor | None) -> Attributions:
    by_token = journey.scores(integral)
    return Attributions(by_token.sum(3), journey.logits, change, by_token=by_token)
