"""Graphs, from the command and Python to their report, figure and files."""

import json
import random
from collections import defaultdict

import numpy as np
import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.analysis.paths import connected, strongest_paths
from kattr.engine.experiments.controls import random_edges_like
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.graph.report import report
from kattr.engine.experiments.graph.spec import Found, Graphing, Judged
from kattr.engine.experiments.token_bench import TokenBench
from kattr.engine.models.adapters.gpt2 import Gpt2
from kattr.engine.models.query import Query
from kattr.engine.records.graphs import Edge, Node, OnePrompt, Wiring
from kattr.engine.worker.executor import Executor
from kattr.engine.worker.loop import WorkLoop
from kattr.engine.worker.resolving import resolve_device
from tests.support.edges import PlainGraph
from tests.support.patching import Plain
from tests.support.samples import FOUND_ON, JUDGED_ON
from tests.support.tiny import LAYERS, save_byte_level


@pytest.fixture
def lab(inline_worker, tiny_gpt, add_set):
    add_set("found", *FOUND_ON)
    add_set("judged", *JUDGED_ON)
    return Lab(model=tiny_gpt)


def plain_graph(name, item, wiring):
    network, tokenizer = Gpt2(AutoModelForCausalLM.from_pretrained(name)), AutoTokenizer.from_pretrained(name)
    answers = tuple(tuple(tokenizer.encode(f" {each}")) for each in (item.target, item.foil))
    own, twin = (tuple(tokenizer.encode(text.removesuffix(" [MASK]"))) for text in (item.prompt, item.twin))
    query = Query(own, (len(own) - 1,), answers, tuple(range(len(own))), twin)
    return PlainGraph(Plain(network.model, network.down_projections, query, "margin"), network, wiring)


def edges_of(rows):
    return [Edge(row["source"], row["target"], row["input"], row["score"]) for row in rows]


def test_the_command_gives_the_edges_and_the_curve_of_plain_hooks(lab, kattr, tiny_gpt):
    result = kattr("graph", "found", "--test", "judged", "--top", 60, "--neurons", 3, "--json", model=tiny_gpt)
    found = result.json
    assert "of memory" in result.stderr
    neurons = [(row["layer"], row["index"]) for row in found["charts"]["neurons"]["rows"]]
    wiring = Wiring(LAYERS, 4, False, neurons)
    training = [plain_graph(tiny_gpt, item, wiring) for item in FOUND_ON]
    by_neuron = np.abs(np.mean([each.plain.ig_input().sum(1) for each in training], 0))
    assert [by_neuron[each] for each in neurons] == sorted(by_neuron.ravel(), reverse=True)[:3]

    scores = np.mean([each.scores() for each in training], 0)
    edges = edges_of(found["edges"])
    assert [each.score for each in edges] == pytest.approx(scores[wiring.places_of(edges)], abs=1e-4)
    assert np.abs([each.score for each in edges]) == pytest.approx(np.sort(np.abs(scores), None)[::-1][:60], abs=1e-4)

    testing = [plain_graph(tiny_gpt, item, wiring) for item in JUDGED_ON]
    assert (found["training_pairs"], found["test_pairs"]) == (len(training), len(testing))
    assert [row["k"] for row in found["curve"]] == [10, 30, 60]
    for row in found["curve"]:
        expected = np.mean([each.value_with(wiring.only(edges[: row["k"]])) for each in testing])
        assert row["value"] == pytest.approx(expected, abs=1e-4)


def test_a_graph_may_be_judged_on_its_own_set_and_says_so(lab):
    found = lab.graph("found", test="found", top=100_000)
    last = found.summary["curve"][-1]
    assert last["k"] == found.summary["all_edges"] == len(found.rows)
    assert last["value"] == last["random_value"] == pytest.approx(found.summary["clean"], abs=1e-5)
    assert "pairs that it was found on" in found.headline
    assert "These were the same pairs." in lab.runs.methods(found.run)


def test_a_test_pair_that_was_trained_on_is_left_out(lab, add_set):
    add_set("mixed", FOUND_ON[0], *JUDGED_ON)
    found = lab.graph("found", test="mixed", top=10)
    assert found.summary["test_pairs"] == len(JUDGED_ON)
    assert "Left out 1 test pair with a prompt that was trained on." in found.notes


def test_facts_without_twins_are_set_against_a_blanked_subject(lab):
    found = lab.graph("france-en", "japan-en", top=10).record()
    assert (found["baseline"], found["objective"], found["method"]) == ("subject", "probability", "ig-input")
    assert found["test_pairs"] > 0


def test_the_rule_and_the_method_choose_the_points_of_the_path(lab, tiny_gpt):
    wiring = Wiring(LAYERS, 4, False)
    plain = [plain_graph(tiny_gpt, item, wiring) for item in FOUND_ON]
    for choices, points in (({"rule": "left:2"}, [(0, 0.5), (0.5, 0.5)]), ({"method": "gradient"}, [(1, 1)])):
        edges = edges_of(lab.graph("found", test="judged", top=5, **choices).rows)
        expected = np.mean([each.scores(points) for each in plain], 0)[wiring.places_of(edges)]
        assert [each.score for each in edges] == pytest.approx(expected, abs=1e-4)


def test_bert_is_refused_by_name(lab, tiny):
    with pytest.raises(KattrError, match=r"\(bert\) norms its stream .* 'trace --site heads'"):
        lab.using(model=tiny).graph("agreement")


def test_a_gated_model_has_a_graph_with_words_in_a_figure(lab, tmp_path):
    name = save_byte_level(tmp_path / "llama", "llama", True, True, num_key_value_heads=2, head_dim=16)
    found = lab.using(model=name).graph("found", test="judged", top=400, neurons=4)
    assert all(row["promotes"] for row in found.charts["neurons"])
    labels = {
        text.get_text().split("\n")[0] for axes in found.figure().subfigs[0].subfigs[0].axes for text in axes.texts
    }
    assert {"input", "answer"} < labels <= {row["node"] for row in found.charts["graph"]}


def test_neuronpedias_file_has_one_prompts_own_scores(lab, add_set, tiny_gpt, tmp_path):
    add_set("one", JUDGED_ON[0])
    found = lab.graph("found", test="one", top=80)
    found.save(file := tmp_path / "My Graph.neuronpedia.json")
    saved = json.loads(file.read_text())
    assert saved["metadata"]["slug"] == "my-graph"
    assert saved["metadata"]["prompt"] == JUDGED_ON[0].prompt.removesuffix(" [MASK]")
    nodes = {each["node_id"]: each for each in saved["nodes"]}
    assert {name for link in saved["links"] for name in (link["source"], link["target"])} == nodes.keys()
    assert {each["feature_type"] for each in nodes.values()} == {"embedding", "cross layer transcoder", "logit"}
    [word] = [each for each in nodes.values() if each["feature_type"] == "embedding"]
    assert saved["metadata"]["prompt_tokens"][word["ctx_idx"]].strip() == JUDGED_ON[0].subject
    [answer] = [each for each in nodes.values() if each["feature_type"] == "logit"]
    assert "(p=" in answer["clerp"]

    wiring = Wiring(LAYERS, 4, False)
    edges = connected(edges_of(found.rows))
    scores = plain_graph(tiny_gpt, JUDGED_ON[0], wiring).scores()[wiring.places_of(edges)]
    expected, weights = defaultdict(float), defaultdict(float)
    for edge, score in zip(edges, scores, strict=True):
        expected[edge.source, edge.target] += score
    for link in saved["links"]:
        weights[link["source"].partition("_")[0], link["target"].partition("_")[0]] += link["weight"]
        assert nodes[link["source"]]["ctx_idx"] <= nodes[link["target"]]["ctx_idx"]
    assert weights == pytest.approx(expected, abs=1e-4)
    with pytest.raises(KattrError, match="Only a graph"):
        lab.trace("one").save(file)


def random_edges(seed, wiring, count):
    rng = random.Random(seed)
    places = rng.sample(np.argwhere(wiring.all_edges()).tolist(), count)
    return [wiring.edge(*place, rng.uniform(-1, 1)) for place in places]


def routes(edges, node="input"):
    if node == "answer":
        yield ()
    for edge in edges:
        if edge.source == node:
            yield from ((edge, *rest) for rest in routes(edges, edge.target))


@pytest.mark.parametrize("seed", range(20))
def test_paths_are_the_strongest_routes_and_cover_every_connected_edge(seed):
    edges = random_edges(seed, Wiring(3, 2, False, [(1, 5)]), 30)
    every = [*routes(edges)]
    assert set(connected(edges)) == {edge for route in every for edge in route}

    def weakest(route):
        return min(abs(edge.score) for edge in route)

    paths = [*strongest_paths(connected(edges))]
    assert {edge for path in paths for edge in path.edges} == set(connected(edges))
    for path in paths:
        assert path.edges in every
        assert weakest(path.edges) == max(weakest(route) for route in every if path.through in route)


@pytest.mark.parametrize("seed", range(5))
def test_random_edges_are_others_between_the_same_layers(seed):
    wiring = Wiring(3, 8, False)
    edges = [each for each in random_edges(seed, wiring, 20) if each.target != "answer"]
    drawn = random_edges_like(edges, wiring, np.random.default_rng(seed))
    layers = [
        sorted((Node.named(each.source).layer, Node.named(each.target).layer) for each in own) for own in (edges, drawn)
    ]
    assert layers[0] == layers[1]
    assert wiring.only(drawn).sum() == len(edges)
    assert not (wiring.only(drawn) & (wiring.only(edges) | ~wiring.all_edges())).any()


@pytest.mark.parametrize(
    ("whole", "words"),
    [
        ([1] * 6, "With 10 of its 20 edges, the model keeps 90%"),
        ([5] * 6, "no size tried keeps 80%"),
        ([-1] * 6, "that gap is a loss"),
        ([1, -1] * 3, "No graph can be judged"),
    ],
)
def test_the_headline_is_of_the_smallest_faithful_graph(whole, words):
    found = Found([Edge("input", "answer", None, 1)], 20, 6, [], OnePrompt(("a",), 0, "b", 0.5, (1,), (0,)), False)
    judged = Judged(whole, [0] * 6, [[0.9] * 6, [1] * 6], [[0] * 6] * 2, [0, 3])
    data = report(Graphing(), [Finding(found), Finding(judged)])
    assert words in " ".join(data.headline)
    assert "At k = 10, no random edges join" in data.notes[0]
    assert (data.summary["curve"][0]["faithfulness"] is None) == ("No graph" in words)


def test_a_resumed_graph_judges_the_edges_that_it_has_stored(lab, workspace, inline_worker, monkeypatch):
    whole = lab.graph("found", test="judged", top=30, neurons=2)
    lab.runs.remove(whole.run)
    inline_worker.enabled = False
    run = lab.submit("graph", "found", test="judged", top=30, neurons=2).run
    with monkeypatch.context() as patch:
        patch.setattr(Executor, "_should_yield", lambda jobs, run: True)
        while not any("edges" in each for each in workspace.store.findings.of(run)):
            WorkLoop(workspace.store, 0, resolve_device("cpu")).work_on(workspace.store.runs.get(run.id))
    monkeypatch.delattr(TokenBench, "edge_scores")
    inline_worker.enabled = True
    assert lab.graph("found", test="judged", top=30, neurons=2).summary == whole.summary
