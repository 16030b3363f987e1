"""Random queries, and their scores by the fast path and by the formula."""

from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch

from kattr.engine.models.query import Query
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.reference import reference_scores
from kattr.engine.scoring.rules.quadrature import fixed_rule
from tests.support.tiny import WIDTH


def random_query(seed, pieces=1, answers=1, causal=False, length=None):
    rng = np.random.default_rng(seed)
    tokens = rng.integers(5, 300, length or rng.integers(pieces + 3, 15))
    start = len(tokens) - pieces if causal else rng.integers(1, len(tokens) - pieces)
    if not causal:
        tokens[start : start + pieces] = 4
    choices = tuple(map(tuple, rng.integers(5, 300, (answers, pieces)).tolist()))
    return Query(tuple(tokens.tolist()), tuple(range(start, start + pieces)), choices)


def attribute(network, queries, rule="auto", objective="probability", budget=9000, method="ig"):
    """For each answer of each query: its scores, and what each layer's should sum to."""
    found = METHODS[method](Work(network, queries, OBJECTIVES[objective], rule, "float32", budget))
    scores, change = found.scores.cpu().numpy(), None if found.change is None else found.change.cpu().numpy()
    return [
        [SimpleNamespace(scores=own, change=change is not None and change[row, at]) for at, own in enumerate(answers)]
        for row, answers in enumerate(scores)
    ]


def reference(network, query, rule, objective="probability"):
    return reference_scores(network.model, network.down_projections, query, fixed_rule(rule), objective)


@torch.no_grad()
def by_hand(network, query, neurons=(), factor=0):
    """The first answer's probability with some neurons scaled, by hooks that share no code with kattr's."""

    def scale(layer, _module, inputs):
        for neuron in neurons:
            if neuron // network.width == layer:
                inputs[0][0, list(query.positions), neuron % network.width] *= factor

    with ExitStack() as hooks:
        for layer, down in enumerate(network.down_projections):
            hooks.enter_context(down.register_forward_pre_hook(partial(scale, layer)))
        logits = network.model(torch.tensor([query.token_ids])).logits[0, list(query.positions)]
    return logits.double().softmax(-1)[range(len(logits)), query.answers[0]].prod().item()


def flat(neurons):
    return [each["layer"] * WIDTH + each["index"] for each in neurons]
