"""`evaluate`, against plain `generate` with plain hooks."""

import json
import os
import signal

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.experiments.controls import random_like
from kattr.engine.experiments.on_text.evaluation import steps
from kattr.engine.models.forms import Forms
from kattr.engine.models.query import Query
from kattr.engine.models.steering import steered
from kattr.engine.records.space import Space
from kattr.engine.scoring.choices import choices_among
from kattr.engine.scoring.texts.writing import replies_to
from kattr.engine.workspace.workspace import Workspace
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.plain_replies import Plain
from tests.support.processes import command, until
from tests.support.tiny import LAYERS, WIDTH, save_byte_level

NEURONS = [(layer, index) for layer in range(LAYERS) for index in range(layer, WIDTH, 7)]
CITIES = ["Paris", "Rome", "Berlin", "Lutetia", "Lyon"]
SUBJECTS = ["France", "the state of Italy", "Japan", "a far and small land", "Spain", "England", "Egypt", "Brazil"]
PROMPTS = [pattern.format(each) for pattern in ("The capital of {} is [MASK]", "{} has [MASK]") for each in SUBJECTS]
CAUSAL = [(kind, choices) for kind, causal, choices in FAST + PLAIN if causal]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def drawn_like(neurons, space=None, seed=0):
    space = space or Space(LAYERS, WIDTH)
    return space.neurons(random_like(space.ravel(neurons), space, np.random.default_rng(seed)))


def column(report, name, prompts=PROMPTS):
    by_prompt = {row["prompt"]: row[name] for row in report.rows}
    return [by_prompt[each] for each in prompts]


@pytest.fixture
def lab(inline_worker, tiny_gpt):
    """Every other prompt's answer is a word of the unchanged model's reply."""
    opened, plain = Lab(model=tiny_gpt), Plain(tiny_gpt)
    words = [max(plain.reply(prompt, 6).split(), key=lambda word: word.isalpha() * len(word)) for prompt in PROMPTS]
    rows = [(prompt, "zzz" if at % 2 else words[at]) for at, prompt in enumerate(PROMPTS)]
    opened.sets.add("asked", rows, kind="questions")
    opened.sets.add("choices", [{"prompt": each, "target": "Paris", "foils": CITIES[1:]} for each in PROMPTS])
    return opened


@pytest.mark.parametrize(("kind", "choices"), CAUSAL)
def test_every_architecture_writes_and_chooses_in_batches_as_it_does_alone(kind, choices):
    network, plain = network_of(kind, True, choices), network_of(kind, True, choices).model
    rng = np.random.default_rng(0)
    prompts = [tuple(rng.integers(5, 300, length).tolist()) for length in (3, 7, 7, 4, 6)]
    answers = [(9,), (10, 11), (12, 13)]
    asked = [[Query(p + a[:-1], tuple(range(len(p) - 1, len(p) - 1 + len(a))), (a,)) for a in answers] for p in prompts]
    tokeniser = type("Names", (), {"causal": True, "text_of": staticmethod(str)})
    forms = [Forms((own[0],), tuple(own[1:])) for own in asked]
    unchanged = choices_among(network, tokeniser, forms, 9000)
    with steered(network, np.arange(0, LAYERS * WIDTH, 3), 2.5):
        written = replies_to(network, None, prompts, 4, 9000)
        chosen = choices_among(network, tokeniser, forms, 9000)
    assert choices_among(network, tokeniser, forms, 9000) == unchanged

    names = {module: name for name, module in network.model.named_modules()}
    factors = torch.tensor([2.5, 1, 1] * (WIDTH // 3))
    for down in network.down_projections:
        plain.get_submodule(names[down]).register_forward_pre_hook(lambda _, inputs: inputs[0] * factors)
    for prompt, own, reply, choice in zip(prompts, asked, written, chosen, strict=True):
        given = torch.tensor([prompt])
        alone = plain.generate(given, attention_mask=torch.ones_like(given), max_new_tokens=4, do_sample=False)
        assert reply.token_ids == alone[0, len(prompt) :].tolist()
        logs = [plain(torch.tensor([q.token_ids])).logits[0, list(q.positions)].log_softmax(-1) for q in own]
        right, *wrong = (
            each[range(len(answer)), answer].sum().item() for each, answer in zip(logs, answers, strict=True)
        )
        assert (choice.right, choice.wrong) == pytest.approx((right, np.logaddexp(*wrong)), abs=2e-3)


@pytest.mark.parametrize(
    "config", [{}, {"repetition_penalty": 0.3}, {"no_repeat_ngram_size": 2}, {"min_length": 9}, {"stop_strings": ["e"]}]
)
@pytest.mark.parametrize("at_once", [1, 5, 64])
def test_replies_and_accuracies_are_those_of_plain_generate(inline_worker, tmp_path, monkeypatch, config, at_once):
    folder = save_byte_level(tmp_path / "model", "llama", True)
    plain = Plain(folder)
    # One of the model's own words ends a reply, so that a batch's rows end apart.
    ending = plain.tokenizer.encode(plain.reply(PROMPTS[0], 3))[-1]
    plain.model.generation_config.update(eos_token_id=[2, ending], **config)
    plain.model.generation_config.save_pretrained(folder)
    monkeypatch.setattr(steps, "_PROMPTS_A_STEP", at_once)
    lab = Lab(model=folder)
    lab.sets.add("asked", [(prompt, "x") for prompt in PROMPTS])
    report = lab.evaluate("asked", neurons=NEURONS, scale=3, tokens=6, pattern="[aeiou] ")
    for name, neurons in (("before", []), ("after", NEURONS), ("random", drawn_like(NEURONS))):
        with plain.changed(neurons, 3):
            replies = [plain.reply(prompt, 6) for prompt in PROMPTS]
        assert column(report, name) == replies
        matches = [any(f"{vowel} " in reply for vowel in "aeiou") for reply in replies]
        assert report.summary["accuracy"][name] == np.mean(matches)
    assert column(report, "before") != column(report, "after") != column(report, "random")


def test_the_command_gives_the_contracts_keys_and_changed_replies_first(lab, kattr, tiny_gpt):
    lab.groups.save("some", NEURONS)
    found = kattr("evaluate", "asked", "--neuron", "some", "--tokens", 6, "--json", model=tiny_gpt).json
    assert found["accuracy"]["before"] == 0.5 > found["accuracy"]["after"]
    assert found["change"]["low"] < found["change"]["value"] == found["accuracy"]["after"] - 0.5
    order = [(row["counts_before"] == row["counts_after"], row["before"] == row["after"]) for row in found["rows"]]
    assert order == sorted(order) and len(order) == 16
    alone = kattr("evaluate", "asked", "--tokens", 6, "--json", model=tiny_gpt).json
    assert alone["accuracy"] == {"before": 0.5, "after": None, "random": None}
    assert alone["rows"][0]["after"] is None
    assert "8 of 16 replies have the answer" in kattr("history", "show", 2, model=tiny_gpt).stdout
    assert "greedily" in kattr("history", "methods", 1, model=tiny_gpt).stdout


def test_choice_and_the_costs(lab, tiny_gpt):
    plain = Plain(tiny_gpt)
    report = lab.evaluate("choices", neurons=NEURONS, value=[2, -1], unrelated="asked", tokens=6)
    own = [row for row in report.rows if row["set"] == "choices"]
    with plain.changed(NEURONS, values=[2] * len(NEURONS)):
        assert all(row["after"] == plain.likeliest(row["prompt"], CITIES) for row in own)
    assert report.summary["accuracy"]["after"] == np.mean([row["after"] == "Paris" for row in own])
    assert report.summary["n"] == len(own) == 16
    assert [each.key for each in report.data.panels[:3]] == ["response", "cost", "unrelated_1"]
    steering = lab.generate("It is", NEURONS, value=2).summary["loss"]
    assert {name: report.summary["loss"][name] for name in steering} == pytest.approx(steering)
    assert report.figure() is not None


def test_each_prompt_of_a_mixed_set_has_the_judge_of_its_kind(lab, tiny_gpt):
    plain = Plain(tiny_gpt)
    choices = [{"prompt": PROMPTS[0], "target": "Paris", "foils": CITIES[1:]}, (PROMPTS[1], "Paris Rome", "Paris")]
    lab.sets.add("mixed", [*choices, (PROMPTS[2], "x")])
    report = lab.evaluate("mixed", tokens=3)
    expected = [plain.likeliest(PROMPTS[0], CITIES), "Paris", plain.reply(PROMPTS[2], 3)]
    assert column(report, "before", PROMPTS[:3]) == expected
    assert "by reply or by choice" in report.headline and "cannot beat it" in " ".join(report.notes)
    with pytest.raises(KattrError, match="writes no reply"):
        lab.scan("mixed", replies=True)


def test_a_masked_model_is_judged_by_its_filled_mask(inline_worker, tiny):
    plain, lab = Plain(tiny, causal=False), Lab(model=tiny)

    def filling(prompt):
        ids, [position], _ = plain.input_for(prompt, "paris")
        return plain.tokenizer.decode([plain.model(torch.tensor([ids])).logits[0, position].argmax()])

    words = {prompt: word for prompt in PROMPTS if (word := filling(prompt)).isalpha()}
    rows = [{"prompt": prompt, "target": "lutetia", "aliases": [word]} for prompt, word in words.items()]
    lab.sets.add("asked", [*rows, ("It is [MASK].", "zzz")], kind="questions")
    report = lab.evaluate("asked", neurons=NEURONS, scale=5)
    assert column(report, "before", words) == [*words.values()]
    assert report.summary["accuracy"]["before"] == len(words) / (len(words) + 1) > 0.5
    with plain.changed(NEURONS, 5):
        assert column(report, "counts_after", words) == [filling(prompt) == word for prompt, word in words.items()]


def test_toward_fixes_each_neuron_at_a_multiple_of_its_own_mean(lab, tiny_gpt, tmp_path):
    plain = Plain(tiny_gpt)
    texts = {"fr": ["La capitale de la France est Paris.", "Il est ici."], "en": ["It is the capital.", "So it is."]}
    for name, own in texts.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(own))
    with pytest.raises(KattrError, match="No text has been scanned"):
        lab.evaluate("asked", toward="fr")
    lab.scan(tmp_path / "fr.txt", tmp_path / "en.txt")
    seen = [[] for _ in plain.downs]
    hooks = [
        d.register_forward_pre_hook(lambda _, x, own=own: own.append(x[0][0, 1:]))
        for d, own in zip(plain.downs, seen, strict=True)
    ]
    for text in texts["fr"]:
        plain.model(torch.tensor([plain.tokenizer.encode(text)]))
    for hook in hooks:
        hook.remove()
    means = torch.stack([torch.cat(own).mean(0) for own in seen])

    report = lab.evaluate("asked", neurons=NEURONS, toward="FR", scale=3, tokens=4)
    for name, neurons in (("after", NEURONS), ("random", drawn_like(NEURONS))):
        with plain.changed(neurons, values=[3 * means[each] for each in neurons]):
            assert column(report, name) == [plain.reply(prompt, 4) for prompt in PROMPTS]
    assert (
        lab.generate(PROMPTS[0], NEURONS, toward="fr", scale=3, tokens=4).summary["after"] == column(report, "after")[0]
    )
    lab.groups.save("some", NEURONS)
    assert lab.groups.means("some", "fr") == pytest.approx([means[each].item() for each in NEURONS], abs=1e-5)

    selected = [(row["layer"], row["index"]) for row in lab.select(top=50).rows if row["group"] == "fr"]
    own = lab.evaluate("asked", toward="fr", tokens=2)
    assert "at 2× the mean in fr" in own.headline
    assert [*lab.runs.spec(lab.runs.get(own.run)).neurons] == selected
    with pytest.raises(KattrError, match=r"no group of texts named 'de'\. It has fr, en"):
        lab.generate("It is", toward="de")


def test_a_set_is_split_and_scanned_by_behaviour(lab, tiny_gpt):
    with pytest.raises(KattrError, match="has not been evaluated"):
        lab.sets.split("asked", "reply")
    lab.evaluate("asked", tokens=6)
    with pytest.raises(KattrError, match="changed no neuron"):
        lab.sets.split("asked", "change")
    report = lab.evaluate("asked", neurons=NEURONS, tokens=6)
    lab.evaluate("choices", unrelated="asked", limit=2)
    with pytest.warns(match=f"run {report.run}, judged by answer"):
        assert [each.name for each in lab.sets.split("asked", "reply")] == ["asked-right", "asked-wrong"]
        lost = lab.sets.filter("asked", where="change=lost")
    assert [each["prompt"] for each in lab.sets.items("asked-right")] == PROMPTS[::2]
    expected = {row["prompt"] for row in report.rows if row["counts_before"] and not row["counts_after"]}
    assert {each["prompt"] for each in lab.sets.items(lost.name)} == expected

    scan = lab.scan("asked", replies=True)
    plain, values = Plain(tiny_gpt), []
    with plain.downs[1].register_forward_pre_hook(lambda _, inputs: values.append(inputs[0][0, :, 3])):
        for prompt, reply in zip(PROMPTS[::2], column(report, "before")[::2], strict=True):
            before = plain.before_answer(prompt)
            plain.model(torch.tensor([before + plain.tokenizer.encode(reply)]))
            values[-1] = values[-1][max(1, len(before) - 1) :]
    assert scan.rows[0]["group"] == "right" and scan.rows[0]["tokens"] == len(torch.cat(values))
    lab.groups.save("one", "1:3")
    assert lab.groups.means("one", "right") == pytest.approx([torch.cat(values).mean().item()], abs=1e-5)
    assert {row["group"] for row in lab.select(top=3).rows} == {"right", "wrong"}
    assert lab.inspect("1:3").headline


def test_a_file_of_prompts_needs_no_answers_and_a_run_can_be_repeated(lab, kattr, tiny_gpt, tmp_path):
    (file := tmp_path / "open.txt").write_text("Tell me of Paris.\n\nWhat is a cow?\n")
    (other := tmp_path / "other.txt").write_text("A private text about a cow.")
    first = lab.evaluate(file, "asked", language="EN", neurons="1:2", test=other, unrelated="choices", tokens=3)
    assert first.summary["n"] == 18
    assert lab.evaluate(file, "asked", language="EN", neurons="1:2", test=other, unrelated="choices", tokens=3).run == 1
    again = kattr("history", "again", 1, "--scale", 5, "--json", model=tiny_gpt).json
    assert (again["n"], len(again["rows"])) == (18, 34)
    kattr("history", "export", 1, tmp_path / "a.kattr", model=tiny_gpt)
    kattr("history", "import", tmp_path / "a.kattr", "--workspace", tmp_path / "there", model=tiny_gpt)
    there = Lab(tmp_path / "there", model=tiny_gpt)
    assert there.runs.report(1).rows == first.rows
    assert "private" not in there.runs.get(1).job and str(tmp_path) not in there.runs.get(1).job


def test_an_edited_set_is_evaluated_anew_and_a_sample_is_said(lab):
    first = lab.evaluate("asked", tokens=2, limit=5)
    assert (first.summary["n"], "a sample of at most 5" in " ".join(first.notes)) == (5, True)
    lab.sets.add("asked", [(prompt, "other") for prompt in PROMPTS], kind="questions", replace=True)
    assert lab.evaluate("asked", tokens=2, limit=5).run != first.run


def test_prompts_that_the_model_cannot_take_are_left_out_of_every_condition(lab):
    lab.sets.add("mixed", [("It is [MASK]", "a"), ("[MASK] is here", "a"), ("a " * 60 + "[MASK]", "a")])
    report = lab.evaluate("mixed", neurons="1:2", tokens=8)
    assert (report.summary["n"], "Left out 2 prompts" in " ".join(report.notes)) == (1, True)


def test_an_unfinished_run_reports_its_whole_conditions(lab):
    run = lab.runs.get(lab.evaluate("asked", neurons=NEURONS, scale=[0, 2], tokens=2).run)
    records = lab.store.findings.of(run)
    reports = [lab.submit("evaluate", "asked").job.report_from(run.job, records[:stop]) for stop in range(1, 11)]
    assert [len(next(p for p in each.panels if p.key == "conditions")) for each in reports] == [1] * 5 + [3] * 4 + [5]


@pytest.mark.parametrize(
    ("choices", "said"),
    [
        ({"scale": 0}, "There are no neurons to change"),
        ({"neurons": "1:2", "scale": 0, "value": 1}, "only one of 'scale' and 'value'"),
        ({"toward": "fr", "value": 1}, "only one of 'toward' and 'value'"),
        ({"language": "French"}, "not the code of a language"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "a", "language": "fr"}, "only one of 'language' and 'pattern'"),
        ({"pattern": "a", "judge": "choice"}, "'judge' has no effect"),
        ({"judge": "choice"}, "nothing to choose among"),
        ({"unrelated": "asked"}, "both as a set to evaluate and as an unrelated one"),
        ({"neurons": "9:2"}, "layer"),
    ],
)
def test_bad_choices_are_refused(lab, choices, said):
    with pytest.raises(KattrError, match=said):
        lab.evaluate("asked", **choices)


@pytest.mark.real_model
def test_smollm2_equals_plain_generate_after_a_kill(tmp_path):
    capitals = {"France": "Paris", "Peru": "Lima", "the United Kingdom of Great Britain": "London", "Benin": "Porto"}
    prompts = [f"What is the capital of {country}? [MASK]" for country in capitals]
    lab, plain = Lab(model=SMOL, chat=True), Plain(SMOL, chat=True)
    lab.sets.add("asked", zip(prompts, capitals.values(), strict=True))
    neurons = [(layer, index) for layer in range(20, 30) for index in range(0, 1536, 32)]
    names = " ".join(f"{layer}:{index}" for layer, index in neurons)
    workspace = Workspace()
    try:
        options = ("--neuron", names, "--scale", 9, "--tokens", 12, "--chat", "--model", SMOL)
        command("evaluate", "asked", *options, "--detach")
        until(lambda: workspace.store.runs.get(1).done > 0)
        os.kill(workspace.store.workers.living()[0].pid, signal.SIGKILL)
        assert workspace.store.runs.get(1).state != "done"
        found = json.loads(command("evaluate", "asked", *options, "--json").stdout)
        assert len(workspace.store.runs.recent()) == 1
    finally:
        workspace.supervisor.stop()
    rows = {row["prompt"]: row for row in found["rows"]}
    for name, own in (("before", []), ("after", neurons), ("random", drawn_like(neurons, Space(30, 1536)))):
        with plain.changed(own, 9):
            replies = [plain.reply(prompt, 12) for prompt in prompts]
        assert [rows[prompt][name] for prompt in prompts] == replies
        assert found["accuracy"][name] == np.mean([a in r for a, r in zip(capitals.values(), replies, strict=True)])
    assert found["accuracy"]["before"] >= 0.5 and any(row["before"] != row["after"] for row in rows.values())
