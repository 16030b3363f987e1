"""Python can do what the commands do, in the ways of a notebook."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from kattr.engine import KattrError, Lab

FRANCE = ("The capital of France is [MASK].", "Paris")
TOO_LONG = ("the " * 100 + "[MASK]", "Paris")


@pytest.fixture
def lab(workspace, tiny):
    return Lab(model=tiny, rule="gauss:1")


@pytest.mark.parametrize("name", ["layers", "overlap", "neurons", "relations", "kinds"])
def test_a_views_rows_are_the_commands(lab, kattr, name):
    sets = ("france-en", "germany-en", "windows-en")
    with pytest.raises(KattrError, match=r"To score: lab.run\('france-en'"):
        lab.view(name, *sets)
    run = lab.run(*sets)
    printed = kattr("view", name, *sets, "--rule", "gauss:1", "--t", 0.2, "--json").json
    report = lab.view(name, *sets, t=0.2)
    assert report.rows == printed["rows"] == lab.using(rule="auto").view(name, *sets, run=run, t=0.2).rows
    assert list(pd.DataFrame(report.rows).columns) == list(printed["rows"][0])
    assert report.charts == {key: chart["rows"] for key, chart in printed["charts"].items()}


def test_a_report_is_a_figure_a_file_and_a_notebooks_output(lab, tmp_path):
    lab.sets.add("<b>$x$", [("<script>It is [MASK].", "Paris")])
    lab.run("<b>$x$")
    report = lab.view("layers", "<b>$x$")
    assert isinstance(report.figure(), Figure) and len(report.only("mean").figure().axes) == 1
    report.figure().savefig(tmp_path / "own.pdf")
    assert b"/Type3" not in (tmp_path / "own.pdf").read_bytes() and report.figure()._repr_png_()[1:4] == b"PNG"
    report.save(tmp_path / "rows.csv")
    assert len(pd.read_csv(tmp_path / "rows.csv")) == len(report.rows)
    assert "data:image/png" in report._repr_html_() and "<b>$x$" not in report._repr_html_()
    inspected = lab.inspect((1, 2), "<b>$x$")._repr_html_()
    assert "&lt;script&gt;It is" in inspected and "<script>" not in inspected


def test_scores_carry_their_items_fields_and_sets_come_from_a_data_frame(lab):
    frame = pd.DataFrame(
        [
            {"Prompt": FRANCE[0], "target": "Paris", "subject": "France", "language": "en"},
            {"Prompt": "The key [MASK].", "target": "is", "foil": "are", "attractors": 1},
        ]
    )
    lab.sets.add("mine", frame)
    fact, pair = lab.score_set("mine")
    assert (fact.subject, fact.language, fact.foil, fact.attractors) == ("France", "en", "", None)
    assert (pair.foil, pair.attractors) == ("are", 1) and np.isnan(fact.margin) and np.isfinite(pair.margin)
    assert fact.axes == ("layer", "index")
    assert list(pd.DataFrame([fact, pair])["target"]) == ["Paris", "is"]
    assert lab.sets.add("again", pd.DataFrame(lab.sets.items("mine"))).size == 2
    assert lab.sets.items("again") == lab.sets.items("mine")


def test_one_bad_prompt_does_not_withhold_the_rest(lab):
    lab.sets.add("mixed", [TOO_LONG, FRANCE])
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"Row 1: The prompt has 103 tokens.*1 of 2 failed") as warned:
            assert [each.prompt for each in lab.score_set("mixed")] == [FRANCE[0]]
            assert len(lab.neurons("mixed"))
        assert {each.filename for each in warned} == {__file__}
    assert len(lab.runs.all()) == 1
    with pytest.warns(UserWarning, match="2 of 3 failed"):
        found = lab.score_many([("no mask", "x"), TOO_LONG, FRANCE], strict=False)
    assert [each and each.prompt for each in found] == [None, None, FRANCE[0]]
    with pytest.raises(KattrError, match="Row 2: The prompt has"):
        lab.score_many([FRANCE, TOO_LONG])
    lab.sets.add("hopeless", [TOO_LONG])
    with pytest.raises(KattrError, match="1 of 1 failed"):
        lab.score_set("hopeless")


def test_experiments_and_edits_give_what_the_commands_give(lab, kattr, tmp_path):
    lab = lab.using(rule="auto")
    neurons = lab.neurons("france-en")[:2]
    picked = [word for layer, index in neurons for word in ("--neuron", f"{layer}.{index}")]
    for report, arguments in (
        (
            lab.intervene("france-en", neurons=neurons, seed=np.int64(3)),
            ["intervene", "--suppress", *picked, "--seed", 3],
        ),
        (lab.intervene("france-en", amplify=True, t=0.2), ["intervene", "--amplify", "--t", 0.2]),
        (lab.faithfulness("france-en", top=5), ["intervene", "--curve", "--top", 5]),
        (lab.compare("france-en", limit=1), ["compare", "--limit", 1]),
        (lab.inspect("1.2", "france-en"), ["inspect", "1.2"]),
    ):
        printed = kattr(*arguments, "france-en", "--json").json
        assert (report.run, report.rows) == (printed["run"], printed["rows"])
    assert lab.edits.update("moved", "france-en", to="Rome", t=0.1).summary["edited_model"] == "edit:moved"
    edited = lab.using(model="edit:moved").predict(FRANCE[0], "Rome").guesses[0].probability
    assert edited > lab.predict(FRANCE[0], "Rome").guesses[0].probability
    saved = lab.edits.save("moved", tmp_path / "saved")
    assert lab.using(model=saved).score(FRANCE[0], "Rome").probability == pytest.approx(edited, rel=1e-4)
    lab.edits.undo("moved")
    assert lab.edits.erase("gone", "france-en").summary["neurons"]
    assert [each.name for each in lab.edits.all()] == ["gone"]


def test_sets_and_runs_travel_in_files(lab, tmp_path):
    lab.sets.export(tmp_path / "two.csv", "france-en", "germany-en")
    lab.sets.remove("france-en", "germany-en")
    assert [each.size for each in lab.sets.import_file(tmp_path / "two.csv", languages="en", count=1)] == [8]
    lab.sets.undo()
    lab.sets.undo()
    first = lab.runs.name(lab.run("france-en"), "first", notes="mine")
    second = lab.using(rule="gauss:2").run("france-en")
    assert lab.runs.diff(first, second).charts["neurons"]
    assert lab.runs.wait(lab.runs.again(first)).cached == 8
    lab.runs.export(first, tmp_path / "first.kattr")
    other = Lab(tmp_path / "other")
    assert other.runs.import_file(tmp_path / "first.kattr").notes == "mine"
    assert other.view("layers", run=1).rows == lab.view("layers", "france-en").rows
    lab.runs.remove(first)
    assert not lab.runs.all("first")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lab: lab.view("layer"), "no view named"),
        (lambda lab: lab.view("layers", threshold=0.1), "no parameter named 'threshold'"),
        (lambda lab: lab.using(tokenizer=object()), "Give the model too"),
        (lambda lab: lab.using(objectiv="logit"), "no setting named"),
        (lambda lab: lab.run(["france-en"]), "argument of its own"),
        (lambda lab: lab.run("france-en", keep="some"), "'all' or 'top'"),
        (lambda lab: lab.intervene("france-en", top=3), "no option of intervene named 'top'"),
        (lambda lab: lab.intervene("france-en", limit="many"), "limit"),
        (lambda lab: lab.intervene("france-en", neurons=[]), "No neurons"),
        (lambda lab: lab.intervene("france-en", neurons=[9.12]), "Cannot read 9.12"),
        (lambda lab: lab.intervene("france-en", t=3), "from 0 to 1"),
        (lambda lab: lab.sets.add("x", [{"prompt": "[MASK]", "answer": "x"}]), "Row 1: 'answer' is not"),
        (lambda lab: lab.using(model="gpt2", tokenizer=object()), "goes with a model in memory"),
    ],
)
def test_bad_calls_are_refused_with_the_cause(lab, call, message):
    with pytest.raises(KattrError, match=message):
        call(lab)
    assert not lab.runs.all()


def test_rows_may_be_dicts_and_a_skipped_one_has_its_reason(lab, tiny_gpt, tmp_path):
    [found] = lab.using(model=tiny_gpt).score_many([{"prompt": FRANCE[0], "target": "Paris", "subject": "France"}])
    assert (found.prompt, found.subject) == (FRANCE[0], "France")
    config = Path(shutil.copytree(tiny_gpt, tmp_path / "undeclared"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"architectures": None}))
    with pytest.raises(KattrError, match="Row 2: A causal model"):
        lab.using(model=config.parent).score_many([FRANCE, ("[MASK] is here.", "Paris")])
