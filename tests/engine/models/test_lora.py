"""A LoRA adapter on its base, against peft's own unmerged model."""

import shutil

import pytest

from kattr.engine.models import hub, lora
from tests.support.adapters import change, probability, save_adapter
from tests.support.tiny import save_byte_level


@pytest.fixture
def base(tmp_path):
    return save_byte_level(tmp_path / "base", "llama", True)


def test_an_adapter_is_scored_on_its_base_and_follows_changes_to_either(kattr, base, tmp_path):
    tuned = tmp_path / "tuned"
    wanted = save_adapter(tuned, base)
    assert probability(kattr, tuned) == pytest.approx(wanted, rel=1e-4) != probability(kattr, base)
    assert save_adapter(tuned, base, seed=1) == pytest.approx(probability(kattr, tuned), rel=1e-4)
    before = probability(kattr, tuned)
    save_byte_level(base, "llama", True, initializer_range=0.3)
    assert probability(kattr, tuned) != pytest.approx(before, rel=1e-2)


def test_an_adapter_is_a_version_of_its_base(kattr, base, tmp_path):
    save_adapter(tmp_path / "tuned", base)
    models = ["--models", f"{base},{tmp_path / 'tuned'}"]
    kattr("run", "france-en", *models)
    assert kattr("view", "models", "france-en", *models, "--json").json["rows"][0]["overlap"] is not None


def test_a_relative_base_is_looked_for_above_the_adapter(kattr, base, tmp_path):
    wanted = save_adapter(tmp_path / "out/checkpoint-5", base)
    change(tmp_path / "out/checkpoint-5", base_model_name_or_path="./base")
    assert probability(kattr, tmp_path / "out/checkpoint-5") == pytest.approx(wanted, rel=1e-4)


def test_what_would_not_be_the_adapted_model_is_refused(kattr, base, tmp_path, monkeypatch):
    def refusal():
        return kattr("run", "france-en", code=2, model=str(tmp_path / "tuned")).stderr

    save_adapter(tmp_path / "tuned", base)
    change(tmp_path / "tuned", target_modules=["q_proj", "down_proj", "v_proj"])
    assert "do not fit its config" in refusal()
    change(tmp_path / "tuned", base_model_name_or_path=None)
    assert "names no base model" in refusal()
    save_adapter(tmp_path / "tuned", base)
    shutil.rmtree(base)
    assert "The base of" in refusal()
    monkeypatch.setattr(lora, "find_spec", lambda _: None)
    assert "kattr[lora]" in refusal()


def test_a_base_that_is_both_a_folder_and_a_name_on_the_hub_is_refused(kattr, base, tmp_path, monkeypatch):
    wanted = save_adapter(tmp_path / "out/base", base)
    change(tmp_path / "out/base", base_model_name_or_path="base")
    monkeypatch.setattr(hub, "current_commit", lambda name: "a" * 40)
    assert "is both the folder" in kattr("run", "france-en", code=2, model=str(tmp_path / "out/base")).stderr
    monkeypatch.setattr(hub, "current_commit", lambda name: None)
    assert probability(kattr, tmp_path / "out/base") == pytest.approx(wanted, rel=1e-4)


def test_an_adapter_that_peft_has_cached_still_gets_its_tokenizer(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(hub, "_cached", lambda name, file, commit: tmp_path / file)
    monkeypatch.setattr(hub, "_download", lambda name, file, commit: asked.append(file) or tmp_path / file)
    monkeypatch.setattr(hub, "current_commit", lambda name, commit: commit)
    assert hub.download_adapter("owner/tuned", "a" * 40) == tmp_path and "chat_template.jinja" in asked
