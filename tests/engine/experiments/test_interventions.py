"""Suppressing, amplifying and inspecting neurons, through the commands."""

import json

import numpy as np
import pytest
import torch

from kattr.engine import Lab
from kattr.engine.analysis.dai import Votes, dai_neurons
from kattr.engine.experiments.controls import random_like, unrelated_to
from kattr.engine.experiments.sampling import by_fact, sampled
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.records.space import Space
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.executor import Executor
from kattr.prompts.items import Item
from kattr.store.queue import DEATHS_BEFORE_FAILURE
from tests.support.queries import attribute, by_hand, flat
from tests.support.tiny import WIDTH


@pytest.fixture
def france(workspace, tiny):
    """The tiny network, and the queries of france-en."""
    checkpoint, items = Checkpoint(tiny, None), workspace.store.sets.items(workspace.set_named("france-en"))
    queries = [checkpoint.tokeniser.encode(item.prompt, item.target) for item in items]
    return checkpoint.network(torch.device("cpu"), lambda *_: None), queries


def effect_by_hand(network, queries, neurons, factor):
    return sum(by_hand(network, q, neurons, factor) for q in queries) / sum(by_hand(network, q) for q in queries) - 1


@pytest.mark.parametrize(("flag", "factor"), [("--suppress", 0), ("--amplify", 2)])
def test_the_effect_and_the_activation_control_are_as_defined(kattr, france, flag, factor):
    found = kattr("intervene", "france-en", flag, "--t", 0.4, "--json").json
    neurons = flat(kattr("neurons", "france-en", "--t", 0.4, "--json").json["neurons"])
    assert found["neurons_per_fact"] == len(neurons) > 0
    assert found["effect"] == pytest.approx(effect_by_hand(*france, neurons, factor), rel=1e-3)
    assert (factor - 1) * (found["effect"] - found["controls"]["random"]) > 0 != found["controls"]["random"]
    activations = np.mean([each[0].scores for each in attribute(*france, method="activation")], 0)
    active = np.argsort(-activations.ravel())[: len(neurons)]
    assert found["controls"]["activation"] == pytest.approx(effect_by_hand(*france, active, factor), rel=1e-3)
    for when in ("before", "after"):
        assert found["prompts"][0][when].keys() == {"probability", "rank", "predictions"}


def test_picked_neurons_need_no_scores_and_meet_the_given_unrelated_facts(kattr, france, workspace, add_set, tiny):
    add_set("others", ("Cows eat [MASK].", "grass"), ("The Louvre is in [MASK].", "Paris"))
    picked = ["--neuron", "2.28", "--neuron", "3.5", "--unrelated", "others"]
    found = kattr("intervene", "france-en", "--suppress", *picked, "--json").json
    neurons, cows = (
        [2 * WIDTH + 28, 3 * WIDTH + 5],
        Checkpoint(tiny, None).tokeniser.encode("Cows eat [MASK].", "grass"),
    )
    assert found["effect"] == pytest.approx(effect_by_hand(*france, neurons, 0), rel=1e-3)
    assert found["controls"]["unrelated"] == pytest.approx(effect_by_hand(france[0], [cows], neurons, 0), abs=1e-4)
    assert workspace.store.db.value("SELECT count(*) FROM results") == 0


def test_any_choice_of_neurons_meets_the_same_unrelated_prompts(kattr):
    own, picked = (kattr("intervene", "france-en", "--suppress", *n, "--json").json for n in ([], ["--neuron", "1.1"]))
    assert own["rows"][3]["p_before"] == pytest.approx(picked["rows"][3]["p_before"])


def test_the_plain_report_shows_probability_rank_and_controls(kattr):
    printed = kattr("intervene", "france-en", "--suppress").stdout
    assert all(
        word in printed for word in ("p before", "p after", "rank before", "rank after", "predicts after", "unrelated")
    )


def test_a_repeat_is_the_same_run_and_another_seed_is_not(kattr):
    first, again, reseeded = (
        kattr("intervene", "france-en", "--amplify", "--seed", s, "--json").json for s in (0, 0, 1)
    )
    assert again == first
    assert reseeded["run"] != first["run"] and reseeded["controls"]["random"] != first["controls"]["random"]
    assert [run["kind"] for run in kattr("history", "--json").json["runs"]] == ["intervention"] * 2
    assert kattr("history", "show", first["run"], "--json").json["effect"] == first["effect"]
    assert kattr("history", "again", first["run"], "--json").json["controls"] == first["controls"]


def test_a_report_travels_in_a_run_file(kattr, tmp_path):
    found = kattr("intervene", "france-en", "--suppress", "--out", tmp_path / "report.json", "--json").json
    assert json.loads((tmp_path / "report.json").read_text())["controls"] == found["controls"]
    kattr("history", "export", found["run"], tmp_path / "run.kattr")
    for _ in range(2):
        assert (
            kattr("history", "import", tmp_path / "run.kattr", "--workspace", tmp_path / "b", "--json").json["run"] == 1
        )
    there = kattr("history", "show", 1, "--workspace", tmp_path / "b", "--json").json
    assert (there["state"], there["controls"]) == ("done", found["controls"])


def test_a_paused_experiment_goes_on_where_it_stopped(workspace, tiny, monkeypatch):
    runs = Lab(model=tiny).runs
    with monkeypatch.context() as patch:
        patch.setattr(
            Executor,
            "_should_yield",
            lambda _, run: (
                run.total > 1 and workspace.store.runs.get(run.id).done == 3 and workspace.store.runs.pause(run.id)
            ),
        )
        paused = workspace.wait(Lab(model=tiny).submit("intervene", "france-en", "germany-en").run)
    assert (paused.state, runs.report(paused).summary["facts"]) == ("paused", 1)
    resumed = workspace.wait(workspace.resume(paused.id))
    whole = workspace.wait(runs.again(resumed))
    assert (resumed.state, runs.report(resumed).summary) == ("done", runs.report(whole).summary)


def test_an_experiment_that_keeps_killing_workers_fails_even_if_paused(workspace, tiny, inline_worker):
    inline_worker.enabled, store = False, workspace.store
    run = Lab(model=tiny, device="cpu").submit("intervene", "france-en").run
    short = workspace.submit(workspace.sets_named(["cow-en"]), Settings(tiny), "cpu")
    assert store.queue.next_run(["cpu"]) == short
    for _ in range(DEATHS_BEFORE_FAILURE):
        store.queue.claim_whole(store.runs.resume(run.id), 1)
        store.runs.pause(run.id)
        store.queue.release(1, died=True)
    assert "worker died" in store.runs.get(run.id).error
    inline_worker.enabled = True
    assert workspace.wait(workspace.retry(run.id)).state == "done"


def test_the_faithfulness_curve(kattr, france):
    curve = kattr("intervene", "france-en", "--curve", "--top", 10, "--json").json["curve"]
    tops = [np.argsort(-each[0].scores.ravel()) for each in attribute(*france)]
    assert [point["k"] for point in curve] == list(range(11))
    for k in (0, 3, 10):
        expected = np.mean([by_hand(france[0], query, top[:k]) for query, top in zip(france[1], tops, strict=True)])
        assert curve[k]["top"] == pytest.approx(expected, rel=1e-3)
    assert curve[10]["top"] < min(curve[10]["random"], curve[10]["activation"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["intervene", "france-en", "--suppress", "--amplify"], "Give only one of"),
        (["intervene", "france-en", "--suppress", "--neuron", "nine"], "LAYER:INDEX"),
        (["intervene", "france-en", "--suppress", "--neuron", "4.0"], "layers are 0 to 3"),
        (["intervene", "france-en", "--suppress", "--t", 1], "No fact has a neuron"),
        (["intervene", "france-en", "--suppress", "--known-only"], "not the model's first choice"),
        (["intervene", "france-en", "--curve", "--limit", 0], "from 1 to"),
        (["intervene", "france-en", "--curve", "--out", "report.doc"], "should end in"),
        (["intervene", "france-en", "--curve", "--top", 30, "--method", "ablation"], "ranks only 24"),
        (["intervene", "france-en", "--suppress", "--top", 5], "no option of intervene named 'top'"),
        (["inspect", "0.48"], "neurons 0 to 47"),
        (["inspect", "-1.2"], "No such option"),
    ],
)
def test_bad_requests_are_refused(kattr, arguments, message):
    assert message in kattr(*arguments, code=2).stderr


def test_an_intervention_on_a_causal_model_says_what_it_left_out(kattr, tiny_gpt):
    found = kattr("intervene", "france-en", "--suppress", "--json", model=tiny_gpt)
    assert len(found.json["prompts"]) == 5 and "5 of 8 prompts" in found.stderr
    assert found.json["effect"] < found.json["controls"]["random"]


def test_the_inspector(kattr, france, tiny):
    kattr("run", "france-en", "france-fr", "germany-en")
    best = kattr("neurons", "france-en", "--json").json["neurons"][0]
    (layer, index), (network, queries) = (best["layer"], best["index"]), france
    found = kattr("inspect", f"{layer}.{index}", "france-en", "--json").json
    for key, method in (("score", "ig"), ("activation", "activation")):
        expected = [each[0].scores[layer, index] for each in attribute(network, queries, method=method)]
        assert sorted(row[key] for row in found["prompts"]) == pytest.approx(sorted(expected), rel=1e-3)
    head, change = network.model.bert.encoder.layer[-1].output, 0
    for query in queries:
        with head.LayerNorm.register_forward_pre_hook(lambda _, inputs, seen=(streams := []): seen.append(inputs[0])):
            network.model(torch.tensor([query.token_ids]))
        stream = streams[0][0, query.positions[0]]
        shifted = stream + network.down_projections[layer].weight[:, index]
        change += network.model.cls(head.LayerNorm(shifted)) - network.model.cls(head.LayerNorm(stream))
    assert found["promotes"][0]["text"] == Checkpoint(tiny, None).tokeniser.words([int(change.argmax())])[0]
    facts = {row["set"]: row for row in found["facts"]}
    assert [facts["france-en"][key] for key in ("selecting", "prompts", "kept")] == [best["prompts"], 8, True]
    assert {"language": "fr", "facts": 1} in found["languages"]
    assert {row["set"] for row in kattr("inspect", f"{layer}.{index}", "--json").json["prompts"]} > {"france-en"}


def test_the_inspector_before_anything_is_scored(kattr):
    found = kattr("inspect", "1.2", "--json").json
    assert found["promotes"] and not found["facts"]
    assert all(row["score"] is None for row in found["prompts"])


def test_random_controls_keep_the_layers_and_avoid_the_neurons():
    rng = np.random.default_rng(0)
    for _ in range(50):
        neurons = rng.choice(40, rng.integers(1, 6), replace=False)
        drawn = random_like(neurons, Space(4, 10), rng)
        assert list(drawn // 10) == list(neurons // 10) and len({*drawn, *neurons}) == 2 * len(neurons)
    assert sorted(random_like(np.arange(10), Space(4, 10), rng)) == list(range(10))


def test_unrelated_facts_share_no_answer_subject_or_relation():
    tied = [{"target": "paris"}, {"subject": "FRANCE"}, {"relation": "capital"}, {}]
    pool = [Item(**{"prompt": "It is [MASK].", "target": "x"} | each) for each in tied]
    assert unrelated_to([Item("A [MASK].", "Paris", subject="France", relation="capital")], pool) == pool[3:]
    worded = [Item(f"{subject} lies in [MASK].", subject[0], subject=subject) for subject in ("Rome", "Oslo")]
    assert unrelated_to(worded[:1], [worded[1], pool[3]]) == [pool[3]]


def test_a_sample_takes_whole_facts():
    facts = by_fact(Item(str(n), "x", fact=str(n % 10)) for n in range(40))
    assert [len(fact) for fact in sampled(facts, 10, 0)] == [4, 4]
    assert sampled(facts, 10, 0) != sampled(facts, 10, 1)
    assert ([len(fact) for fact in sampled(facts, 3, 0)], sampled(facts, 99, 0)) == ([3], facts)


def test_dais_selection_moves_p_until_a_relation_has_two_to_five_neurons():
    votes = np.array([20, 14, 12, 12, 9, 2])
    scores = [np.where(votes > prompt, 1.0, 0.19) for prompt in range(20)]
    assert list(dai_neurons([Votes.of(scores)])[0]) == [0, 1]
    assert list(dai_neurons([Votes.of(scores), Votes.of(scores[:2])])[0]) == [0, 1, 2, 3]
