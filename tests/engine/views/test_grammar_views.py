from collections import Counter

import numpy as np
import pytest

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.paper.grammar_claims import GRAMMAR_CLAIMS
from kattr.engine.paper.verdicts import judge
from kattr.prompts.builtin.agreement import agreement_set
from tests.support.arrays import pair, scored_set, view

RIGHT = pair([[4, 0], [8, 1]], [[1, 2], [0, 2]], (0.5, 0.1))
WRONG = pair([[0, 2], [2, 0]], [[4, 0], [1, 0]], (0.1, 0.5))
UNEQUAL = pair([[90, 0], [90, 0]], [[0, 0], [0, 0]], bad_tokens=("b", "##ad"))


def column(data, name):
    return list(data.rows.columns[name])


def test_agreement_averages_each_forms_layer_maximum_and_reports_accuracy():
    data, _ = view("agreement", scored_set("s", RIGHT, WRONG))
    assert (column(data, "good"), column(data, "bad"), column(data, "difference")) == ([3, 5], [3, 1.5], [0, 3.5])
    assert column(data, "accuracy") == [0.5, 0.5]
    # Resampling two pairs gives one, the other, or their mean.
    assert (column(data, "low"), column(data, "high")) == ([-2, 1], [2, 6])
    assert column(view("agreement", scored_set("s", RIGHT, WRONG), known_only=True)[0], "good") == [4, 8]


def test_each_form_is_divided_by_its_own_probability():
    data, _ = view("agreement", scored_set("s", RIGHT), per_probability=True)
    assert column(data, "good") + column(data, "bad") == pytest.approx([8, 16, 20, 20])


@pytest.mark.parametrize("name", ["agreement", "decided"])
def test_pairs_of_unequal_length_are_left_out_unless_asked_for(name):
    mixed = scored_set("s", RIGHT, UNEQUAL)
    data, _ = view(name, mixed)
    assert (column(data, "n")[0], data.notes) == (1, ("Left out 1 pair of unequal token counts.",))
    assert column(view(name, mixed, unequal=True)[0], "n")[0] == 2


def test_intervals_resample_whole_constructions():
    def interval(construction_of):
        pairs = [pair([[n // 50]], [[0]], construction=construction_of(n)) for n in range(100)]
        data, _ = view("agreement", scored_set("s", *pairs))
        return column(data, "low") + column(data, "high")

    assert interval(lambda n: "") == pytest.approx([0.4, 0.6], abs=0.02)  # 0.5 ± 1.96 · 0.5 / √100
    assert interval(lambda n: f"c{n // 50}") == [0, 1]
    assert np.isnan(interval(lambda n: "only")).all()


def test_attractors_give_the_deviation_across_pairs_with_n():
    none = [pair([[value], [0]], [[0], [0]], attractors=0) for value in (1, 3)]
    two = [pair([[0], [value]], [[0], [0]], (0.1, 0.2), attractors=2, construction="c") for value in (0, 0, 6, 6)]
    data, panels = view("attractors", scored_set("s", *two, *none, pair([[9], [9]], [[0], [0]])))
    assert column(data, "attractors") == [0, 0, 2, 2]
    assert (column(data, "std"), column(data, "mean"), column(data, "n")) == ([1, 0, 0, 3], [2, 0, 0, 3], [2, 2, 4, 4])
    assert (column(data, "low")[0], column(data, "high")[0]) == (0, 1)
    assert (panels["counts"].series[0].y, panels["accuracy"].series[0].y) == ((0.5, 1.5), (1, 0))
    assert data.notes == (
        "No interval for 2 attractors: one construction only.",
        "Left out 1 pair with no attractor count.",
    )


def test_decided_is_the_symmetric_difference_and_undecided_the_intersection():
    # At t = 0.4 the good form selects 0.0 and 1.0, and the bad form 0.0, 0.1 and 1.1.
    data, _ = view("decided", scored_set("s", RIGHT), t=0.4)
    assert (column(data, "undecided"), column(data, "decided"), column(data, "bad_only")) == ([1, 0], [1, 2], [1, 1])
    assert column(view("decided", scored_set("s", RIGHT), t=0.5)[0], "undecided") == [0, 0]
    assert column(view("decided", scored_set("s", *[RIGHT] * 300), t=0.4)[0], "decided") == [300, 600]
    assert column(view("decided", scored_set("s", pair([[-1, -9]], [[-1, -2]])), t=0.5)[0], "decided") == [0]


def test_paired_views_refuse_sets_without_foils():
    with pytest.raises(NothingToShow, match="foil"):
        view("agreement", scored_set("facts", [[1, 2]]))


def test_generated_sentences_are_seeded_balanced_and_have_their_attractors():
    items = agreement_set(seed=3, rounds=2).items
    assert items == agreement_set(seed=3, rounds=2).items != agreement_set(seed=4, rounds=2).items
    cells = Counter((item.construction, item.attractors, item.target.endswith("s")) for item in items)
    assert (len(cells), set(cells.values())) == (6 * 5 * 2, {2})
    for item in items:
        words = item.prompt.partition(" [MASK]")[0].replace(",", "").split()
        plural = words[2].endswith("s")
        between = [words[place + 1].endswith("s") for place, word in enumerate(words) if word == "the"]
        assert item.target.endswith("s") != plural == item.foil.endswith("s")
        assert between.count(not plural) == item.attractors


@pytest.mark.parametrize("name", ["agreement", "decided"])
def test_a_pair_that_two_sets_have_counts_once(name):
    alone, _ = view(name, scored_set("s", RIGHT, WRONG))
    twice, _ = view(name, scored_set("part", RIGHT), scored_set("s", RIGHT, WRONG), scored_set("copy", WRONG))
    assert twice.rows.records() == alone.rows.records()
    assert twice.notes == ("Left out 2 prompts that an earlier set has too.",)


def test_an_interval_that_is_missing_is_not_one_that_fails():
    pairs = scored_set("s", *(pair([[9, 0]] * 12, [[1, 0]] * 12, construction="one") for _ in range(30)))
    assert "There is no interval" in view("agreement", pairs)[1]["difference"].reading
    assert judge(GRAMMAR_CLAIMS[0], {"agreement": pairs}).verdict == "too little data"
    assert "rough, with only 2" in view("agreement", scored_set("s", RIGHT, WRONG))[1]["difference"].reading
