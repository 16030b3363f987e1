"""Twins and subjects: in items and files, in tokens, and made by swapping subjects."""

import json

import pytest

from kattr.engine import KattrError, Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.placing import placed
from kattr.engine.models.splitting import PrefixSplitter
from kattr.prompts.builtin import builtin_sets
from kattr.prompts.formats import read_sets, write_sets
from kattr.prompts.items import Item, make_item, make_set
from kattr.prompts.typed_lines import items_from_lines
from tests.support.tiny import save_byte_level

PAIR = Item("The river near the books [MASK]", "takes", "take", twin="The rivers near the books [MASK]")
CAPITALS = {"France": "Paris", "Germany": "Berlin", "Italy": "Rome", "Japan": "Tokyo", "Qzx": "Madrid"}


@pytest.mark.parametrize("suffix", ["toml", "csv", "tsv", "jsonl"])
def test_a_twin_survives_every_format(tmp_path, suffix):
    made = make_set("pairs", [PAIR, Item("It is [MASK].", "x")])
    write_sets(tmp_path / f"pairs.{suffix}", [made])
    assert read_sets(tmp_path / f"pairs.{suffix}").sets == [made]


def test_a_twin_is_pasted_and_checked_like_a_prompt():
    assert items_from_lines(f"{PAIR.prompt} | takes | take | The rivers near the books <mask>", {}) == [PAIR]
    assert make_item(PAIR.given() | {"twin": "The rivers near the books"}) == PAIR
    for values, problem in (
        ({"twin": PAIR.prompt}, "same as the prompt"),
        ({"prompt": "The river [MASK] here.", "twin": "The rivers take here."}, "the twin has no mask"),
    ):
        with pytest.raises(KattrError, match=problem):
            make_item(PAIR.given() | values)
    with pytest.raises(KattrError, match="fourth column"):
        items_from_lines("It is [MASK] | a | b | a note", {})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.csv",
            "clean,corrupted,answer,corrupted_answer\nThe river near the books,The rivers near the books, takes, take",
        ),
        (
            "a.csv",
            "My pairs\n\nClean;Corrupted;Correct;Incorrect\n"
            "The river near the books;The rivers near the books;takes;take",
        ),
        (
            "a.csv",
            "My pairs\n\nClean Prompt;Corrupted Prompt;Correct;Incorrect Answer\n"
            "The river near the books;The rivers near the books;takes;take",
        ),
        ("a.jsonl", json.dumps({"clean": PAIR.prompt, "corrupted": PAIR.twin, "target": "takes", "foil": "take"})),
    ],
)
def test_clean_and_corrupted_columns(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_sets(tmp_path / name).sets[0].items == [PAIR]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("clean,corrupted,correct_idx\na b,c b,5", "a token's number"),
        ("clean,corrupted,answer,correct\na b,c b,x,y", "both 'answer' and 'correct'"),
    ],
)
def test_columns_that_could_mislead_are_refused(tmp_path, text, problem):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(KattrError, match=problem):
        read_sets(tmp_path / "a.csv")


def test_the_pairs_of_marks_et_al(shared):
    sets = {each.name: each for each in read_sets(shared / "data/feature-circuits").sets}
    sizes = {"nounpp_test": 480, "nounpp_train": 1920, "simple_test": 120, "simple_train": 480}
    assert {name: len(each.items) for name, each in sets.items()} == sizes
    assert {each.kind for each in sets.values()} == {"grammatical"}
    second = sets["nounpp_test"].items[1]
    assert (second.prompt, second.target, second.foil) == ("The carpenters beside the truck [MASK]", "are", "is")
    assert (second.twin, second.attractors) == ("The carpenter beside the truck [MASK]", 1)


def test_generated_twins_differ_in_the_subjects_number_alone():
    for each in (each for each in builtin_sets() if each.name.startswith("agreement")):
        for item in each.items:
            [(own, other)] = [
                pair for pair in zip(item.prompt.split(), item.twin.split(), strict=True) if len(set(pair)) > 1
            ]
            own, other = own.rstrip(","), other.rstrip(",")
            assert other == own + "s" if item.target.endswith("s") else own == other + "s"


@pytest.mark.parametrize("offsets", [True, False])
@pytest.mark.parametrize(
    ("prompt", "subject", "tokens"),
    [
        ("The capital of France is [MASK].", "France", "france"),
        ("[MASK] is the capital of Qzx.", "qzx", "q ##z ##x"),
        ("Is France, this France,   [MASK]?", "France", "france france"),
        ("The city of it is [MASK].", "it", "i ##t"),
        ("[MASK] mask", "mask", "mask"),
    ],
)
def test_the_subjects_tokens(tiny, prompt, subject, tokens, offsets):
    tokeniser = Checkpoint(tiny, None).tokeniser
    if not offsets:
        tokeniser._splitter = PrefixSplitter(tokeniser.pretrained)
    item = Item(prompt, "Qq", subject=subject)
    query = placed(tokeniser, tokeniser.encode(prompt, "Qq"), item, "Qq", "subject", "subject")
    assert " ".join(tokeniser.spell([query.token_ids[at] for at in query.moved])) == tokens
    assert [at for at, token in enumerate(query.baseline) if token == -1] == list(query.moved)


def test_a_causal_models_subject_comes_after_its_opening_token(tmp_path):
    tokeniser = Checkpoint(save_byte_level(tmp_path / "model", "gpt2", True, starts=True), None).tokeniser
    item = Item("The capital of France is [MASK].", "Paris", subject="France")
    query = placed(tokeniser, tokeniser.encode(item.prompt, "Paris"), item, "Paris", "subject", "zero")
    assert tokeniser.spell([query.token_ids[at] for at in query.moved]) == ("ĠFrance",)


def test_a_twin_of_another_length_fails_alone_and_shows_both(kattr, add_set):
    fine = Item("The capital of France is [MASK].", "Paris", twin="The capital of Italy is [MASK].")
    add_set("mixed", fine, Item(fine.prompt, "Paris", twin="The capital of Qzx is [MASK]."), Item(fine.prompt, "Rome"))
    run = kattr("run", "mixed", "--baseline", "twin", "--json", code=1).json
    longer, lacking = (each["reason"] for each in run["failures"])
    assert run["computed"] == 1 and "it has none" in lacking
    assert "9: [CLS] the capital of france is" in longer and "11: [CLS] the capital of q·z·x is" in longer


def test_twins_are_made_for_the_models_tokens(inline_worker, tiny, kattr):
    lab = Lab(model=tiny)
    patterns = ("The capital of {} is [MASK].", "[MASK] is the capital of {}.")
    rows = [{"prompt": each.format(x), "target": y, "subject": x} for x, y in CAPITALS.items() for each in patterns]
    lab.sets.add(
        "capitals", [*rows, {"prompt": "Spain is [MASK].", "target": "big", "subject": "Spain", "relation": "is"}]
    )
    with pytest.warns(UserWarning, match="Left out 3 prompts"):
        items = lab.sets.items(lab.sets.twins("capitals"))
    assert len(items) == 8
    for item in items:
        [other] = [subject for subject, capital in CAPITALS.items() if capital == item["foil"] != item["target"]]
        assert item["twin"] == item["prompt"].replace(item["subject"], other)
    assert [item["foil"] for item in items[::2]] == [item["foil"] for item in items[1::2]]
    assert lab.using(baseline="twin").run("capitals-twins").failed == 0

    kattr("sets", "twins", "capitals", "again")
    kattr("sets", "twins", "capitals", "other", "--seed", 1)
    assert lab.sets.items("again") == items != lab.sets.items("other")
    assert "No twin could be made" in kattr("sets", "twins", "france-en", code=2).stderr
    assert "already named" in kattr("sets", "twins", "capitals", "again", code=2).stderr
