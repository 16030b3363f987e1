"""Transfer, the atlas and its verdicts, through the commands and the app."""

import pytest
import torch

from kattr.engine import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.settings import Settings
from kattr.prompts.items import Item
from tests.support.driving import running_app
from tests.support.queries import by_hand, flat

ENGLISH = {"France": "Paris", "England": "London", "Germany": "Berlin", "Louvre": "Paris", "cow": "grass"}
FRENCH = ENGLISH | {"England": "Londres"}


@pytest.fixture
def sets(add_set):
    def items(language, pattern, answers):
        return [Item(pattern.format(s), a, subject=s, language=language, fact=s) for s, a in answers.items()]

    english = items("en", "The capital of {} is [MASK].", ENGLISH)
    french = items("fr", "La capitale de {} est [MASK].", FRENCH)
    add_set("x-en", *english)
    add_set("x-fr", *reversed(french))
    return english, french


def test_transfer_suppresses_each_facts_neurons_from_the_other_language(kattr, sets, add_set, tiny):
    english, french = sets
    found = kattr("intervene", "x-fr", "--from", "x-en", "--suppress", "--json").json
    neurons = {}
    for item in english:
        add_set("one", item)
        neurons[item] = flat(kattr("neurons", "one", "--json").json["neurons"])
    checkpoint = Checkpoint(tiny, None)
    network = checkpoint.network(torch.device("cpu"), lambda *_: None)
    measured = {each["prompt"]: each for each in found["prompts"]}
    for own, item in zip(english, french, strict=True):
        query = checkpoint.tokeniser.encode(item.prompt, item.target)
        row = measured[item.prompt]
        assert row["after"]["probability"] == pytest.approx(by_hand(network, query, neurons[own], 0), rel=1e-4)
        others = [by_hand(network, query, neurons[each], 0) for each in english if each.target != own.target]
        assert any(row["other_fact"] == pytest.approx(each, rel=1e-4) for each in others)
    assert found["controls"].keys() == {"random", "activation", "unrelated", "other_fact"}
    assert {(row["answer"], row["n"]) for row in found["by_answer"]} == {("same", 4), ("translated", 1)}
    again = Lab(model=tiny).intervene("x-fr", source="x-en")
    assert again.record()["effect"] == pytest.approx(found["effect"])


def test_a_transfer_says_what_the_other_set_lacks(kattr, sets, add_set):
    add_set("two", *sets[0][:2])
    assert "Left out 3 facts that the other" in kattr("intervene", "x-fr", "--from", "two", "--suppress").stderr
    for seed in range(4):  # the sample is drawn from the facts that both sets have
        found = kattr("intervene", "x-fr", "--from", "two", "--limit", 2, "--seed", seed, "--json").json
        assert len(found["prompts"]) == 2
    assert "No tested fact" in kattr("intervene", "x-fr", "--from", "windows-en", "--suppress", code=2).stderr
    picked = kattr("intervene", "x-fr", "--from", "x-en", "--suppress", "--neuron", "1.1", code=2)
    assert "'source' has no effect" in picked.stderr


def test_the_command_gives_each_pair_of_languages_and_a_figure(kattr, sets, tmp_path):
    kattr("run", "x-*")
    [pair] = kattr("view", "languages", "x-*", "--json").json["matched"]
    assert pair.keys() >= {"a", "b", "n", "same", "low", "high", "other"}
    assert (pair["n"], pair["same_tokens"]["n"]) == (5, 4)
    assert "[Londres]" in kattr("view", "languages", "x-*", "--fact", "england").stdout
    kattr("view", "languages", "x-*", "--out", tmp_path / "atlas.svg")
    assert "Overlap of the same fact" in (tmp_path / "atlas.svg").read_text()


def test_reproduce_judges_figures_8_and_9_on_the_given_facts(kattr, sets, tmp_path):
    options = ["--quick", "--pairs", 1, "--out", tmp_path, "--json"]
    claims = kattr("reproduce", "--languages", "x-*", *options).json["claims"]
    assert [each["figure"] for each in claims] == sorted(each["figure"] for each in claims)
    assert sum("over 5 facts" in each["evidence"] for each in claims) == 1
    assert "10 prompts from x-en, x-fr" in (tmp_path / "report.html").read_text()
    assert "in two languages" in kattr("reproduce", "--languages", "x-en", *options, code=2).stderr


async def test_the_app_opens_a_fact_from_its_row_and_goes_back(workspace, tiny, sets):
    workspace.wait(workspace.submit(workspace.sets_named(["x-*"]), Settings(tiny)))
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("3")
        app.app.session.mark(["x-en", "x-fr"])
        await app.sees("Overlap of the same fact")
        await app.press(*["c"] * 6, "v")
        await app.sees("Each fact", "enter opens")
        await app.press("enter")
        await app.sees("goes back to all the facts")
        await app.press("escape")
        await app.sees("Each fact")
