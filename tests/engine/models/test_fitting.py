"""What the fit test accepts, what it says when it refuses, and half weights that stay half."""

import re
import resource

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from kattr.engine import KattrError
from kattr.engine.machine import limits
from kattr.engine.models.architectures import recognise
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.fitting import Room, plan_for, room_to_compute, weight_bytes
from kattr.engine.models.overlay import overlaid
from kattr.engine.models.saving import save_folder
from kattr.engine.records.edits import Overlay
from tests.support.accuracy import relative_error
from tests.support.architectures import CHOICES
from tests.support.loading import CPU, cramped, loaded, save_as
from tests.support.queries import attribute, random_query

GB = 10**9


@pytest.fixture(scope="module")
def llama_8b():
    shape = {"hidden_size": 4096, "intermediate_size": 14_336, "num_key_value_heads": 8, "vocab_size": 128_256}
    config = LlamaConfig(**shape)
    return recognise("8b", config.to_dict()).outline("8b", config)


def cards(*gigabytes):
    return [Room(torch.device("cuda", index), int(each * GB)) for index, each in enumerate(gigabytes)]


@pytest.mark.parametrize(
    ("kind", "causal"),
    [
        *((kind, True) for kind in ("llama", "gpt2", "olmo2", "gemma2", "gemma3", "gemma4_text")),
        *((kind, False) for kind in ("bert", "roberta", "modernbert", "electra")),
    ],
)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_weights_that_stay_half_take_the_planned_bytes_and_give_float32s_scores(tmp_path, kind, causal, half):
    folder = save_as(tmp_path, kind, causal, half, **CHOICES.get(kind, {}))
    roomy, narrow = loaded(folder), loaded(folder, [cramped(folder)])
    assert (roomy.value_vectors(0).dtype, narrow.value_vectors(0).dtype) == (torch.float32, half)
    assert narrow.embedding.weight.dtype == (torch.float32 if kind == "electra" else half)
    for network in (roomy, narrow):
        held = sum(each.nbytes for each in network.model.parameters())
        assert weight_bytes(Checkpoint(folder, None).outline, network.storage) == held
    for method in ("ig", "ablation"):
        [[a]], [[b]] = (attribute(each, [random_query(0, causal=causal)], method=method) for each in (roomy, narrow))
        assert relative_error(a.scores, b.scores) < 1e-5


def test_an_edit_of_half_weights_is_saved_whole(tmp_path):
    folder = save_as(tmp_path / "half", "llama", True, torch.bfloat16)
    network = loaded(folder, [cramped(folder)])
    vector = torch.linspace(1, 1.001, 32)
    with overlaid(network, Overlay(torch.tensor([5]).numpy(), vector[None].numpy())):
        saved = save_folder(network, Checkpoint(folder, None).tokeniser, tmp_path / "edited")
    plain = AutoModelForCausalLM.from_pretrained(saved)
    assert torch.equal(plain.model.layers[0].mlp.down_proj.weight[:, 5], vector)


def test_the_test_accepts_exactly_what_it_says_is_needed(llama_8b):
    needed = 2 * llama_8b.model.num_parameters() + room_to_compute(llama_8b)
    assert plan_for("8b", llama_8b, "float32", torch.bfloat16, [Room(CPU, needed + 10**6)]).storage.half_words
    with pytest.raises(KattrError, match=r"needs 18.1 GB: 16.1 GB for its weights in half precision, and 2.0 GB to"):
        plan_for("8b", llama_8b, "float32", torch.bfloat16, [Room(CPU, needed - 10**6)])


def test_a_float32_model_is_told_what_would_fit(llama_8b):
    with pytest.raises(
        KattrError, match=r"32.1 GB for its weights in float32.* has 24.0 GB free. --precision bfloat16"
    ):
        plan_for("8b", llama_8b, "float32", torch.float32, [Room(CPU, 24 * GB)])
    assert plan_for("8b", llama_8b, "bfloat16", torch.float32, [Room(CPU, 24 * GB)]).storage.rounds


def test_any_cards_get_a_plan_that_fits_them_or_figures_that_add_up(llama_8b):
    outcomes = set()
    for seed in range(60):
        rooms = cards(*(1 + 19 * torch.rand(1 + seed % 4, generator=torch.Generator().manual_seed(seed))).tolist())
        try:
            plan = plan_for("8b", llama_8b, "bfloat16", torch.bfloat16, rooms)
        except KattrError as error:
            needed, weights, compute, free = map(float, re.findall(r"([\d.]+) GB", str(error)))
            count = int((re.findall(r"each of (\d)", str(error)) or [1])[0])
            assert needed == pytest.approx(weights + count * compute)
            assert needed >= free or "whole layers" in str(error)
            outcomes.add("refused")
            continue
        layer = weight_bytes(llama_8b, plan.storage, llama_8b.layer_modules[0])
        devices = list(plan.layers.values()) or [plan.home] * 32
        for device, free in rooms:
            beside = weight_bytes(llama_8b, plan.storage) - 32 * layer if device == plan.home else 0
            held = beside + layer * devices.count(device)
            assert not held or held + room_to_compute(llama_8b) <= free
        outcomes.add(len({plan.home, *devices}))
    assert outcomes >= {"refused", 1, 2, 3}


def test_other_cards_are_left_alone_if_the_first_has_room(llama_8b):
    def rooms():
        yield from cards(80)
        raise AssertionError

    assert not plan_for("8b", llama_8b, "bfloat16", torch.bfloat16, rooms()).layers


def test_a_ulimit_counts_against_free_memory(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    unlimited = resource.RLIM_INFINITY
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limit if kind == resource.RLIMIT_AS else unlimited,) * 2)
    assert limits.free_memory() == pytest.approx(10**8, rel=0.5)
