"""Heads, named where neurons are: inspected, suppressed and steered, against plain hooks."""

from contextlib import ExitStack, contextmanager

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models.batch import tokens_of
from kattr.engine.models.product import weight_of
from kattr.engine.models.query import Query
from kattr.engine.models.running import attention_weights
from kattr.engine.scoring.heads import attention_of
from tests.support.architectures import FAST, GROUPED, PLAIN, network_of
from tests.support.samples import FOUND_ON
from tests.support.tiny import LAYERS, save_byte_level

HEADS = {1: 2, 3: 0}  # by layer
NAMES = "H1:2 h3.0"


class PlainHeads:
    def __init__(self, name, causal):
        loader = AutoModelForCausalLM if causal else AutoModelForMaskedLM
        self.model = loader.from_pretrained(name, attn_implementation="eager").requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.causal = causal
        ends = ("attn.c_proj", "o_proj", "attention.output.dense")
        self.projections = [part for name, part in self.model.named_modules() if name.endswith(ends)]

    def read(self, item):
        """The token ids, the answer's position and the target's token."""
        ids = self.tokenizer.encode(item.prompt.removesuffix(" [MASK]") if self.causal else item.prompt)
        [target] = self.tokenizer.encode(f" {item.target}", add_special_tokens=False)
        return torch.tensor([ids]), len(ids) - 1 if self.causal else ids.index(self.tokenizer.mask_token_id), target

    @contextmanager
    def scaled(self, factor, positions=slice(None)):
        def scale(head):
            def hook(_module, given):
                values = given[0].clone()
                values.unflatten(-1, (4, -1))[:, positions, head] *= factor
                return values

            return hook

        with ExitStack() as hooks:
            for layer, head in HEADS.items():
                hooks.enter_context(self.projections[layer].register_forward_pre_hook(scale(head)))
            yield

    def probability(self, item, factor, everywhere):
        ids, position, target = self.read(item)
        with self.scaled(factor, slice(None) if everywhere else position):
            return self.model(ids).logits[0, position].softmax(-1)[target].item()


@pytest.fixture(params=["bert", "gpt2", "llama", "gemma"])
def both(request, inline_worker, tiny, tmp_path, add_set):
    """A Lab and the plain model. Llama and Gemma share keys among heads, and Gemma has no adapter."""
    kind = request.param
    shape = GROUPED if kind in ("llama", "gemma") else {}
    name = tiny if kind == "bert" else save_byte_level(tmp_path / kind, kind, True, kind == "llama", **shape)
    add_set("found", *FOUND_ON)
    return Lab(model=name), PlainHeads(name, kind != "bert")


@pytest.mark.parametrize("at", ["answer", "all"])
def test_an_intervention_scales_the_heads_outputs(both, at):
    lab, plain = both
    report = lab.intervene("found", neurons=NAMES, scale=-2, at=at)
    by_prompt = {row["prompt"]: row["p_after"] for row in report.charts["prompts"]}
    assert by_prompt == pytest.approx(
        {each.prompt: plain.probability(each, -2, at == "all") for each in FOUND_ON}, rel=1e-4
    )
    assert report.picked == ("H1:2", "H3:0")
    assert "Scaling 2 heads by -2" in report.headline
    assert "neuron" not in report.headline + report.data.caption + lab.runs.methods(report.run)


def test_generation_and_evaluation_scale_them_at_every_token(both):
    lab, plain = both
    item = FOUND_ON[0]
    before, after = lab.generate(item.prompt, NAMES, scale=30, target=item.target, limit=3).rows
    assert after["target"] == pytest.approx(plain.probability(item, 30, True), rel=1e-3)
    if plain.causal:
        ids = plain.read(item)[0]
        with plain.scaled(30):
            written = plain.model.generate(ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
        assert after["text"].startswith(plain.tokenizer.decode(written, skip_special_tokens=True).rstrip("\ufffd"))
        assert after["text"] != before["text"]
    evaluated = lab.evaluate("found", neurons=NAMES, scale=30)
    assert "2 heads" in evaluated.headline
    expected = []
    for own in FOUND_ON:
        ids, position, target = plain.read(own)
        with plain.scaled(30):
            logits = plain.model(ids).logits[0, position]
        [foil] = plain.tokenizer.encode(f" {own.foil}", add_special_tokens=False)
        expected.append((own.prompt, (own.target if logits[target] > logits[foil] else own.foil).casefold()))
    assert sorted((row["prompt"], row["after"].casefold()) for row in evaluated.rows) == sorted(expected)


def test_an_inspection_shows_the_heads_attention(both):
    lab, plain = both
    report = lab.inspect("H1:2", "found")
    rows = report.charts["attention"]
    for number, item in enumerate(FOUND_ON, 1):
        ids, position, _ = plain.read(item)
        expected = plain.model(ids, output_attentions=True).attentions[1][0, 2, position]
        assert [row["weight"] for row in rows if row["prompt"] == number] == pytest.approx(expected.tolist(), abs=1e-5)
        assert report.rows[number - 1]["weight"] == pytest.approx(expected[plain.causal :].max().item(), abs=1e-5)
    assert ("first token" in report.headline) == plain.causal


def test_an_inspection_follows_its_set(inline_worker, tiny, add_set):
    lab = Lab(model=tiny)
    add_set("found", *FOUND_ON)
    first = lab.inspect("H1:2", "found")
    assert lab.inspect("H1:2", "found").run == first.run
    add_set("found", *FOUND_ON[:1])
    assert len(lab.inspect("H1:2", "found").rows) == 1


@pytest.mark.parametrize(("kind", "causal", "choices"), FAST + PLAIN)
@torch.no_grad()
def test_every_family_gives_its_attention_and_is_left_as_it_was(kind, causal, choices):
    network = network_of(kind, causal, choices)
    tokens = tokens_of([(5, 6, 7, 8, 9)], network.device)
    before = network.model(tokens.token_ids).logits
    weights = attention_weights(network, tokens, {})
    torch.testing.assert_close(torch.stack(weights).sum(-1), torch.ones(LAYERS, 1, 4, 5))
    assert torch.equal(network.model(tokens.token_ids).logits, before)


@pytest.mark.parametrize(("kind", "causal", "choices"), [each for each in FAST if each[1]])
@torch.no_grad()
def test_a_lone_heads_size_is_that_of_what_attention_adds_to_the_stream(kind, causal, choices):
    network = network_of(kind, causal, choices)
    block = network.blocks[1]
    weight_of(block.attention_output).unflatten(1, (4, -1))[:, 1:] = 0
    if block.attention_output.bias is not None:
        block.attention_output.bias.zero_()
    outputs = []
    with block.attention_output.register_forward_hook(lambda module, given, output: outputs.append(output)):
        network.model(torch.tensor([(5, 6, 7, 8, 9)]))
    _, sizes = attention_of(network, Query((5, 6, 7, 8, 9), (4,), ((5,),)), 1, 0)
    assert sizes == pytest.approx(block.attention_output_norm(outputs[0])[0].norm(dim=-1).numpy(), rel=1e-3)


def test_a_control_that_must_share_heads_says_so(inline_worker, tiny):
    lab = Lab(model=tiny)
    for ask in (lab.intervene, lab.evaluate):
        assert "Over half of a layer's heads" in " ".join(ask("france-en", neurons="H1:0 H1:1 H1:2").notes)
        assert "Over half" not in " ".join(ask("france-en", neurons="H1:0 H1:1").notes)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda lab: lab.intervene("france-en", neurons="H1:4"), "no head H1:4: .* heads 0 to 3"),
        (lambda lab: lab.intervene("france-en", neurons="H1:2 L1:2"), "either heads or neurons"),
        (lambda lab: lab.activations("Paris", "H1:2"), "H1:2 is a head"),
        (lambda lab: lab.inspect("H1:2"), "Name a set"),
        (lambda lab: lab.generate("It is [MASK].", "H1:2", value=1), "no one value"),
        (lambda lab: lab.groups.save("mine", "H1:2"), "H1:2"),
    ],
)
def test_what_a_head_cannot_do_is_refused(inline_worker, tiny, ask, message):
    with pytest.raises(KattrError, match=message):
        ask(Lab(model=tiny))
