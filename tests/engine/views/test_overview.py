"""The Overview's numbers and words, against the scores and plain transformers; and why a view is empty."""

import numpy as np
import pytest
from transformers import AutoModelForMaskedLM, AutoTokenizer

from kattr.engine import Lab
from kattr.prompts.items import Item


def test_the_overview_is_the_sets_scores(inline_worker, tiny):
    lab = Lab(model=tiny)
    scores = lab.score_set("france-en")
    arrays = np.array([each.array for each in scores])
    kept = (arrays > 0.2 * arrays.max((1, 2), keepdims=True)).mean(0) > 0.5
    overview = lab.view("overview", "france-en", t=0.2)
    assert {(row["layer"], row["index"]) for row in overview.rows} == set(zip(*kept.nonzero(), strict=True)) != set()
    assert [row["score"] for row in overview.rows] == pytest.approx(sorted(arrays.mean(0)[kept])[::-1], rel=1e-5)
    assert overview.summary == {
        "n": 8,
        "known": sum(each.rank == 1 for each in scores),
        "probability": pytest.approx(np.median([each.probability for each in scores])),
    }


def test_the_words_are_those_that_plain_hooks_give_and_are_kept(kattr, tiny, add_set, inline_worker):
    add_set("one", ("It is [MASK].", "Paris"))
    kattr("run", "one")
    assert {row["promotes"] for row in kattr("view", "overview", "one", "--json").json["rows"]} == {None}
    rows = kattr("view", "overview", "one", "--words", "--json").json["rows"]
    model, tokenizer = AutoModelForMaskedLM.from_pretrained(tiny), AutoTokenizer.from_pretrained(tiny)
    ids = tokenizer("It is [MASK].", return_tensors="pt").input_ids
    outputs = [layer.output.dense for layer in model.bert.encoder.layer]
    for row in rows[:5]:
        value = outputs[row["layer"]].weight[:, row["index"]]
        with outputs[-1].register_forward_hook(lambda _module, _inputs, output, value=value: output + value):
            shifted = model(ids).logits
        [change] = (shifted - model(ids).logits)[ids == tokenizer.mask_token_id]
        assert row["promotes"].split() == tokenizer.convert_ids_to_tokens(change.topk(5).indices)
    inline_worker.enabled = False
    assert kattr("view", "overview", "one", "--json").json["rows"] == rows
    assert [run["kind"] for run in kattr("history", "--json").json["runs"]] == ["attribution"]


def test_a_language_that_known_only_removes_is_named(kattr, add_set, tiny):
    is_right = Lab(model=tiny).score("It [MASK].", "is", "has").margin > 0
    forms = ("is", "has") if is_right else ("has", "is")
    english = Item("It [MASK].", *forms, language="en", fact="f")
    add_set("mixed", english, english, Item("It [MASK].", *forms[::-1], language="fr", fact="f"))
    kattr("run", "mixed")
    kattr("view", "languages", "mixed")
    assert "every prompt of mixed in fr wrong" in kattr("view", "languages", "mixed", "--known-only", code=2).stderr


def test_an_unrelated_set_of_the_same_relation_is_named_as_the_cause(kattr):
    result = kattr("intervene", "france-en", "--suppress", "--unrelated", "germany-en", "--json")
    assert result.json["controls"]["unrelated"] is None
    assert "has the tested fact's relation" in " ".join(result.json["notes"])


def test_overlap_asks_for_no_set_that_was_not_named(kattr):
    kattr("run", "france-en", "germany-en")
    assert "windows" not in kattr("view", "overlap", "france-en", "germany-en").output
    kattr("run", "windows-en")
    assert "windows-en" in kattr("view", "overlap", "france-en", "germany-en").output
