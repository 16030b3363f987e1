"""Whether a listed model fits, on cards that a stand-in for nvidia-smi describes."""

import pytest

from kattr.engine.machine.memory import bytes_to_compute
from kattr.engine.records.models import Model
from kattr.engine.records.runs import Request
from kattr.engine.scoring.settings import Settings
from tests.support.configs import LLAMA_8B, cached_as, save_config

MIB = 2**20
SMALL = LLAMA_8B | {"num_hidden_layers": 8, "hidden_size": 128, "intermediate_size": 512}
# These three are in MiB, as nvidia-smi counts.
WEIGHTS = 20
TO_COMPUTE = bytes_to_compute(8, 128, 512, gated=True) // MIB + 1
ENOUGH = WEIGHTS + TO_COMPUTE


@pytest.fixture
def listed(kattr, tmp_path, monkeypatch):
    """Gives what `kattr models` says of its first model, with this much free on each card."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    place = cached_as(tmp_path / "hub", "owner/half")
    save_config(place, SMALL)
    with (place / "model.safetensors").open("wb") as file:
        file.truncate(WEIGHTS * MIB)

    def listing(free, *options):
        lines = "".join(f"echo 'GPU-{index}abc, {each}'\n" for index, each in enumerate(free))
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{lines}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        first = kattr("models", *options, "--json").json["models"][0]
        return first["fits"], first["gpus"]

    return listing


def test_a_card_needs_room_for_the_weights_and_to_compute(listed):
    assert listed([ENOUGH]) == (True, 1)
    assert listed([ENOUGH - 1]) == listed([ENOUGH - 1], "--precision", "bfloat16") == listed([0]) == (False, 0)


@pytest.mark.parametrize(
    ("visible", "device", "fits"),
    [
        (None, "cuda:0", False),
        (None, "cuda:1", None),
        (None, "cuda:2", True),
        (None, "cuda:3", None),
        (None, "auto", True),
        ("0", "auto", False),
        ("2, 0", "cuda:0", True),
        ("2,0", "cuda:1", False),
        ("GPU-2a,GPU-0abc", "cuda:0", True),
        ("GPU-0abc", "cuda", False),
        ("0,7,2", "all", False),
        ("MIG-123", "auto", None),
        ("", "cuda", None),
    ],
)
def test_only_the_chosen_and_visible_cards_count(listed, monkeypatch, visible, device, fits):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert listed([WEIGHTS, "[N/A]", ENOUGH], "--device", device)[0] is fits


def test_a_model_is_spread_over_cards_that_each_keep_room_to_compute(listed, kattr):
    half = TO_COMPUTE + WEIGHTS // 2
    assert listed([half, half - 1, TO_COMPUTE - 1]) == listed([half, half], "--device", "cuda:0") == (False, 0)
    for device in ("auto", "cuda", "all"):
        assert listed([1, half, half, half], "--device", device) == (True, 2)
    assert "fits on 2 GPUs" in kattr("models").stdout


@pytest.mark.parametrize("on_hub", [False, True])
def test_an_adapter_needs_float32_unless_the_precision_is_bfloat16(listed, workspace, tmp_path, on_hub):
    place = cached_as(tmp_path / "hub", "owner/adapter") if on_hub else tmp_path / "adapter"
    folder = save_config(place, {"base_model_name_or_path": "owner/half"}, "adapter_config.json")
    name = "owner/adapter" if on_hub else folder
    settings = Settings(name).text
    model = Model("lora:1", name, "1+2", "llama", False, 8, 512)
    workspace.store.models.record(model)
    scope = workspace.store.models.ensure_scope(model, settings)
    workspace.store.runs.create(Request(name, settings, "nowhere"), workspace.sets_named(["france-en"]), scope)
    assert listed([ENOUGH + WEIGHTS - 1]) == (False, 0)
    assert listed([ENOUGH + WEIGHTS]) == listed([ENOUGH], "--precision", "bfloat16") == (True, 1)
