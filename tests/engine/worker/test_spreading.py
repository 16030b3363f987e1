"""A model that fits only across two or three imitated cards."""

import json
import os

import pytest
import torch
from accelerate import dispatch_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.fitting import room_to_compute
from kattr.engine.workspace.supervisor import Supervisor
from kattr.engine.workspace.workspace import Workspace
from tests.support.accuracy import relative_error
from tests.support.adapters import probability, save_adapter
from tests.support.architectures import GROUPED
from tests.support.loading import save_as
from tests.support.on_cards import assert_same_rows, experiments, work_on
from tests.support.paths import SIMULATED
from tests.support.processes import command, until
from tests.support.simulated.gpu import Simulation
from tests.support.tiny import save_byte_level

FRANCE = ("The capital of France is [MASK].", "Paris")


def capacity_for(folder, share, bytes_each=4):
    """The size of a card that holds this share of the model's weights, beside the room to compute."""
    outline = Checkpoint(folder, None).outline
    return int(share * bytes_each * outline.model.num_parameters()) + room_to_compute(outline)


@pytest.fixture
def llama(tmp_path):
    return save_byte_level(tmp_path / "llama", "llama", True, intermediate_size=192, **GROUPED)


@pytest.mark.parametrize(("causal", "cards", "share"), [(True, 3, 0.5), (False, 2, 0.8)])
def test_every_job_gives_what_one_device_gives(kattr, tiny, llama, tmp_path, monkeypatch, causal, cards, share):
    # Other batches and a CPU's own routines round otherwise, which a trace's small gap magnifies.
    monkeypatch.setattr("kattr.engine.worker.devices.Device.budget", lambda *_: 200)
    monkeypatch.setattr("kattr.engine.models.post_norm._SHORT_ROW", 0)
    monkeypatch.setattr("kattr.engine.models.tuning._may_use_onednn", lambda: False)
    model = llama if causal else tiny
    work_on(Simulation(cards=3, capacity=capacity_for(model, share)), monkeypatch)
    places = ((), ("--workspace", tmp_path / "cpu"))
    loose = ("--p", 0, "--json")  # A random model's prompts agree on few neurons.
    used = ", ".join(f"cuda:{card}" for card in range(cards))
    assert [kattr("run", "france-en", "--json", *where, model=model).json["device"] for where in places] == [
        used,
        "cpu",
    ]
    ours, theirs = (kattr("neurons", "france-en", *loose, *where, model=model).json["neurons"] for where in places)
    assert ours and [each["score"] for each in ours] == pytest.approx([each["score"] for each in theirs], rel=1e-4)
    for arguments in experiments(causal):
        ours, theirs = (kattr(*arguments, *where, model=model).json for where in places)
        assert ours["device"] == used and ours["rows"]
        assert_same_rows(ours, theirs)
    kattr("edit", "save", "moved", tmp_path / "saved", model=model)
    assert probability(kattr, tmp_path / "saved") == pytest.approx(probability(kattr, "edit:moved"), rel=1e-4)


def test_a_chosen_card_is_not_left_and_too_few_cards_are_refused(kattr, llama, monkeypatch):
    gpu = work_on(Simulation(cards=2, capacity=capacity_for(llama, 0.7)), monkeypatch)
    said = kattr("run", "france-en", "--device", "cuda:0", model=llama, code=2).stderr
    assert "cuda:0 has" in said and "--device auto" in said
    gpu.capacity = capacity_for(llama, 0.4)
    assert "to compute on each of 2 GPUs" in kattr("run", "france-en", model=llama, code=2).stderr


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_half_weights_are_spread_as_they_are(kattr, tmp_path, monkeypatch, precision):
    folder = save_as(tmp_path / "half", "llama", True, torch.bfloat16, intermediate_size=192, **GROUPED)
    work_on(Simulation(cards=2, capacity=capacity_for(folder, 0.7, bytes_each=2)), monkeypatch)
    asked = ("attribute", FRANCE[0], "--target", FRANCE[1], "--precision", precision, "--rule", "gauss:2", "--json")
    ours, theirs = (kattr(*asked, *where, model=folder).json for where in ((), ("--workspace", tmp_path / "cpu")))
    assert ours["probability"] == pytest.approx(theirs["probability"], rel=1e-4 if precision == "float32" else 0.1)
    assert Workspace().store.runs.get(1).environment["device"] == "cuda:0, cuda:1"


def test_an_adapter_is_merged_across_the_cards(kattr, llama, tmp_path, monkeypatch):
    expected = save_adapter(tmp_path / "adapter", llama)
    work_on(Simulation(cards=2, capacity=capacity_for(llama, 0.7)), monkeypatch)
    assert probability(kattr, tmp_path / "adapter") == pytest.approx(expected, rel=1e-4)
    assert Workspace().store.runs.get(1).environment["device"] == "cuda:0, cuda:1"


def test_a_callers_spread_model_is_used_where_it_lies(llama):
    tokenizer = AutoTokenizer.from_pretrained(llama)
    whole = AutoModelForCausalLM.from_pretrained(llama, attention_dropout=0.1)  # for an identity of its own
    expected = Lab(model=whole, tokenizer=tokenizer, rule="gauss:2").score(*FRANCE)
    device_map = {"model.embed_tokens": 0, "model.norm": 2, "model.rotary_emb": 2, "lm_head": 2}
    device_map |= {f"model.layers.{layer}": card for layer, card in enumerate((0, 1, 1, 2))}
    device_map = {name: f"cuda:{card}" for name, card in device_map.items()}
    with Simulation(cards=3):
        model = dispatch_model(AutoModelForCausalLM.from_pretrained(llama), device_map)  # as `device_map` does
        before = [(each.device, each.data_ptr()) for each in model.parameters()]
        lab = Lab(model=model, tokenizer=tokenizer, rule="gauss:2")
        found = lab.score(*FRANCE)
        assert lab.runs.all()[0].environment["device"] == "cuda:0, cuda:1, cuda:2"
        assert [(each.device, each.data_ptr()) for each in model.parameters()] == before
        assert not model.model.layers[1]._hf_hook.io_same_device

        model.model.layers[1].mlp._old_forward = lambda states: states
        with pytest.raises(KattrError, match=r"hook on model\.layers\.1\.mlp"):
            lab.score(*FRANCE)
    assert relative_error(found.array, expected.array) < 1e-5


def test_all_gives_a_spread_model_one_worker_and_idle_ones_make_room(llama, tiny):
    choices = {"cards": 2, "capacity": capacity_for(llama, 0.7)}
    simulated = os.environ | {"PYTHONPATH": str(SIMULATED), "SIMULATED_GPU": json.dumps(choices)}
    store = Workspace().store
    try:
        for card in ("cuda:0", "cuda:1"):
            command("try", "It is [MASK].", "--model", tiny, "--device", card, env=simulated)
        until(lambda: [worker.activity for worker in store.workers.living()] == ["idle"] * 2)
        for worker in store.workers.living():  # Each may have seen the run, and lost it to the other.
            store.workers.announce(worker.id, "finding the model", None, "")
        ran = json.loads(
            command("run", "france-en", "--model", llama, "--device", "all", "--json", env=simulated).stdout
        )
        assert (ran["computed"], ran["device"], len(store.workers.living())) == (5, "cuda:0, cuda:1", 1)
    finally:
        Supervisor(store).stop()
