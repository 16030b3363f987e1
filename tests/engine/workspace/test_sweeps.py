"""Sweeps that keep top neurons only, the views of them, and several workers on one run."""

import itertools
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kattr.engine import Lab
from kattr.engine.analysis import sparse
from kattr.engine.analysis.selection import fact_levels, prompt_levels
from kattr.engine.records import runs
from kattr.engine.records.runs import Request
from kattr.engine.scoring import summarising
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker import pipeline
from kattr.engine.worker.devices import Device
from kattr.engine.worker.loop import WorkLoop
from kattr.engine.workspace.supervisor import Supervisor
from tests.support.arrays import prompt, scored_set, summary, view
from tests.support.processes import PATIENCE_SECONDS
from tests.support.tiny import LAYERS, WIDTH

SETS = ("france-en", "germany-en", "windows-en")


@pytest.fixture
def swept(kattr, monkeypatch, tmp_path):
    """The tiny model has fewer neurons than a sweep keeps, so it keeps 24 here. Gives a dense twin's options."""
    for module in (summarising, sparse):
        monkeypatch.setattr(module, "TOP_NEURONS", 24)
    monkeypatch.setattr(runs, "MOST_DENSE_BYTES", 20 * 4 * LAYERS * WIDTH)
    twin = ("--workspace", tmp_path / "dense")
    kattr("run", *SETS)
    kattr("run", *SETS, "--keep", "all", *twin)
    return twin


def dense_rows(workspace):
    return workspace.store.db.value("SELECT count(*) FROM dense_scores")


@pytest.mark.parametrize("name", ["layers", "overlap", "relations"])
def test_a_sweep_answers_as_dense_scores_do_or_leaves_a_gap(kattr, swept, workspace, name):
    assert dense_rows(workspace) == 0
    top, dense = (kattr("view", name, *SETS, "--t", 0.5, "--json", *where).json for where in ((), swept))
    assert top["missing"] == 0
    for ours, theirs in zip(top["rows"], dense["rows"], strict=True):
        gap = name == "overlap" and ours["shared"] is None
        assert ours == {key: None if gap and ours[key] is None else value for key, value in theirs.items()}
    assert name != "overlap" or (top["rows"][0]["jaccard"], top["rows"][50]) == (None, dense["rows"][50])


def test_a_level_that_a_sweep_did_not_keep_is_unknown_and_not_zero(kattr, swept):
    asked = ("view", "overlap", "france-en", "windows-en", "--t", 0.5, "--json")
    top, dense = (kattr(*asked, *where).json["charts"]["neurons"]["rows"] for where in ((), swept))
    assert any(row["level_b"] is None for row in top)
    for ours, theirs in zip(top, dense, strict=True):
        assert ours["level_b"] in (None, theirs["level_b"])


def test_a_sweeps_neurons(kattr, swept, tiny):
    top, dense = (kattr("neurons", "france-en", "--t", 0.5, "--json", *where).json["neurons"] for where in ((), swept))
    assert top and all(a in (b, b | {"score": None}) for a, b in zip(top, dense, strict=True))
    lab = Lab(model=tiny)
    assert lab.neurons("france-en", t=0.5).tolist() == [[each["layer"], each["index"]] for each in dense]
    assert len(kattr("history", "--json").json["runs"]) == 1
    assert len(lab.neurons("france-en", t=0)) > 24


@pytest.mark.parametrize("asked", [("neurons", "france-en", "--t", 0), ("view", "kinds", "france-en")])
def test_what_needs_more_offers_to_complete_it_under_the_same_key(kattr, swept, workspace, asked):
    assert "kattr run --keep all" in kattr(*asked, code=2).stderr
    assert kattr("run", "--keep", "all", "france-en", "--json").json["computed"] == 8
    assert (dense_rows(workspace), workspace.store.db.value("SELECT count(*) FROM results")) == (8, 24)
    assert kattr(*asked, "--json").json["missing"] == 0


def test_a_sweep_travels_in_a_run_file(kattr, swept, tmp_path):
    kattr("history", "export", 1, tmp_path / "sweep.kattr")
    kattr("history", "import", tmp_path / "sweep.kattr", "--workspace", tmp_path / "other")
    here, there = (
        kattr("view", "relations", "--run", 1, "--t", 0.5, "--json", *w).json
        for w in ((), ("--workspace", tmp_path / "other"))
    )
    assert here == there


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 7), st.floats(0, 0.9), st.booleans())
def test_top_neurons_give_the_same_levels_above_the_floor(seed, prompts, p, absolute):
    scores = np.random.default_rng(seed).standard_t(2, (prompts, 2, 400)).astype(np.float32)
    whole = [summary(each) for each in scores]
    tops = [replace(s, top_neurons=s.top_neurons[:256], top_scores=s.top_scores[:256], dense=False) for s in whole]
    _, neurons, levels, [floor] = sparse.fact_neurons([tops], p, absolute)
    assert floor == max(0, *(prompt_levels(each.top_scores, absolute)[-1] for each in tops))
    expected = fact_levels([prompt_levels(each, absolute) for each in scores], p).ravel()
    assert dict(zip(neurons[levels > floor], levels[levels > floor], strict=True)) == {
        n: expected[n] for n in np.flatnonzero(expected > floor)
    }


@pytest.mark.parametrize(("first_neuron", "votes_at_once"), [(0, 2**24), (0, 50), (2**30, 2**24)])
def test_facts_select_the_same_in_batches_as_by_counting(monkeypatch, first_neuron, votes_at_once):
    monkeypatch.setattr(sparse, "_MOST_VOTES_AT_ONCE", votes_at_once)
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(60, 1, 20)).astype(np.float32)
    facts = rng.permutation(np.arange(60) % 11 - 1)
    tops = [replace(each, top_neurons=each.top_neurons + first_neuron) for each in map(summary, scores)]
    top = sparse.TopNeurons.of(*sparse.packed_tops(tops), True, 0)
    expected = np.concatenate([fact_levels(list(scores[facts == fact]), 0.3) for fact in range(10)])
    for with_levels in (False, True):
        found = top.by_fact(facts, 0.3, 0.2, with_levels)
        assert np.array_equal([found.facts, found.neurons - first_neuron], np.nonzero(expected > 0.2))
    assert np.array_equal(found.levels, expected[expected > 0.2])


def test_the_relation_view_against_counting_every_pair():
    rng = np.random.default_rng(0)
    facts = [(name, rng.random((3, 8)) ** 3) for name in "aaaabbbc"]
    data, panels = view(
        "relations", scored_set("s", *(prompt(s, relation=r, fact=str(n)) for n, (r, s) in enumerate(facts))), t=0.4
    )
    masks = [(name, scores > 0.4 * scores.max()) for name, scores in facts]
    for row in data.rows.records():
        own = [mask for name, mask in masks if name == row["relation"]]
        others = [mask for name, mask in masks if name != row["relation"]]
        assert row["neurons_per_fact"] == pytest.approx(np.mean([mask.sum() for mask in own]))
        for key, pairs in (
            ("within", [*itertools.combinations(own, 2)]),
            ("between", [*itertools.product(own, others)]),
        ):
            assert row[key] == (pytest.approx(np.mean([(a & b).sum() for a, b in pairs])) if pairs else None)
            chance = [a.sum(1) @ b.sum(1) / 8 for a, b in pairs]
            assert row[f"chance_{key}"] == (pytest.approx(np.mean(chance)) if pairs else None)
    assert sum(panels["sizes"].series[0].y) == 8


def test_stability_is_the_mean_jaccard_of_a_facts_prompts():
    prompts = [[[1, 0.9, 0, 0]], [[1, 0, 0.9, 0]], [[1, 0.9, 0, 0]]]
    _, panels = view("neurons", scored_set("s", *prompts))
    assert panels["facts"].records()[0]["stability"] == pytest.approx((1 / 3 + 1 + 1 / 3) / 3)
    assert panels["stability"].series[0].y[30] == pytest.approx(5 / 9)


def test_a_run_on_all_devices_is_shared_and_any_other_is_not(workspace, inline_worker, tiny, monkeypatch):
    store, enlisted, meeting, claimers = workspace.store, [], threading.Barrier(2, timeout=PATIENCE_SECONDS), set()
    inline_worker.enabled = False
    monkeypatch.setattr(pipeline, "_SMALLEST_CLAIM", 16)
    monkeypatch.setattr(Supervisor, "_spawn", lambda _, device: enlisted.append(device))
    claim = store.queue.claim

    def watched(run, worker, *limits):
        tasks = claim(run, worker, *limits)
        if tasks and worker not in claimers:
            claimers.add(worker)
            meeting.wait()
        return tasks

    alone = store.runs.create(Request(tiny, Settings(tiny).text, "auto"), workspace.sets_named(["france-en"]), None)
    store.queue.claim(alone, 1, 2)
    assert (store.queue.next_run(["auto"], 1), store.queue.next_run(["auto"], 2)) == (alone, None)
    store.runs.cancel(alone.id)

    run = workspace.submit(workspace.sets_named(["agreement"]), Settings(tiny, "gauss:1"), "all")
    loops = [WorkLoop(store, number, Device("cpu", "", "", ("all",), (f"cuda:{number}",))) for number in (1, 2)]
    for loop in loops:  # one at a time, since transformers loads models through global state
        loop._executor._load(run, loop._executor._open(Settings(tiny)), Settings(tiny))
    monkeypatch.setattr(store.queue, "claim", watched)
    threads = [threading.Thread(target=loop.work_on, args=[run]) for loop in loops]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (store.runs.get(run.id).computed, store.db.value("SELECT count(*) FROM results")) == (240, 480)
    assert (claimers, set(enlisted)) == ({1, 2}, {"cuda:1", "cuda:2"})
