"""What counts as a right reply, and how sure a difference is."""

import numpy as np
import pytest

from kattr.engine.analysis.intervals import paired_interval
from kattr.engine.experiments.on_text.evaluation.judges import has_answer, is_in_language, is_looping


@pytest.mark.parametrize(
    ("reply", "form", "counts"),
    [
        ("The capital is **PARIS**.", "Paris", True),
        ("It is Paris's turn", "Paris", True),
        ("A Parisian street", "Paris", False),
        ("It is Porto Novo.", "Porto-Novo", True),
        ("In the U.S., mostly", "US", True),
        ("Washington DC", "Washington, D.C.", True),
        ("Yesterday I ran", "Iran", False),
        ("New\nYork", "New York", True),
        ("Bogota\u0301", "Bogotá", True),
        ("STRASSE", "Straße", True),
        ("法国的首都是巴黎。", "巴黎", True),
        ("首都はParisです", "Paris", True),
        ("수도는 파리입니다", "파리", True),
        ("राजधानी दिल्ली है", "दिल", False),
        ("She makes $18.", "18", True),
        ("It is 18.00", "18", True),
        ("It is 18.5", "18", False),
        ("It is 180", "18", False),
        ("It is 1,018", "18", False),
        ("It is -18", "18", False),
        ("From 9-18", "18", True),
        ("It is 70,000 dollars", "70000", True),
        ("It is 100", "1", False),
        ("It is .5", "5", False),
        ("It is .5", "0.5", True),
        ("It lost -$5", "5", False),
        ("It lost -$5", "-5", True),
        ("It is 1/2", "2", False),
        ("It is 1/2.", "1/2", True),
        ("It is H2O", "2", False),
        ("It is H2O", "h2o", True),
        ("I don't know", "Don", False),
        ("İstanbul", "Istanbul", True),
        ("It is C", "C++", False),
        ("It is C", "C#", False),
        ("It is C#.", "C#", True),
        ("Really?", "?", True),
        ("", "Paris", False),
    ],
)
def test_a_reply_has_the_answer_as_whole_words(reply, form, counts):
    assert has_answer(reply, ["elsewhere", form]) == counts


def test_languages_and_loops():
    french = "Il y a un nouveau monde qui a été développé dans l'environnement."
    assert is_in_language(french, "fr") and is_in_language(french, "FR-ca") and not is_in_language(french, "en")
    assert not is_in_language("", "af")  # The library gives some language to any text.
    assert is_looping("la mer, la mer, la mer, la mer, la mer") and not is_looping(french)


@pytest.mark.parametrize(
    ("facts", "wordings", "up", "down"), [(30, 1, 0.02, 0.05), (30, 1, 0.1, 0.6), (20, 8, 0.1, 0.3)]
)
def test_a_paired_interval_covers_the_truth(facts, wordings, up, down):
    """A fact's wordings are all alike here, which is the hardest case for them."""
    rng = np.random.default_rng(0)
    clusters = np.arange(facts).repeat(wordings)
    covered = 0
    for _ in range(1000):
        change = rng.choice([1, -1, 0], facts, p=[up, down, 1 - up - down])[clusters]
        low, high = paired_interval(change == 1, change == -1, clusters)
        covered += low <= up - down <= high
    assert 930 <= covered < 1000


def test_a_paired_interval_is_bonett_and_prices():
    first, second = np.array([[1] * 7 + [0] * 1 + [1] * 13, [0] * 7 + [1] * 1 + [1] * 13], bool)
    up, down = 8 / 23, 2 / 23
    half = 1.959964 * ((up + down - (up - down) ** 2) / 23) ** 0.5
    assert paired_interval(first, second, np.arange(21)) == pytest.approx((6 / 23 - half, 6 / 23 + half), abs=0.01)
