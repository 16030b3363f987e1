"""Browsing past runs, by keys."""

from kattr.engine import Lab
from kattr.engine.workspace.workspace import Workspace
from tests.support.driving import running_app


async def test_opening_a_run_restores_its_views_after_its_sets_are_gone(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press(">", "left", "left_square_bracket", "r")
        await app.sees("Overlap of france-en", "24/24")
        chart = [line.plain for line in app.app.screen.query_one("#views").drawing.page.body]
        await app.press("d", "d", ">", "right", "right")
        await app.sees("Selected neurons by layer", "‹0.35›")
        await app.press("h", "enter")
        await app.sees("run 1, esc leaves", "Sets of run 1", "A france-en", *chart)
        await app.press("g", "d")
        await app.sees("A past run cannot change")
        await app.menu("Set", "Duplicate")
        await app.press("escape")
        await app.sees("Prompt sets", "‹0.35›")
    assert workspace.set_named("france-en").size == 8
    assert workspace.store.sets.find("germany-en") is None


async def test_runs_are_named_searched_compared_and_repeated(workspace, tiny, kattr):
    kattr("run", "france-en")
    kattr("run", "france-en", "--rule", "dai")
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("h", "j")
        await app.menu("Run", "Name")
        await app.press(*"[/b]", "tab", *"keeper", "enter")
        await app.sees("History: 2 runs", "name      [/b]", "notes     keeper")
        await app.press("space", "k", "c")
        await app.sees("Run 1 against run 2", "run 1, rule auto  run 2, rule dai", "Mean by layer")
        await app.press("end")
        await app.sees("Overlap of run 1, rule auto and run 2, rule dai")
        await app.press("escape", "r", "enter")
        await app.sees("run 3, esc leaves")
        await app.press("h")
        await app.sees("History: 3 runs")
        await app.press("slash", *"keep", "enter")
        await app.sees("1 run with 'keep'")


async def test_a_run_travels_to_a_laptop_and_its_space_is_freed(workspace, tiny, kattr, tmp_path, monkeypatch, add_set):
    monkeypatch.chdir(tmp_path)
    add_set("mine", ("It is [MASK].", "Paris"))
    kattr("run", "mine")
    async with running_app(workspace, tiny) as app:
        await app.press("h")
        await app.menu("Run", "Export")
        await app.press("enter")
        await app.sees("Wrote")
    laptop = Workspace(tmp_path / "laptop")
    async with running_app(laptop, "a-model-that-is-not-here") as app:
        await app.press("h", "i", "r", "down", "enter", "enter")
        await app.sees("History: 1 run", "mine")
        await app.press("enter")
        await app.sees("Sets of run 1", "Next:")
        await app.press("h", "d", "enter")
        await app.menu("More", "Free disk")
        await app.sees("Free disk space?", "1 result (")
        assert laptop.store.db.value("SELECT count(*) FROM results") == 1
        await app.press("enter", "escape")
        await app.sees("Prompt sets", "A france-en")
        assert laptop.store.db.value("SELECT count(*) FROM results") == 0


async def test_a_past_experiment_is_repeated_on_another_model(workspace, tiny, tiny_gpt, kattr):
    kattr("run", "cow-en", model=tiny_gpt)
    kattr("intervene", "germany-en", "--amplify", "--t", "0.2", "--seed", "3")
    kattr("sets", "rm", "germany-en")
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("h", "r")
        await app.sees("Run 2 again", "germany-en", "threshold     0.2", "seed          3")
        assert len(workspace.store.runs.recent()) == 2
        await app.press(*"tiny-g", "down", "enter", "enter")
        await app.sees("Run 3: amplify in germany-en", "Amplifying neurons")
    first, second = (Lab().runs.recipe(number) for number in (2, 3))
    assert (second.settings.model, second.choices) == (tiny_gpt, first.choices)


async def test_a_reports_keys_begin_from_its_own_sets_neurons_and_model(workspace, tiny, tiny_gpt, kattr):
    kattr("intervene", "italy-en", "--neuron", "L1:2", model=tiny_gpt)
    async with running_app(workspace, tiny) as app:
        await app.press("h", "enter", "s")
        await app.sees("‹ italy-en ›", "L1:2")
        await app.press("escape", "m")
        await app.type(tiny)
        await app.press("enter")
        await app.until(lambda: app.app.screen._problem)
        assert "neurons" in app.app.screen._problem
    assert len(workspace.store.runs.recent()) == 1


async def test_a_run_of_format_6_opens_with_the_marks_of_its_view(workspace, tiny, kattr):
    kattr("run", "france-en", "italy-en", "cow-en")
    marks = {"relations": ["france-en"], "layers": ["cow-en", "italy-en"]}
    workspace.store.runs.remember_view(1, {"view": "neurons", "parameters": {"t": 0.2}, "marks": marks})
    workspace.store.preferences.set("marked sets", {"agreement": ["agreement"], "layers": ["spain-en"]})
    async with running_app(workspace, tiny) as app:
        await app.sees("A spain-en")
        await app.press("h", "enter")
        await app.sees("A cow-en", "B italy-en", "‹0.20›")
