"""Prompts as long as the limit, from a file to their scores, the app and a run file."""

import zipfile

import pytest

from kattr.engine import Lab
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace import run_file_format
from kattr.prompts.display import around_answer
from kattr.prompts.formats import read_sets
from kattr.prompts.items import MAX_PROMPT_LENGTH, MAX_TEXT_LENGTH, Item, make_item
from tests.support.driving import running_app
from tests.support.refusals import refusal
from tests.support.tiny import save_byte_level

EXAMPLE = 'Q: Where is "Paris", then?\nA: In France.\n'
FEW_SHOT = (EXAMPLE * 3000)[: MAX_PROMPT_LENGTH - 10] + " is [MASK]"
# BERT reads each of these words as one unknown token, so the tiny model takes the whole prompt.
FEW_TOKENS = " ".join(["x" * 1999] * 50)[: MAX_PROMPT_LENGTH - 10] + " is [MASK]"


def test_prompts_twins_and_system_messages_have_the_higher_limit():
    twin = "R" + FEW_SHOT[1:]
    assert make_item({"prompt": FEW_SHOT, "target": "a", "twin": twin}) == Item(FEW_SHOT, "a", twin=twin)
    assert Settings(chat=True, system=FEW_SHOT).system == FEW_SHOT
    assert "limit is 100,000" in refusal(make_item, {"prompt": "a" + FEW_SHOT, "target": "a"})
    assert "limit is 100,000" in refusal(lambda: Settings(chat=True, system="a" + FEW_SHOT))
    assert "limit is 10,000" in refusal(make_item, {"prompt": "[MASK]", "target": "a" * (MAX_TEXT_LENGTH + 1)})


@pytest.mark.parametrize("suffix", ["toml", "csv", "tsv", "jsonl"])
def test_every_kind_of_file_holds_one(kattr, add_set, tmp_path, suffix):
    item = Item(FEW_SHOT, "Paris", "Rome", twin="R" + FEW_SHOT[1:])
    add_set("long", item)
    kattr("sets", "export", "long", tmp_path / f"long.{suffix}")
    assert list(read_sets(tmp_path / f"long.{suffix}").sets[0].items) == [item]


def test_one_is_scored_or_fails_alone_and_travels_in_a_run_file(add_set, tiny, tmp_path):
    add_set("long", (FEW_TOKENS, "Paris"), (FEW_SHOT, "Paris"))
    lab = Lab(model=tiny)
    with pytest.warns(Warning, match="the model takes at most"):
        run = lab.run("long")
    lab.runs.export(run, tmp_path / "long.kattr")
    assert zipfile.ZipFile(tmp_path / "long.kattr").getinfo("run.json").file_size < MAX_TEXT_LENGTH
    other = Lab(tmp_path / "other", model=tiny)
    imported = other.runs.import_file(tmp_path / "long.kattr")
    assert (imported.computed, [each.prompt for each in other.runs.failures(imported)]) == (1, [FEW_SHOT])


def test_findings_that_repeat_their_examples_can_be_imported(add_set, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(run_file_format, "_SMALL", 1000)
    monkeypatch.setattr(run_file_format, "_MANIFEST_RATIO", 10)
    add_set("long", (FEW_TOKENS, "Paris"))
    lab = Lab(model=tiny)
    report = lab.intervene("long")
    lab.runs.export(report.run, tmp_path / "long.kattr")
    other = Lab(tmp_path / "other", model=tiny)
    assert other.runs.report(other.runs.import_file(tmp_path / "long.kattr")).rows == report.rows


def test_an_estimate_counts_the_room_for_their_texts(kattr, add_set):
    add_set("long", (FEW_SHOT, "Paris"))
    assert kattr("run", "long", "--estimate", "--json").json["disk_bytes"] > 4 * MAX_PROMPT_LENGTH


def test_a_prompt_is_cut_around_its_last_brackets():
    assert around_answer("[a] " * 25_000 + "is [b].", 12) == ("…[a] is ", "[b]", ".")


async def test_the_editor_shows_what_follows_a_long_prompts_tokens(workspace, tmp_path):
    model = save_byte_level(tmp_path / "roomy", "gpt2", True, max_position_embeddings=2048)
    async with running_app(workspace, model) as app:
        await app.press("colon")
        await app.type("The capital of France is Paris. " * 150 + "It is [Berlin]")
        await app.press("ctrl+t")
        await app.sees("The model reads", "The answer is")
