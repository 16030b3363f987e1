"""Items' new answers and neighbours, as people type them and as the data sets for editing have them."""

import json

import pytest

from kattr.prompts.asking import Template, with_examples
from kattr.prompts.formats import read_sets
from kattr.prompts.items import Item, make_item
from kattr.prompts.neighbours import neighbours_of


def asked_beside(item):
    return [(each.prompt, each.target) for each in neighbours_of(item)]


def test_a_neighbour_has_the_items_answer_or_its_own():
    typed = "Bo [sic] speaks [mask]. | Cy [sic] speaks [Thai]. | Di speaks"
    item = make_item({"prompt": "Al speaks [MASK].", "target": "Dutch", "neighbours": typed})
    assert asked_beside(item) == [
        ("Bo [sic] speaks [MASK].", "Dutch"),
        ("Cy [sic] speaks [MASK].", "Thai"),
        ("Di speaks [MASK]", "Dutch"),
    ]


def test_neighbours_are_asked_in_the_items_template_and_after_its_examples():
    item = Template.typed(r"Q: {question}\nA:").applied(Item("Who? [MASK]", "Al", neighbours=("When? [1900]",)))
    [item] = with_examples([item], [Item("So [MASK]", "be")])
    assert asked_beside(item) == [("So be\n\nQ: When?\nA: [MASK]", "1900")]


def test_nested_counterfact_has_its_edit_on_the_first_prompt(tmp_path):
    rewrite = {"prompt": "{} speaks", "subject": "Al", "target_true": {"str": "Dutch"}, "target_new": {"str": "Thai"}}
    lists = {"paraphrase_prompts": ["Al talks in"], "neighborhood_prompts": ["Bo speaks", "Cy | Di speak"]}
    (tmp_path / "data.json").write_text(json.dumps([{"requested_rewrite": rewrite} | lists]))
    [found] = read_sets(tmp_path / "data.json").sets
    first, paraphrase = found.items
    assert (first.new_target, paraphrase.new_target, paraphrase.neighbours) == ("Thai", "", ())
    assert asked_beside(first) == [("Bo speaks [MASK].", "Dutch"), ("Cy | Di speak [MASK].", "Dutch")]


@pytest.mark.parametrize(
    ("name", "new", "neighbour", "answer", "ending"),
    [
        ("counterfact-flat.json", "target_new", "locality_prompt", "locality_ground_truth", " [MASK]."),
        ("zsre.json", "alt", "loc", "loc_ans", " [MASK]"),
    ],
)
def test_the_samples_have_their_new_answers_and_neighbours(shared, name, new, neighbour, answer, ending):
    rows = json.loads((shared / "samples" / name).read_text())
    [found] = read_sets(shared / "samples" / name).sets
    for row, item in zip(rows, found.items[::2], strict=True):
        prompt = row[neighbour].removeprefix("nq question: ").strip() + ending
        assert (item.new_target, asked_beside(item)) == (row[new].strip(), [(prompt, row[answer].replace("\xa0", " "))])
