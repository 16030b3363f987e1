"""Questions with answer lists and choices, as their data sets keep them and as people save them again."""

import csv
import gzip
import io
import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest

from kattr.engine import Lab
from kattr.engine.models.chat import ChatFrame
from kattr.engine.records.inputs import Chat
from kattr.prompts.asking import Template
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets, write_sets
from kattr.prompts.formats.columns import Columns
from kattr.prompts.items import Item, make_item, make_set

QUESTIONS = ["What is 2 + 2", "Which is a colour, if any?\nPick one.", 'Who wrote "Emma"?']
CHOICES = [["3", "4", "5", "6"], ["red", "up; down", "N/A", "it's | that"], ["Eliot", "Woolf", "Brontë", "Austen"]]
RIGHT = [1, 0, 3]
ROWS = list(zip(QUESTIONS, CHOICES, RIGHT, strict=True))
EXPECTED = [Item(f"{q} [MASK]", own[at], foils=tuple(own[:at] + own[at + 1 :])) for q, own, at in ROWS]
LAYOUTS = {
    "mmlu": [{"question": q, "choices": own, "answer": at} for q, own, at in ROWS],
    "columns": [{"Question": q, **dict(zip("ABCD", own, strict=True)), "Answer": "ABCD"[at]} for q, own, at in ROWS],
    "by text": [{"question": q, "options": own, "correct answer": own[at]} for q, own, at in ROWS],
    "from 1": [{"question": q, "choices": own, "answer": at + 1} for q, own, at in ROWS],
    "arc": [
        {"question": q, "choices": {"text": own, "label": [*labels]}, "answerKey": labels[at]}
        for (q, own, at), labels in zip(ROWS, ("ABCD", "1234", "ABCD"), strict=True)
    ],
    "arc's own": [
        {
            "question": {"stem": q, "choices": [{"text": t, "label": c} for t, c in zip(own, "ABCD", strict=True)]},
            "answerKey": "ABCD"[at],
        }
        for q, own, at in ROWS
    ],
}


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def resaved(records, folder, name="a"):
    """Yields the records as JSON and as pandas writes them, with lists as Python prints them and as numpy does."""
    frame = pd.DataFrame(records)
    (folder / f"{name}.jsonl").write_text(lines(records))
    (folder / f"{name}.json").write_text(json.dumps({"data": records}, indent=1))
    (folder / f"{name}.ndjson.gz").write_bytes(gzip.compress(lines(records).encode()))
    frame.to_json(folder / f"{name}.JSON", orient="split")
    frame.to_parquet(folder / f"{name}.parquet")
    frame.to_csv(folder / f"{name}.csv")
    with np.printoptions(threshold=10**6):
        pd.read_parquet(folder / f"{name}.parquet").to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    titled = "\ufeffMy questions\r\n\r\n" + frame.rename(columns=str.upper).to_csv(sep=";", index=False) + ";;\n"
    (folder / f"{name}.txt").write_text(titled)
    return [
        folder / f"{name}.{suffix}" for suffix in ("jsonl", "json", "JSON", "ndjson.gz", "parquet", "csv", "tsv", "txt")
    ]


def items_in(path, **options):
    return [item for each in read_sets(path, **options).sets for item in each.items]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_multiple_choice_in_every_layout_and_file_type(tmp_path, layout):
    records = LAYOUTS[layout]
    paths = resaved(records, tmp_path)
    for path in paths:
        [found] = read_sets(path).sets
        assert (found.items, found.kind, found.fact_count) == (EXPECTED, "questions", 3), path.name


@pytest.mark.parametrize(("separator", "above"), [(",", ""), (";", "Algebra;;;;;\n\n"), ("\t", "")])
def test_mmlu_with_no_header(saved, separator, above):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([q, *own, "ABCD"[at], *[""] * bool(above)] for q, own, at in ROWS)
    imported = read_sets(saved("algebra_test.csv", above + text.getvalue()))
    assert (imported.sets[0].items, bool(imported.notes)) == (EXPECTED, bool(above))


def test_a_topic_does_not_join_questions_into_a_fact(saved):
    rows = [
        {"question": f"Is {n} astronomy?", "subject": "astronomy", "choices": ["a", "b"], "answer": 0} for n in "xy"
    ]
    [found] = read_sets(saved("a.jsonl", lines(rows))).sets
    assert (found.fact_count, found.items[0].relation, found.items[0].foil) == (2, "astronomy", "b")


@pytest.mark.parametrize(
    "answer", [["Lima", "City of Kings", "1535"], {"Value": "Lima", "Aliases": ["City of Kings", "Lima", "1535"]}]
)
def test_answer_lists_and_triviaqa(tmp_path, answer):
    for path in resaved([{"question": "Peru's capital?", "answer": answer}] * 2, tmp_path):
        assert items_in(path)[0] == Item("Peru's capital? [MASK]", "Lima", aliases=("City of Kings", "1535")), path.name


def test_nested_columns(saved):
    row = {"q": {"text": "It is [MASK]."}, "gold": [{"name": "Lima"}, {"name": "Rimac"}], "wrong": {"all": ["a", "b"]}}
    columns = Columns.typed(["prompt=q.text, target=gold.0.name, aliases=gold.name, foils=wrong.all"])
    path = saved("a.jsonl", lines([row, row]))
    assert items_in(path, columns=columns)[0] == Item("It is [MASK].", "Lima", aliases=("Rimac",), foils=("a", "b"))
    with pytest.raises(KattrError, match="target is missing"):
        read_sets(path, columns=Columns.typed(["prompt=q.text, target=gold.7.name"]))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([{"choices": ["a", "b"], "answer": 5}], "does not name one of the 2 choices"),
        ([{"choices": ["a", "b"], "answer": at} for at in (0, 2)], "line 2.*as the rows before do"),
        ([{"choices": ["2", "0", "1"], "answer": 1}], "could be its place from 0 or its text"),
        ([{"choices": ["a", ""], "answer": 0}], "none may be blank"),
        ([{"choices": ["a", "b"], "answer": None}], "does not name one"),
        ([{"o1": "x", "o2": "y", "answer": letter} for letter in "AB"], "no choices were found"),
        ([{"alternatives": ["x", "y"], "answer": 1}], "--column choices=alternatives"),
        ([{"answer": {"gold": "x"}}], "target=answer.PART"),
        ([{"answer": "['a' 'b' ... 'z']"}], "abbreviated"),
        ([{"answer": "['Paris', 'City of Li"}], "cannot be read as a list"),
        ([{"answer": "x", "answers": ["y"]}], "could be the target"),
        ([{"answer": "x", "foils": ["y", "x"]}], "both as a right answer and as a foil"),
        ([{"answer": "x", "foils": list(range(1001))}], "the limit is 1,000"),
    ],
)
def test_doubtful_questions_are_refused(saved, rows, said):
    with pytest.raises(KattrError, match=said):
        read_sets(saved("a.jsonl", lines({"question": "Which?", **row} for row in rows)))


def test_places_that_may_count_from_1_get_a_note(saved):
    path = saved("a.jsonl", lines([{"question": "Which?", "alternatives": [*"abc"], "answer": 1}]))
    imported = read_sets(path, columns=Columns.typed(["choices=alternatives"]))
    assert (imported.sets[0].items[0].target, "counted from 0" in imported.notes[0]) == ("b", True)


@pytest.mark.parametrize("word", ["question", "problem", "messages"])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_a_row_is_never_taken_for_the_header_of_questions(tmp_path, word, suffix):
    items = [Item("A hard [MASK].", word, "answer", relation=word), Item("It is [MASK].", "Paris", "Rome")]
    write_sets(tmp_path / f"a.{suffix}", [make_set("a", items)])
    assert items_in(tmp_path / f"a.{suffix}") == items


@pytest.mark.parametrize(
    "extra", [{"ground_truth": "x"}, {"src": "wiki", "answers": "x"}, {"choices": "4"}, {"messages": "3"}]
)
def test_a_prompt_and_its_answer_stay_that_beside_other_columns(tmp_path, extra):
    for path in resaved([{"prompt": "It is [MASK].", "answer": "Paris", "subject": "France", **extra}], tmp_path)[:-1]:
        assert items_in(path) == [Item("It is [MASK].", "Paris", subject="France")], path.name


def test_a_long_file_of_columns_is_recognised_and_naming_its_question_changes_nothing(tmp_path):
    rows = [
        {"question": f"What is {n} + 2", "subject": "sums", "choices": ["a", "b", "c"], "answer": 0}
        for n in range(3000)
    ]
    pd.DataFrame(rows).to_json(path := tmp_path / "a.json")
    [found] = read_sets(path).sets
    assert (found.fact_count, found.items[0].prompt, found.items[0].target) == (3000, "What is 0 + 2 [MASK]", "a")
    assert items_in(path, columns=Columns.typed(["prompt=question"])) == found.items


@pytest.mark.parametrize(
    ("row", "columns", "expected"),
    [
        ({"problem": "Which?", "answer": "[2, 5]"}, "", Item("Which? [MASK]", "[2, 5]")),
        (
            {"question": "Who?", "context": "Al sat.", "answers": {"text": ["Al"]}},
            "",
            Item("Al sat.\n\nWho? [MASK]", "Al"),
        ),
        (
            {"ctx": "He", "endings": ["sat", "ran"], "label": 0},
            "prompt=ctx,target=label",
            Item("He [MASK]", "sat", "ran"),
        ),
        ({"question": "Which?", "choice1": 1, "choice2": 0, "answer": 2}, "", Item("Which? [MASK]", "0", "1")),
        (
            {"question": "Who?", "answer": {"value": "a", "aliases": ["b"]}},
            "target=answer.value",
            Item("Who? [MASK]", "a", aliases=("b",)),
        ),
        (
            {"question": "Who?", "answer": "[np.str_('a'), np.str_('f(x, dtype=int)')]"},
            "",
            Item("Who? [MASK]", "a", aliases=("f(x, dtype=int)",)),
        ),
    ],
)
def test_other_layouts(saved, row, columns, expected):
    assert items_in(saved("a.jsonl", lines([row])), columns=Columns.typed([columns])) == [expected]


def test_a_template_makes_letters_the_answers(saved):
    path = saved("a.jsonl", lines(LAYOUTS["mmlu"]))
    first = items_in(path, template=Template.typed("letters"))[0]
    assert first == Item("What is 2 + 2\nA. 3\nB. 4\nC. 5\nD. 6\nAnswer: [MASK]", "B", foils=("A", "C", "D"))
    assert (
        items_in(path, template=Template.typed(r"Q: {question}\nA: ([MASK])"))[0].prompt
        == "Q: What is 2 + 2\nA: ([MASK])"
    )
    for typed, said in (("{q}", "only {question} and {choices}"), ("Answer:", "needs one {question}")):
        with pytest.raises(KattrError, match=said):
            Template.typed(typed)


def test_an_answer_without_an_order_does_not_always_get_the_first_letter():
    template = Template.typed("letters")
    lettered = [template.applied(Item(f"{n} is in [MASK].", "x", foils=("y", "z"))) for n in range(30)]
    assert {each.target for each in lettered} == {"A", "B", "C"}
    assert all(f"{each.target}. x" in each.prompt and "in ___." in each.prompt for each in lettered)


def test_examples_come_from_the_set_or_from_a_file(workspace, saved):
    path, lab = saved("a.jsonl", lines(LAYOUTS["mmlu"])), Lab()
    with pytest.warns(match="2 facts of each set became its examples"):
        lab.sets.import_file(path, examples=2)
    [only] = lab.sets.items("a")
    solved = {
        f"{each.prompt.replace('[MASK]', each.target)}\n\n" in only["prompt"]
        for each in EXPECTED
        if each.target != only["target"]
    }
    assert solved == {True}
    dev = saved("dev.csv", "question,answer\nWhat is 1 + 1?,2\n")
    lab.sets.import_file(path, name="b", examples=dev, template=r"Q: {question}\nA:")
    assert lab.sets.items("b")[0]["prompt"] == "Q: What is 1 + 1?\nA: 2\n\nQ: What is 2 + 2\nA: [MASK]"
    for examples, said in ((3, "would leave none"), (path, "follow its own answer")):
        with pytest.raises(KattrError, match=said):
            lab.sets.import_file(path, name="c", examples=examples)


@pytest.mark.real_model
def test_a_conversation_reaches_the_model_as_its_turns(tmp_path):
    from transformers import AutoTokenizer

    turns = [("system", "Be brief."), ("user", "Hello\nthere"), ("assistant", "Hi."), ("user", "Peru's capital?")]
    conversations = [
        [{"role": r, "content": c} for r, c in [*own, ("assistant", "Lima")]] for own in (turns, turns[3:])
    ]
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    frame = ChatFrame(tokenizer, Chat())
    for path in resaved([{"id": 1, "messages": each} for each in conversations], tmp_path):
        for item, messages in zip(items_in(path), conversations, strict=True):
            expected = tokenizer.apply_chat_template(messages[:-1], tokenize=False, add_generation_prompt=True)
            assert (frame.before_answer(item.prompt.removesuffix("[MASK]"), "Lima"), item.target) == (expected, "Lima")


@pytest.mark.parametrize("suffix", ["toml", "csv", "tsv", "jsonl"])
def test_any_forms_come_back_from_an_export(tmp_path, suffix):
    rng = random.Random(0)
    parts = ["a", "b c", "|", "['x']", '"', "=1", "NA", "1.0", "é", "\n", ",", "{'k': 1}", "[1, 2]", "\\"]

    def forms(mark):
        return [
            mark + "".join(rng.choices(parts, k=2)) + "." if rng.random() < 0.5 else rng.choice(parts) + mark
            for _ in range(rng.randrange(4))
        ]

    items = [
        make_item({"prompt": f"{n} [MASK]", "target": "t", "aliases": forms(""), "foils": forms("w")})
        for n in range(300)
    ]
    write_sets(tmp_path / f"a.{suffix}", [make_set("a", items, "questions")])
    assert items_in(tmp_path / f"a.{suffix}") == items
    assert [make_item(each.cells()) for each in items] == items


@pytest.mark.parametrize(
    ("name", "prompts", "facts"),
    [("gsm8k.jsonl", 20, 20), ("zsre.json", 120, 60), ("counterfact-flat.json", 800, 400), ("bear/P36.jsonl", 180, 60)],
)
def test_the_samples_however_they_are_saved(shared, tmp_path, name, prompts, facts):
    path = shared / "samples" / name
    [found] = read_sets(path).sets
    assert (len(found.items), found.fact_count) == (prompts, facts)
    text = path.read_text()
    records = json.loads(text) if text.startswith("[") else [json.loads(line) for line in text.splitlines()]
    key = next(key for key in ("answer", "answers", "ground_truth", "obj_label") if key in records[0])
    answers = [own[0] if isinstance(own := each[key], list) else own.split("#### ")[-1] for each in records]
    assert [item.target for item in found.items[:: prompts // facts]] == answers
    shutil.copy(shared / "samples/bear/metadata_relations.json", tmp_path)
    for other in resaved(records, tmp_path, path.stem):
        assert items_in(other) == found.items, other.name


def test_bear_has_its_relations_other_answers_as_foils(shared, tmp_path):
    [found] = read_sets(shared / "samples/bear").sets
    assert (len(found.items), found.fact_count) == (630, 210)
    morocco = next(item for item in found.items if item.subject == "Morocco")
    assert (morocco.prompt, morocco.target, len(morocco.foils)) == ("The capital of Morocco is [MASK].", "Rabat", 59)
    with pytest.raises(KattrError, match="is not beside it"):
        read_sets(tmp_path / shutil.copy(shared / "samples/bear/P36.jsonl", tmp_path))


def test_greater_than_never_takes_its_label_for_the_answer(shared, tmp_path):
    path = shared / "samples/greater_than_data.csv"
    items, frame = items_in(path), pd.read_csv(path)
    assert len(items) == 1000 and items[0].prompt.endswith("to the year 13[MASK]") and "1301" in items[0].twin
    for item, label in zip(items, frame["label"], strict=True):
        assert [*item.wrong_forms, *item.right_forms] == [f"{year:02}" for year in range(100)]
        assert int(item.wrong_forms[-1]) == label
    for other in resaved(frame[:50].to_dict("records"), tmp_path):
        assert items_in(other) == items_in(other, columns=Columns.typed(["target=label"])) == items[:50], other.name


def test_a_circuits_edges_are_no_prompts(shared):
    with pytest.raises(KattrError, match="a circuit's edges, and no prompts"):
        read_sets(shared / "samples/ioi-edges.json")
