"""Managing prompt sets, by keys."""

from contextlib import nullcontext

from textual.events import Paste

from kattr.engine.scoring.settings import Settings
from kattr.prompts.formats import read_sets
from kattr.prompts.items import Item
from tests.support.driving import running_app
from tests.support.processes import replacing_editor


def prompts(workspace, name):
    return [item.prompt for item in workspace.store.sets.items(workspace.set_named(name))]


async def test_sets_are_created_renamed_tagged_filtered_duplicated_and_deleted(workspace, tiny):
    sets = workspace.store.sets
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("n", "enter")
        await app.sees("A set's name needs 1 to")
        await app.press(*"[/b]", "enter")
        await app.sees("─ [/b]", "No prompts. Paste")
        await app.press("g", "e")
        await app.type("gaul")
        await app.press("tab")
        await app.type("Old, mine")
        await app.press("enter")
        await app.sees("A gaul")
        assert sets.find("gaul").tags == ("Old", "mine")
        await app.press("slash", *"old", "enter")
        await app.menu("Set", "Duplicate")
        await app.sees("gaul-2", "/old")
        assert app.app.screen.query_one("#sets").count == 2
        await app.press("d")
        assert sets.find("gaul-2") is None
        await app.press("u")
        assert prompts(workspace, "gaul-2") == prompts(workspace, "gaul")
        await app.press("u", "u", "slash", "escape")
        await app.sees("A france-en", "B germany-en")
        await app.menu("More", "Redo")
        await app.sees("A gaul")


async def test_prompts_are_written_tried_edited_and_deleted(workspace, tiny, add_set):
    add_set("mine", ("First [MASK].", "Paris"))
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("G", "tab", "n")
        await app.type("No mask")
        await app.press("enter")
        await app.sees("The prompt has no mask", "No mask")
        await app.type("It is [mask].")
        await app.press("ctrl+t")
        await app.sees("The answer is paris: p ", "yours, rank")
        await app.press("tab")
        await app.type("new rome")
        await app.sees("The answer is new rome: p ")
        await app.press("enter", "e")
        await app.type("Now [MASK].")
        await app.press("enter")
        await app.menu("Prompt", "Duplicate")
        await app.press("g", "d")
        assert prompts(workspace, "mine") == ["Now [MASK].", "Now [MASK]."]
        await app.press("u", "u", "u")
        assert prompts(workspace, "mine") == ["First [MASK].", "It is [MASK]."]
    assert workspace.store.db.value("SELECT count(*) FROM runs WHERE kind = 'attribution'") == 0


async def test_a_prompt_shows_its_tokens_and_warnings_and_keeps_its_newlines(workspace, tiny, add_set):
    workspace.wait(workspace.submit([add_set("mine", ("ไทย is\n[MASK].", "Paris"))], Settings(tiny)))
    shown = ("[CLS] [UNK] is [MASK] . [SEP]", "cannot spell part of the prompt")
    async with running_app(workspace, tiny) as app:
        await app.press("G", "tab", "enter")
        await app.sees(*shown)
        await app.press("escape", "e", "ctrl+t")
        await app.sees(*shown)
        await app.press("escape", "e", "end", "backspace", "enter")
    assert prompts(workspace, "mine") == ["ไทย is\n[MASK]"]


async def test_pasting_many_lines_keeps_them_until_they_are_right(workspace, tiny, add_set):
    add_set("mine")
    async with running_app(workspace, tiny) as app:
        await app.press("G")
        app.app.post_message(Paste("One [Paris].\rTwo [MASK].\r"))
        await app.sees("Paste into mine")
        await app.press("ctrl+s")
        await app.sees("line 2: the target is missing", "One [Paris].")
        await app.press("tab", *"Rome", "ctrl+s")
        await app.sees("Two [Rome].", "2 of 2")


async def test_a_set_is_built_from_templates_and_exported(workspace, tiny, tmp_path):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.menu("More", "Build a set")
        await app.press(*"cities", "tab")
        await app.sees("The capital of [X] is [Y].")
        await app.type("[X] has [Y].\n[Y] is in [X].")
        await app.press("tab")
        await app.type("Peru | Lima\nChad\tN'Djamena")
        await app.sees("4 prompts for 2 facts", "[Lima] is in Peru.")
        await app.press("ctrl+s")
        await app.menu("Set", "Export")
        await app.type(str(tmp_path / "cities.csv"))
        await app.press("enter")
    assert read_sets(tmp_path / "cities.csv").sets == [workspace.store.sets.load(workspace.set_named("cities"))]
    assert prompts(workspace, "cities")[2] == "Chad has [MASK]."


async def test_an_invalid_edit_in_the_editor_is_kept_for_correction(workspace, tiny, monkeypatch):
    async with running_app(workspace, tiny) as app:
        monkeypatch.setattr(app.app, "suspend", nullcontext)  # there is no terminal to hand over
        monkeypatch.setenv("VISUAL", replacing_editor("France is [MASK].", "Gaul is BLANK."))
        await app.menu("Set", "Open in")
        await app.sees("Not applied: line 10")
        monkeypatch.setenv("VISUAL", replacing_editor("BLANK", "[MASK]"))
        await app.menu("Set", "Open in")
        await app.sees("The capital of Gaul is")


async def test_a_long_set_is_scrolled_searched_and_edited_through_the_search(workspace, tiny, add_set):
    add_set("long", *(Item(f"Row {number} [MASK].", "x") for number in range(5000)))
    async with running_app(workspace, tiny) as app:
        await app.press("G", "tab", "G")
        await app.sees("Row 4999 [x].", "5,000 of 5,000")
        await app.press("slash", *"ROW 321", "enter", "g", "j")
        await app.sees("Row 3210 [x].", "2 of 11")
        await app.press("d")
        await app.sees("2 of 10", "Deleted row 3,211")
    assert prompts(workspace, "long")[3209:3211] == ["Row 3209 [MASK].", "Row 3211 [MASK]."]


async def test_a_large_run_is_estimated_first_under_the_chosen_settings(workspace, tiny, add_set, inline_worker):
    inline_worker.enabled = False
    add_set("long", *(Item(f"Row {number} [MASK].", "x") for number in range(600)))
    async with running_app(workspace, tiny) as app:
        await app.press("G", "enter", "m", "tab")
        await app.type("cpu")
        await app.press("tab")
        await app.type("gauss")
        await app.press("enter")
        await app.sees("The rule is 'gauss'")
        await app.press(*":4", "tab", "right", "enter", "r")
        await app.sees("rule gauss:4, objective logit", "600 prompts to score: about 54 s", "3.5 MB")
        await app.press("escape")
        assert workspace.store.runs.recent() == []
        await app.press("r", "enter")
        await app.sees("#1 long")
    [run] = workspace.store.runs.recent()
    assert (run.device, '"rule": "gauss:4"' in run.settings, '"logit"' in run.settings) == ("cpu", True, True)


async def test_keys_that_arrive_in_a_burst_act_in_order(workspace, tiny):
    before = workspace.store.sets.all()
    async with running_app(workspace, tiny) as app:
        await app.burst("d", "d", "d", "u")
        await app.sees("Undid deleting italy-en")
        assert workspace.store.sets.all() == before[2:]
        await app.press("n")
        await app.burst(*"one", "tab", *"two")
        await app.press("enter")
        assert workspace.set_named("one").tags == ("two",)


async def test_pasted_text_is_discarded_only_on_a_second_escape(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.menu("Prompt", "Paste")
        await app.press("x", "escape")
        await app.sees("Press esc again")
        await app.press("escape")
        assert "Paste into" not in app.screen
