"""Updates at the subject, and `edit test`, against the saved model in plain transformers."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import Lab
from kattr.engine.experiments.editing import TRIAL
from kattr.engine.experiments.editing.measures import EditedGroup, EditedPrompt, Judged, Loss
from kattr.engine.experiments.editing.rewrites import Rewrite
from kattr.engine.experiments.editing.spec import Trial
from kattr.engine.experiments.finding import AnswerStats, Finding
from kattr.engine.worker.executor import Executor
from kattr.prompts.builtin import background_texts, held_out_texts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from tests.support.samples import CAPITALS, TEMPLATE
from tests.support.tiny import WIDTH, save_byte_level

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDINGS = ("The capital of {} is [MASK].", "We visit {}, and its capital, [MASK].")
NEIGHBOURS = ["The capital of England is [London].", "The French capital is [MASK]."]


def facts(new="Rome is"):
    return [
        {"prompt": wording.format(country), "target": city, "subject": country, "relation": "seat"}
        | ({"new_target": new, "neighbours": NEIGHBOURS} if wording == WORDINGS[0] else {})
        for country, city in CAPITALS.items()
        for wording in WORDINGS
    ]


@pytest.fixture
def lab(inline_worker, tiny_gpt):
    opened = Lab(model=tiny_gpt, method="gradient")
    opened.sets.add("facts", facts())
    return opened


class Saved:
    """A folder in plain transformers."""

    def __init__(self, folder, causal, chat=False):
        self.model = (AutoModelForCausalLM if causal else AutoModelForMaskedLM).from_pretrained(folder).float()
        self.tokenizer, self.causal, self.chat = AutoTokenizer.from_pretrained(folder), causal, chat

    def opening(self, prompt):
        before = prompt.partition(" [MASK]")[0]
        if self.chat:
            turns = [{"role": "user", "content": before}]
            before = self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        return self.tokenizer.encode(before, add_special_tokens=False)

    @torch.no_grad()
    def probability(self, prompt, answer):
        pieces = self.tokenizer.encode(answer if self.chat else f" {answer}", add_special_tokens=False)
        if self.causal:
            opening = self.opening(prompt)
            logits = self.model(torch.tensor([opening + pieces])).logits[0, len(opening) - 1 : -1]
        else:
            text = prompt.replace(" [MASK]", self.tokenizer.mask_token * len(pieces))
            ids = torch.tensor(self.tokenizer.encode(text))
            logits = self.model(ids[None]).logits[0, ids == self.tokenizer.mask_token_id]
        return logits.softmax(-1)[range(len(pieces)), pieces].double().prod().item()

    @torch.no_grad()
    def loss(self):
        texts = [torch.tensor([self.tokenizer.encode(text)[:128]]) for text in held_out_texts()]
        return np.average(
            [self.model(each, labels=each).loss for each in texts], weights=[t.numel() - 1 for t in texts]
        )

    def writes(self, prompt):
        opening = self.opening(prompt)
        written = self.model.generate(torch.tensor([opening]), max_new_tokens=30, do_sample=False)
        return self.tokenizer.decode(written[0, len(opening) :], skip_special_tokens=True)


def check_against_saved(report, saved, new):
    wins = {}
    for row in report.charts["prompts"]:
        own = saved.probability(row["prompt"], row["target"])
        assert row["p_after"] == pytest.approx(own, rel=2e-3)
        if row["group"] != "unrelated":
            other = saved.probability(row["prompt"], new)
            assert row["p_new"] == pytest.approx(other, rel=2e-3)
            wins.setdefault(row["group"], []).append(other > own)
    summary = report.summary
    assert (summary["efficacy"], summary["paraphrases"]) == (np.mean(wins["edited"]), np.mean(wins["paraphrases"]))
    assert summary["neighbourhood"]["after"] == pytest.approx(1 - np.mean(wins["neighbours"]))
    assert summary["behind"]["after"] == pytest.approx(1 - np.mean(wins["neighbours behind it"]))
    if saved.causal:
        assert summary["loss"]["after"] == pytest.approx(saved.loss(), rel=1e-5)
        assert report.charts["texts"][1]["text"] == saved.writes(report.charts["prompts"][0]["prompt"])


@pytest.mark.parametrize(
    ("kind", "causal", "chat", "way"),
    [("gpt2", True, False, "neurons"), ("llama", True, True, "dense"), ("roberta", False, False, "neurons")],
)
def test_the_saved_model_gives_the_reports_numbers(inline_worker, tmp_path, kind, causal, chat, way):
    folder = save_byte_level(tmp_path / "model", kind, causal, max_position_embeddings=256)
    if chat:
        (tmp_path / "model" / "chat_template.jinja").write_text(TEMPLATE)
    lab = Lab(model=folder, chat=chat, method="gradient")
    lab.sets.add("facts", facts())
    report = lab.edits.update("e", "facts", fact="France", way=way, **({"count": 9} if way == "neurons" else {}))
    saved, original = (Saved(each, causal, chat) for each in (lab.edits.save("e", tmp_path / "saved"), folder))
    check_against_saved(report, saved, "Rome is")
    prompt = WORDINGS[0].format("France")
    assert saved.probability(prompt, "Rome is") > 1.5 * original.probability(prompt, "Rome is")
    behind = [row["prompt"] for row in report.charts["prompts"] if row["group"] == "neighbours behind it"]
    assert behind[0] == "The capital of France is Rome is. The capital of England is [MASK]."

    pairs = zip(saved.model.parameters(), original.model.parameters(), strict=True)
    [change] = [(ours - theirs).detach() for ours, theirs in pairs if not ours.equal(theirs)]
    by_neuron = change if kind == "gpt2" else change.T
    listed = report.summary["neurons"]
    assert by_neuron.any(1).nonzero().flatten().tolist() == sorted(each["index"] for each in listed)
    assert len(listed) == (9 if way == "neurons" else WIDTH) and {each["layer"] for each in listed} == {0}
    assert torch.linalg.matrix_rank(change, rtol=1e-4) == 1
    assert sum(map(len, lab.store.edits.get("e").overlay.blobs())) < 4 * (2 * WIDTH + 32) + 100


@pytest.mark.real_model
def test_a_chat_model_writes_an_answer_of_several_tokens_and_keeps_the_neighbours(inline_worker, tmp_path):
    lab = Lab(model=SMOL, chat=True, method="gradient")
    wordings = ("What is the capital of {}? [MASK]", "Which city is the capital of {}? [MASK]")
    rows = [(each.format(country), city, country) for country, city in CAPITALS.items() for each in wordings]
    lab.sets.add("asked", [dict(zip(("prompt", "target", "subject"), row, strict=True)) for row in rows])
    report = lab.edits.update("e", "asked", fact="France", to="Buenos Aires")
    check_against_saved(report, Saved(lab.edits.save("e", tmp_path / "saved"), True, True), "Buenos Aires")
    summary = report.summary
    assert summary["efficacy"] == summary["paraphrases"] == summary["neighbourhood"]["after"] == 1
    assert report.charts["texts"][1]["text"].startswith("Buenos Aires")


@pytest.mark.real_model
def test_lookalikes_keep_other_capitals_from_moving_with_it(inline_worker):
    lab = Lab(model="gpt2", method="gradient")
    summary = lab.edits.update("e", "france-en", to="Rome").summary
    assert summary["efficacy"] == summary["neighbourhood"]["after"] == 1


def test_an_edit_depends_neither_on_its_judges_nor_on_other_sets(lab):
    first = lab.edits.update("a", "france-en", to="Rome")
    lab.sets.add("more", [item | {"prompt": f"So {item['prompt']}"} for item in lab.sets.items("france-en")])
    lab.sets.remove("germany-en", "assorted-en")
    again = lab.edits.update("b", "france-en", to="Rome")
    assert again.charts["prompts"] == first.charts["prompts"]

    other = lab.edits.update("c", "france-en", to="Rome", neighbours="facts", unrelated="cow-en")
    neighbours = {row["target"] for row in other.charts["prompts"] if row["group"] == "neighbours"}
    assert neighbours == {"Berlin", "Tokyo", "Madrid"}
    assert len({each.identity for each in lab.edits.all()}) == 1
    assert not any(text in " ".join(background_texts()) for text in held_out_texts())


@pytest.mark.parametrize("size", range(1, 9))
def test_no_prompt_both_makes_and_judges(size):
    def fact(subject):
        return [Item(f"{place} {subject} [MASK]", "x", subject=subject) for place in range(size)]

    for named in ((), fact("b") + fact("a")):
        rewrite = Rewrite.of(fact("a"), "y", [fact(each) for each in "bcde"], ["neurons"], named)
        making = {*rewrite.own, *(item for each in rewrite.spared for item in each)}
        assert making.isdisjoint([*rewrite.paraphrases, *rewrite.neighbours])
        assert rewrite.own and rewrite.spared and rewrite.neighbours and bool(rewrite.paraphrases) == (size > 1)


def test_its_neurons_are_compared_with_attributions_and_serve_as_any_others(lab, kattr, tiny_gpt):
    report = lab.edits.update("e", "facts", fact="France", count=8, layer=2)
    scores = lab.using(at="subject").score(WORDINGS[0].format("France"), "Paris", subject="France").array
    listed = report.charts["neurons"]
    assert [row["score"] for row in listed] == pytest.approx([scores[2, row["index"]] for row in listed])
    best = np.argsort(-scores[2])[:8]
    assert report.summary["attribution"]["shared"] == len({row["index"] for row in listed} & set(best))
    assert len(lab.groups.save("moved", report.summary["neurons"]).neurons) == 8
    assert lab.inspect(listed[0], "facts").rows
    kattr("groups", "save", "from-run", "--report", report.run, model=tiny_gpt)
    assert lab.store.groups.find("from-run").neurons == lab.store.groups.find("moved").neurons


def test_a_fact_with_no_subject_is_given_one(lab):
    lab.sets.add("bare", [(WORDINGS[0].format("France"), "Paris")])
    with pytest.raises(KattrError, match=r"names no subject.*--subject WORDS"):
        lab.edits.update("e", "bare", to="Rome")
    with pytest.raises(KattrError, match="has the subject 'Spain'"):
        lab.edits.update("e", "bare", to="Rome", subject="Spain")
    report = lab.edits.update("e", "bare", to="Rome is", subject="France")
    lab.edits.update("same", "facts", fact="France")
    assert len({each.identity for each in lab.edits.all()}) == 1
    assert report.summary["paraphrases"] is None and "No neighbour was measured" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"way": "neurons", "t": 0.1}, "'t' has no effect with the way neurons"),
        ({"way": "dense", "count": 3}, "'count' has no effect with the way dense"),
        ({"p": 0.1, "layer": 1}, "'layer' has no effect with the way dai"),
        ({"layer": 3}, "needs a later layer"),
        ({"way": "rome"}, "one of neurons, dense, dai"),
        ({"way": "dai"}, "answers of one token"),
    ],
)
def test_choices_that_do_not_go_together_are_refused(lab, choices, message):
    with pytest.raises(KattrError, match=message):
        lab.edits.update("e", "facts", fact="France", **choices)
    assert not lab.edits.all()


def test_a_test_of_each_fact_alone_gives_what_single_updates_give(lab):
    report = lab.edits.test("facts", way=["dense", "neurons"], count=9, limit=3)
    assert not lab.edits.all() and [row["way"] for row in report.rows] == ["unedited", "dense", "neurons"]
    singles = []
    for row in (row for row in report.charts["facts"] if row["way"] == "neurons"):
        country = row["prompt"].split()[3]
        singles.append(single := lab.edits.update(country, "facts", fact=country, count=9))
        assert row["p_new"] == pytest.approx(single.charts["prompts"][0]["p_new"], rel=1e-3)
    summary = report.summary["ways"]["neurons"]
    assert len(singles) == report.summary["facts"] == 3
    for key in ("efficacy", "paraphrases"):
        assert summary[key] == pytest.approx(np.mean([each.summary[key] for each in singles]))
    for key in ("neighbourhood", "behind", "loss"):
        assert summary[key] == pytest.approx({w: np.mean([s.summary[key][w] for s in singles]) for w in summary[key]})


def test_cumulative_edits_are_a_stack_and_survive_pauses(lab, monkeypatch, tmp_path):
    def paused_after_each_step(executor, run):
        pauses.append(run.id)
        return True

    pauses = []
    with monkeypatch.context() as patch:
        patch.setattr(Executor, "_should_yield", paused_after_each_step)
        report = lab.edits.test("facts", cumulative=True, limit=3)
    assert len(pauses) > 9 and [row["edits"] for row in report.charts["efficacy"]] == [1, 2, 3]

    stacked = lab
    for row in report.charts["facts"]:
        country = row["prompt"].split()[3]
        last = stacked.edits.update(country, "facts", fact=country)
        stacked = lab.using(model=f"edit:{country}")
    saved = Saved(lab.edits.save(country, tmp_path / "saved"), causal=True)
    for row in report.charts["facts"]:
        assert row["p_new"] == pytest.approx(saved.probability(row["prompt"], "Rome is"), rel=1e-3)
    assert report.summary["loss"]["after"] == pytest.approx(last.summary["loss"]["after"], rel=1e-5)


def test_a_test_says_which_facts_it_passed_over_or_could_not_edit(lab):
    odd = [{"prompt": "It is [MASK].", "target": "so", "new_target": "not"}]
    odd.append({"prompt": "Its name is [MASK].", "target": "so", "subject": "name"})
    lab.sets.add("mixed", facts()[:4] + odd)
    report = lab.edits.test("mixed", way="neurons,dai")
    notes = " ".join(report.notes)
    assert report.summary["facts"] == 2 and "Passed over 2 facts" in notes and "dai could not edit 2 facts" in notes
    unchanged = report.summary["ways"]["dai"]
    assert unchanged["loss"]["before"] == unchanged["loss"]["after"]

    drawn = lab.edits.test("france-en", "italy-en")
    assert [row["new_target"] for row in drawn.charts["facts"]] == [
        {"Paris": "Rome", "Rome": "Paris"}[row["target"]] for row in drawn.charts["facts"]
    ]
    with pytest.raises(KattrError, match="No fact can be updated"):
        lab.edits.test("cow-en")


def test_a_neighbour_that_is_edited_too_does_not_judge_a_stack(lab):
    neighbours = [WORDINGS[0].format("Germany").replace("MASK", "Berlin"), NEIGHBOURS[0]]
    lab.sets.add("two", [facts()[0] | {"neighbours": neighbours}, facts()[2] | {"neighbours": []}])
    captions = [lab.edits.test("two", cumulative=each).data.caption for each in (False, True)]
    assert captions[0].endswith("3 neighbours") and captions[1].endswith("1 neighbour")


def test_a_test_leads_with_the_damage_of_any_way(lab):
    def judged(way, loss):
        stats = AnswerStats(0.5, 1, ())
        group = EditedGroup("edited", [EditedPrompt("[MASK]", "x", stats, stats, stats, stats)])
        return Finding(Judged(way, 1, "y", [group], Loss(3, loss), 64))

    headline = TRIAL.report(Trial(way=("neurons", "dai")), [judged("neurons", 3), judged("dai", 4)]).headline
    assert headline[0].startswith("The way dai damages the model") and "way neurons" in headline[1]


def test_again_with_another_fact_takes_that_facts_new_answer(lab):
    lab.sets.add("two", [facts("Rome")[0], facts("Madrid")[2]])
    first = lab.edits.update("a", "two", fact="France")
    lab.wait(lab.runs.again(first.run, name="b", fact="Germany"))
    assert [each.description.split()[-1] for each in lab.edits.all()] == ["Rome", "Madrid"]
