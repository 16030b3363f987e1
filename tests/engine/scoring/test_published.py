"""Real models against the peer's scores and published results."""

import json
import random

import numpy as np
import pytest

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings
from kattr.prompts.items import Item
from tests.support.accuracy import THOROUGH, relative_error

pytestmark = pytest.mark.real_model
CASES = {"france": ("The capital of France is [MASK].", "Paris"), "of": ("Paris is the capital [MASK] France.", "of")}


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_eleuther_equals_the_peer_and_auto_is_closer_to_the_integral(shared, score, workspace):
    reference = np.load(shared / "reference/scores.npz")
    _, even = score(*CASES.values(), model=DEFAULT_MODEL, rule="eleuther")
    _, auto = score(*CASES.values(), model=DEFAULT_MODEL)
    assert [each.target.probability for each in auto] == pytest.approx([0.2571, 0.9983], abs=1e-4)
    for name, *results in zip(CASES, even, auto, strict=True):
        peer, converged = reference[f"{name}_peer"], reference[f"{name}_converged"]
        even_scores, auto_scores = (workspace.reader.scores(each.target) for each in results)
        errors = relative_error(even_scores, peer), relative_error(auto_scores, converged)
        print(f"{name}: eleuther {errors[0]:.1e}, auto {errors[1]:.1e}, peer {relative_error(peer, converged):.1e}")
        assert errors[0] < 1e-4
        assert errors[1] <= relative_error(peer, converged)


def test_seeded_facts_have_their_published_neurons(shared, workspace, add_set):
    facts = random.Random(0).sample(records(shared / "reference/published_neurons.jsonl"), 12)[
        : None if THOROUGH else 4
    ]
    sets = [add_set(fact["uuid"], *(Item(prompt, fact["target"]) for prompt in fact["prompts"])) for fact in facts]
    run = workspace.wait(workspace.submit(sets, Settings("bert-base-uncased")))
    jaccards = []
    for fact, stored in zip(facts, sets, strict=True):
        levels = workspace.reader.scored_set(stored, workspace.scope_of(run)).levels(Parameters(p=0.3))
        found, published = set(zip(*levels.ranked(0.3), strict=True)), set(map(tuple, fact["neurons"]))
        jaccards.append(len(found & published) / len(found | published) if found | published else 1)
    print(f"mean Jaccard {np.mean(jaccards):.3f}, lowest {min(jaccards):.2f}, {run.total} prompts")
    assert np.mean(jaccards) >= 0.95


def test_good_and_bad_logits_match_the_published_ones(shared, score):
    pairs = random.Random(0).sample(records(shared / "reference/published_agreement_logits.jsonl"), 12)
    rows = [(pair["prompt"], pair["good"], pair["bad"]) for pair in pairs]
    _, results = score(*rows, model="bert-base-uncased", rule="gauss:1", objective="logit")
    for pair, result in zip(pairs, results, strict=True):
        published = (pair["good_logit"], pair["bad_logit"])
        assert (result.target.logit, result.foil.logit) == pytest.approx(published, abs=1e-3)
