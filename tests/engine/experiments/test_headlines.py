"""Every view and report opens with its answer, which follows what was measured."""

import pytest

from kattr.engine import Lab
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments import EXPERIMENTS, editing
from kattr.engine.experiments.circuit.report import report as circuit_report
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.editing.measures import OWN, RELATION, EditedGroup, EditedPrompt
from kattr.engine.experiments.editing.spec import Update
from kattr.engine.experiments.finding import AnswerStats, Finding
from kattr.engine.experiments.tracing.report import report as trace_report
from kattr.engine.experiments.tracing.spec import TracedPrompt, TracedPrompts, Tracing
from kattr.engine.records.results import Prediction
from kattr.engine.records.token_scores import TokenLayout
from kattr.engine.views import VIEWS
from kattr.engine.workspace.comparing_runs import compare_runs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def check_opens_with_its_headline(report):
    sentences = report.record()["headline"]
    assert 1 <= len(sentences) <= 2 and all(each.endswith(".") for each in sentences), report.name
    assert report.headline == " ".join(sentences) and repr(report).startswith(sentences[0])
    assert len(report.headline) < 260 and "nan" not in report.headline.split() and "–" not in report.headline


def test_every_view_and_experiment_has_a_headline(inline_worker, tiny, tiny_gpt, corpus):
    lab = Lab(model=tiny, method="gradient")
    lab.sets.add("pairs", lab.sets.items("agreement")[::40])
    facts = ("france-en", "germany-en", "france-fr")
    first = lab.run(*facts, "pairs")
    lab.using(at="all").run("france-en")
    neuron = tuple(lab.neurons("france-en", t=0.1)[0])
    unscanned = lab.inspect(neuron, "germany-en")
    reports = [
        lab.intervene("france-en", t=0.1),
        lab.faithfulness("france-en"),
        Lab(model=tiny).compare(*facts, limit=1, top=2),
        lab.trace("france-en", limit=2),
        lab.trace("france-en", limit=2, site="heads"),
        lab.circuit("pairs", limit=2, top=3),
        lab.scan(corpus),
        lab.inspect(neuron, "france-en"),
        lab.activations("The capital of France", [neuron]),
        lab.select(test=["france-en", "france-fr"], top=2),
        lab.generate("It is [MASK].", [neuron], scale=[0, 5], limit=5),
        lab.evaluate("france-en", neurons=[neuron], scale=[0, 5], unrelated="cow-en"),
        lab.edits.update("moved", "france-en", to="Rome", t=0.1),
        lab.edits.update("few", "france-en", to="Rome"),
        lab.edits.test("france-en", "germany-en", way="neurons,dai"),
        lab.edits.test("france-en", "germany-en", cumulative=True),
        lab.edits.erase("gone", "france-en", t=0.1),
        lab.using(model=tiny_gpt).graph("agreement-causal", limit=2, neurons=2),
        lab.inspect("H1:2", "france-en"),
    ]
    by_kind = {each.name: each for each in reports}
    assert by_kind.keys() == EXPERIMENTS.keys()
    for name, view in VIEWS.items():
        viewer = Lab(model=tiny) if view.experiment else lab
        sets = ["pairs"] if view.needs_both_forms else facts
        reports.append(viewer.view(name, *(sets[:1] if view.of_one_set else sets)))
    for report in reports:
        check_opens_with_its_headline(report)

    for report in reports[:2]:
        assert f"by {report.summary['effect']:+z.1%} (95% interval" in report.headline
    assert [*unscanned.charts] == ["prompts", "words", "facts"]
    assert [*reports[7].charts] == ["examples", "lowest", "words", "prompts", "facts"]
    assert reports[7].rows == reports[7].charts["prompts"]
    html = reports[7]._repr_html_()
    assert html.index("scanned text") < html.index("<img")

    second = lab.using(objective="logit").run("france-en")
    compared = compare_runs(lab.workspace, first, second, Parameters())
    [row] = next(each for each in compared.panels if each.key == "neurons").records()
    assert f"share {row['shared']} of their {row['size_a']} and {row['size_b']} neurons" in compared.headline[0]
    assert "objective" in compared.headline[1]


def test_a_headline_says_that_its_data_are_incomplete(inline_worker, tiny):
    lab = Lab(model=tiny, method="gradient")
    lab.sets.add("part", lab.sets.items("france-en")[:2])
    lab.run("part")
    assert lab.view("layers", "part").headline.startswith("part has")
    assert lab.view("layers", "france-en").headline.startswith("Partly scored: france-en has")
    assert lab.neuron_list(lab.sets.get("france-en"), lab.scope(), Parameters()).headline[0].startswith("Partly scored")
    inline_worker.enabled = False
    assert lab.runs.report(lab.submit("inspect", "L1:2", "part").run).headline.startswith("Unfinished: ")


@pytest.mark.parametrize(("after", "opening"), [(0.5, "Rome beats"), (0.1, "This edit damages its neighbours")])
def test_an_update_that_spares_unrelated_facts_may_still_damage_its_relation(after, opening):
    def stats(probability):
        return AnswerStats(probability, 1, (Prediction("x", probability),))

    own = EditedPrompt("It is [MASK].", "x", stats(0.5), stats(0.1), stats(0.1), stats(0.9))
    others = {RELATION: after, "unrelated": 0.5}
    groups = [EditedGroup(name, [EditedPrompt("[MASK]", "x", stats(0.5), stats(p))] * 5) for name, p in others.items()]
    findings = [Finding(each) for each in (EditedGroup(OWN, [own]), *groups)]
    assert editing.UPDATE.report(Update(name="e", to="Rome"), findings).headline[0].startswith(opening)


@pytest.mark.parametrize(
    ("gaps", "gain", "words"),
    [
        ([2] * 6, 1, "in layer 1 at “b”, restores 50% of the gap (95% interval 50% to 50%; 6 prompts)"),
        ([2] * 2, -1, "restores -50% of the gap (2 prompts, too few for an interval). It is below 0"),
        ([2, -2] * 3, 1, "within noise of 0 (6 prompts)"),
        ([2] * 6, 0, "No patch"),
    ],
)
def test_a_trace_names_its_strongest_patch_unless_the_gap_is_noise(gaps, gain, words):
    prompts = [TracedPrompt(TokenLayout(("a", "b"), (1,)), gap, 0, [[0, 0], [0, gain]]) for gap in gaps]
    assert words in " ".join(trace_report(Tracing(estimate=False), [Finding(TracedPrompts(prompts))]).headline)


@pytest.mark.parametrize(
    ("whole", "words"),
    [(1, "of 1 neuron keeps 90%"), (1.25, "of 3 neurons keeps 80%"), (5, "no size tried"), (-1, "a share of a loss")],
)
def test_a_circuit_is_the_smallest_that_is_faithful(whole, words):
    ranked = Ranked(("a",), "position", 5, [[1.0]], [(0, 0, 0, 1.0)], [whole] * 5, [0] * 5)
    judged = [Judged(k, [kept] * 5, [0] * 5, [0] * 5) for k, kept in ((1, 0.9), (3, 1.0))]
    assert words in " ".join(circuit_report(Circuit(), [Finding(each) for each in (ranked, *judged)]).headline)


def test_a_sweep_opens_with_the_dose_that_changes_the_text(inline_worker, tiny_gpt):
    neurons = [(layer, index) for layer in range(2) for index in range(20)]
    report = Lab(model=tiny_gpt).generate("The capital of France is", neurons, scale=[1, 500], tokens=4, limit=3)
    before, same, changed = (row["text"] for row in report.rows)
    assert before == same != changed
    assert "scaled by 500 the text changes" in report.headline
    assert [*report.panels[0].texts.values()] == [before, changed]
