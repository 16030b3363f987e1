"""Each view's headline has its rows' numbers, and its verdict follows the data."""

import pytest

from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.views import models
from tests.support.arrays import asked, pair, prompt, scored_set, view


def headline(name, *sets, **parameters):
    return " ".join(view(name, *sets, **parameters)[0].headline)


def fact(language, name, neurons, target=""):
    return scored_set(f"{name}-{language}", *[asked(language, name, neurons, target)] * 2)


def test_the_overview_counts_neurons_and_right_answers_and_shares_the_neurons_views_stability():
    scored = scored_set("s", prompt([[0, 0], [1, 1]]), prompt([[1, 0], [1, 1]], rank=2))
    data, panels = view("overview", scored)
    assert data.headline == (
        "s rests on 2 neurons, most in layer 1; "
        "the answer is the model's first choice in 1 of 2 prompts (median p 0.5).",
        "Two wordings' neurons overlap by 0.67 (Jaccard; 1 fact, too few for an interval).",
    )
    assert [*panels] == ["neurons", "selected", "prompts", "stability", "facts"]
    for key in ("stability", "facts"):
        assert panels[key].table().records() == view("neurons", scored)[1][key].table().records()
    assert "from 1 of 2 prompts, where the answer is the model's first choice" in headline(
        "overview", scored, known_only=True
    )


def test_the_overview_of_one_prompt_claims_no_stability_and_no_knowledge():
    data, panels = view("overview", scored_set("s", prompt([[1, 0]])))
    assert [*panels] == ["neurons", "selected", "prompts"] and "No fact has a second wording" in data.headline[1]
    assert "the model does not give" in headline("overview", scored_set("s", prompt([[1, 0]], rank=9)))


@pytest.mark.parametrize("name", ["overview", "layers", "neurons", "overlap", "relations", "languages"])
def test_no_neurons_is_said_and_not_measured(name):
    assert "neuron" in (text := headline(name, fact("en", "f", [0]), fact("fr", "f", [0]), t=1))
    assert "at this threshold and P" in text and "–" not in text


def test_overlap_gives_the_counts_of_its_rows():
    data, _ = view("overlap", fact("en", "a", [0, 1, 2]), fact("en", "b", [1, 2, 3, 4]), fact("en", "c", [9]))
    row = data.rows.records()[30]
    assert f"share {row['shared']} of their 3 and 4 neurons ({row['chance_shared']:g} by chance;" in data.headline[0]
    assert data.headline[1] == "a-en and c-en share 0 of their 3 and 1 neurons."


@pytest.mark.parametrize(
    ("second", "third", "opening", "verdict"),
    [([0, 1], [9], "share 2 neurons within", "in 1 of 1"), ([9], [0, 1], "share 0 neurons within", "in 0 of 1")],
)
def test_relations_compare_within_and_between(second, third, opening, verdict):
    facts = [("a", [0, 1], "r"), ("b", second, "r"), ("c", third, "other")]
    text = headline("relations", scored_set("s", *(asked("en", *each[:2], relation=each[2]) for each in facts)))
    assert opening in text and verdict in text


@pytest.mark.parametrize(
    ("translated", "controls", "verdict"),
    [
        (range(8), [([0, 20], "x"), ([21], "paris")], "looks partly language-independent"),
        (range(8), [([0, 20], "x")], "may share only its answer's neurons"),
        (range(8), [(range(6), "paris")], "is not clearly language-independent"),
        ([0], [([20], "paris")], "is not clearly language-independent"),
        (range(4), [(range(6), "x")], "does not look language-independent"),
        (range(8), [], "cannot be judged without another fact"),
        (range(8), [([], "paris")], "cannot be judged without another fact"),
        ([30], [([20], "x")], "shares no neuron"),
    ],
)
def test_one_fact_is_judged_against_other_facts_and_its_answer(translated, controls, verdict):
    others = [fact("fr", f"other{place}", *each) for place, each in enumerate(controls)]
    data, panels = view("languages", fact("en", "f", range(8), "paris"), fact("fr", "f", translated, "paris"), *others)
    assert f"f {verdict}: overlap {data.rows.records()[30]['languages']:.2g}" in data.headline[0]
    assert [each.shown for each in panels["sweep"].series] == ["en × fr", "two wordings in en", "chance"]


def atlas(in_french, facts=8, target=lambda number: ""):
    """Each fact has five neurons of its own in English."""
    english = [asked("en", each, range(5 * each, 5 * each + 5), target(each)) for each in range(facts)]
    french = [asked("fr", each, in_french(each), target(each)) for each in range(facts)]
    return scored_set("all", *english, *french)


def own(number):
    return range(5 * number, 5 * number + 5)


@pytest.mark.parametrize(
    ("scored", "of_all", "of_one"),
    [
        (atlas(own), "Partly language-independent", "looks partly language-independent"),
        (atlas(own, target=str), "Perhaps only the answer", "may share only its answer's neurons"),
        (atlas(lambda number: range(40)), "Not clearly language-independent", "does not look language-independent"),
        (atlas(lambda number: own(number + 1)), "Not clearly language-independent", "shares no neuron"),
        (atlas(own, facts=3), "Too few facts", "looks partly language-independent"),
    ],
)
def test_many_facts_and_an_opened_one_are_judged_against_their_controls(scored, of_all, of_one):
    data, _ = view("languages", scored)
    assert data.headline[0].startswith(of_all)
    assert f"is {data.summary['overall']['same']['value']:.2g}, other facts" in data.headline[0]
    assert of_one in headline("languages", scored, fact="1")


def test_an_opened_fact_meets_its_control_only_where_it_has_one():
    rows = [("en", "f", range(4)), ("fr", "f", range(4)), ("zh", "f", [9]), ("en", "g", [20]), ("fr", "g", [20])]
    text = headline("languages", scored_set("all", *(asked(*each) for each in rows)), fact="f")
    assert "overlap 1, other facts 0 (Jaccard; the 1 of 3 pairs of languages with a control" in text


@pytest.mark.parametrize(
    ("good", "constructions", "words"),
    [
        (2, 6, "in 1 of 1 layer, most in layer 0 (95% interval above 0 in 1; 6 pairs)"),
        (2, 2, "rough 95% interval"),
        (2, 1, "one construction, so no interval"),
        (0, 6, "in 0 of 1 layer (6 pairs)"),
    ],
)
def test_agreement_says_how_far_its_interval_goes(good, constructions, words):
    pairs = scored_set("s", *(pair([[good]], [[1]], construction=str(each % constructions)) for each in range(6)))
    assert words in headline("agreement", pairs) and "prefers it in 100%" in headline("agreement", pairs)
    assert "100%" not in headline("agreement", pairs, known_only=True)


@pytest.mark.parametrize(
    ("spread", "count", "verdict"),
    [(9, 40, "Scores vary more"), (0.1, 40, "Scores vary less"), (1, 40, "No clear change"), (9, 3, "Cannot tell")],
)
def test_attractors_need_intervals_apart(spread, count, verdict):
    steps = {0: 1, 2: spread}
    pairs = [pair([[each * step]], [[0]], attractors=key) for key, step in steps.items() for each in range(count)]
    assert headline("attractors", scored_set("s", *pairs)).startswith(verdict)
    assert "no other count" in headline("attractors", scored_set("s", *pairs[:count]))


def test_decided_counts_for_the_mean_pair():
    pairs = scored_set("s", pair([[1, 1, 0]], [[1, 0, 1]]), pair([[1, 1, 0]], [[1, 0, 0]]))
    text = headline("decided", pairs)
    assert "1.5 neurons back one form alone" in text and "1 back both" in text and "L0:1, in 2 of 2 pairs" in text
    assert headline("decided", pairs, t=1).startswith("No neuron backs one form alone")


@pytest.mark.parametrize(("wide", "count", "verdict"), [(40, 5, "apart"), (4, 5, "overlap"), (40, 2, "too few")])
def test_kinds_are_told_apart_by_their_quartiles(wide, count, verdict):
    facts = scored_set("facts", *[asked("en", "f", range(4))] * count)
    grammar = scored_set("grammar", *[asked("en", "g", range(wide))] * count, kind="grammatical")
    text = headline("kinds", facts, grammar)
    assert f"lies in {wide // 2} neurons for grammatical sets, and in 2 for factual" in text and verdict in text


@pytest.mark.parametrize("family", [0, 1])
def test_models_give_the_change_in_p_and_an_overlap_only_within_a_family(family):
    def model(name, probability, family):
        prompts = (asked("en", each, [each], probability=probability) for each in range(6))
        return ModelScores(name, name, None, family, (scored_set("s", *prompts),))

    answer, second = models.compare([model("a", 0.2, 0), model("b", 0.5, family)], Parameters()).headline
    assert answer == "Mean p is 0.2 in a and 0.5 in b (a change of 0.3; 95% interval 0.3 to 0.3; 6 facts)."
    assert ("overlap by 1 " in second) == (family == 0)
