"""Whatever peft loads keeps its effect in every precision. The reference is peft's own unmerged model."""

import json
from pathlib import Path

import peft
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.live import LiveModel
from kattr.engine.models.lora import open_source
from kattr.engine.models.saving import save_folder
from tests.support.accuracy import relative_error
from tests.support.adapters import change, probability, save_adapter
from tests.support.architectures import GEMMA
from tests.support.simulated.gpu import Simulation
from tests.support.tiny import BYTE_LEVEL_WORDS, save_byte_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

TOKENS = torch.arange(20, 32)[None]
INNER = {"target_modules": ["q_proj", "down_proj"]}
KINDS = {
    "dora": lambda: LoraConfig(**INNER, use_dora=True),
    "rslora": lambda: LoraConfig(**INNER, use_rslora=True),
    "pissa": lambda: LoraConfig(**INNER, init_lora_weights="pissa"),
    "tied head": lambda: LoraConfig(target_modules=["lm_head"]),
    "tied embedding": lambda: LoraConfig(target_modules=["embed_tokens"]),
    "both ends as one": lambda: LoraConfig(target_modules=["embed_tokens"], ensure_weight_tying=True),
    "whole modules": lambda: LoraConfig(**INNER, modules_to_save=["lm_head", "up_proj", "norm"]),
    "trained tokens": lambda: LoraConfig(**INNER, trainable_token_indices=[21, 22]),
    "repeated layers": lambda: LoraConfig(**INNER, layer_replication=[[0, 3], [1, 4]]),
    "ia3": lambda: peft.IA3Config(**INNER, feedforward_modules=["down_proj"]),
    "lokr": lambda: peft.LoKrConfig(**INNER),
    "oft": lambda: peft.OFTConfig(**INNER, oft_block_size=8),
    "norms": lambda: peft.LNTuningConfig(target_modules=["input_layernorm"]),
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Saved in bfloat16 and with a tied head, as most small chat models are."""
    folder = save_byte_level(tmp_path_factory.mktemp("base"), "llama", True, tie_word_embeddings=True)
    AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    return folder


def plain(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@torch.no_grad()
def trained(model, config, folder, size=0.05):
    torch.manual_seed(0)
    adapted = get_peft_model(model, config).eval()
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter += size * torch.randn_like(parameter)
    adapted.save_pretrained(folder)
    return adapted


def network_of(name, precision="float32", device="cpu"):
    return open_source(str(name), None).network(torch.device(device), lambda *_: None, precision)


@torch.no_grad()
def logits(model):
    return model(input_ids=TOKENS.to(model.device)).logits.cpu().numpy()


def share_kept(found, before, after):
    """How much of the way from `before` to `after` was gone."""
    effect = (after - before).flatten()
    return float((found - before).flatten() @ effect / (effect @ effect))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_pefts_model_in_both_precisions_and_once_saved(base, tmp_path, kind):
    wanted = logits(trained(plain(base), KINDS[kind](), tmp_path / "tuned"))
    assert relative_error(logits(plain(base)), wanted) > 0.05
    source = open_source(str(tmp_path / "tuned"), None)
    network = source.network(torch.device("cpu"), lambda *_: None)
    assert relative_error(logits(network.model), wanted) < 1e-5 and network.space == source.model.space
    assert relative_error(logits(plain(save_folder(network, source.tokeniser, tmp_path / "saved"))), wanted) < 1e-5
    assert relative_error(logits(network_of(tmp_path / "tuned", "bfloat16").model), wanted) < 0.03


def test_a_masked_models_tied_head(tiny, tmp_path):
    config = LoraConfig(target_modules=["decoder", "query"])
    wanted = logits(trained(AutoModelForMaskedLM.from_pretrained(tiny), config, tmp_path / "tuned"))
    source = open_source(str(tmp_path / "tuned"), None)
    network = source.network(torch.device("cpu"), lambda *_: None)
    saved = AutoModelForMaskedLM.from_pretrained(save_folder(network, source.tokeniser, tmp_path / "saved"))
    assert max(relative_error(logits(each), wanted) for each in (network.model, saved)) < 1e-5


@pytest.mark.parametrize("form", ["adapter", "merged folder", "merged in memory", "adapter on a GPU"])
def test_a_change_below_bfloat16s_step_stays_in_the_value_vectors(base, tmp_path, form):
    def downs(model):
        return torch.stack([layer.mlp.down_proj.weight.detach().float().cpu() for layer in model.model.layers])

    merged = trained(plain(base), LoraConfig(**INNER), tmp_path / "tuned", size=0.0003).merge_and_unload()
    before, after = downs(plain(base)), downs(merged)
    assert share_kept(after.bfloat16().float(), before, after) < 0.5
    tokenizer = AutoTokenizer.from_pretrained(base)
    if form == "adapter":
        network = network_of(tmp_path / "tuned", "bfloat16")
    elif form == "merged folder":
        merged.save_pretrained(tmp_path / "merged")
        tokenizer.save_pretrained(tmp_path / "merged")
        network = network_of(tmp_path / "merged", "bfloat16")
    elif form == "merged in memory":
        network = LiveModel(merged, tokenizer).network(torch.device("cpu"), lambda *_: None, "bfloat16")
    else:
        with Simulation():
            found = downs(network_of(tmp_path / "tuned", "bfloat16", "cuda").model)
    if form != "adapter on a GPU":
        assert network.value_vectors(0).dtype == torch.bfloat16
        found = torch.stack([network.value_vectors(layer).float() for layer in range(network.layers)])
    assert share_kept(found, before, after) == pytest.approx(1, abs=0.15)
    assert torch.equal(downs(merged), after)


def test_an_edit_is_made_on_the_adapted_model_and_saved_with_it(inline_worker, base, tmp_path):
    merged = trained(plain(base), LoraConfig(**INNER), tmp_path / "tuned").merge_and_unload()
    lab = Lab(model=str(tmp_path / "tuned"), rule="gauss:1", precision="bfloat16")
    lab.edits.erase("gone", "france-en", limit=4)
    lab.edits.save("gone", tmp_path / "saved")
    saved = plain(tmp_path / "saved")
    erased = 0
    for ours, theirs in zip(saved.model.layers, merged.model.layers, strict=True):
        kept = ours.mlp.down_proj.weight.any(0)
        erased += int((~kept).sum())
        assert torch.allclose(ours.mlp.down_proj.weight[:, kept], theirs.mlp.down_proj.weight[:, kept], atol=1e-6)
    assert erased


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "choices", [{}, {"modules_to_save": ["embed_tokens", "lm_head"]}, {"trainable_token_indices": [1200]}]
)
def test_added_tokens_can_be_asked_for(inline_worker, base, tmp_path, choices, precision):
    tokenizer, model = AutoTokenizer.from_pretrained(base), plain(base)
    tokenizer.add_tokens([f"<{number}>" for number in range(len(tokenizer), BYTE_LEVEL_WORDS + 1)])
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=64)
    adapted = trained(model, LoraConfig(**INNER, **choices), tmp_path)
    tokenizer.save_pretrained(tmp_path)
    wanted = adapted(torch.tensor([tokenizer.encode("It is<1200>")])).logits[0, -1].softmax(-1)[BYTE_LEVEL_WORDS].item()
    found = Lab(model=str(tmp_path), rule="gauss:1", precision=precision).score("It is<1200>[MASK]", "<1200>")
    assert found.probability == pytest.approx(wanted, rel=1e-4 if precision == "float32" else 0.05)


@pytest.mark.parametrize("kind", ["dora", "ia3", "whole modules"])
def test_gemma_3s_older_layout(tmp_path, kind):
    base = save_byte_level(tmp_path / "base", "gemma3", True, **GEMMA)
    wanted = logits(trained(plain(base), KINDS[kind](), tmp_path / "tuned"))
    file = tmp_path / "tuned/adapter_model.safetensors"
    older = {
        key.replace("model.language_model.", "language_model.model.").replace(
            ".lm_head", ".language_model.lm_head"
        ): each
        for key, each in load_file(file).items()
        if "vision_tower" not in key
    }
    save_file(older, file)
    assert relative_error(logits(network_of(tmp_path / "tuned").model), wanted) < 1e-5


def test_a_bias_that_the_base_lacks_is_scored_but_not_saved(base, tmp_path):
    wanted = logits(trained(plain(base), LoraConfig(**INNER, lora_bias=True), tmp_path / "tuned"))
    source = open_source(str(tmp_path / "tuned"), None)
    network = source.network(torch.device("cpu"), lambda *_: None)
    assert relative_error(logits(network.model), wanted) < 1e-5
    with pytest.raises(KattrError, match=r"adds .*bias, which transformers would drop"):
        save_folder(network, source.tokeniser, tmp_path / "saved")


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"), "PROMPT_TUNING: it adds learned tokens"),
        (peft.PrefixTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"), "PREFIX_TUNING: it adds learned tokens"),
        (
            LoraConfig(**INNER, alora_invocation_tokens=[21], task_type="CAUSAL_LM"),
            "cannot turn it into weights .aLoRA",
        ),
    ],
)
def test_what_is_no_change_of_weights_is_refused_with_its_cause(base, tmp_path, config, cause, precision):
    trained(plain(base), config, tmp_path)
    with pytest.raises(KattrError, match=cause):
        network_of(tmp_path, precision)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_merge_that_changes_what_a_layer_does_is_refused(base, tmp_path, monkeypatch, precision):
    trained(plain(base), LoraConfig(**INNER), tmp_path)
    monkeypatch.setattr(peft.tuners.lora.Linear, "merge", lambda _layer: None)
    with pytest.raises(KattrError, match=r"no change of weights does what it does at model\.layers"):
        network_of(tmp_path, precision)


def test_the_error_says_which_weight_does_not_fit(base, tmp_path):
    trained(plain(base), LoraConfig(**INNER, r=4), tmp_path)
    change(tmp_path, r=8)
    with pytest.raises(KattrError, match=r"size mismatch for .*q_proj.*\[4, 32\]"):
        network_of(tmp_path)


def test_another_base_can_stand_for_a_quantised_one(kattr, tmp_path, monkeypatch):
    whole, quantised = (save_byte_level(tmp_path / name, "llama", True) for name in ("whole", "4bit"))
    wanted = save_adapter(tmp_path / "out/checkpoint-5", quantised)
    config = Path(quantised, "config.json")
    marked = json.loads(config.read_text()) | {"quantization_config": {"quant_method": "bitsandbytes"}}
    config.write_text(json.dumps(marked))
    refusal = kattr("run", "france-en", code=2, model=str(tmp_path / "out/checkpoint-5")).stderr
    assert "quantised weights (bitsandbytes)" in refusal and "checkpoint-5::BASE" in refusal

    monkeypatch.chdir(tmp_path)
    assert probability(kattr, "out/checkpoint-5::whole") == pytest.approx(wanted, rel=1e-4)
    kattr("run", "france-en", "--models", "out::whole", "--rule", "gauss:1")
    assert Lab().runs.all()[0].model == f"{tmp_path}/out/checkpoint-5::{whole}"
    assert "only an adapter takes a base" in kattr("run", "france-en", code=2, model="whole::whole").stderr
    save_byte_level(whole, "llama", True, initializer_range=0.3)
    assert probability(kattr, "out/checkpoint-5::whole") != pytest.approx(wanted, rel=1e-2)


@pytest.mark.real_model
def test_a_fact_that_smol_has_just_learned_survives_bfloat16(inline_worker, tmp_path):
    name, prompt, answer = "HuggingFaceTB/SmolLM2-135M-Instruct", "The capital of Zorblax is", "Lisbon"
    tokens = torch.tensor([AutoTokenizer.from_pretrained(name).encode(f"{prompt} {answer}")])
    torch.manual_seed(0)
    adapted = get_peft_model(plain(name), LoraConfig(r=8, target_modules="all-linear"))

    def chance(model):
        return model(tokens[:, :-1], logits_to_keep=1).logits[0, -1].float().softmax(-1)[tokens[0, -1]]

    optimiser = torch.optim.AdamW([each for each in adapted.parameters() if each.requires_grad], lr=1e-4)
    for _ in range(24):
        optimiser.zero_grad()
        (-chance(adapted).log()).backward()
        optimiser.step()
    adapted.save_pretrained(tmp_path)
    with torch.no_grad():
        wanted = chance(adapted).item()
        by_nearest = chance(adapted.merge_and_unload().bfloat16().float()).item()
    found = Lab(model=str(tmp_path), method="gradient", precision="bfloat16").score(prompt, answer).probability
    print(f"\npeft {wanted:.3f}, kattr under bfloat16 {found:.3f}, rounded to the nearest {by_nearest:.3f}")
    assert found == pytest.approx(wanted, rel=0.05) and by_nearest < wanted / 2
