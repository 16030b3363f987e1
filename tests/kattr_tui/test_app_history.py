"""Browsing past runs, by keys."""

from kattr.engine.workspace.workspace import Workspace
from tests.support.driving import running_app


async def test_opening_a_run_restores_its_views_after_its_sets_are_gone(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("2", "left", "left_square_bracket", "r")
        await app.sees("Overlap of france-en", "24/24")
        chart = [line.plain for line in app.app.screen.query_one("#views").drawing.lines]
        await app.press("d", "d", "1", "right", "right")
        await app.sees("Selected neurons by layer", "‹0.35›")
        await app.press("H", "enter")
        await app.sees("run 1, esc leaves", "Sets of run 1", "A france-en", *chart)
        await app.press("g", "d")
        await app.sees("A past run cannot change")
        await app.press("y", "escape")
        await app.sees("Prompt sets", "‹0.35›")
    assert workspace.set_named("france-en").size == 8
    assert workspace.store.sets.find("germany-en") is None


async def test_runs_are_named_searched_compared_and_repeated(workspace, tiny, kattr):
    kattr("run", "france-en")
    kattr("run", "france-en", "--rule", "dai")
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("H", "j", "n", *"[/b]", "tab", *"keeper", "enter")
        await app.sees("History: 2 runs", "name      [/b]", "notes     keeper")
        await app.press("c", "k", "c")
        await app.sees("Run 1 against run 2", "run 1, rule auto  run 2, rule dai", "Mean by layer")
        await app.press("end")
        await app.sees("Overlap of run 1, rule auto and run 2, rule dai")
        await app.press("escape", "r")
        await app.sees("History: 3 runs")
        await app.press("slash", *"keep", "enter")
        await app.sees("1 run with 'keep'")


async def test_a_run_travels_to_a_laptop_and_its_space_is_freed(workspace, tiny, kattr, tmp_path, monkeypatch, add_set):
    monkeypatch.chdir(tmp_path)
    add_set("mine", ("It is [MASK].", "Paris"))
    kattr("run", "mine")
    async with running_app(workspace, tiny) as app:
        await app.press("H", "x", "enter")
        await app.sees("Wrote")
    laptop = Workspace(tmp_path / "laptop")
    async with running_app(laptop, "a-model-that-is-not-here") as app:
        await app.press("H", "i", "r", "down", "enter", "enter")
        await app.sees("History: 1 run", "mine")
        await app.press("enter")
        await app.sees("Which neurons carry mine?")
        await app.press("H", "d", "enter", "f")
        await app.sees("Free disk space?", "1 result (")
        assert laptop.store.db.value("SELECT count(*) FROM results") == 1
        await app.press("enter", "escape")
        await app.sees("Prompt sets", "A france-en")
        assert laptop.store.db.value("SELECT count(*) FROM results") == 0
