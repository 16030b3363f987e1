"""OLMo 3, GLM-4, EXAONE 4 and Gemma 4: what sets each apart, and their way from a saved folder to a result."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.architectures import recognise
from kattr.engine.models.batch import Batch
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import FastNetwork
from kattr.engine.models.running import run, with_embeddings
from kattr.engine.scoring.reference import reference_scores
from kattr.engine.scoring.rules.quadrature import fixed_rule
from tests.support.accuracy import relative_error
from tests.support.architectures import CHOICES, GEMMA_4, GEMMA_E4B, OLMO_3_ROPE, network_of
from tests.support.loading import cramped, loaded
from tests.support.patching import placed_query
from tests.support.queries import attribute, by_hand, random_query, reference
from tests.support.tiny import IMAGE_TOKEN, LAYERS, WIDTH, save_byte_level, tiny_architecture

PROMPT = "We know that the capital of France is"
PUBLISHED = [
    *((kind, CHOICES[kind], "fast") for kind in ("olmo3", "glm4", "exaone4", "gemma4", "gemma4_unified")),
    ("gemma4", GEMMA_E4B, "reference"),
]


def saved_in_bfloat16(folder, kind, choices):
    save_byte_level(folder, kind, True, **choices)
    tiny_architecture(kind, True, **choices).bfloat16().save_pretrained(folder)
    return str(folder)


def by_the_formula(model, query):
    downs = [layer.mlp.down_proj for layer in model.get_decoder().layers]
    return reference_scores(model, downs, query, fixed_rule("gauss:3"), "probability")[0]


@pytest.mark.parametrize(("kind", "choices", "path"), PUBLISHED)
def test_a_folder_in_bfloat16_is_scored_and_the_held_norm_is_announced(kattr, tmp_path, kind, choices, path):
    folder = saved_in_bfloat16(tmp_path / "model", kind, choices)
    ran = kattr("attribute", PROMPT, "--target", "Paris", "--rule", "gauss:3", model=folder)
    assert "feed-forward norm held" in ran.stderr
    assert ("reference path" in ran.stderr) == (path == "reference")

    lab = Lab(model=folder, rule="gauss:3")
    query = Checkpoint(folder, None).tokeniser.encode(f"{PROMPT} [MASK]", "Paris")
    wanted = by_the_formula(AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), query)
    with pytest.warns(UserWarning, match="norm held"):
        assert relative_error(lab.score(PROMPT, "Paris").array, wanted) < 1e-4


@pytest.mark.parametrize(("kind", "choices", "path"), PUBLISHED)
@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-4), ("bfloat16", 0.2)])
def test_weights_that_stay_in_bfloat16(tmp_path, kind, choices, path, precision, most):
    folder = saved_in_bfloat16(tmp_path, kind, choices)
    plain = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    network = loaded(folder, [cramped(folder)], precision)
    assert network.value_vectors(0).dtype == torch.bfloat16
    assert isinstance(network, FastNetwork) == (path == "fast")
    query = random_query(0, causal=True, length=12)
    assert relative_error(attribute(network, [query], "gauss:3")[0][0].scores, by_the_formula(plain, query)) < most


@pytest.mark.parametrize("choices", [GEMMA_4, GEMMA_E4B])
def test_a_gemma_4_in_memory(tmp_path, choices):
    folder = save_byte_level(tmp_path / "model", "gemma4", True, **choices)
    model = tiny_architecture("gemma4", True, **choices)
    lab = Lab(model=model, tokenizer=AutoTokenizer.from_pretrained(folder), rule="gauss:3")
    query = Checkpoint(folder, None).tokeniser.encode(f"{PROMPT} [MASK]", "Paris")
    with pytest.warns(UserWarning, match="norm held"):
        assert relative_error(lab.score(PROMPT, "Paris").array, by_the_formula(model, query)) < 1e-4


@pytest.mark.parametrize(("kind", "choices"), [each[:2] for each in PUBLISHED])
def test_an_intervention_uses_the_true_model(kattr, tmp_path, add_set, kind, choices):
    folder = save_byte_level(tmp_path / "model", kind, True, **choices)
    add_set("one", (f"{PROMPT} [MASK].", "Paris"))
    [row] = kattr("intervene", "one", "--suppress", "--neuron", "1.7", "--json", model=folder).json["prompts"]
    query = Checkpoint(folder, None).tokeniser.encode(f"{PROMPT} [MASK].", "Paris")
    true = by_hand(network_of(kind, True, choices), query, [WIDTH + 7])
    assert row["after"]["probability"] == pytest.approx(true, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "changed"),
    [
        ("olmo3", {"sliding_window": 1000}),
        ("olmo3", {"rope_parameters": OLMO_3_ROPE | {"full_attention": OLMO_3_ROPE["sliding_attention"]}}),
        ("glm4", {"partial_rotary_factor": 1.0}),
        ("exaone4", {"sliding_window": 1000}),
        ("gemma4", {"sliding_window": 1000}),
        ("gemma4", {"final_logit_softcapping": None}),
        ("gemma4_unified", {"final_logit_softcapping": None}),
    ],
)
def test_the_tiny_models_choices_do_matter(kind, changed):
    query = random_query(0, causal=True, length=12)
    networks = [network_of(kind, True, CHOICES[kind] | each) for each in ({}, changed)]
    with_it, without = (attribute(each, [query], "gauss:2")[0][0].scores for each in networks)
    assert relative_error(without, with_it) > 0.01


def test_the_tiny_gemma_4_has_scalars_and_two_kinds_of_attention():
    local, wide = network_of("gemma4", True, GEMMA_4).layer_modules[:2]
    assert 1 > local.layer_scalar != wide.layer_scalar < 1
    assert local.self_attn.head_dim < wide.self_attn.head_dim
    assert local.self_attn.v_proj is not None and wide.self_attn.v_proj is None


@pytest.mark.parametrize("kind", ["gemma4", "gemma4_unified"])
def test_an_images_placeholder_in_a_text_is_read_as_transformers_reads_it(kind):
    network, query = network_of(kind, True, GEMMA_4), random_query(0, causal=True, length=8)
    query = replace(query, token_ids=(*query.token_ids[:5], IMAGE_TOKEN, *query.token_ids[6:]))
    scores = attribute(network, [query], "gauss:2")[0][0].scores
    assert relative_error(scores, reference(network, query, "gauss:2")[0]) < 1e-4


@pytest.mark.parametrize("kind", ["gemma4", "gemma4_text"])
def test_a_twin_replaces_the_inputs_of_each_layer_too(kind):
    network, query = network_of(kind, True, GEMMA_E4B), placed_query(0, 1, True, 9)
    ours = run(network, Batch.of([query], network.device), with_embeddings(network.baseline_embeddings([query])))
    theirs = network.model(torch.tensor([query.baseline])).logits[:, list(query.positions)]
    assert relative_error(ours.numpy(), theirs.numpy()) < 1e-5


@pytest.mark.parametrize("kind", ["gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"])
def test_a_config_that_leaves_out_the_inputs_of_each_layer_has_transformers_default(kind):
    has_them = bool(getattr(AutoConfig.for_model(kind).get_text_config(), "hidden_size_per_layer_input", 0))
    assert (recognise("tiny", {"model_type": kind}).adapter is None) == has_them


def test_a_bias_on_the_down_projection_does_not_move_with_the_neurons():
    network, query = network_of("gemma4", True, GEMMA_E4B), random_query(0, causal=True)
    for down in network.down_projections:
        down.bias = torch.nn.Parameter(torch.randn(network.hidden), requires_grad=False)
    scores = attribute(network, [query], "gauss:2")[0][0].scores
    assert relative_error(scores, reference(network, query, "gauss:2")[0]) < 1e-4


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        (GEMMA_E4B | {"use_double_wide_mlp": True}, f"different widths, from {WIDTH} to {2 * WIDTH} neurons"),
        (GEMMA_4 | {"enable_moe_block": True}, "mixture of experts"),
        (GEMMA_4 | {"use_bidirectional_attention": "all"}, "both ways"),
    ],
)
def test_the_gemma_4s_that_are_refused(tmp_path, choices, cause):
    text = choices | {"num_hidden_layers": LAYERS, "intermediate_size": WIDTH}
    AutoConfig.for_model("gemma4", text_config=text).save_pretrained(tmp_path)
    with pytest.raises(KattrError, match=cause):
        Checkpoint(str(tmp_path), None)
