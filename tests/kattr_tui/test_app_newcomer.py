"""What someone who has not read the manual meets: the Overview, Ask, the tabs and the help."""

import pytest

from kattr.engine import Lab
from kattr.engine.records.space import neuron_name
from kattr.engine.views import TABS
from kattr.engine.workspace.jobs import spec_of
from tests.support.driving import running_app


async def test_the_overviews_hints_lead_to_a_test_and_a_figure(workspace, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("r")
        await app.sees("france-en rests on", "s test", "S save", "t steer", "x export")
        strongest = Lab(model=tiny).view("overview", "france-en", words=True).rows[0]
        await app.sees(neuron_name((strongest["layer"], strongest["index"])), strongest["promotes"].split()[0])
        await app.press("j")
        await app.sees("germany-en rests on")
        await app.press("s", "enter")
        await app.sees("Suppressing neurons", "random neurons")
        await app.press("x", "enter")
        await app.sees("Wrote")
    assert workspace.store.runs.recent()[0].set_names[0] == "germany-en"
    assert (tmp_path / "intervention.pdf").read_bytes().startswith(b"%PDF")


async def test_an_answer_is_picked_tested_and_kept(workspace, tiny):
    before = workspace.store.sets.all()
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("colon")
        await app.type("No blank")
        await app.press("enter")
        await app.sees("has no mask")
        await app.type("It is [Rome].")
        await app.press("enter")
        await app.sees("yours, rank", "The model reads: [CLS] i·t is [MASK] . [SEP]")
        await app.press("enter")
        await app.sees("Sets of run", "keep as a set", "promotes")
        await app.press("s", "enter")
        await app.sees("Suppressing neurons")
        assert spec_of(workspace.store.runs.recent()[0]).scale == 0
        assert workspace.store.sets.all() == before
        await app.press("escape")
        await app.menu("Set", "Duplicate")
        await app.press("escape")
        await app.sees("Prompt sets")
    [kept] = [each for each in workspace.store.sets.all() if each not in before]
    assert [(item.prompt, item.target) for item in workspace.store.sets.items(kept)] == [("It is [MASK].", "Rome")]


@pytest.mark.parametrize("causal", [False, True])
async def test_what_is_scored_is_the_token_that_was_picked(workspace, tiny, tiny_gpt, causal):
    model, prompt = (tiny_gpt, "The capital of France is [MASK]") if causal else (tiny, "It is [MASK].")
    lab = Lab(model=model)
    scored = 0
    async with running_app(workspace, model) as app:
        for place, offered in enumerate(lab.predict(prompt).predictions):
            await app.press("escape", "colon")
            await app.type(prompt)
            await app.press("enter")
            await app.sees("Press enter to see")
            await app.press(*["down"] * place, "enter")
            await app.until(lambda: "cannot be scored" in app.screen or "keep as a set" in app.screen)
            if run := app.app.session.opened:
                [item] = workspace.store.sets.items(lab.runs.sets(run)[0])
                assert lab.score(item.prompt, item.target).probability == pytest.approx(offered.probability, rel=1e-3)
                scored += 1
    assert scored


async def test_every_view_is_reached_by_its_tab_under_its_whole_name(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        for number, (tab, views) in enumerate(TABS.items(), 1):
            for view in views:
                assert app.app.session.view == view
                tabs, names = app.screen.split("\n")[1:3]
                assert f"{number} {tab}" in tabs and all(each in tabs for each in TABS)
                assert len(views) == 1 or all(each.name.title() in names for each in views)
                await app.press(">")
        for keys, name in (("4>", "attractors"), ("3", "languages"), ("1>", "overlap")):
            await app.press(*keys)
            assert app.app.session.view.name == name


async def test_headings_of_sets_fold_and_stay_folded(workspace, tiny):
    async with running_app(workspace, tiny, (120, 50)) as app:
        await app.sees("▾ capitals", "▸ languages")
        assert "france-fr" not in app.screen
        await app.menu("More", "Fold this")
        await app.sees("▸ capitals", "2 marked")
    async with running_app(workspace, tiny) as app:
        await app.sees("▸ capitals")
        await app.press("slash", *"france-f", "enter")
        await app.sees("france-fr")


async def test_the_help_opens_on_what_matters_here_and_finds_the_rest(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("?")
        await app.sees("Overview.", "r score")
        assert "Erase a relation" not in app.screen
        await app.press("slash", *"erase", "enter")
        await app.sees("Erase a relation")
        await app.press("escape", "h", "?")
        await app.sees("Every run is kept", "c compare")


async def test_an_old_filter_does_not_hide_an_opened_runs_sets(workspace, tiny, kattr):
    kattr("run", "france-en")
    async with running_app(workspace, tiny) as app:
        await app.press("slash", *"cow", "enter", "h", "enter")
        await app.sees("Sets of run 1", "A france-en")
        await app.press("escape")
        await app.sees("/cow")


async def test_marked_runs_export_as_one_file(workspace, tiny, kattr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("france-en", "cow-en", "italy-en"):
        kattr("run", name)
    async with running_app(workspace, tiny) as app:
        await app.press("h", "space", "G", "space")
        await app.menu("Run", "Export")
        await app.press("enter")
        await app.sees("Wrote")
    [file] = tmp_path.glob("*.kattr")
    imported = kattr("history", "import", file, "--workspace", tmp_path / "laptop", "--json").json["runs"]
    assert sorted(run["sets"] for run in imported) == [["france-en"], ["italy-en"]]


async def test_an_empty_view_says_what_went_wrong(workspace, tiny, add_set, tmp_path):
    add_set("runes", ("It is [MASK].", "ᚠ"))
    async with running_app(workspace, tiny) as app:
        await app.press("G", "enter", "r")
        await app.sees("1 prompt failed in run 1. a › Run › Show details")
    async with running_app(workspace, str(tmp_path)) as app:
        await app.sees("Press r to score")
        await app.press("G", "r")
        await app.sees("Run 2 failed: ")
