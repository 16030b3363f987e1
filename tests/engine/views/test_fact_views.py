import itertools

import numpy as np
import pytest

from kattr.engine.analysis.errors import NothingToShow, NotScored
from tests.support.arrays import prompt, scored_set, view

A = scored_set("a", [[1, 0.5, 0, 0], [0.4, 0.2, 0, 0]])
B = scored_set("b", [[1, 0, 0.5, 0], [0.5, 0, 0, 0.55]])


def test_layer_statistics_run_over_neurons_and_are_then_averaged_over_prompts():
    data, panels = view("layers", scored_set("s", [[1, 3], [0, 0]], [[0, 8], [-2, 2]]))
    low, high = data.rows.records()
    assert (low["set"], low["layer"], low["mean"], low["std"], low["max"]) == ("s", 0, 3, 2.5, 5.5)
    assert (high["mean"], high["std"], high["max"], high["n"]) == (0, 1, 1, 2)
    assert (panels["max"].series[0].low, panels["max"].series[0].high) == ((3, 0), (8, 2))


def test_scores_can_be_divided_by_each_prompts_probability():
    both = scored_set("s", prompt([[1, 3]], probability=0.5), prompt([[0, 1]], probability=0.1))
    assert view("layers", both, per_probability=True)[0].rows.records()[0]["max"] == pytest.approx((6 + 10) / 2)


def test_the_map_and_the_counts_follow_t():
    _, panels = view("layers", A, t=0.3)
    assert panels["selected"].series[0].y == (2, 1)
    assert [list(row.values()) for row in panels["map1"].table().records()] == [[0, 0, 1], [0, 1, 0.5], [1, 0, 0.4]]
    assert view("layers", A, t=0.45)[1]["selected"].series[0].y == (2, 0)


def test_overlap_gives_sizes_measures_and_chance_for_each_t():
    data, panels = view("overlap", A, B)
    rows = data.rows.records()
    assert [row["t"] for row in rows] == [step / 100 for step in range(61)]
    # At t = 0.3, a has 2 + 1 neurons and b has 2 + 2, in layers 4 wide. They share 0.0 and 1.0.
    chance = (2 * 2 + 1 * 2) / 4
    assert rows[30] == pytest.approx(
        {"t": 0.3, "size_a": 3, "size_b": 4, "shared": 2, "jaccard": 2 / 5, "smaller": 2 / 3}
        | {"chance_shared": chance, "chance_jaccard": chance / (7 - chance)}
    )
    assert panels["layers"].series[0].y == (1, 1)
    assert list(panels["neurons"].columns["used_by"]) == ["both", "both", "a", "b", "b"]
    assert "share 2 of their 3 and 4 neurons" in data.headline[0]


def test_two_empty_selections_leave_a_gap_not_a_zero():
    scattered = scored_set("scattered", [[1, 0.2]], [[0.2, 1]])
    data, panels = view("overlap", scattered, scattered)
    assert [data.rows.records()[row]["jaccard"] for row in (10, 30)] == [1, None]
    assert np.isnan(panels["sweep"].series[0].y[30])


def test_more_than_two_sets_get_a_matrix():
    _, panels = view("overlap", A, B, scored_set("c", [[0, 0, 0, 1], [0, 0, 0, 1]]))
    assert panels["matrix"].values == pytest.approx(np.array([[1, 2 / 5, 0], [2 / 5, 1, 1 / 5], [0, 1 / 5, 1]]))
    assert "matrix" not in view("overlap", A, B)[1]


def test_prompts_that_the_model_gets_wrong_can_be_left_out():
    mixed = scored_set("mixed", prompt([[1, 1]]), prompt([[9, 9]], rank=900))
    data, _ = view("layers", mixed, known_only=True)
    assert data.rows.records()[0]["max"] == 1
    assert data.notes == ("Left out 1 prompt that the model gets wrong.",)
    with pytest.raises(NothingToShow, match="every prompt of wrong"):
        view("layers", scored_set("wrong", prompt([[1]], rank=2)), known_only=True)


def test_a_view_draws_what_is_scored_and_counts_the_rest():
    empty = scored_set("empty", unscored=5)
    data, _ = view("layers", empty, scored_set("half", [[1, 2]], unscored=1))
    assert (data.unscored, data.missing, set(data.rows.columns["set"])) == (("empty", "half"), 6, {"half"})
    with pytest.raises(NotScored, match="empty"):
        view("overlap", A, empty, B)


@pytest.mark.parametrize("seed", range(5))
def test_relations_never_pair_a_fact_with_itself(seed):
    rng = np.random.default_rng(seed)
    entries = [[(fact, rng.random((2, 9)) < 0.4) for fact in rng.permutation(6)[:4]] for _ in range(3)]
    sets = [
        scored_set(str(place), *(prompt(own, fact=str(fact), relation="r") for fact, own in facts))
        for place, facts in enumerate(entries)
    ]
    pairs = [(a, b) for (x, a), (y, b) in itertools.combinations(itertools.chain(*entries), 2) if x != y]
    data, _ = view("relations", *sets)
    [row] = data.rows.records()
    assert row["within"] == pytest.approx(np.mean([(a & b).sum() for a, b in pairs]))
    assert row["chance_within"] == pytest.approx(np.mean([a.sum(1) @ b.sum(1) / 9 for a, b in pairs]))
    assert "never pairs with itself" in data.notes[0]


def test_a_pattern_cannot_give_several_sets_to_a_view_of_one(kattr):
    assert "one set at a time" in kattr("view", "overview", "france-*", code=2).stderr
