import numpy as np
import pytest

from kattr.engine.analysis.errors import NothingToShow
from tests.support.arrays import prompt, scored_set, view


def using(*neurons):
    """Two layers of four neurons, numbered 0 to 7."""
    return np.isin(np.arange(8), neurons).reshape(2, 4)


def fact(name, language, *neurons, fact="f", target="paris"):
    return scored_set(name, *[prompt(using(*neurons), language=language, fact=fact, target=target)] * 2)


def test_a_translation_is_compared_with_the_union_of_two_paraphrase_sets():
    sets = [fact("en", "en", 0, 4, 5), fact("en2", "en", 4, 5, 6), fact("fr", "fr", 5, 7), fact("de", "de", 4, 5)]
    data, panels = view("languages", *sets)
    row = data.rows.records()[30]
    # More than half of the four English prompts select 4 and 5 only.
    assert (row["paraphrases"], row["size_union"], row["languages"]) == (2 / 4, 2, 1 / 3)
    assert list(by_threshold := {each.name: each.y for each in panels["layers"].series}) == sorted(by_threshold)
    assert by_threshold["t = 0.3"] == by_threshold["t = 0.1"] == (0, 1)
    assert panels["matrix"].names == ("en", "fr", "de")
    assert panels["matrix"].values[0] == pytest.approx([1, 1 / 3, 1])


def test_the_controls_separate_the_fact_from_its_answer_token():
    sets = [
        fact("france-en", "en", 0, 1),
        fact("france-fr", "fr", 0, 1),
        fact("france-zh", "zh", 7, target="巴黎"),
        fact("england-en", "en", 4, 5, fact="g", target="london"),
        fact("england-fr", "fr", 4, fact="g", target="londres"),
        fact("louvre-fr", "fr", 1, 2, 3, fact="h"),
    ]
    controls = view("languages", *sets)[1]["controls"]
    assert dict(zip(controls.x, controls.series[0].y, strict=True)) == {
        "same fact, same answer (n=1)": 1,
        "same fact, other answer (n=1)": 1 / 2,
        "other fact, same answer (n=1)": 1 / 4,
        "other fact, other answer (n=3)": 0,
    }


def test_one_set_is_split_by_language_and_its_paraphrases_into_halves():
    prompts = [prompt(using(*n), language=language) for language, n in [("en", [0]), ("en", [0, 1]), ("fr", [0, 2, 3])]]
    row = view("languages", scored_set("all", *prompts))[0].rows.records()[30]
    assert (row["paraphrases"], row["languages"]) == (1 / 2, 1 / 3)


def test_languages_needs_the_same_fact_in_another_language():
    with pytest.raises(NothingToShow, match="in another language"):
        view("languages", fact("en", "en", 0), fact("fr", "fr", 0, fact="another"))


def test_kinds_measure_place_peak_and_dispersion():
    france = scored_set("france", prompt([[0, 1, -5], [6, 1, 0]], relation="capital", subject="France"))
    germany = scored_set("germany", prompt([[0, 1, 0], [2, 0, 5]], relation="capital", subject="Germany"))
    grammar = scored_set("grammar", prompt([[0.1, 0.1, 0.1], [0.1, 0.1, 0]], 0.01), kind="grammatical")
    rows = {row["kind"]: row for row in view("kinds", france, germany, grammar)[0].rows.records()}
    found = {kind: [row[key] for key in ("n", "peak", "half_mass", "centre_layer")] for kind, row in rows.items()}
    assert found == {
        "factual": pytest.approx([2, 5.5, 1, 7 / 8]),
        "relational: shared": pytest.approx([1, 2, 1, 2 / 3]),  # the lower of the two: [[0, 1, -5], [2, 0, 0]]
        "grammatical": pytest.approx([1, 0.1, 3, 2 / 5]),
    }
    [divided] = view("kinds", grammar, per_probability=True)[0].rows.records()
    assert (divided["peak"], divided["half_mass"]) == (pytest.approx(10), 3)


def test_without_fact_fields_only_each_languages_first_set_is_taken_as_the_translation():
    sets = [fact("en", "en", 0, fact=""), fact("fr", "fr", 0, fact="", target="x"), fact("other", "fr", 7, fact="")]
    data, panels = view("languages", *sets)
    assert list(panels["pairs"].columns["case"]) == ["same fact, other answer", "other fact, same answer"]
    assert (data.caption, data.notes) == (
        "n = 1 + 1 prompts in en, and 2 in fr",
        ("With no 'fact' field, took fr to translate en.",),
    )
    with pytest.raises(NothingToShow, match="needs a 'language'"):
        view("languages", fact("a", "", 0), fact("b", "", 0))
