"""Patching, circuits and graphs on real models, against published cells and plain hooks."""

import json

import numpy as np
import pytest
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from benchmarks.graphs import ROLES, generated, published_edge
from kattr.engine import Lab
from kattr.engine.models.query import Query
from tests.support.patching import Plain

pytestmark = pytest.mark.real_model


def test_gpt2_against_the_published_cells(inline_worker, shared):
    published = json.loads((shared / "reference/published_patching.json").read_text())
    lab = Lab(model="gpt2", objective="margin", baseline="twin")
    lab.sets.add("ioi", published["items"], kind="factual")
    assert len(published["exact"]) == 3
    for site, cells in published["exact"].items():
        report = lab.trace("ioi", site=site)
        worst = np.abs([row["effect"] for row in report.rows] - np.ravel(cells)).max()
        print(f"{site}: {len(report.rows)} cells differ by at most {worst:.1e}")
        assert worst < 1e-3 and report.summary["clean"] == pytest.approx(published["margin"], abs=1e-3)
    for method, least in (("ig", 0.99), ("ig-input", 0.98)):
        own = lab.using(method=method, at="all")
        own.run("ioi")
        scores = [row["score"] for row in own.view("tokens", "ioi").rows]
        correlation = np.corrcoef(scores, np.ravel(published["exact"]["mlp"]))[0, 1]
        print(f"{method} correlates with the feed-forward cells at {correlation:.4f}")
        assert correlation >= least


PROMPT, TWIN = (f"The capital of {each} is [MASK]." for each in ("France", "Italy"))


def plain_capitals(name):
    """Returns the plain model on the prompt and its twin, and its attention's output projections."""
    causal = name == "gpt2"
    model = (AutoModelForCausalLM if causal else AutoModelForMaskedLM).from_pretrained(name).requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained(name)
    own, other = (tuple(tokenizer.encode(each.removesuffix(" [MASK].") if causal else each)) for each in (PROMPT, TWIN))
    answers = tuple(tuple(tokenizer.encode(f" {each}", add_special_tokens=False)) for each in ("Paris", "Rome"))
    position = len(own) - 1 if causal else own.index(tokenizer.mask_token_id)
    layers = model.transformer.h if causal else model.bert.encoder.layer
    downs = [each.mlp.c_proj if causal else each.output.dense for each in layers]
    projections = [each.attn.c_proj if causal else each.attention.output.dense for each in layers]
    return Plain(model, downs, Query(own, (position,), answers, tuple(range(len(own))), other), "margin"), projections


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased"])
def test_every_heads_effect_equals_a_plain_hooks(inline_worker, name):
    lab = Lab(model=name, objective="margin")
    lab.sets.add("one", [(PROMPT, "Paris", "Rome", TWIN)])
    rows = lab.trace("one", site="heads").rows
    plain, projections = plain_capitals(name)
    exact = plain.gains_of_heads(projections, 12) / (plain.run(plain.words) - plain.run(plain.other_words)).item()
    worst = max(abs(row["effect"] - exact[row["layer"], row["head"]]) for row in rows)
    print(f"{name}: {len(rows)} heads differ by at most {worst:.1e}, and the largest is {np.abs(exact).max():.2f}")
    assert len(rows) == 144 and worst < 1e-4


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased"])
def test_layer_sums_equal_exact_replacement(inline_worker, name):
    scores = Lab(model=name, objective="margin", at="all", baseline="twin").score(PROMPT, "Paris", "Rome", twin=TWIN)
    exact = plain_capitals(name)[0].replaced()
    worst = np.abs(scores.cells.sum(1) - exact).max()
    print(f"{name}: layer sums differ by at most {worst:.1e}, and the largest is {np.abs(exact).max():.2f}")
    assert worst < 2e-3 * np.abs(exact).max()


def test_a_small_circuit_carries_agreement(inline_worker, shared):
    lab = Lab(model="gpt2", method="ig-input")
    lab.sets.import_file(shared / "data/feature-circuits")
    last = lab.circuit("nounpp_train", test="nounpp_test", limit=24, top=100).rows[-1]
    assert last["k"] == 100 and last["faithfulness"] >= 0.8 and abs(last["random"]) < 0.05


def test_the_graph_of_indirect_objects_has_the_published_edges(inline_worker, shared):
    lab = Lab(model="gpt2")
    lab.sets.add("objects", [*generated(32)], kind="factual")
    edges = lab.graph("objects", limit=16, top=100).rows
    own = {(edge["source"], edge["target"], edge["input"]): edge["score"] for edge in edges}
    published = [*json.loads((shared / "samples/ioi-edges.json").read_text()).items()][:20]
    assert sum(own.get(published_edge(name), 0) * score < 0 for name, score in published) >= 15
    for role, (sign, heads) in ROLES.items():
        counted = [each for each in edges if each["target"] == "answer" or not role.endswith("movers")]
        for head in heads:
            assert sign * sum(each["score"] for each in counted if each["source"] == head) > 0, head
