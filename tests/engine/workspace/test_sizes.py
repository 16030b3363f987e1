"""Estimates and what a run keeps, which follow the model's size even before it has run."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from kattr.engine import Lab
from kattr.engine.models import hub
from kattr.engine.models.shape import Shape, shape_in
from kattr.engine.records import runs
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.results import SUMMARY_BYTES
from kattr.engine.records.space import BERT_BASE, Space
from kattr.engine.scoring.settings import DEFAULT_MODEL
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.configs import LLAMA_8B, cached_as, save_config
from tests.support.tiny import LAYERS, WIDTH, save_byte_level

RESULT_OF_8B = 4 * 32 * 14_336


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


@pytest.fixture
def room_for_eight(monkeypatch):
    """The tiny model keeps every score of france-en, which has eight prompts, and of no more."""
    monkeypatch.setattr(runs, "MOST_DENSE_BYTES", 8 * Space(LAYERS, WIDTH).score_bytes)


def estimated(kattr, model, *arguments):
    return kattr("run", *arguments or ["france-en"], "--estimate", "--json", model=model).json


def dense_rows(workspace):
    return workspace.store.db.value("SELECT count(*) FROM dense_scores")


@pytest.mark.parametrize(("kind", "causal", "choices"), [*FAST, *PLAIN, ("gpt2", True, {"n_inner": None})])
def test_a_config_gives_the_shape_of_its_network(kind, causal, choices):
    network = network_of(kind, causal, choices)
    saved = json.loads(network.model.config.to_json_string())
    assert shape_in(saved) == Shape(network.layers, network.hidden, network.width, network.gated, network.head_count)


@pytest.mark.parametrize(
    "change", [{"intermediate_size": None}, {"num_hidden_layers": "32"}, {"hidden_size": -1}, {"text_config": [1]}]
)
def test_a_config_that_leaves_out_a_size_gives_no_shape(change):
    assert shape_in(LLAMA_8B | change) is None


def test_bert_base_keeps_every_score_of_ten_thousand_prompts_and_8b_of_803():
    for space, most in ((BERT_BASE, 10_000), (Space(32, 14_336), 803)):
        assert runs.is_dense_by_default(most, space) and not runs.is_dense_by_default(most + 1, space)


def test_the_size_is_read_from_the_config_wherever_that_is(kattr, cache, tmp_path):
    folder = save_config(tmp_path / "large", LLAMA_8B)
    save_config(cached_as(cache, "owner/large"), LLAMA_8B)
    for place in (tmp_path / "adapter", cached_as(cache, "owner/adapter")):
        save_config(place, {"base_model_name_or_path": "owner/large"}, "adapter_config.json")
    on_folder = f"owner/adapter::{folder}"
    for model in (folder, "owner/large", "owner/large@main", str(tmp_path / "adapter"), "owner/adapter", on_folder):
        expected = estimated(kattr, model)
        assert expected["shape_known"] and expected["disk_bytes"] // 8 - RESULT_OF_8B in range(2 * SUMMARY_BYTES)


def test_a_large_model_is_slower_and_sooner_a_sweep(kattr, add_set, tmp_path):
    large = save_config(tmp_path / "large", LLAMA_8B)
    add_set("many", *((f"Number {n} is [MASK]", "x") for n in range(1000)))
    base, top = (estimated(kattr, model, "many") for model in (DEFAULT_MODEL, large))
    assert (base["dense"], base["seconds"], top["dense"]) == (True, 500, False)
    assert top["seconds"] > 100 * base["seconds"] and top["disk_bytes"] < 10**7
    said = kattr("run", "many", "--keep", "all", "--estimate", model=large).stdout
    assert "(a guess for a model of this size on two CPU cores) and 1.8 GB" in said
    assert not estimated(kattr, None, "many", "--models", f"{DEFAULT_MODEL},{large}")["dense"]


def test_without_a_config_the_size_is_called_a_guess_and_the_hub_is_asked_once(kattr, monkeypatch):
    asked = []
    monkeypatch.setattr(hub, "current_commit", asked.append)
    lab = Lab(model="owner/absent")
    for _ in range(2):
        assert not lab.runs.estimate([lab.sets.get("france-en")]).shape_known
    assert asked == ["owner/absent"]
    assert "The size is a guess too" in kattr("run", "france-en", "--estimate", model="owner/absent").stdout


def test_checkpoints_of_one_training_need_one_config(kattr, monkeypatch, tmp_path):
    asked = []
    config = Path(save_config(tmp_path / "large", LLAMA_8B), "config.json")
    monkeypatch.setattr(hub, "nearest_config", lambda name: asked.append(name) or config)
    models = ["owner/large@step1", "owner/large@step2", "owner/large@other"]
    assert estimated(kattr, None, "france-en", "--models", ",".join(models))["disk_bytes"] > 24 * RESULT_OF_8B
    assert asked == [models[0], models[2]]


def test_an_edit_has_the_size_of_its_base(kattr, tiny):
    kattr("edit", "erase", "erased", "france-en")
    edited, base = (estimated(kattr, model, "italy-en") for model in ("edit:erased", tiny))
    assert edited["shape_known"] and edited["disk_bytes"] == base["disk_bytes"]


def test_a_quick_run_is_estimated_first_if_it_takes_much_disk():
    small = Estimate(400, 60, True, 10**8, 10**11, True)
    assert not small.is_long
    assert replace(small, disk_bytes=2 * 10**9).is_long and replace(small, free_bytes=10**7).is_long


def test_the_worker_decides_what_to_keep_if_the_model_was_unknown(workspace, inline_worker, tiny, room_for_eight):
    lab = Lab(model=tiny)
    inline_worker.enabled = False
    large = lab.run("germany-en", "italy-en", wait=False)
    assert lab.run("germany-en", "italy-en", wait=False).id == large.id
    assert lab.runs.recipe(large).choices["keep"] is None
    small = lab.run("france-en", wait=False)
    forced = lab.run("france-en", "england-en", keep="all", wait=False)
    inline_worker.enabled = True
    assert [lab.runs.wait(run).dense for run in (large, small, forced)] == [False, True, True]
    assert dense_rows(workspace) == forced.total
    assert lab.run("germany-en", "italy-en").cached == large.total


def test_a_repeat_with_a_larger_model_decides_anew_what_to_keep(inline_worker, tiny, tmp_path, room_for_eight):
    wider = save_byte_level(tmp_path / "wider", "roberta", False, intermediate_size=2 * WIDTH)
    lab = Lab(model=tiny)
    run = lab.run("france-en")
    assert run.dense and not lab.runs.estimate_again(run, model=wider).dense
    assert not lab.runs.wait(lab.runs.again(run, model=wider)).dense
    assert lab.runs.estimate_again(run, model=wider, keep="all").dense
    assert lab.runs.estimate_again(lab.run("france-en", "italy-en", keep="all"), model=wider).dense
