"""Awkward prompts, models and failures, from the queue to the store."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import BertModel

from kattr.engine import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.methods import integrated
from kattr.engine.scoring.settings import Settings
from tests.support.tiny import MAX_LENGTH, save_tiny, tiny_model, vocabulary

FRANCE = ("The capital of France is [MASK].", "Paris")
GERMANY = ("The capital of Germany is [MASK].", "Berlin")
ITALY = ("The capital of Italy is [MASK].", "Rome")


def reasons(workspace, run):
    return [failure.reason for failure in workspace.store.runs.failures(run)]


def stored_results(workspace):
    return workspace.store.db.value("SELECT count(*) FROM results")


def test_letter_case_gives_one_result_on_an_uncased_model(score, workspace):
    run, (upper, lower) = score(("Kenya's capital is [MASK].", "Nairobi"), ("kenya's capital is [MASK].", "nairobi"))
    assert upper.target.tokens == ("nairobi",)
    assert upper.target.key == lower.target.key
    assert (run.computed, run.cached, stored_results(workspace)) == (1, 1, 1)


def test_an_answer_of_several_tokens_is_scored_whole(score, tiny):
    _, [result] = score(("The capital is [MASK].", "new paris"))
    assert result.target.tokens == ("new", "paris")
    query = Checkpoint(tiny, None).tokeniser.encode("The capital is [MASK].", "new paris")
    logits = tiny_model()(torch.tensor([query.token_ids])).logits[0, list(query.positions)].detach()
    pieces = ([0, 1], list(query.answers[0]))
    assert result.target.probability == pytest.approx(logits.softmax(-1)[pieces].prod().item(), rel=1e-4)
    assert result.target.logit == pytest.approx(logits[pieces].sum().item(), abs=1e-4)
    assert result.target.predictions[0].probability == pytest.approx(
        logits.softmax(-1).amax(-1).prod().item(), rel=1e-4
    )


def test_a_summary_describes_its_scores(score, workspace):
    _, [result] = score(FRANCE)
    summary, scores = result.target, workspace.reader.scores(result.target)
    assert summary.statistics == pytest.approx(np.stack([scores.mean(1), scores.std(1), scores.max(1)]), rel=1e-3)
    assert summary.top_neurons[0] == scores.argmax()
    assert list(summary.top_scores) == sorted(scores.ravel(), reverse=True)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (("The capital is [MASK].", "ᚠᚢᚦ"), "cannot spell 'ᚠᚢᚦ'"),
        (("The capital is [MASK].", "[MASK]"), "cannot spell"),
        (("The capital is [MASK].", "\x07"), "reads as nothing"),
        (("the " * 97 + "[MASK]", "Paris"), f"has 100 tokens, and the model takes at most {MAX_LENGTH}"),
        (("[MASK]", "zq" * 12), "too improbable"),
    ],
)
def test_a_prompt_that_cannot_be_scored_fails_alone_with_its_reason(score, workspace, row, reason):
    run, results = score(FRANCE, row, GERMANY)
    assert [result is not None for result in results] == [True, False, True]
    [failure] = workspace.store.runs.failures(run)
    assert (run.state, failure.row) == ("done", 2)
    assert reason in failure.reason


def test_an_unknown_answer_and_a_coarse_rule_are_scored_with_warnings(score):
    _, [coarse] = score(FRANCE, rule="gauss:1")
    _, [fine] = score(FRANCE, rule="gauss:16")
    assert fine.target.rank > 1
    assert [fine.target.predictions[0].text in warning for warning in fine.warnings] == [True]
    assert "residual" in coarse.warnings[1]


def test_forms_of_unequal_length_are_scored_and_flagged(score):
    _, (equal, unequal) = score(("The cow [MASK].", "eat", "feeds"), ("The cow [MASK].", "eat", "zzz"))
    assert not equal.unequal
    assert len(unequal.foil.tokens) == 3
    assert "different numbers of tokens" in " ".join(unequal.warnings)


def test_cached_prompts_never_load_the_model(score, monkeypatch):
    score(FRANCE, GERMANY)
    monkeypatch.setattr(Checkpoint, "network", lambda *_: pytest.fail("the weights were loaded"))
    run, _ = score(GERMANY, ("THE CAPITAL OF FRANCE IS [MASK] .", "PARIS"))
    assert (run.computed, run.cached) == (0, 2)


@pytest.mark.parametrize("change", [{"rule": "dai"}, {"objective": "logit"}])
def test_other_settings_miss_the_cache(score, change):
    score(FRANCE)
    assert score(FRANCE, **change)[0].computed == 1


def test_a_folder_is_known_by_its_content_not_its_name(score, tiny, tmp_path, workspace):
    _, [original] = score(FRANCE)
    copy = str(shutil.copytree(tiny, tmp_path / "gpt2"))
    Path(copy, "trainer_state.json").write_text("{}")
    first, _ = score(FRANCE, model=copy)
    assert first.cached == 1
    save_tiny(copy, tiny_model(seed=1))
    assert workspace.scope(Settings(copy)) is None
    second, [retrained] = score(FRANCE, model=copy)
    assert second.computed == 1
    assert retrained.target.logit != original.target.logit
    assert workspace.scope_of(first).model != workspace.scope_of(second).model


def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(score, monkeypatch):
    attribute, sizes = integrated.attribute, []

    def cramped(work):
        sizes.append(len(work.queries))
        if len(work.queries) > 2:
            raise torch.OutOfMemoryError
        return attribute(work)

    monkeypatch.setattr(integrated, "attribute", cramped)
    run, _ = score(*((f"The capital of {letter} is [MASK].", "Paris") for letter in "abcdefgh"))
    assert (run.computed, run.failed) == (8, 0)
    assert sizes[0] == 8
    assert sizes[-1] <= 2 and sizes == sorted(sizes, reverse=True)


def test_a_prompt_that_never_fits_in_memory_fails_with_that_reason(score, workspace, monkeypatch):
    def full(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(integrated, "attribute", full)
    run, _ = score(FRANCE)
    assert reasons(workspace, run) == ["Out of memory, even for this prompt alone."]


@pytest.mark.parametrize("poison", [float("nan"), float("inf")])
def test_a_score_that_is_not_finite_is_never_stored(score, workspace, tmp_path, tiny, poison):
    model = tiny_model()
    with torch.no_grad():
        model.bert.embeddings.position_embeddings.weight[20] = poison
    run, results = score(FRANCE, ("the " * 30 + "[MASK]", "Paris"), model=save_tiny(tmp_path / "broken", model))
    assert [result is not None for result in results] == [True, False]
    assert "NaN or infinity" in reasons(workspace, run)[0]
    assert stored_results(workspace) == 1


@pytest.mark.parametrize("healthy", [False, True])
def test_many_failures_alike_stop_a_run_unless_other_prompts_work(score, tmp_path, healthy):
    model = tiny_model()
    with torch.no_grad():
        model.bert.embeddings.position_embeddings.weight[20] = float("nan")
    long = [(f"{'the ' * 30}{' '.join(str(number))} [MASK]", "Paris") for number in range(10, 50)]
    run, _ = score(*[FRANCE] * healthy, *long, model=save_tiny(tmp_path / "broken", model))
    if healthy:
        assert (run.state, run.computed, run.failed) == ("done", 1, 40)
    else:
        assert run.state == "failed" and "failed alike" in run.error and "NaN" in run.error


def test_an_adapter_beside_base_weights_is_refused(score, tiny, tmp_path):
    tuned = Path(shutil.copytree(tiny, tmp_path / "tuned"))
    assert score(FRANCE, model=str(tuned))[0].computed == 1
    (tuned / "adapter_config.json").write_text("{}")
    assert "Merge it into its base model" in score(FRANCE, model=str(tuned))[0].error


def test_a_checkpoint_with_no_language_head_is_refused(score, tmp_path):
    run, _ = score(FRANCE, model=save_tiny(tmp_path / "headless", tiny_model(kind=BertModel)))
    assert run.state == "failed"
    assert "no trained language head" in run.error


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "t5", "is_encoder_decoder": True}, "is an encoder-decoder (t5)"),
        ({"model_type": "mixtral"}, "is a mixture of experts (mixtral)"),
        ({"model_type": "llama", "num_local_experts": 8}, "is a mixture of experts (llama)"),
        ({"model_type": "gemma2", "use_bidirectional_attention": True, "architectures": []}, "both ways"),
        ({"model_type": "gemma3n_text", "num_kv_shared_layers": 0}, "(gemma3n_text) has a norm directly"),
        ({"model_type": "olmoe"}, "is a mixture of experts (olmoe)"),
        ({"model_type": "longformer"}, "pads every input"),
        ({"model_type": "phi3", "auto_map": {"AutoModelForCausalLM": "own.Phi3VForCausalLM"}}, "code of its own"),
        ({"auto_map": {"AutoModelForMaskedLM": "bert_layers.BertForMaskedLM"}}, "code of its own"),
        ({"model_type": "albert"}, "albert architecture, whose feed-forward layers were not found"),
        ({"model_type": "vit"}, "vit architecture, which is not a masked or causal"),
        ({"quantization_config": {"quant_method": "gptq"}}, "has quantised weights (gptq)"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
    ],
)
def test_other_architectures_are_refused_by_name(score, tiny, tmp_path, config, reason):
    file = shutil.copytree(tiny, tmp_path / "bert") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | config))
    assert reason in score(FRANCE, model=str(file.parent))[0].error


@pytest.mark.parametrize(("removed", "reason"), [("config.json", "no config.json"), ("tok*", "no tokenizer")])
def test_an_incomplete_folder_says_what_it_lacks(score, tiny, tmp_path, removed, reason):
    folder = Path(shutil.copytree(tiny, tmp_path / "bert"))
    for file in folder.glob(removed):
        file.unlink()
    assert reason in score(FRANCE, model=str(folder))[0].error


def test_a_run_whose_model_was_retrained_stops_rather_than_mixing(workspace, add_set, inline_worker, tmp_path, score):
    folder = save_tiny(tmp_path / "bert")
    score(FRANCE, model=folder)
    inline_worker.enabled = False
    queued = workspace.submit([add_set("three", FRANCE, GERMANY, ITALY)], Settings(folder))
    save_tiny(folder, tiny_model(seed=1))
    inline_worker.enabled = True
    run = workspace.wait(queued)
    assert (run.state, run.scope, run.cached) == ("failed", queued.scope, 1)
    assert "model has changed" in run.error
    assert workspace.wait(Lab().runs.again(run)).computed == 3


def test_a_loaded_model_is_safe_from_its_file_being_overwritten(tmp_path):
    folder, retrained = save_tiny(tmp_path / "bert"), save_tiny(tmp_path / "new", tiny_model(seed=1))
    network = Checkpoint(folder, None).network(torch.device("cpu"), lambda *_: None)
    with (Path(folder) / "model.safetensors").open("r+b") as file:
        file.write((Path(retrained) / "model.safetensors").read_bytes())
    assert torch.equal(network.unembedding.weight, tiny_model().cls.predictions.decoder.weight)


def test_an_unexpected_error_singles_out_its_prompt(score, workspace, monkeypatch):
    attribute = integrated.attribute

    def allergic(work):
        if any(query.answers == ((vocabulary()["berlin"],),) for query in work.queries):
            raise IndexError("no such row")
        return attribute(work)

    monkeypatch.setattr(integrated, "attribute", allergic)
    run, _ = score(FRANCE, GERMANY, ITALY)
    assert (run.computed, reasons(workspace, run)) == (2, ["IndexError: no such row"])
