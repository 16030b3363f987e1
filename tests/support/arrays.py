"""Scored sets made from small arrays, whose right answers a test can work out."""

import itertools
import math

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.records.results import Prediction, Summary
from kattr.engine.records.space import Space
from kattr.engine.views import VIEWS
from kattr.engine.views.view import show
from kattr.prompts.items import Item

LAYERS, WIDTH = 4, 50  # of the prompts that `asked` makes
_SCORES, _KEYS = {}, itertools.count()


def summary(scores, probability=0.5, rank=1, tokens=("answer",)):
    scores, key = np.array(scores, np.float32), str(next(_KEYS))
    _SCORES[key] = scores
    statistics = np.stack([scores.mean(1), scores.std(1), scores.max(1)])
    top = np.argsort(-scores.ravel())
    predictions, residuals = (Prediction("best", 0.9),), np.zeros(len(scores))
    return Summary(
        math.log(probability), 0, rank, tokens, predictions, residuals, statistics, top, scores.ravel()[top], key=key
    )


def prompt(scores, probability=0.5, rank=1, target="answer", **fields):
    return Scored(Item("[MASK]", target, **fields), summary(scores, probability, rank, (target,)))


def pair(good, bad, probabilities=(0.5, 0.25), bad_tokens=("bad",), **fields):
    item = Item(f"[MASK] {next(_KEYS)}", "good", "bad", **fields)
    return Scored(item, summary(good, probabilities[0]), summary(bad, probabilities[1], tokens=bad_tokens))


def scored_set(name, *prompts, kind="", unscored=0):
    prompts = [each if isinstance(each, Scored) else prompt(each) for each in prompts]
    kind = kind or ("grammatical" if prompts and prompts[0].foil else "factual")
    shape = _SCORES[prompts[0].target.key].shape if prompts else (0, 0)
    return ScoredSet(name, kind, len(prompts) + unscored, prompts, Space(*shape), lambda each: _SCORES[each.key])


def view(name, *sets, **parameters):
    """The view's data, and its panels by key."""
    data = show(VIEWS[name], sets, Parameters(**parameters))
    return data, {panel.key: panel for panel in data.panels}


def asked(language, fact, neurons, target="", **fields):
    scores = np.isin(np.arange(LAYERS * WIDTH), [*neurons]).reshape(LAYERS, WIDTH)
    return prompt(scores, language=language, fact=str(fact), target=target or f"{fact} in {language}", **fields)
