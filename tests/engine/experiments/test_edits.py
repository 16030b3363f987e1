"""Edits: their formula, their own cache, and that the model itself never changes."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

from kattr.engine.experiments.sampling import by_fact
from kattr.engine.lab.lab import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.folder import content_hash
from kattr.engine.records.edits import Overlay
from tests.support.tiny import WIDTH, tiny_architecture, tiny_model, vocabulary

PARIS = ("attribute", "The capital of France is [MASK].", "--target", "Paris", "--json")
CAPITALS = [f"{country}-en" for country in ("france", "germany", "italy", "japan", "spain")]


@pytest.fixture
def moved(kattr):
    return kattr("edit", "update", "moved", "france-en", "--to", "Rome", "--t", 0.1, "--json").json


def edited_prompts(report):
    return [row["prompt"] for row in report["charts"]["prompts"]["rows"] if row["group"] == "edited"]


def differences(model, original):
    return {
        name: (own - original.state_dict()[name])
        for name, own in model.state_dict().items()
        if not own.equal(original.state_dict()[name])
    }


def test_an_update_follows_the_formula_and_saves_as_a_folder(kattr, moved, tmp_path):
    assert kattr("edit", "save", "moved", tmp_path / "saved", "--json").json["path"] == str(tmp_path / "saved")
    original = tiny_model()
    old, new = (original.cls.predictions.decoder.weight[vocabulary()[word]] for word in ("paris", "rome"))
    expected = tiny_model().requires_grad_(False)
    for each in moved["neurons"]:
        v = expected.bert.encoder.layer[each["layer"]].output.dense.weight[:, each["index"]]
        v += v.norm() * (8 * new / new.norm() - old / old.norm()).detach()
    saved = AutoModelForMaskedLM.from_pretrained(tmp_path / "saved")
    assert differences(saved, original)
    assert all(each.abs().max() < 1e-5 for each in differences(saved, expected).values())
    overlaid, folder = (kattr(*PARIS, model=model).json for model in ("edit:moved", str(tmp_path / "saved")))
    assert overlaid["probability"] == pytest.approx(folder["probability"], rel=1e-4)
    assert "is in use" in kattr("edit", "save", "moved", tmp_path / "saved", code=2).stderr


def test_an_update_leaves_alone_what_the_relation_shares_and_is_judged_by_other_facts(kattr, moved):
    def selected(name):
        return {(n["layer"], n["index"]) for n in kattr("neurons", name, "--t", 0.1, "--json").json["neurons"]}

    Lab().sets.add("own", [{"prompt": prompt, "target": "Paris", "fact": "one"} for prompt in edited_prompts(moved)])
    judges = {row["target"] for row in moved["charts"]["prompts"]["rows"] if row["group"] == "neighbours"}
    assert judges == {"Berlin", "Tokyo", "London"}
    own, others = selected("own"), selected("spain-en") | selected("italy-en")
    changed = {(each["layer"], each["index"]) for each in moved["neurons"]}
    assert changed and changed <= own - others and own & others
    groups = {row["group"]: row for row in moved["rows"]}
    assert list(groups) == ["edited", "paraphrases", "neighbours", "neighbours behind it", "unrelated"]
    assert (groups["edited"]["n"], groups["paraphrases"]["n"]) == (6, 2)
    assert moved["damage"] == {
        "relation": groups["neighbours"]["effect"],
        "unrelated": groups["unrelated"]["effect"],
    }
    edited = [row for row in moved["charts"]["prompts"]["rows"] if row["group"] == "edited"]
    assert moved["success"] == np.mean([row["top_after"].split(",")[0] == "rome" for row in edited])
    assert edited[0]["p_after"] == pytest.approx(kattr(*PARIS, model="edit:moved").json["probability"], rel=1e-3)


def test_an_updates_damage_leaves_out_the_facts_that_have_the_new_answer(kattr):
    moved = kattr("edit", "update", "moved", "france-en", "--to", "Berlin", "--json").json
    others = [row["target"] for row in moved["charts"]["prompts"]["rows"] if row["group"] == "neighbours"]
    assert others and "Berlin" not in others
    assert any("answer is Berlin already, so the edit cannot" in note for note in moved["notes"])


def test_edited_and_original_scores_never_mix(kattr, moved):
    original, edited = kattr(*PARIS).json, kattr(*PARIS, model="edit:moved").json
    assert (original["cached"], edited["cached"]) == (True, False)
    assert edited["probability"] != original["probability"]
    assert "already named" in kattr("edit", "erase", "moved", "france-en", code=2).stderr
    kattr("edit", "undo", "moved")
    assert "no edit named 'moved'" in kattr(*PARIS, model="edit:moved", code=2).stderr
    kattr("edit", "erase", "moved", "france-en")
    assert kattr(*PARIS, model="edit:moved").json["probability"] not in (edited["probability"], original["probability"])
    assert kattr(*PARIS).json == original


def test_undoing_restores_every_bit_and_the_files_never_change(moved, workspace, tiny):
    checkpoint, files = Checkpoint(tiny, None), content_hash(Path(tiny))
    for edit in (None, workspace.store.edits.get("moved"), None):
        checkpoint.edit = edit
        model = checkpoint.network(torch.device("cpu"), lambda *_: None).model
        assert bool(differences(model, tiny_model())) == bool(edit)
    assert checkpoint.model.revision == files == workspace.store.models.named(tiny, None).revision


def test_an_overlay_that_fails_is_not_taken_for_the_one_before(moved, workspace, tiny):
    checkpoint, edit = Checkpoint(tiny, None), workspace.store.edits.get("moved")
    broken = replace(edit, overlay=Overlay(np.arange(2), np.zeros((2, 3))))
    for checkpoint.edit in (edit, broken, edit):
        with suppress(RuntimeError):
            model = checkpoint.network(torch.device("cpu"), lambda *_: None).model
    assert differences(model, tiny_model())


def test_an_erasure_zeroes_the_most_frequent_neurons(kattr, tiny_gpt, tmp_path):
    erased = kattr("edit", "erase", "gone", *CAPITALS, "--t", 0.1, "--json", model=tiny_gpt).json
    assert len(erased["neurons"]) == 20 and erased["rows"][0]["effect"] < 0
    lab, uses = Lab(model=tiny_gpt), Counter()
    for fact in by_fact(lab.sets.load(lab.sets.available(lab.runs.get(1))[0]).items):
        lab.sets.add("fact", [item.given() for item in fact if item.prompt in edited_prompts(erased)], replace=True)
        uses.update(map(tuple, lab.neurons("fact", t=0.1).tolist()))
    chosen = {(each["layer"], each["index"]) for each in erased["neurons"]}
    assert sorted(uses[each] for each in chosen) == sorted(uses.values())[-20:]
    assert len(uses) > 30 and max(uses.values()) > 1
    kattr("edit", "save", "gone", tmp_path / "saved")
    saved = AutoModelForCausalLM.from_pretrained(tmp_path / "saved")
    zeroed = torch.cat([block.mlp.c_proj.weight.abs().sum(1) == 0 for block in saved.transformer.h])
    assert zeroed.nonzero().ravel().tolist() == [each["layer"] * WIDTH + each["index"] for each in erased["neurons"]]
    assert all("mlp.c_proj.weight" in name for name in differences(saved, tiny_architecture("gpt2", True)))


def test_an_edit_of_an_edit_keeps_both(kattr, moved, workspace, tiny):
    second = kattr("edit", "erase", "both", "windows-en", "--json", model="edit:moved").json
    kattr("edit", "undo", "moved")
    both = workspace.store.edits.get("both")
    assert both.base == tiny
    assert set(both.overlay.changed) == {n["layer"] * WIDTH + n["index"] for n in moved["neurons"] + second["neurons"]}
    assert [each["model"] for each in kattr("edit", "--json").json["edits"]] == ["edit:both"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["update", "x", "france-en", "--to", "zzz", "--way", "dai"], "answers of one token"),
        (["update", "x", "france-en", "--to", "Paris"], "other than 'Paris'"),
        (["update", "x", "france-en", "--to", "Rome", "--t", 1], "nothing to change"),
        (["update", "x", "assorted-en", "--to", "Rome"], "has 24 facts"),
        (["update", "x", "assorted-en", "--to", "Rome", "--fact", "Mars"], "no fact about 'Mars'"),
        (["update", " ", "france-en", "--to", "Rome"], "'name' is missing"),
        (["update", "x", "france-en", "--to", "paris"], "has already"),
        (["erase", "edit:x", "france-en"], "without 'edit:'"),
        (["erase", "x", "france-en", "windows-en"], "one relation"),
        (["save", "x", "somewhere"], "no edit named"),
    ],
)
def test_an_edit_that_cannot_be_made_leaves_none(kattr, arguments, message):
    assert message in kattr("edit", *arguments, code=2).stderr
    assert kattr("edit", "list", "--json").json == {"edits": []}


def test_a_name_that_passed_to_another_edit_is_not_taken_for_the_first(kattr, moved):
    run = kattr("run", "germany-en", "--json", model="edit:moved").json["run"]
    kattr("edit", "undo", "moved")
    kattr("edit", "erase", "moved", "france-en")
    assert "is now another edit" in kattr("history", "again", run, code=2).stderr
