"""`--rule quick` as users meet it: its cache, its labels, its offer and the way back to `auto`."""

import csv
import math

import pytest

from kattr.engine import Lab
from kattr.engine.records.estimates import LARGE_RUN
from kattr.engine.scoring.settings import Settings
from kattr.prompts.items import Item, make_set
from tests.support.driving import running_app
from tests.support.tiny import save_byte_level

FRANCE = ("The capital of France is [MASK].", "Paris")
QUICK = ("--rule", "quick")


@pytest.fixture
def large(workspace):
    items = [Item(f"It is {' '.join(str(number))} [MASK].", "Paris") for number in range(LARGE_RUN + 1)]
    return workspace.store.sets.add([make_set("large", items)])[0]


def test_it_has_its_own_cache(kattr):
    runs = [kattr("run", "france-en", "--rule", rule, "--json").json for rule in ("quick", "auto", "QUICK")]
    assert [(run["rule"], run["computed"]) for run in runs] == [("quick", 8), ("auto", 8), ("quick", 0)]


@pytest.mark.parametrize("rule", ["quick", "auto"])
def test_every_command_says_whether_its_scores_are_approximate(kattr, rule, tmp_path):
    is_quick = rule == "quick"
    assert ("approximate" in kattr("run", "france-en", "--rule", rule).stderr) == is_quick
    assert ("approximate" in kattr("history", "show", 1).output) == is_quick
    for command in (
        ["attribute", FRANCE[0], "--target", FRANCE[1]],
        ["neurons", "france-en"],
        ["view", "layers", "france-en"],
        ["intervene", "france-en", "--suppress"],
    ):
        shown = kattr(*command, "--rule", rule, "--json")
        assert (shown.json.get("approximate", False), "approximate" in shown.stderr) == (is_quick, is_quick)
    for name in ("chart.svg", "chart.csv"):
        kattr("view", "layers", "france-en", "--rule", rule, "--out", tmp_path / name)
        assert ("approximate" in (tmp_path / name).read_text()) == is_quick
    assert len({len(row) for row in csv.reader((tmp_path / "chart.csv").read_text().splitlines())}) == 1


def test_python_is_warned_and_gets_no_residual(tiny, inline_worker):
    with pytest.warns(UserWarning, match="approximate"):
        quick = Lab(model=tiny, rule="quick").score(*FRANCE)
    auto = Lab(model=tiny).score(*FRANCE)
    assert quick.approximate and math.isnan(quick.residual)
    assert not auto.approximate and auto.residual < 0.05
    assert quick.probability == pytest.approx(auto.probability)


@pytest.mark.parametrize(
    ("kind", "causal", "where"), [("gpt2", True, "causal"), ("modernbert", False, "this architecture")]
)
def test_where_it_saves_nothing_it_says_what_it_does(kattr, large, tmp_path, kind, causal, where):
    model = save_byte_level(tmp_path / kind, kind, causal)
    shown = kattr("attribute", "It is [MASK]", "--target", "Paris", *QUICK, "--json", model=model)
    assert where in shown.stderr and "scores as auto does" in shown.stderr
    assert not shown.json["approximate"] and shown.json["residual"] < 0.05
    assert kattr("run", "large", "--estimate", "--json", model=model).json["quick_seconds"] is None


def test_on_roberta_it_warns_more_strongly_and_is_not_offered(kattr, large, tmp_path):
    model = save_byte_level(tmp_path / "roberta", "roberta", False)
    assert "far off" in kattr("run", "france-en", *QUICK, model=model).stderr
    assert "far off" not in kattr("run", "france-en", *QUICK).stderr
    assert "quick" not in kattr("run", "large", "--estimate", model=model).stdout


def test_the_estimate_of_a_long_run_offers_it(kattr, large):
    assert "add --rule quick" in kattr("run", "large", "--estimate").stdout
    expected = kattr("run", "large", "--estimate", "--json").json
    assert 0 < expected["quick_seconds"] < expected["seconds"] / 3
    for arguments in (["large", *QUICK], ["large", "--method", "gradient"], ["france-en"]):
        assert "quick" not in kattr("run", *arguments, "--estimate").stdout


async def test_the_app_offers_it_for_one_run_labels_it_and_rescores(workspace, tiny, large):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.choose("Rescore: by")
        await app.sees("These are not the quick")
        await app.press("G", "enter", "r")
        await app.sees("Start a large run?", "the quick rule would take")
        await app.type("quick")
        await app.press("enter")
        await app.sees("run 1, esc leaves  approximate", "The quick rule's scores are", "501/501")
        await app.press("tab", "enter")
        await app.sees("Approximate. See a › Set › Rescore")
        await app.press("escape")
        await app.menu("Set", "Rescore")
        await app.sees("Start a large run?")
        await app.press("enter")
        await app.until(lambda: "approximate" not in app.screen)
        assert app.app.session.settings.rule == "auto"
    assert [Settings.of(run).rule for run in workspace.store.runs.recent()] == ["auto", "quick"]


async def test_rescoring_a_past_run_opens_the_new_one(workspace, tiny, kattr):
    kattr("run", "france-en", *QUICK)
    async with running_app(workspace, tiny) as app:
        await app.press("h", "enter")
        await app.sees("run 1, esc leaves  approximate")
        await app.menu("Set", "Rescore")
        await app.sees("run 2, esc leaves", "Next:")
        assert "approximate" not in app.screen
    assert Settings.of(workspace.store.runs.get(2)).rule == "auto"
