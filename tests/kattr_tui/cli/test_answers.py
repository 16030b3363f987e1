"""A command's output opens with its answer, unless a script reads it."""

from dataclasses import replace

import pytest

from kattr.engine import Lab
from kattr.engine.lab.runs import LabRuns

CHEAP = ("--method", "gradient")
ANSWER = "This is the answer."
NOTE = "This is a note."


@pytest.fixture
def answering(monkeypatch):
    """Gives every view, list and report one known answer and one known note."""

    def of_data(function):
        return lambda *given: replace(function(*given), headline=(ANSWER,), notes=(NOTE,))

    def of_report(function):
        def changed(*given):
            report = function(*given)
            return replace(report, data=replace(report.data, headline=(ANSWER,), notes=(NOTE,)))

        return changed

    monkeypatch.setattr(Lab, "neuron_list", of_data(Lab.neuron_list))
    monkeypatch.setattr(Lab, "draw", of_report(Lab.draw))
    monkeypatch.setattr(LabRuns, "report", of_report(LabRuns.report))


@pytest.mark.parametrize("words", ["view layers france-en", "intervene france-en"])
def test_the_answer_comes_before_the_heading_the_charts_and_the_notes(kattr, answering, tiny, words):
    kattr("run", "france-en", *CHEAP)
    result = kattr(*words.split(), *CHEAP)
    answer, heading, *_ = result.stdout.splitlines()
    assert answer == ANSWER and heading.endswith(tiny)
    titles = [chart["title"] for chart in kattr(*words.split(), *CHEAP, "--json").json["charts"].values()]
    places = [result.output.index(f"\n{text}") for text in (*titles, NOTE)]
    assert places == sorted(places)


@pytest.mark.parametrize("words", ["view layers france-en --table", "neurons france-en"])
def test_a_script_gets_the_table_alone(kattr, answering, words):
    kattr("run", "france-en", *CHEAP)
    result = kattr(*words.split(), *CHEAP)
    assert result.stderr.startswith(ANSWER)
    assert "layer" in result.stdout.splitlines()[0] and ANSWER not in result.stdout


def test_attribute_opens_with_its_neurons(kattr):
    asked = ("attribute", "The capital of France is [MASK].", "--target", "Paris", *CHEAP)
    neurons = kattr(*asked, "--t", 0.1, "--json").json["neurons"]
    answer = kattr(*asked, "--t", 0.1).stdout.splitlines()[0]
    assert answer.startswith(f"{len(neurons)} neurons pass")
    assert answer.endswith(f"led by L{neurons[0]['layer']}:{neurons[0]['index']}.")
    assert kattr(*asked, "--t", 0.9999).stdout.startswith("One neuron, ")
    assert kattr(*asked, "--t", 1).stdout.startswith("No neuron passes")


def test_a_wide_terminal_shows_a_long_prompt_whole(kattr, add_set, monkeypatch):
    beginning = "the capital of France is Paris and " * 3
    add_set("long", (f"{beginning}[MASK].", "Paris"))
    kattr("run", "long", *CHEAP)
    monkeypatch.setenv("COLUMNS", "200")
    assert beginning in kattr("view", "overview", "long", "--chart", "prompts", *CHEAP).stdout
