"""Where an item's mask goes, and whether a space comes before it."""

import pytest

from kattr.prompts import items
from tests.support.refusals import refusal


@pytest.mark.parametrize(
    ("typed", "prompt"),
    [
        ("It is ____.", "It is [MASK]."),
        ("It is ___", "It is [MASK]"),
        ("Fill in the blank: It is ___.", "Fill in the blank: It is ___. [MASK]"),
        ("A is ___. B\nC is ___.", "A is ___. B\nC is ___. [MASK]"),
    ],
)
def test_a_final_blank_is_the_mask_except_in_an_exercise(typed, prompt):
    assert items.make_item({"prompt": typed, "target": "Lima"}, lambda: True).prompt == prompt


@pytest.mark.parametrize(
    ("prompt", "target", "foil", "spaced"),
    [
        ("The dog", "'s", "is", "foil"),
        ("The dog", "is", "'s", "target"),
        ("In 17", "44", "Paris", "foil"),
        ("In 17", "44", " 45", "foil"),
        ("The dog[MASK]", "'s", " is", "foil"),
        ("The dog[MASK]", " is", "'s", "target"),
    ],
)
def test_a_target_and_a_foil_that_need_different_gaps_are_refused(prompt, target, foil, spaced):
    said = refusal(items.make_item, {"prompt": prompt, "target": target, "foil": foil}, lambda: True)
    assert said.startswith(f"the {spaced} would follow the prompt after a space") and "[MASK]" in said


@pytest.mark.parametrize(
    ("prompt", "target", "foil", "joined"),
    [
        ("The dog", "is", " are", "The dog [MASK]"),
        ("The dog [MASK]", "is", " are", "The dog [MASK]"),
        ("The dog[MASK]", " is", "are", "The dog [MASK]"),
        ("The dog[MASK]", "'s", "s", "The dog[MASK]"),
        ("In 17", "44", "12", "In 17[MASK]"),
    ],
)
def test_a_target_and_a_foil_share_a_gap_that_suits_both(prompt, target, foil, joined):
    assert items.make_item({"prompt": prompt, "target": target, "foil": foil}, lambda: True).prompt == joined
