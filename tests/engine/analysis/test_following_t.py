"""What the views work out once, so that they can follow t, against counting at each t."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from kattr.engine.analysis.overlap import THRESHOLDS
from kattr.engine.analysis.stability import Paraphrases
from kattr.engine.views import relations
from tests.support.arrays import prompt, scored_set, view

SHAPE = (3, 400)
CHOICES = [(False, 0), (False, 0.02), (False, 0.3), (True, 0.5), (True, 4)]


def some_facts(facts, paraphrases):
    """Dense results with their top 256 neurons, and their scores. The first has no positive score."""
    rng = np.random.default_rng(0)
    scores = (rng.standard_t(3, SHAPE) + rng.standard_t(3, (facts * paraphrases, *SHAPE))).astype(np.float32)
    scores[0] = -abs(scores[0])
    prompts = []
    for place, each in enumerate(scores):
        fact = place // paraphrases
        whole = prompt(each, fact=str(fact), relation=str(fact % 2))
        top = {"top_neurons": whole.target.top_neurons[:256], "top_scores": whole.target.top_scores[:256]}
        prompts.append(replace(whole, target=replace(whole.target, **top)))
    return scored_set("s", *prompts), scores


def selected(scores, absolute, t):
    peaks = scores.max((1, 2), keepdims=True)
    return scores > np.float32(t) if absolute else (scores / peaks > np.float32(t)) & (peaks > 0)


def test_the_list_of_neurons():
    scored, scores = some_facts(100, 3)
    for absolute, t in CHOICES:
        columns = view("neurons", scored, t=t, absolute=absolute)[0].rows.columns
        where = columns["layer"], columns["index"]
        assert len(where[0]) and (columns["prompts"] == selected(scores, absolute, t).sum(0)[where]).all()
        assert columns["score"] == pytest.approx(scores.mean(0, float)[where], rel=1e-12)


@pytest.mark.parametrize(("absolute", "thresholds"), [(False, THRESHOLDS), (False, (0.123,)), (True, (0, 2, 2, 5.5))])
def test_the_overlap_of_paraphrases(absolute, thresholds):
    scored, scores = some_facts(1, 5)
    found = Paraphrases(scored.prompts, absolute, scored.space).overlap(thresholds)
    for column, t in enumerate(thresholds):
        for row, (a, b) in enumerate(itertools.combinations(selected(scores, absolute, t), 2)):
            counts = [each[row, column] for each in (found.size_a, found.size_b, found.shared, found.expected)]
            if max(a.sum(), b.sum()) >= 256:
                assert np.isnan(counts[-1])
            else:
                assert counts == [a.sum(), b.sum(), (a & b).sum(), a.sum(1) @ b.sum(1) / SHAPE[1]]


@pytest.mark.parametrize("read_ahead", [0, 10**9])
def test_relations_where_t_needs_dense_scores(monkeypatch, read_ahead):
    monkeypatch.setattr(relations, "_MOST_SCORES_READ_AHEAD", read_ahead)
    scored, scores = some_facts(6, 3)
    for (absolute, t), (p, needed) in itertools.product([*CHOICES, (False, 0.1)], [(0.5, 2), (0.9, 3)]):
        facts = selected(scores, absolute, t).reshape(6, 3, *SHAPE).sum(1) >= needed
        for row in view("relations", scored, t=t, p=p, absolute=absolute)[0].rows.records():
            own = facts[int(row["relation"]) :: 2]
            pairs = list(itertools.combinations(own, 2))
            assert row["neurons_per_fact"] == pytest.approx(own.sum() / 3)
            assert row["within"] == pytest.approx(np.mean([(a & b).sum() for a, b in pairs]))
            assert row["chance_within"] == pytest.approx(np.mean([a.sum(1) @ b.sum(1) / SHAPE[1] for a, b in pairs]))
