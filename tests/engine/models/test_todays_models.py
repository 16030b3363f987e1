"""Models as they are published today, against plain transformers."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.family import config_is_causal
from kattr.engine.models.product import weight_of
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.scoring_setup import ScoringSetup
from tests.support.accuracy import relative_error
from tests.support.architectures import CHOICES, GROUPED, MIXED, network_of
from tests.support.loading import cramped, loaded
from tests.support.queries import random_query
from tests.support.tiny import TINY_VISION, save_byte_level, tiny_architecture

PROMPT = "We know that the capital of France is"
FALCON = {"ffn_hidden_size": 48}
QWEN_3_5 = GROUPED | {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
QWEN_3_5 |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}


def configured(folder, **values):
    file = Path(folder, "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | values))
    return folder


@torch.no_grad()
def check_against(model, folder, prompt=PROMPT):
    """Gives the path that kattr took."""
    tokens = AutoTokenizer.from_pretrained(folder).encode(f"{prompt} Paris")
    wanted = model(torch.tensor([tokens[:-1]])).logits[0, -1].softmax(-1)[tokens[-1]].item()
    lab = Lab(model=folder, method="gradient")
    with torch.enable_grad():
        assert lab.score(prompt, "Paris").probability == pytest.approx(wanted, rel=1e-4)
    return lab.runs.all()[0].environment["path"]


def test_a_mistral_with_layer_types_gives_each_layer_its_own_window(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "model", "ministral", True, **GROUPED, **MIXED)
    configured(folder, model_type="mistral", architectures=["MistralForCausalLM"])
    assert check_against(AutoModelForCausalLM.from_pretrained(folder), folder) == "fast"


@pytest.mark.parametrize(("text", "path"), [("mistral", "fast"), ("ministral3", "reference")])
def test_mistral_3s_text_model(inline_worker, tmp_path, text, path):
    folder = save_byte_level(tmp_path / "model", "mistral3", True, **GROUPED, model_type=text)
    assert check_against(tiny_architecture("mistral3", True, **GROUPED, model_type=text), folder) == path


@pytest.mark.parametrize(("kind", "cause"), [("paligemma", "both ways"), ("blip-2", "needs an image")])
def test_a_model_for_images_that_is_no_causal_one_on_text_is_refused(tmp_path, kind, cause):
    AutoConfig.for_model(kind, vision_config=dict(TINY_VISION)).save_pretrained(tmp_path)
    with pytest.raises(KattrError, match=cause):
        Checkpoint(str(tmp_path), None)


def test_qwen_3_5_is_known_to_be_causal_from_its_config(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "model", "qwen3_5_text", True, **QWEN_3_5)
    model = AutoModelForCausalLM.from_pretrained(folder)
    whole = {"model_type": "qwen3_5", "architectures": ["Qwen3_5ForConditionalGeneration"]}
    Path(folder, "config.json").write_text(json.dumps(whole | {"text_config": model.config.to_dict()}))
    assert config_is_causal(folder)
    check_against(model, folder)


def test_falcon_with_a_leftover_auto_map(inline_worker, tmp_path):
    classes = {"AutoConfig": "configuration_falcon.FalconConfig", "AutoModel": "modeling_falcon.FalconModel"}
    classes |= {"AutoModelForCausalLM": "tiiuae/falcon-7b--modeling_falcon.FalconForCausalLM"}
    folder = save_byte_level(tmp_path / "model", "falcon", True, **FALCON, auto_map=classes)
    check_against(tiny_architecture("falcon", True, **FALCON), folder)

    file = Path(folder, "model.safetensors")
    save_file(load_file(file) | {"transformer.memory.weight": torch.ones(2, 2)}, file)
    with pytest.raises(KattrError, match=r"code of its own for transformer\.memory"):
        Lab(model=folder).score(PROMPT, "Paris")


@pytest.mark.parametrize(("kind", "own"), [("falcon", "own.LongFalconForCausalLM"), ("llama", "own.LlamaForCausalLM")])
def test_code_that_is_not_left_over_is_refused(tmp_path, kind, own):
    AutoConfig.for_model(kind, auto_map={"AutoModelForCausalLM": own}).save_pretrained(tmp_path)
    with pytest.raises(KattrError, match="code of its own"):
        Checkpoint(str(tmp_path), None)


def test_mmberts_word_for_its_positions_is_no_obstacle(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "model", "modernbert", False, position_embedding_type="sans_pos")
    query = Checkpoint(folder, None).tokeniser.encode(f"{PROMPT} [MASK].", "Paris")
    logits = AutoModelForMaskedLM.from_pretrained(folder)(torch.tensor([query.token_ids])).logits
    wanted = logits[0, query.positions[0]].softmax(-1)[query.answers[0][0]].item()
    assert Lab(model=folder).score(f"{PROMPT} [MASK].", "Paris").probability == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("kind", ["bert", "electra", "camembert"])
def test_positions_that_transformers_would_ignore_are_refused(tmp_path, kind):
    AutoConfig.for_model(kind, position_embedding_type="relative_key").save_pretrained(tmp_path)
    with pytest.raises(KattrError, match="with relative_key positions"):
        Checkpoint(str(tmp_path), None)


def test_float32_vectors_do_not_keep_a_half_model_from_staying_half(tmp_path):
    folder = save_byte_level(tmp_path, "llama", True, **GROUPED)
    file = Path(configured(folder, dtype="float16"), "model.safetensors")
    weights = {name: each.half() if each.ndim > 1 else each for name, each in load_file(file).items()}
    save_file(weights | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.rand(8)}, file)
    plain = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    network = loaded(folder, [cramped(folder)])
    tokens = torch.arange(5, 15)[None]
    assert network.value_vectors(0).dtype == torch.float16
    assert relative_error(network.model(tokens).logits.numpy(), plain(tokens).logits.detach().numpy()) < 1e-5


@pytest.mark.parametrize(
    ("kind", "causal", "choices", "up", "gated"),
    [
        ("llama", True, GROUPED, "up_proj", True),
        ("phi3", True, CHOICES["phi3"], "gate_up_proj", True),
        ("glm", True, GROUPED, "gate_up_proj", True),
        ("lfm2", True, {"num_key_value_heads": 2, "block_auto_adjust_ff_dim": False}, "w3", True),
        ("modernbert", False, CHOICES["modernbert"], "Wi", True),
        ("modernbert-decoder", True, CHOICES["modernbert"], "Wi", True),
        ("arcee", True, GROUPED, "up_proj", False),
        ("gpt2", True, {}, "c_fc", False),
        ("opt", True, {"word_embed_proj_dim": 32, "init_std": 0.2}, "fc1", False),
        ("bert", False, {}, "intermediate.dense", False),
    ],
)
def test_a_block_is_gated_just_if_a_neurons_sign_is_free(kind, causal, choices, up, gated):
    network = network_of(kind, causal, choices)
    tokens = torch.tensor([random_query(0, causal=causal).token_ids])
    before = network.model(tokens).logits.numpy()
    for name, module in network.model.named_modules():
        if name.endswith(f".{up}"):
            weight_of(module)[-network.width :] *= -1
            if module.bias is not None:
                module.bias[-network.width :] *= -1
    for layer in range(network.layers):
        network.value_vectors(layer).neg_()
    assert network.gated == gated == (relative_error(network.model(tokens).logits.numpy(), before) < 1e-5)


@pytest.mark.parametrize(
    ("saved", "settings", "is_kept"),
    [
        ({}, {}, True),
        ({}, {"precision": "tf32"}, True),
        ({"dtype": "bfloat16"}, {"precision": "bfloat16", "rule": "gauss:4"}, True),
        ({"dtype": "bfloat16"}, {"precision": "bfloat16", "method": "ablation"}, True),
        ({"dtype": "bfloat16"}, {"precision": "bfloat16"}, False),
        ({"dtype": "float32"}, {"precision": "bfloat16", "rule": "gauss:4"}, False),
        (MIXED, {}, False),
    ],
)
def test_only_results_that_may_have_been_wrong_get_new_keys(tmp_path, saved, settings, is_kept):
    source = Checkpoint(configured(save_byte_level(tmp_path, "mistral", True, **GROUPED), **saved), None)
    setup = ScoringSetup.of(source, Settings(source.name, **settings), dense=False)
    assert (setup.identity == source.model.identity) == is_kept
