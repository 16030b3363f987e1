"""Filtering and splitting sets, and naming them."""

import pytest

from kattr.engine import Lab
from kattr.prompts.items import Item
from tests.support.arrays import asked, scored_set, view
from tests.support.driving import running_app

ITEMS = [
    Item(f"{wording} {subject} [MASK].", answer, subject=subject, language=language, fact=subject)
    for subject, answer in (("France", "Paris"), ("Germany", "Berlin"), ("Louvre", "paris"))
    for language in ("en", "fr")
    for wording in ("The", "Of", "In")
]


@pytest.fixture
def mixed(add_set):
    return add_set("mixed", *ITEMS)


@pytest.mark.parametrize(
    ("conditions", "wanted"),
    [
        (["answer=PARIS"], lambda item: item.subject != "Germany"),
        (["language = fr", "subject!=Louvre"], lambda item: item.language == "fr" and item.subject != "Louvre"),
        (["subject=France,Germany"], lambda item: item.subject != "Louvre"),
        (["subject=France", "subject=Germany"], lambda item: item.subject != "Louvre"),
        (["prompt~of g"], lambda item: item.prompt.startswith("Of G")),
    ],
)
def test_a_filter_keeps_what_meets_its_conditions(mixed, conditions, wanted):
    sets = Lab().sets
    assert sets.load(sets.filter("mixed", where=conditions)).items == [*filter(wanted, ITEMS)]
    assert sets.load("mixed").items == ITEMS


def test_patterns_are_capped_for_each_fact_in_each_language(kattr, mixed):
    kattr("sets", "filter", "mixed", "few", "--patterns", 2, "--count", 2)
    few = Lab().sets.load("few")
    assert (len(few.items), few.fact_count) == (2 * 2 * 2, 2)
    assert not any(item.prompt.startswith("In") for item in few.items)


def test_a_split_loses_no_prompt_and_one_undo_takes_it_back(kattr, mixed, workspace):
    kattr("sets", "split", "mixed", "--by", "answer")
    assert [workspace.set_named(name).size for name in ("mixed-Paris", "mixed-Berlin")] == [12, 6]
    workspace.store.sets.changes.undo()
    assert [each.name for each in workspace.sets_named(["mixed*"])] == ["mixed"]


def test_what_the_model_knows_comes_from_its_scores(kattr, add_set, tiny):
    prompt = "The capital of France is [MASK]."
    first, second = (each["text"] for each in kattr("try", prompt, "--json").json["predictions"][:2])
    add_set("both", (prompt, second), (prompt, first))
    assert "To score: kattr run" in kattr("sets", "split", "both", "--by", "known", code=2).stderr
    kattr("run", "both")
    kattr("sets", "split", "both", "--by", "known")
    kattr("sets", "filter", "both", "wrong", "--where", "known=no")
    targets = [
        [item.target for item in Lab().sets.load(name).items] for name in ("both-known", "both-unknown", "wrong")
    ]
    assert targets == [[first], [second], [second]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["filter", "mixed", "--where", "colour=red"], "'colour' is not a field"),
        (["filter", "mixed", "--where", "language"], "is not a condition"),
        (["filter", "mixed", "--where", "language=de"], "No prompt of 'mixed' meets"),
        (["filter", "mixed", "france-en", "--where", "language=en"], "already named"),
        (["split", "mixed", "--by", "foil"], "nothing to split"),
    ],
)
def test_a_bad_request_is_refused_and_makes_nothing(kattr, mixed, workspace, arguments, message):
    before = workspace.available_sets(None)
    assert message in kattr("sets", *arguments, code=2).stderr
    assert workspace.available_sets(None) == before


async def test_the_app_previews_a_part_and_makes_it(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.menu("Set", "Filter or split")
        await app.type("prompt~capital city")
        wanted = [item for item in Lab().sets.load("france-en").items if "capital city" in item.prompt]
        await app.sees(f"{len(wanted)} prompt")
        await app.press("enter")
        assert Lab().sets.load("france-en-part").items == wanted


def test_names_that_look_alike_are_one_and_invisible_ones_are_refused(kattr, add_set, workspace):
    add_set("café", ("[MASK]", "x"))
    assert workspace.set_named("cafe\u0301").name == "café"
    assert "already named" in kattr("sets", "filter", "france-en", "cafe\u0301", "--patterns", 1, code=2).stderr
    assert "be seen" in kattr("sets", "filter", "france-en", "\u200b\u3164", "--patterns", 1, code=2).stderr


def test_a_star_stands_for_any_text_in_a_name(workspace):
    assert [each.name for each in workspace.sets_named(["england-fr", "england-*"])] == ["england-fr", "england-en"]


def test_the_relations_view_takes_no_notice_of_letter_case():
    facts = [asked("en", place, {0}, relation=name) for place, name in enumerate(["capital", "Capital", "born"])]
    assert list(view("relations", scored_set("all", *facts))[0].rows.columns["relation"]) == ["capital", "born"]


@pytest.mark.parametrize("condition", ["answer=1,000", "prompt~paris, france"])
def test_a_comma_may_belong_to_a_value(add_set, condition):
    add_set("sums", ("Paris, France has [MASK].", "1,000"), ("France has [MASK].", "1"))
    sets = Lab().sets
    assert [item.target for item in sets.load(sets.filter("sums", where=[condition])).items] == ["1,000"]
