"""Every architecture against the formula, and its way of spelling a prompt."""

import json

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.models.architectures import longest_input
from kattr.engine.models.batch import Batch
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import FastNetwork
from kattr.engine.scoring.approximation import TYPES_WITH_HELD_NORMS
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.paths.building import exact_paths
from kattr.engine.scoring.scaling import direct_effects
from tests.support.accuracy import relative_error
from tests.support.architectures import (
    CHOICES,
    FAST,
    GROUPED,
    PLAIN,
    network_of,
)
from tests.support.queries import attribute, by_hand, random_query, reference
from tests.support.tiny import LAYERS, MAX_LENGTH, WIDTH, save_byte_level, tiny_architecture


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_a_batch_equals_the_formula(kind, causal, choices):
    network, fast = network_of(kind, causal, choices), (kind, causal, choices) in FAST
    assert isinstance(network, FastNetwork) == fast
    assert (network.layers, network.width) == (LAYERS, WIDTH)
    for pieces, objective in ((1, "probability"), (3, "probability"), (2, "logit")):
        lengths = (pieces if causal else 6, 13, 9) if fast else (9, 9)
        queries = [random_query(seed, pieces, 2, causal, length) for seed, length in enumerate(lengths)]
        for query, [result, _] in zip(queries, attribute(network, queries, "gauss:3", objective), strict=True):
            scores, change = reference(network, query, "gauss:3", objective)
            assert relative_error(result.scores, scores) < 1e-4
            assert relative_error(result.change, change) < 1e-4


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_paths_are_curved_and_auto_follows_them(kind, causal, choices):
    network, query = network_of(kind, causal, choices), random_query(0, causal=causal)
    rules = ("gauss:1", "auto", "eleuther", "gauss:64")
    coarse, auto, even, truth = (attribute(network, [query], rule)[0][0] for rule in rules)
    assert relative_error(coarse.scores, truth.scores) > 1e-3
    assert relative_error(auto.scores, truth.scores) < relative_error(even.scores, truth.scores)
    assert relative_error(truth.scores.sum(1), truth.change) < (1e-2 if kind == "opt" else 1e-3)  # ReLU's kinks


def test_a_causal_prompt_of_one_token_needs_no_prefix():
    network, query = network_of("llama", True, GROUPED), random_query(0, causal=True, length=1)
    assert (
        relative_error(attribute(network, [query], "gauss:2")[0][0].scores, reference(network, query, "gauss:2")[0])
        < 1e-4
    )


def test_gated_neurons_are_read_after_the_gate():
    network, query = network_of("llama", True, GROUPED), random_query(0, causal=True)
    mlp, seen = network.model.model.layers[2].mlp, []
    with mlp.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, -1])):
        network.model(torch.tensor([query.token_ids]))
    gated = mlp.act_fn(mlp.gate_proj(seen[0])) * mlp.up_proj(seen[0])
    assert attribute(network, [query], method="activation")[0][0].scores[2] == pytest.approx(
        gated.abs().numpy(), abs=1e-5
    )


@pytest.mark.parametrize(
    ("kind", "choices", "longest"),
    [("bert", {}, MAX_LENGTH), ("roberta", {}, MAX_LENGTH - 2), ("phi3", FAST[-1][2], 4096)],
)
def test_the_longest_input(kind, choices, longest):
    assert longest_input(network_of(kind, kind == "phi3", choices)) == longest


def test_roberta_scores_the_token_with_its_space_except_at_the_start(tmp_path, score):
    folder = save_byte_level(tmp_path / "model", "roberta", causal=False)
    _, (late, first) = score(("The capital is [MASK].", "Paris"), ("[MASK] is the capital.", "Paris"), model=folder)
    assert (late.target.tokens, "".join(first.target.tokens)) == (("ĠParis",), "Paris")
    tokeniser = Checkpoint(folder, None).tokeniser
    assert tokeniser.spell(tokeniser.encode("France is [MASK].", "Paris").token_ids[-4:]) == (
        "Ġis",
        "<mask>",
        ".",
        "</s>",
    )


@pytest.mark.parametrize("starts", [False, True])
def test_a_causal_prompt_has_one_spelling(tmp_path, starts):
    tokeniser = Checkpoint(save_byte_level(tmp_path / "model", "llama", True, starts, **GROUPED), None).tokeniser
    clean = tokeniser.encode("The capital is [MASK]", "Paris")
    assert tokeniser.spell(clean.token_ids + clean.answers[0]) == ("<s>",) * starts + (
        "The",
        "Ġcapital",
        "Ġis",
        "ĠParis",
    )
    for prompt in (
        "The capital is [MASK].",
        "The capital is  [MASK] ",
        "The capital is [MASK]!",
    ):
        assert tokeniser.encode(prompt, "Paris") == clean
    assert tokeniser.spell(tokeniser.encode("<s>The capital is [MASK]", "Paris").token_ids) == (
        "<s>",
        "The",
        "Ġcapital",
        "Ġis",
    )
    assert tokeniser.spell(tokeniser.encode("[MASK]", "The").token_ids) == ("<s>",)


def test_a_causal_answer_of_several_tokens_is_teacher_forced(score, tiny_gpt):
    _, [result] = score(("The capital is [MASK].", "the green river"), model=tiny_gpt)
    ids = Checkpoint(tiny_gpt, None).tokeniser.pretrained.encode("The capital is the green river")
    logits = tiny_architecture("gpt2", True)(torch.tensor([ids])).logits[0].detach().log_softmax(-1)
    assert result.target.tokens == ("Ġthe", "Ġgreen", "Ġriver")
    assert result.target.log_probability == pytest.approx(
        sum(logits[at - 1, ids[at]].item() for at in (3, 4, 5)), abs=1e-4
    )


def test_no_mask_means_continue_on_a_causal_model_alone(kattr, tiny_gpt, tmp_path):
    explicit = kattr("attribute", "The capital is [MASK].", "--target", "Paris", "--json", model=tiny_gpt).json
    assert kattr("attribute", "The capital is ", "--target", "Paris", "--json", model=tiny_gpt).json == explicit | {
        "cached": True,
    }
    file = tmp_path / "open.csv"
    file.write_text("prompt,target\nThe capital is,Paris\n")
    assert "line 2: the prompt has no mask" in kattr("sets", "import", file, code=2).stderr
    kattr("sets", "import", file, model=tiny_gpt)
    assert kattr("run", "open", "--json", model=tiny_gpt).json["cached"] == 1


def test_a_causal_model_says_how_many_prompts_it_can_take(kattr, tiny_gpt):
    for computed in (5, 0):
        ran = kattr("run", "france-en", "--json", model=tiny_gpt)
        assert [ran.json[key] for key in ("state", "computed", "skipped", "failed")] == ["done", computed, 3, 0]
        assert "5 of 8 prompts end in their answer" in ran.stderr
    shown = kattr("view", "layers", "france-en", "--json", model=tiny_gpt)
    assert shown.json["missing"] == 0 and "5 of 8 prompts" in shown.stderr
    refused = kattr("attribute", "[MASK] is the capital.", "--target", "Paris", code=2, model=tiny_gpt)
    assert "cannot see the words after" in refused.stderr


def test_the_agreement_pairs_have_a_causal_twin(kattr, tiny_gpt):
    assert "Use agreement-causal" in kattr("run", "agreement", code=2, model=tiny_gpt).stderr
    assert kattr("run", "agreement-causal", "--json", "--rule", "gauss:1", model=tiny_gpt).json["computed"] == 240
    assert kattr("view", "agreement", "--json", "--rule", "gauss:1", model=tiny_gpt).json["rows"][0]["n"] > 200


def test_reproduce_on_a_causal_model_scores_the_pairs(kattr, tiny_gpt, tmp_path):
    kattr("reproduce", "--quick", "--pairs", 2, "--out", tmp_path, model=tiny_gpt)
    assert json.loads((tmp_path / "claims.json").read_text())["about"]["Pairs"].startswith("10 from agreement")


def test_lab_on_a_causal_model(inline_worker, tiny_gpt):
    lab = Lab(model=tiny_gpt)
    assert len(lab.score_set("france-en")) == 5
    assert np.array_equal(lab.score("The capital of France is", "Paris").array, lab.score_set("france-en")[0].array)
    with pytest.raises(KattrError, match="Row 2: A causal model"):
        lab.score_many([("It is [MASK]", "Paris"), ("[MASK] it is", "Paris")])


def test_the_reference_path_comes_with_a_notice(kattr, tmp_path):
    folder = save_byte_level(tmp_path / "model", "electra", causal=False, embedding_size=16)
    ran = kattr("run", "france-en", "--json", model=folder)
    assert ran.json["computed"] == 8 and "reference path" in ran.stderr
    assert "reference path" not in kattr("run", "france-en").stderr


@pytest.mark.real_model
@pytest.mark.parametrize(
    "model",
    [
        "answerdotai/ModernBERT-base",
        "roberta-base",
        "distilbert-base-uncased",
        "gpt2",
        "EleutherAI/pythia-70m",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_completeness_on_a_real_model(score, model):
    _, [result] = score(("The capital of France is [MASK].", "Paris"), model=model)
    print(f"\n{model}: p {result.target.probability:.3g}, residual {result.target.residual:.1e}")
    assert result.target.rank < 100
    assert result.target.residual < 0.02


HELD = [each for each in FAST + PLAIN if each[0] in TYPES_WITH_HELD_NORMS]


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
def test_the_clean_logits_are_transformers_own(kind, causal, choices):
    network, query = network_of(kind, causal, choices), random_query(0, 2, causal=causal, length=14)
    ours = exact_paths(network, Batch.of([query], network.device), OBJECTIVES["probability"], 9000).logits[0]
    theirs = tiny_architecture(kind, causal, **choices)(torch.tensor([query.token_ids])).logits[0, [*query.positions]]
    assert relative_error(ours.numpy(), theirs.detach().numpy()) < 1e-5
    assert bool(network.output_norms) == (kind in TYPES_WITH_HELD_NORMS)


@pytest.mark.parametrize("choice", ["final_logit_softcapping", "attn_logit_softcapping", "sliding_window"])
def test_the_tiny_gemmas_caps_and_window_do_matter(choice):
    query = random_query(0, causal=True, length=12)
    networks = [
        network_of("gemma2", True, CHOICES["gemma2"] | changed)
        for changed in ({}, {choice: 1000 * CHOICES["gemma2"][choice]})
    ]
    with_it, without = (attribute(each, [query], "gauss:2")[0][0].scores for each in networks)
    assert relative_error(without, with_it) > 0.01


@pytest.mark.parametrize(("kind", "causal", "choices"), HELD)
def test_a_neurons_words_pass_its_own_layers_norm(kind, causal, choices):
    network, query = network_of(kind, causal, choices), random_query(0, causal=True)
    first, last, seen = network.output_norms[1], network.output_norms[-1], []
    tokens = torch.tensor([query.token_ids])
    with first.register_forward_hook(lambda _, given, output: seen.append(output / given[0])):
        before = network.model(tokens).logits[0, -1]
    with last.register_forward_hook(lambda *own: own[2] + seen[0] * network.value_vectors(1)[:, 7]):
        after = network.model(tokens).logits[0, -1]
    assert (
        relative_error(direct_effects(network, [(1, 7)], np.ones(1), [query], 9000)[0], (after - before).numpy()) < 1e-3
    )


def test_a_held_norm_is_announced_and_a_test_uses_the_true_model(kattr, tmp_path, add_set):
    folder = save_byte_level(tmp_path / "model", "gemma2", True, **CHOICES["gemma2"])
    add_set("one", ("The capital is [MASK].", "Paris"))
    assert "feed-forward norm held" in kattr("run", "one", model=folder).stderr
    [row] = kattr("intervene", "one", "--suppress", "--neuron", "1.7", "--json", model=folder).json["prompts"]
    query = Checkpoint(folder, None).tokeniser.encode("The capital is [MASK].", "Paris")
    true = by_hand(network_of("gemma2", True, CHOICES["gemma2"]), query, [WIDTH + 7])
    assert row["after"]["probability"] == pytest.approx(true, rel=1e-4)


def test_phi_3_is_not_refused_for_naming_its_own_classes(score, tmp_path):
    classes = {"AutoConfig": "configuration_phi3.Phi3Config", "AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"}
    folder = save_byte_level(tmp_path / "model", "phi3", True, auto_map=classes)
    run, _ = score(("The capital is [MASK].", "Paris"), model=folder)
    assert (run.computed, run.environment["path"]) == (1, "fast")


@pytest.mark.real_model
def test_real_modernbert_equals_the_formula():
    checkpoint = Checkpoint("answerdotai/ModernBERT-base", None)
    network = checkpoint.network(torch.device("cpu"), lambda *_: None)
    query = checkpoint.tokeniser.encode("The capital of France is [MASK].", "Paris")
    [[found]] = attribute(network, [query], "gauss:1")
    error = relative_error(found.scores, reference(network, query, "gauss:1")[0])
    # Longer than the local window, which only the real config's sizes can show to be right.
    long = checkpoint.tokeniser.encode("We walked along the river. " * 14 + "The capital of France is [MASK].", "Paris")
    ours = exact_paths(network, Batch.of([long], network.device), OBJECTIVES["probability"], 9000).logits[0]
    theirs = network.model(torch.tensor([long.token_ids])).logits[0, [*long.positions]]
    print(f"\nModernBERT: scores {error:.1e}, logits {relative_error(ours.numpy(), theirs.numpy()):.1e}")
    assert len(long.token_ids) > 80 and max(error, relative_error(ours.numpy(), theirs.numpy())) < 1e-4
