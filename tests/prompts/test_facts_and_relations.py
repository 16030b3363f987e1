"""Which prompts are one fact, and which facts are one relation, where the items do not say."""

import pytest

from kattr.engine import KattrError, Lab
from kattr.prompts.formats import read_sets
from kattr.prompts.items import Item
from kattr.prompts.relations import relations_of
from kattr.prompts.subjects import pattern_of
from kattr.prompts.twins import TokenCounts, find_twins
from kattr.prompts.typed_lines import items_from_lines

QUIZ = [(f"Question {number} has the answer [MASK].", "ABCD"[number % 4]) for number in range(30)]
UNRELATED = ["The capital of France is [MASK].", "The Louvre is in [MASK].", "Her first name is [MASK]."]
PARAPHRASES = ["The capital of France is [MASK].", "The French capital is [MASK].", "France is ruled from [MASK]."]


def table(tmp_path, rows):
    (file := tmp_path / "mine.csv").write_text("prompt,target\n" + "".join(f"{p},{t}\n" for p, t in rows))
    return file


@pytest.mark.parametrize(
    ("rows", "facts", "other_kind", "other_facts"),
    [
        (QUIZ, 30, "factual", 4),
        ([(each, "Paris") for each in UNRELATED], 3, "factual", 1),
        ([(each, "Paris") for each in PARAPHRASES], 1, "questions", 3),
    ],
)
def test_an_import_says_what_it_made_of_a_shared_answer(kattr, tmp_path, rows, facts, other_kind, other_facts):
    imported = kattr("sets", "import", table(tmp_path, rows), "--json").json
    assert imported["sets"][0]["facts"] == facts
    assert imported["notes"][-1].endswith(f"kattr sets edit mine --kind {other_kind}")
    kattr("run", "mine", "--method", "gradient")

    def counted(*options):
        return kattr("view", "relations", "mine", "--method", "gradient", *options, "--json").json["rows"][0]["facts"]

    assert counted() == facts
    kattr("sets", "edit", "mine", "--kind", other_kind)
    assert (counted(), counted("--run", 1)) == (other_facts, facts)
    kattr("sets", "export", "mine", tmp_path / "again.csv")
    assert read_sets(tmp_path / "again.csv").sets[0].fact_count == other_facts


def test_nothing_is_open_where_the_answers_differ_or_a_subject_is_named(kattr, tmp_path):
    assert kattr("sets", "import", table(tmp_path, QUIZ[:4]), "--json").json["notes"] == []
    lab = Lab()
    rows = [{"prompt": each, "target": "Paris", "subject": "France"} for each in PARAPHRASES]
    with pytest.warns(UserWarning, match="30 prompts share an answer"):
        lab.sets.add("both", [*rows, *QUIZ])
    assert lab.sets.load("both").fact_count == 31


def test_typed_paraphrases_are_one_fact_and_pasted_questions_are_not(workspace):
    lab = Lab()
    pasted = {
        "paraphrases": items_from_lines("\n".join(UNRELATED), {"target": "Paris"}),
        "quiz": items_from_lines("\n".join(f"{prompt} | {target}" for prompt, target in QUIZ), {}),
    }
    for name, items in pasted.items():
        lab.sets.splice(lab.sets.add(name, []), 0, 0, items)
    assert [lab.sets.load(name).fact_count for name in pasted] == [1, 30]
    lab.sets.undo()
    assert (lab.sets.get("quiz").size, lab.sets.get("quiz").kind) == (0, "factual")


def test_toml_lists_paraphrases_fact_by_fact(tmp_path):
    lists = [(PARAPHRASES, "Paris"), (["The Louvre is in [MASK].", "The Louvre lies in [MASK]."], "Paris")]
    text = "".join(f"[[items]]\ntarget = {target!r}\nprompts = {prompts!r}\n" for prompts, target in lists)
    (tmp_path / "two.toml").write_text(text)
    (tmp_path / "one.toml").write_text(f"target = 'Paris'\nprompts = {UNRELATED!r}\n")
    two, one = (read_sets(tmp_path / name) for name in ("two.toml", "one.toml"))
    assert (two.sets[0].fact_count, one.sets[0].fact_count) == (2, 1) and not two.notes + one.notes


FRENCH = ["La capitale de la France est [MASK].", "La France a pour capitale [MASK]."]


def toml_item(**fields):
    return "[[items]]\n" + "".join(f"{name} = {value!r}\n" for name, value in fields.items())


TOP = f"target = 'Paris'\nprompts = {PARAPHRASES!r}\n"
BY_LANGUAGE = "".join(
    toml_item(target="Paris", prompts=prompts, language=language)
    for prompts, language in ((PARAPHRASES, "en"), (FRENCH, "fr"))
)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (TOP + toml_item(prompt=FRENCH[0], language="fr") + toml_item(prompt=FRENCH[1], language="fr"), 1),
        (TOP + toml_item(prompts=FRENCH), 1),
        (BY_LANGUAGE, 1),
        (BY_LANGUAGE + "".join(toml_item(prompt=prompt, target=target) for prompt, target in QUIZ), 31),
        (TOP + toml_item(prompt=UNRELATED[1], target="Paris"), 2),
    ],
)
def test_toml_keeps_a_list_with_its_translations(saved, text, facts):
    assert read_sets(saved("a.toml", text)).sets[0].fact_count == facts


def test_toml_says_when_it_cannot_match_lists_across_languages(saved):
    imported = read_sets(saved("a.toml", BY_LANGUAGE + toml_item(target="Paris", prompts=UNRELATED, language="en")))
    assert "each list is its own fact" in imported.notes[0]


def fact(subject, answer, *patterns, relation=""):
    return [Item(each.replace("[X]", subject), answer, subject=subject, relation=relation) for each in patterns]


BORN = "[X] was born in [MASK]."
NATIVE = "[X] is a native of [MASK]."
FLAG = "[X] is the flag of [MASK]."


def test_a_wording_links_facts_that_name_no_relation():
    facts = [fact("Ann", "Rome", BORN), fact("Bob", "Oslo", NATIVE), fact("Dannebrog", "Denmark", FLAG)]
    assert len(set(relations_of(facts))) == 3
    ann, bob, flag, both = relations_of([*facts, fact("Eve", "Lima", BORN, NATIVE)])
    assert ann == bob == both != flag


def test_a_twin_in_bmlama_takes_a_subject_that_has_its_wording(shared):
    [whole] = read_sets(shared / "data" / "bmlama17" / "en.tsv").sets
    items = whole.items[::20]
    twins = find_twins(items, 0, lambda prompt, answer: TokenCounts(1, 1, 1))
    real = {(item.prompt, item.target) for item in items}
    assert len({pattern_of(item) for item in items}) > 20
    assert sum(map(bool, twins)) > 300 and all(twin in real for twin in twins if twin)


def test_an_erasure_does_not_take_no_relation_for_one(inline_worker, tiny):
    lab = Lab(model=tiny)
    born = [*fact("Ann", "Rome", BORN), *fact("Bob", "Paris", BORN)]
    lab.sets.add("born", [each.given() for each in born])
    lab.sets.add("mixed", [each.given() for each in born + fact("Dannebrog", "France", FLAG)])
    with pytest.raises(KattrError, match="their wording decides"):
        lab.edits.erase("gone", "mixed")
    assert lab.edits.erase("gone", "born").summary["neurons"]
