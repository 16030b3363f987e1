"""Prompts as the user's turn, against transformers' own templates."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.models import folder
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.records.inputs import Chat
from kattr.engine.scoring.settings import Settings
from tests.support.driving import running_app
from tests.support.samples import QUESTION, TEMPLATE
from tests.support.tiny import save_byte_level


@pytest.fixture
def chatty(tmp_path):
    made = save_byte_level(tmp_path / "chatty", "llama", True, starts=True)
    Path(made, "chat_template.jinja").write_text(TEMPLATE)
    return made


def by_template(model, system="", opening=""):
    """The input's tokens, and the probability of Paris."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    turns = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": QUESTION}]
    asked = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    asked += tokenizer.encode(opening, add_special_tokens=False)
    answer = tokenizer.encode(" " * bool(opening) + "Paris", add_special_tokens=False)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    chances = network(torch.tensor([asked + answer[:-1]])).logits[0, len(asked) - 1 :].softmax(-1)
    return tokenizer.convert_ids_to_tokens(asked + answer[:-1]), chances[range(len(answer)), answer].prod().item()


def check(kattr, model, **extras):
    options = [word for name, text in extras.items() for word in (f"--{name}", text)]
    tokens, probability = by_template(model, **extras)
    for verb in ("try", "attribute"):
        found = kattr(verb, QUESTION, "--target", "Paris", "--chat", *options, "--json", model=model)
        assert (found.json["tokens"], found.json["probability"]) == (tokens, pytest.approx(probability, rel=1e-4))
        assert "chat template" not in found.stderr
    print(f"\n{extras}: p {found.json['probability']:.6g}, by the template {probability:.6g}")


@pytest.mark.parametrize("extras", [{}, {"system": "Be {{ brief }}."}, {"opening": "The capital is"}])
def test_a_chat_has_the_templates_tokens_and_probability(kattr, chatty, extras):
    check(kattr, chatty, **extras)


@pytest.mark.real_model
@pytest.mark.parametrize("extras", [{}, {"system": "Answer in a sentence.", "opening": "The capital of France is"}])
def test_so_it_has_on_a_real_instruction_tuned_model(kattr, extras):
    check(kattr, "HuggingFaceTB/SmolLM2-135M-Instruct", **extras)


def test_the_template_and_each_part_of_a_chat_have_their_own_cache(kattr, chatty):
    def scored(*options):
        return kattr("attribute", QUESTION, "--target", "Paris", *options, "--json", model=chatty).json

    choices = ([], ["--chat"], ["--chat", "--system", "a"], ["--chat", "--opening", "It is"])
    assert len({scored(*each)["probability"] for each in choices}) == 4
    assert all(scored(*each)["cached"] for each in choices)
    Path(chatty, "chat_template.jinja").write_text(TEMPLATE.replace(":\n", " says:\n"))
    again = scored("--chat")
    assert not again["cached"] and again["probability"] == pytest.approx(by_template(chatty)[1], rel=1e-4)


def test_a_folder_that_was_known_without_its_template_keeps_its_scores(kattr, chatty, workspace):
    template = Path(chatty, "chat_template.jinja")
    template.unlink()
    kattr("run", "france-en", model=chatty)
    template.write_text(TEMPLATE)
    assert kattr("run", "france-en", "--chat", "--json", model=chatty).json["computed"] == 5
    assert kattr("run", "france-en", "--json", model=chatty).json["computed"] == 0
    assert workspace.store.models.named(chatty, folder.fingerprint(chatty))


def test_a_template_that_arrives_after_chats_were_scored_is_not_passed_over(kattr, chatty):
    tokenizer = AutoTokenizer.from_pretrained(chatty)
    Path(chatty, "chat_template.jinja").unlink()
    config = Path(chatty, "tokenizer_config.json")
    config.write_text(config.read_text().replace("{", f'{{"chat_template": {json.dumps(TEMPLATE)},', 1))
    kattr("run", "france-en", "--chat", model=chatty)
    Path(chatty, "chat_template.jinja").write_text(tokenizer.chat_template.replace(":\n", " says:\n"))
    assert kattr("run", "france-en", "--chat", "--json", model=chatty).json["computed"] == 5


def test_a_model_in_memory_is_known_by_its_template_too(inline_worker, chatty):
    tokenizer = AutoTokenizer.from_pretrained(chatty)
    lab = Lab(model=AutoModelForCausalLM.from_pretrained(chatty), tokenizer=tokenizer, chat=True)
    first = lab.score(QUESTION, "Paris").probability
    tokenizer.chat_template = TEMPLATE.replace(":\n", " says:\n")
    assert first == pytest.approx(by_template(chatty)[1], rel=1e-4) != lab.score(QUESTION, "Paris").probability


def test_an_unused_template_gets_a_hint(kattr, chatty, tiny_gpt):
    for arguments in (["run", "france-en"], ["try", QUESTION]):
        assert "--chat" in kattr(*arguments, model=chatty).stderr
        assert "--chat" not in kattr(*arguments, model=tiny_gpt).stderr
    with pytest.warns(UserWarning, match="chat=True"):
        Lab(model=chatty).score(QUESTION, "Paris")


def test_what_cannot_be_a_chat_is_refused(kattr, chatty, tiny_gpt):
    assert "no chat template" in kattr("run", "france-en", "--chat", code=2).stderr
    assert "no chat template" in kattr("try", QUESTION, "--chat", code=2, model=tiny_gpt).stderr
    assert "Add --chat" in kattr("try", QUESTION, "--system", "x", code=2, model=chatty).stderr
    for template, reason in {
        "{{ raise_exception('No system') }}": "No system",
        "{{ messages[-1].content }}": "leaves out the system message",
    }.items():
        Path(chatty, "chat_template.jinja").write_text(template)
        assert reason in kattr("try", QUESTION, "--chat", "--system", "Be brief", code=2, model=chatty).stderr
    with pytest.raises(KattrError, match="True or False"):
        Lab(chat="Be brief")


def test_the_subject_is_found_in_the_users_turn_and_the_date_stands_still(chatty):
    Path(chatty, "chat_template.jinja").write_text("{{ strftime_now('%Y') }}" + TEMPLATE)
    tokeniser = Checkpoint(chatty, None).tokeniser.chatting(Chat("France is large."))
    prompt = "The capital of France is [MASK]."
    tokens = tokeniser.spell(tokeniser.encode(prompt, "Paris").token_ids)
    [position] = tokeniser.positions_of(prompt, "Paris", 15, 21)
    assert tokens[position - 1 : position + 2] == ("Ġof", "ĠFrance", "Ġis") and "".join(tokens).startswith("2024<s>")


def test_a_chat_travels_in_a_run_file_and_in_a_remedy(kattr, chatty, tmp_path):
    chat = ["--chat", "--system", "Be brief"]
    assert (
        "--chat --system 'Be brief' france-en"
        in kattr("view", "layers", "france-en", *chat, code=2, model=chatty).stderr
    )
    kattr("run", "france-en", *chat, model=chatty)
    kattr("history", "export", 1, tmp_path / "run.kattr")
    imported = kattr("history", "import", tmp_path / "run.kattr", "--workspace", tmp_path / "other", "--json").json
    assert (imported["chat"], imported["system"]) == (True, "Be brief")


async def test_the_app_picks_a_recent_model_and_turns_chat_on(workspace, kattr, tiny, chatty):
    kattr("run", "france-en", model=chatty)
    async with running_app(workspace, tiny) as app:
        await app.press("m")
        await app.sees("chatty", "fits")
        await app.press("down", "enter", "shift+tab", "shift+tab", "shift+tab", "right", "enter")
        assert app.app.session.settings == replace(Settings(chatty), chat=True)


def test_a_selections_methods_tell_how_its_scan_was_made(inline_worker, chatty):
    Lab(model=chatty, precision="bfloat16").scan("france-en", "germany-en")
    lab = Lab(model=chatty, chat=True)
    text = lab.runs.methods(lab.select(top=2).run)
    assert "read without the chat template" in text and "scan of texts was computed in bfloat16" in text
