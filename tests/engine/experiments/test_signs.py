"""Negating a gated neuron's up row and down column changes nothing that a model computes, so no finding may change."""

import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

from kattr.engine import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.views import VIEWS
from kattr.prompts.formats import read_sets
from kattr.prompts.texts import filled
from tests.support.plain_text import PlainModel, sentences, write_groups
from tests.support.tiny import WIDTH, save_byte_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = "{% for turn in messages %}{{ turn.role }}:\n{{ turn.content }}</s>\n{% endfor %}"
FACTS = ("france-en", "germany-en")
PAIRS = "few"
LOW = {"t": 0.1, "p": 0.3}  # a random model's paraphrases agree on little
# A view's sets, where the two facts will not do.
VIEWED = {"overview": FACTS[:1], "languages": ("france-en", "france-en-2", "france-it")}
VIEWED |= dict.fromkeys(("agreement", "attractors", "decided"), (PAIRS,))


def flipped_copy(folder, causal, seed):
    """The copy's folder, and each neuron's factor: [layers, width]."""
    copy = shutil.copytree(folder, f"{folder}-flipped")
    model = (AutoModelForCausalLM if causal else AutoModelForMaskedLM).from_pretrained(folder).requires_grad_(False)
    blocks = [module for name, module in model.named_modules() if name.endswith(".mlp")]
    factors = np.random.default_rng(seed).choice([-1, 1], (len(blocks), WIDTH))
    for block, own in zip(blocks, torch.tensor(factors), strict=True):
        parts = dict(block.named_children())
        up = next(parts[name] for name in ("up_proj", "gate_up_proj", "Wi") if name in parts)
        up.weight[-WIDTH:] *= own[:, None]
        (parts.get("down_proj") or parts["Wo"]).weight *= own
    model.save_pretrained(copy)
    return copy, factors


def drawn(report):
    """All of a report's tables and charts, and its sentences."""
    return report.charts, [getattr(each, "reading", "") for each in report.data.panels], report.data.headline


def findings(lab, corpus, held_out, factors, flipped):
    """With each signed activation multiplied by its neuron's factor. It inspects some of the `flipped` neurons."""
    lab.sets.filter("agreement-causal", PAIRS, count=6)
    lab.run(*FACTS, *VIEWED["languages"], PAIRS)
    plain = [name for name, view in VIEWS.items() if name not in ("methods", "models", "tokens")]
    found = {name: drawn(lab.view(name, *VIEWED.get(name, FACTS), **LOW)) for name in plain}
    found["words"] = [row["promotes"] for row in lab.view("overview", FACTS[0], words=True, **LOW).rows[:24]]
    assert len(found["words"]) > 5 and all(found["words"])
    found["by activation"] = lab.using(method="activation").neurons(FACTS[0], **LOW).tolist()
    found["intervene"] = drawn(lab.intervene(*FACTS, **LOW))
    found["curve"] = drawn(lab.faithfulness(FACTS[0], top=5))
    found["compare"] = lab.compare(FACTS[0], limit=2, top=5).charts["agreement"]
    found["update"] = drawn(lab.edits.update("moved", FACTS[0], to="Rome", **LOW))
    found["erase"] = drawn(lab.edits.erase("gone", *FACTS, **LOW))
    found["edited"] = lab.using(model="edit:moved").predict("The capital of France is [MASK].").predictions

    on_text = lab.using(chat=False)
    found["scan"] = drawn(on_text.scan(corpus))
    found["contrast"] = drawn(on_text.select(top=5, test=[held_out]))
    found["lape"] = drawn(on_text.select("lape"))
    neurons = [tuple(each) for each in lab.neurons(FACTS[0], **LOW).tolist() if flipped[tuple(each)]][:3]
    found["several"] = drawn(lab.activations("Rome is the capital of Italy.", neurons))
    found["inspected"] = neurons
    for neuron in neurons:
        factor = factors[neuron]
        report = lab.inspect(neuron, FACTS[0])
        summary = report.summary
        examples = [each | {"activation": factor * each["activation"]} for each in summary["examples"]]
        in_range = [row["in_range"] for row in report.rows]
        found[neuron] = (summary["promotes"], summary["suppresses"], summary["facts"], examples, in_range)
        found[neuron, "signs"] = (factor * summary["sign"], factor * summary["spread"]["sign"])
        typed = lab.activations("Rome is the capital of Italy.", [neuron])
        found[neuron, "typed"] = (
            [row["in_range"] for row in typed.rows],
            typed.headline.partition(" is ")[2].split(",")[0],
        )
    return found


def assert_same(ours, theirs, where):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), where
        for key in ours:
            assert_same(ours[key], theirs[key], f"{where}.{key}")
    elif isinstance(ours, list | tuple):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other, where)
    else:
        assert ours == (pytest.approx(theirs, abs=1e-9, nan_ok=True) if isinstance(ours, float) else theirs), where


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "kind", "chat"), [(0, "llama", True), (1, "phi3", False), (2, "modernbert", False)], ids=str
)
def test_no_finding_depends_on_a_gated_neurons_sign(inline_worker, tmp_path, seed, kind, chat):
    causal = kind != "modernbert"
    folder = save_byte_level(tmp_path / kind, kind, causal, max_position_embeddings=128)
    (tmp_path / kind / "chat_template.jinja").write_text(TEMPLATE + "{{ 'assistant:\n' if add_generation_prompt }}")
    copy, factors = flipped_copy(folder, causal, seed)
    corpus = write_groups(tmp_path / "a.jsonl", {"en": sentences("france-en"), "fr": sentences("france-fr")})
    held_out = write_groups(tmp_path / "b.jsonl", {"en": sentences("italy-en"), "fr": sentences("louvre-fr")})

    def found_with(model, workspace, own_factors):
        lab = Lab(tmp_path / workspace, model=model, rule="gauss:3", chat=chat, opening="It is" if chat else "")
        return findings(lab, corpus, held_out, own_factors, factors < 0)

    original = found_with(folder, "original", np.ones_like(factors))
    assert len(original["inspected"]) == 3
    assert_same(original, found_with(copy, "flipped", factors), kind)


def test_nor_does_being_on_where_the_gate_is_not_found(inline_worker, tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "gates", [])
    folder = save_byte_level(tmp_path / "llama", "llama", True)
    corpus = write_groups(tmp_path / "a.jsonl", {"en": sentences("france-en"), "fr": sentences("france-fr")})
    original, flipped = (Lab(model=each).scan(corpus) for each in (folder, flipped_copy(folder, True, 0)[0]))
    assert original.rows == flipped.rows and "gates were not found" in original.notes[0]


def test_a_neurons_words_are_read_with_its_sign_on_the_fact_that_uses_it(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "llama", "llama", True)
    lab = Lab(model=folder, rule="gauss:3")
    items = [each for each in lab.sets.items("assorted-en") if each["prompt"].endswith("[MASK].")][:8]
    lab.sets.add("mixed", items)
    scores = np.array([each.array for each in lab.score_set("mixed")])
    plain = PlainModel(folder, True)
    contexts = [each["prompt"].partition(" [MASK]")[0] for each in items[:4]]

    def logits(shift):
        with plain.downs[-1].register_forward_hook(lambda _, __, output: output + shift):
            return sum(plain.model(**plain.tokenizer(each, return_tensors="pt")).logits[0, -1] for each in contexts)

    as_words = Checkpoint(folder, None).tokeniser.words
    signs = set()
    for row in lab.view("overview", "mixed", words=True, t=0.5).rows[:12]:
        layer, index = row["layer"], row["index"]
        item = items[scores[:, layer, index].argmax()]
        before = item["prompt"].partition(" [MASK]")[0]
        values, _ = plain.watched(f"{before} {item['target']}")
        sign = np.sign(values[len(plain.tokenizer(before).input_ids) - 1 : -1, layer, index].mean())
        gains = logits(sign * plain.downs[layer].weight[:, index]) - logits(0)
        assert row["promotes"] == " ".join(as_words(gains[: len(plain.tokenizer)].topk(5).indices.tolist()))
        signs.add(sign)
    assert signs == {-1, 1}


def test_at_every_token_the_sign_is_that_where_the_neuron_has_its_effect(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "llama", "llama", True)
    lab = Lab(model=folder, rule="gauss:3", at="all")
    lab.sets.add("one", [("The capital of France is [MASK]", "the")])
    plain = PlainModel(folder, True)
    ids = plain.tokenizer("The capital of France is the", return_tensors="pt").input_ids
    answer_tokens = ids.shape[1] - len(plain.tokenizer("The capital of France is").input_ids)
    seen = []
    with plain.downs[1].register_forward_pre_hook(lambda _, given: seen.append(given[0].requires_grad_())):
        log_probabilities = plain.model(ids[:, :-1]).logits[0].log_softmax(-1).gather(1, ids[0, 1:, None])
    [gradients] = torch.autograd.grad(log_probabilities[-answer_tokens:].sum(), seen)
    values = seen[0][0].detach()
    effects = (values * gradients[0]).abs()
    weighted = (values * effects).sum(0) / effects.sum(0)
    misleading = (weighted * values.mean(0) < 0).nonzero().flatten().tolist()
    assert misleading
    for index in misleading[:3]:
        summary = lab.inspect((1, index), "one").summary
        assert summary["prompts"][0]["activation"] == pytest.approx(weighted[index].item(), rel=1e-3)
        assert summary["sign"] == weighted[index].sign()


@pytest.mark.real_model
def test_a_capital_neuron_that_fires_below_zero_has_its_words_and_is_edited_the_right_way(inline_worker):
    lab = Lab(model=SMOL)
    prompts = ["The capital of Germany is", "Germany's capital is", "The capital city of Germany is"]
    lab.sets.add("berlin", [{"prompt": each, "target": "Berlin", "subject": "Germany"} for each in prompts])
    edit = lab.edits.update("lisbon", "berlin", to="Lisbon", way="dai")
    assert {"layer": 24, "index": 1005} in edit.summary["neurons"]
    before, after = (each.predict(prompts[0], "Lisbon").guesses[0] for each in (lab, lab.using(model="edit:lisbon")))
    assert (f"{before.probability:.1e}", f"{after.probability:.1f}") == ("3.8e-07", "1.0")

    inspected = lab.inspect("L24:1005", "berlin").summary
    [activation] = (each["activation"] for each in inspected["prompts"] if each["prompt"].startswith(prompts[0]))
    assert activation == pytest.approx(PlainModel(SMOL, True).watched(prompts[0])[0][-1, 24, 1005], rel=1e-4)
    assert activation < -20 and inspected["sign"] == -1
    assert {"capitals", "cities"} <= {each["text"] for each in inspected["promotes"]}
    lab.run("berlin")
    [row] = (each for each in lab.view("overview", "berlin", words=True).rows if each["index"] == 1005)
    assert "capitals" in row["promotes"].split()


@pytest.mark.real_model
def test_a_french_neuron_that_fires_below_zero_is_selected_as_french(inline_worker, shared, tmp_path):
    groups = {}
    for language in ("en", "fr"):
        [facts] = read_sets(shared / "data" / "bmlama17" / f"{language}.tsv").sets
        groups[language] = [filled(item) for item in facts.items[::100]]
    lab = Lab(model=SMOL)
    lab.scan(write_groups(tmp_path / "texts.jsonl", groups))
    plain = PlainModel(SMOL, True)
    means = {name: np.concatenate([plain.counted(each)[0] for each in own]).mean(0) for name, own in groups.items()}
    rows = lab.select(top=50).rows
    for row in rows:
        sizes = {name: abs(own[row["layer"], row["index"]]) for name, own in means.items()}
        assert row["group"] == max(sizes, key=sizes.get)
    french = [(row["layer"], row["index"]) for row in rows if row["group"] == "fr"]
    assert french[0] == (23, 1043) and means["fr"][23, 1043] < 0
