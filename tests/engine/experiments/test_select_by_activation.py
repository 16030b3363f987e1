"""Selection by activation, worked by hand and against plain hooks."""

from dataclasses import replace

import numpy as np
import pytest

from kattr.engine import Lab
from kattr.engine.analysis.by_activation import by_contrast, by_lape
from kattr.engine.records.scans import Tally
from tests.support.corpus import GROUPS, HELD_OUT, TEXTS
from tests.support.plain_text import write_groups
from tests.support.tiny import save_tiny, tiny_model


def test_the_tests_sample_is_drawn_from_the_texts_that_were_not_scanned(inline_worker, tiny, corpus, tmp_path):
    lab = Lab(model=tiny)
    lab.scan(corpus)
    mostly_seen = {group: [*GROUPS[group], *own[:3]] for group, own in HELD_OUT.items()}
    report = lab.select(test=write_groups(tmp_path / "test.jsonl", mostly_seen), limit=3)
    assert {each["n"] for each in report.summary["losses"]} == {3}
    assert any(f"Left {len(TEXTS)} texts out" in note for note in report.notes)


def tally_with(tokens, gated=False, **moments):
    made = Tally.empty(len(tokens), len(next(iter(moments.values()))[0]), gated)
    for place, name in enumerate(("means", "squares", "rates")):
        made.moments[place] = np.array(moments.get(name, 0)) * np.array(tokens)[:, None]
    return replace(made, tokens=np.array(tokens, float))


def test_lape_worked_by_hand():
    rates = np.tile(np.linspace(0.1, 0.3, 200), (3, 1))
    rates[:, :4] = np.transpose([(0.9, 0, 0), (0, 0.8, 0.8), (0.9, 0.9, 0.9), (0, 0, 0.01)])
    first, second, third = by_lape(tally_with([10, 1000, 50], rates=rates))
    assert [each.neurons.tolist() for each in (first, second, third)] == [[0], [1], [1]]
    assert (first.values[0], second.values[0]) == pytest.approx((0, np.log(2)))


def test_contrast_worked_by_hand():
    means = np.array([[3, 10, 0, 1], [1, 0, 2, 1]])
    first, second = by_contrast(tally_with([10, 30], means=means, squares=means**2 + [1, 100, 4, 1]), 3)
    assert (first.neurons.tolist(), second.neurons.tolist()) == ([0, 1], [2])
    assert [*first.values, *second.values] == pytest.approx([2, 1, 1])


def test_a_gated_neuron_belongs_where_it_is_further_from_zero():
    means = np.array([[0.19, 2, -1], [-9.03, 1, 0.5]])
    first, second = by_contrast(tally_with([10, 30], gated=True, means=means, squares=means**2 + 1), 3)
    assert (first.neurons.tolist(), second.neurons.tolist()) == ([2, 1], [0])
    assert [*first.values, *second.values] == pytest.approx([1.5, 1, 9.22])


def test_contrast_passes_over_a_neuron_that_is_only_less_far_off():
    means = np.array([[-0.01, 1], [-0.1, 0]])
    first, _ = by_contrast(tally_with([10, 30], means=means, squares=means**2 + [1e-4, 1]), 2)
    assert first.neurons.tolist() == [1]


def test_zeroing_costs_what_plain_hooks_say(pair, corpus, tmp_path):
    lab, plain = pair
    lab.scan(corpus)
    held_out = write_groups(tmp_path / "test.jsonl", HELD_OUT | {"others": [*HELD_OUT["others"], TEXTS[-1]]})
    report = lab.select(top=5, test=held_out)
    assert any("Left 1 text out" in note for note in report.notes)
    sample = lab.runs.spec(lab.runs.get(report.run)).stored.texts
    assert {group: sorted(own) for group, own in sample.items()} == {g: sorted(own) for g, own in HELD_OUT.items()}
    texts = [text for own in sample.values() for text in own]
    before, counts = plain.loss(texts)
    assert len(report.summary["losses"]) == 4
    for cell in report.summary["losses"]:
        neurons = [(row["layer"], row["index"]) for row in report.rows if row["group"] == cell["zeroed"]]
        with plain.steered(neurons, lambda value: 0):
            after, _ = plain.loss(texts)
        own = np.isin(texts, HELD_OUT[cell["tested"]])
        assert cell["change"] == pytest.approx((after - before)[own].sum() / counts[own].sum(), abs=1e-4)
        assert len(neurons) == 5 and cell["random"] not in (0, cell["change"])


def test_the_overlap_with_attribution(kattr):
    kattr("run", "france-en", "cow-en")
    kattr("scan", "france-en", "cow-en")
    found = kattr("select", "--top", 60, "--json").json
    for row in found["overlap"]:
        theirs = {(n["layer"], n["index"]) for n in kattr("neurons", row["group"], "--json").json["neurons"]}
        ours = {(n["layer"], n["index"]) for n in found["rows"] if n["group"] == row["group"]}
        assert (row["attributed"], row["shared"]) == (len(theirs), len(ours & theirs))
    assert len(found["overlap"]) == 2 and any(row["shared"] for row in found["overlap"])
    assert "No neuron meets" in kattr("select", "--lape").stderr  # over 5% of a random model's are always on


def test_a_selection_is_not_repeated_on_other_weights(kattr, tmp_path):
    name = save_tiny(tmp_path / "model")
    kattr("scan", "france-en", "cow-en", model=name)
    run = kattr("select", "--json", model=name).json["run"]
    kattr("history", "again", run)
    save_tiny(name, tiny_model(seed=1))
    assert "may have changed since" in kattr("history", "again", run, code=2).stderr
