"""The Languages view on many facts, against values worked out by hand and by plain loops."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from kattr.engine.analysis import atlas
from kattr.engine.analysis.errors import NoSuchFact, NothingToShow
from kattr.engine.analysis.fact_neurons import FactSelector, overlaps
from kattr.engine.analysis.ordering import by_similarity
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.paper.language_claims import LANGUAGE_CLAIMS, LANGUAGES
from kattr.engine.paper.verdicts import judge
from kattr.engine.records.results import TOP_NEURONS
from tests.support.arrays import LAYERS, asked, prompt, scored_set, view


def sets_of(prompts):
    languages = dict.fromkeys(each.item.language for each in prompts)
    return [scored_set(name, *(each for each in prompts if each.item.language == name)) for name in languages]


def jaccard(a, b):
    return len(a & b) / len(a | b)


@pytest.fixture
def three_facts():
    return sets_of(
        [
            asked("en", "a", {0, 1, 50}, "x", subject="A"),
            asked("fr", "a", {0, 1, 51}, "x"),  # 2/4
            asked("en", "b", {0, 2}, subject="B"),
            asked("fr", "b", {2, 3, 4}, rank=2),  # 1/4
            asked("en", "c", {150}, subject="C"),
            asked("fr", "c", {150}),  # 1
            asked("en", "only here", {0}),
        ]
    )


def test_the_statistics_equal_those_worked_out_by_hand(three_facts):
    data, panels = view("languages", *three_facts)
    [pair] = data.summary["matched"]
    assert (pair["a"], pair["b"], pair["n"], pair["low"]) == ("en", "fr", 3, None)
    assert pair["same"] == pytest.approx((2 / 4 + 1 / 4 + 1) / 3)
    assert pair["other"] == pytest.approx(1 / 4 / 6)  # of the six crossings, only b in en and a in fr meet
    kinds = {kind: (pair[kind]["n"], pair[kind]["same"]) for kind in ("same_tokens", "other_tokens", "known")}
    assert kinds == {"same_tokens": (1, 2 / 4), "other_tokens": (2, (1 / 4 + 1) / 2), "known": (2, (2 / 4 + 1) / 2)}
    assert data.notes == ("Left out 1 fact that only one language has.",)
    assert {each.name: each.y for each in panels["layers"].series} == {
        "same answer": (2, 0, 0, 0),
        "translated": (1 / 2, 0, 0, 1 / 2),
        "selected in one": pytest.approx((9 / 6, 2 / 6, 0, 2 / 6)),
    }
    neurons = [(row["layer"], row["index"], row["spellings"]) for row in panels["neurons"].records()]
    assert sorted(neurons) == [(0, 0, 1), (0, 1, 1), (0, 2, 2), (3, 0, 2)]
    assert [row["known"] for row in panels["languages"].records()] == [3, 2]


def test_a_fact_opens_by_its_row_its_field_or_its_subject(three_facts):
    row = view("languages", *three_facts)[1]["facts"].records()[1]
    for name in (row["fact"], "a", " A "):
        _, panels = view("languages", *three_facts, fact=name)
        assert panels["matrix"].values[0, 1] == row["same"] == 2 / 4
        assert [each["index"] for each in panels["neurons"].records()] == [0, 1]
    with pytest.raises(NoSuchFact, match="No fact of these sets is named 'z'"):
        view("languages", *three_facts, fact="z")


@pytest.mark.parametrize("seed", range(8))
def test_every_pair_equals_plain_loops_when_facts_are_missing_here_and_there(seed):
    rng = random.Random(seed)
    languages = ["en", "fr", "ru", "zh"]
    relation = {fact: rng.choice(["p", "q"]) for fact in range(14)}
    cells = {
        (language, fact): (set(rng.sample(range(25), rng.randint(1, 9))), rng.choice("xy"), rng.choice([1, 2]))
        for language in languages
        for fact in relation
        if rng.random() < 0.85
    }
    prompts = [asked(*key, own[0], own[1], rank=own[2], relation=relation[key[1]]) for key, own in cells.items()]
    matched = view("languages", *sets_of(prompts))[0].summary["matched"]
    for pair, (a, b) in zip(matched, itertools.combinations(languages, 2), strict=True):
        facts = [fact for fact in relation if (a, fact) in cells and (b, fact) in cells]
        both = {(f, g): jaccard(cells[a, f][0], cells[b, g][0]) for f in facts for g in facts}
        peers = {f: [g for g in facts if g != f and relation[g] == relation[f]] for f in facts}
        other = [np.mean([both[f, g] + both[g, f] for g in peers[f]]) / 2 for f in facts if peers[f]]
        assert (pair["a"], pair["b"], pair["n"]) == (a, b, len(facts))
        assert pair["same"] == pytest.approx(np.mean([both[f, f] for f in facts]))
        assert pair["other"] == pytest.approx(np.mean(other))
        assert pair["low"] <= pair["same"] <= pair["high"]
        for kind, chosen in {
            "same_tokens": [f for f in facts if cells[a, f][1] == cells[b, f][1]],
            "known": [f for f in facts if cells[a, f][2] == cells[b, f][2] == 1],
        }.items():
            assert pair[kind]["n"] == len(chosen)
            assert pair[kind]["same"] == (pytest.approx(np.mean([both[f, f] for f in chosen])) if chosen else None)


def planted(count, french_label=lambda fact: fact, answers=None):
    """Each fact has three neurons of its own in both languages, and three of the ten that any prompt may use."""
    rng = random.Random(0)
    prompts = []
    for language, label in (("en", lambda fact: fact), ("fr", french_label)):
        for fact in range(count):
            own = fact if answers is None else fact % answers
            neurons = {*range(10 + 3 * own, 13 + 3 * own), *rng.sample(range(10), 3)}
            prompts.append(asked(language, label(fact), neurons, f"{own} in {language}"))
    return prompts


def test_mislabelling_the_facts_brings_same_down_to_other():
    [right] = view("languages", *sets_of(planted(60)))[0].summary["matched"]
    [wrong] = view("languages", *sets_of(planted(60, lambda fact: (fact + 1) % 60)))[0].summary["matched"]
    assert right["low"] > 4 * right["other"]
    assert wrong["low"] < wrong["other"] < wrong["high"] < right["low"]


def test_the_interval_is_as_wide_as_the_facts_vary():
    data, panels = view("languages", *sets_of(planted(60)))
    [pair] = data.summary["matched"]
    error = np.std(panels["facts"].columns["same"]) / 60**0.5
    assert pair["high"] - pair["low"] == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_batches_leave_same_alone_and_only_sample_other(monkeypatch):
    [whole] = view("languages", *sets_of(planted(60)))[0].summary["matched"]
    monkeypatch.setattr(atlas, "_SELECTIONS_A_BATCH", 40)
    [batched] = view("languages", *sets_of(planted(60)))[0].summary["matched"]
    assert batched["same"] == whole["same"]
    assert whole["other"] != batched["other"] == pytest.approx(whole["other"], rel=0.1)


def test_both_sides_of_a_fact_have_equally_many_prompts():
    english = [asked("en", fact, neurons, subject=str(neurons)) for fact in "ab" for neurons in ({0, 1}, {1}, {1})]
    data, _ = view("languages", *sets_of([*english, asked("fr", "a", {0, 1}), asked("fr", "b", {0, 1})]))
    assert data.summary["matched"][0]["same"] == 1
    assert data.notes == ("Left out 4 prompts, so that a fact has equally many in each language.",)


def test_facts_that_match_in_no_other_language_are_refused_with_the_remedy():
    prompts = [prompt([[1]], language=language, target=f"{language} {n}") for language in ("en", "fr") for n in "ab"]
    with pytest.raises(NothingToShow, match="the same 'fact' field"):
        view("languages", *sets_of(prompts))


@pytest.mark.parametrize("seed", range(5))
def test_similar_languages_stand_side_by_side(seed):
    rng = np.random.default_rng(seed)
    family = rng.integers(0, 6, 53)
    noise = rng.random((53, 53)) / 10
    order = by_similarity((family[:, None] == family) + noise + noise.T)
    assert sorted(order) == list(range(53))
    assert len(list(itertools.groupby(family[order]))) == len(set(family))


def test_the_overlap_of_two_sets_has_an_interval_over_facts_when_they_are_many():
    sets = sets_of(planted(20))
    [pair] = view("languages", *sets)[0].summary["matched"]
    rows = {row["facts"]: row for row in view("overlap", *sets)[0].summary["by_fact"]}
    assert (rows["same"]["overlap"], rows["between"]["overlap"]) == pytest.approx((pair["same"], pair["other"]))
    assert all(row["n"] == 20 and row["low"] < row["overlap"] < row["high"] for row in rows.values())
    assert "facts" not in view("overlap", *sets_of(planted(4)))[1]


@pytest.mark.parametrize(
    ("prompts", "verdicts"),
    [
        (planted(60), ["holds", "holds", "too little data"]),
        (planted(60, answers=6), ["holds", "holds", "does not hold"]),  # the neurons are the answer's
        (planted(60, lambda fact: (fact + 1) % 60), ["does not hold", "does not hold", "too little data"]),
        (planted(4), ["too little data"] * 3),
    ],
)
def test_the_claims_tell_a_fact_from_its_answer_and_from_a_wrong_label(prompts, verdicts):
    judged = [judge(claim, {LANGUAGES: scored_set(LANGUAGES, *prompts)}).verdict for claim in LANGUAGE_CLAIMS]
    assert judged[0] == "too little data"  # one wording a fact
    assert judged[2:5] == verdicts


@pytest.mark.parametrize("seed", range(4))
def test_overlaps_count_rare_and_common_neurons_alike(seed):
    rng = np.random.default_rng(seed)
    selections = [np.flatnonzero(rng.random(60) < np.linspace(0, 0.9, 60)) for _ in range(50)]
    wanted = [[len(set(a) & set(b)) for b in selections] for a in selections]
    assert overlaps(selections, "shared").tolist() == wanted


def test_below_the_top_neurons_no_earlier_threshold_changes_a_selection():
    rng = np.random.default_rng(0)
    scores = rng.random((3, LAYERS, 4 * TOP_NEURONS), np.float32)
    facts = [[with_top_neurons_cut(prompt(each))] for each in scores]
    candidates = FactSelector(scored_set("low", *(fact[0] for fact in facts)), facts, Parameters())
    assert candidates.floors.min() > 0.9
    for t in (0.8, 0.5, 0.4, 0.39, 0.85, 0.1, 0, 0.3):
        for found, own in zip(candidates.selected(Parameters(t=t)), scores, strict=True):
            assert np.array_equal(found, np.flatnonzero(own / own.max() > t))


def with_top_neurons_cut(scored):
    whole = scored.target
    cut = replace(whole, top_neurons=whole.top_neurons[:TOP_NEURONS], top_scores=whole.top_scores[:TOP_NEURONS])
    return replace(scored, target=cut)


def test_a_set_of_which_one_fact_is_known_still_gives_the_atlas():
    prompts = [
        asked(language, fact, {fact, wording + 9}, rank=2 if language == "ja" and fact else 1)
        for language in ("ja", "en", "fr")
        for fact in range(5)
        for wording in range(4)
    ]
    assert view("languages", *sets_of(prompts), known_only=True)[0].summary["overall"]["same"]["n"] == 5
