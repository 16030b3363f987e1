"""Few keys, one menu for the rest, and a selection that only the user changes."""

import re

import pytest
from textual.events import Key

from kattr.engine import Lab
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import TABS
from kattr_tui.actions import ACTIONS
from kattr_tui.keys import key
from kattr_tui.main_screen import farewell
from tests.support.driving import running_app


def test_at_most_60_actions_have_a_key():
    assert sum(bool(action.keys) for action in ACTIONS) <= 60


async def test_one_small_page_of_help_has_every_key_of_the_main_screen(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        keyed = [action for action in app.app.screen.actions() if action.keys]
        await app.press("?")
        assert len(keyed) > 40
        for action in keyed:
            assert re.search(f" {re.escape(key(action.id))}( \\S+)* {action.hint} ", app.screen), action.id


async def test_the_menu_opens_on_what_has_the_focus_and_has_every_job(workspace, tiny):
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("r")
        for keys, subject in (
            ([], "Set: france-en"),
            (["tab"], "Prompt: The capital of France"),
            (["tab"], "Chart: Strongest neurons"),
            (["v"], "Neurons: L"),
            (["tab"], "Run: #1"),
        ):
            await app.press(*keys, "a")
            await app.sees(subject)
            pages = app.app.screen.pages
            await app.press("escape")
    labels = {entry.label for page in pages for entry in page.entries}
    assert {job.summary.partition(":")[0] for job in EXPERIMENTS.values()} <= labels
    assert all(len({entry.letter for entry in page.entries}) == len(page.entries) for page in pages)


async def test_a_letter_typed_ahead_reaches_the_menu(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        for pressed in "at":
            app.app.post_message(Key(pressed, pressed))
        await app.sees("Trace a set ·")


async def test_no_view_changes_the_selection_or_scores_unasked(workspace, tiny_gpt, inline_worker):
    inline_worker.enabled = False
    async with running_app(workspace, tiny_gpt) as app:
        session = app.app.session
        await app.press("j", "j")
        selection = session.selection
        for view in (view for views in TABS.values() for view in views):
            await app.view(view.name)
            assert session.selection == selection
            if view.tab in ("Languages", "Grammar"):
                await app.sees("This view needs", "to mark its")
            await app.press("r", "escape")
    [run] = workspace.store.runs.recent()[-1:]
    assert {each.set_names for each in workspace.store.runs.recent()} == {tuple(each.name for each in selection)}
    assert {each.settings for each in workspace.store.runs.recent()} == {run.settings} == {Settings().text}


async def test_the_examples_key_brings_the_selection_back(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("j", "j", "4")
        selection = app.app.session.selection
        await app.press("0")
        assert [each.name for each in app.app.session.selection] == ["agreement"]
        await app.press("0")
        assert app.app.session.selection == selection


async def test_only_a_run_that_fills_the_view_counts_as_scoring_it(workspace, tiny, inline_worker):
    inline_worker.enabled = False
    async with running_app(workspace, tiny) as app:
        await app.press("r")
        await app.sees("Scoring now")
        await app.press("2")
        await app.sees("Press r to score it at every token")


async def test_settings_for_one_run_stay_with_it_and_its_scores_are_offered(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        session = app.app.session
        await app.menu("Set", "Score with")
        await app.fill(rule="dai")
        await app.press("enter")
        await app.sees("run 1, esc leaves", "rule dai", "Next:")
        await app.press("escape")
        await app.sees("Not scored with these settings", "There are other scores: rule dai (8 prompts)")
        assert session.settings == Settings(tiny)
        await app.press(".")
        await app.type("1:2")
        await app.press("enter")
        await app.sees("There are other scores: rule dai")
        await app.press("escape", "o", "enter")
        await app.sees("Next:")
        assert session.settings == Settings(tiny, "dai")


async def test_the_top_neurons_are_saved_and_steer_text(workspace, tiny_gpt):
    lab = Lab(model=tiny_gpt)
    async with running_app(workspace, tiny_gpt, (80, 24)) as app:
        await app.press("r", "left", "left", "left", "left", "S")
        await app.fill(name="best", top="3")
        await app.press("enter", "t")
        await app.fill(scale="0")
        await app.press("enter")
        await app.sees("after: scaled by 0")
    listed = [(row["layer"], row["index"]) for row in lab.view("overview", "france-en", t=0.1).rows]
    assert len(listed) > 3
    assert lab.groups.get("best").neurons == lab.runs.spec(lab.runs.all()[0]).picked == tuple(listed[:3])


async def test_a_flag_that_the_view_has_on_can_be_turned_off_in_a_form(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("r")
        await app.menu("Chart", "Known only")
        await app.press("s")
        app.app.screen.editors["known_only"].focus()
        await app.press("right", "enter")
        await app.sees("Run 2")
    assert not Lab().runs.spec(workspace.store.runs.get(2)).known_only


@pytest.mark.parametrize(("typed", "subject"), [("It is in [Paris].", "France"), ("It is in [Rome].", None)])
async def test_a_new_prompt_takes_brackets_and_is_a_paraphrase_only_with_its_answer(workspace, tiny, typed, subject):
    async with running_app(workspace, tiny) as app:
        await app.press("tab", "n")
        await app.type(typed)
        await app.press("enter")
        await app.sees("9 of 9")
    first, *_, added = Lab().sets.items("france-en")
    assert (added["prompt"], added["target"], added.get("subject")) == ("It is in [MASK].", typed[10:-2], subject)
    assert (added.get("fact") == first["fact"], added["relation"]) == (bool(subject), first["relation"])


async def test_a_new_run_comes_into_sight(workspace, tiny, kattr):
    for name in ("cow-en", "italy-en", "spain-en", "japan-en", "egypt-en"):
        kattr("run", name)
    async with running_app(workspace, tiny) as app:
        await app.press("shift+tab", "G")
        await app.sees("#1 cow-en")
        await app.menu("Set", "Score with")
        await app.press("enter")
        await app.sees("#6 france-en")


def test_quitting_names_the_unfinished_runs(workspace, tiny, inline_worker):
    lab = Lab(model=tiny)
    assert farewell([lab.run("cow-en")]) == ""
    inline_worker.enabled = False
    runs = [lab.run("france-en", wait=False), lab.runs.pause(lab.run("italy-en", wait=False))]
    assert farewell(runs).startswith("Run 2 (france-en) goes on, at 0 of 8. Run 3 (italy-en) stays paused.")
