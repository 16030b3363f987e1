"""Sequences that crash or hang an unguarded Textual app, and what becomes of an error that nobody foresaw."""

import asyncio

import pytest
from click.testing import CliRunner
from rich.style import Style
from textual.command import CommandList
from textual.events import Click, MouseDown
from textual.widgets import Static

from kattr.engine.lab.sets import LabSets
from kattr_tui import error_log
from kattr_tui.actions import BY_ID
from kattr_tui.app import KattrApp
from kattr_tui.cli import main
from kattr_tui.main_screen import MainScreen
from tests.support.driving import running_app


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(error_log.log, "handlers", [])
    error_log.log_to(tmp_path)
    return tmp_path / error_log.LOG_NAME


async def test_a_paused_reproduction_is_deleted(workspace, tiny, inline_worker, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inline_worker.enabled = False
    async with running_app(workspace, tiny) as app:
        await app.menu("More", "Test the paper")
        await app.press("enter")
        await app.menu("Run", "Pause")
        await app.press("h", "d", "enter")
        await app.sees("History: 0 runs")
        await app.press("escape")
        await app.until(lambda: not app.app.screen.query_one("#reproducer")._awaited)
        await app.sees("No runs yet")
    assert not log.exists()


async def test_a_report_is_closed_while_it_redraws(workspace, tiny, kattr, log):
    kattr("intervene", "france-en", "--suppress")
    async with running_app(workspace, tiny) as app:
        await app.press("shift+tab")
        for _ in range(3):
            await app.burst("enter", "c", "c", "escape")
        await app.settle()
        assert isinstance(app.app.screen, MainScreen)
    assert not log.exists()


@pytest.mark.parametrize("size", [(18, 24), (1, 1)])
async def test_a_form_opens_in_a_narrow_terminal(workspace, tiny, size, log):
    async with running_app(workspace, tiny, size) as app:
        await app.menu("More", "Build a set")
        await app.pilot.resize_terminal(80, 24)
        await app.sees("templates")
    assert not log.exists()


@pytest.mark.parametrize("keys", [("slash", "enter", "enter"), ("ctrl+p", "escape", "escape", "escape")])
async def test_a_doubled_key_closes_only_its_own_box(workspace, tiny, keys):
    async with running_app(workspace, tiny) as app:
        await app.burst(*keys)
        await app.settle()
        await app.sees("Prompt sets")
        assert isinstance(app.app.screen, MainScreen)


async def test_a_notice_that_has_expired_before_it_is_shown_goes_away(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        app.app.notify("A brief notice", timeout=1e-6)
        await app.press(">")
        await app.until(lambda: "A brief notice" not in app.screen)
        await app.sees("Which neurons do two facts share?")


@pytest.mark.parametrize(("owner", "method", "key"), [(LabSets, "undo", "u"), (MainScreen, "action_help", "?")])
async def test_an_unexpected_error_is_logged_and_the_app_goes_on(workspace, tiny, log, monkeypatch, owner, method, key):
    monkeypatch.setattr(owner, method, lambda _: 1 / 0)
    async with running_app(workspace, tiny, (200, 50)) as app:
        await app.pilot.press(key)
        await app.sees("ZeroDivisionError", "Its traceback is in")
        await app.pilot.press("h")
        await app.sees("History")
    assert "Traceback" in log.read_text() and not log.stat().st_mode & 0o077


def test_a_crash_names_the_log_and_exits_non_zero(home, monkeypatch):
    run = KattrApp.run
    monkeypatch.setattr(KattrApp, "run", lambda app, **options: run(app, headless=True))
    monkeypatch.setattr(MainScreen, "compose", lambda _: 1 / 0)
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    result = CliRunner().invoke(main, [])
    assert result.exit_code != 0
    assert f"Unexpected ZeroDivisionError: division by zero. Its traceback is in {home / 'app.log'}" in result.stderr
    assert "Traceback" in (home / "app.log").read_text()


async def test_the_palette_bears_any_width(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("ctrl+p")
        await app.sees("Ask: about")
        for width in range(1, 9):
            await app.pilot.resize_terminal(width, 20)
        await app.pilot.resize_terminal(80, 24)
        await app.press("pagedown", "escape")
        await app.sees("Prompt sets")
        assert not app.app.crash


async def test_a_click_on_a_widget_that_has_just_gone(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.app.screen.mount(gone := Static("A notice"), before=0)
        await app.sees("A notice")
        x, y = gone.region.offset
        with app.app.batch_update():  # which holds back the next layout
            await gone.remove()
            await app.app.on_event(MouseDown(None, x, y, 0, 0, 1, False, False, False))
        await app.until(lambda: "A notice" not in app.screen)


async def test_a_click_on_a_command_that_has_just_gone(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("ctrl+p")
        await app.sees("Ask: about")
        commands = app.app.screen.query_one(CommandList)
        commands.post_message(Click(commands, 0, 0, 0, 0, 1, False, False, False, style=Style(meta={"option": 999})))
        await app.press(*"browse the hist")
        gone = ("Ask: about", "Browse the groups")
        await app.until(lambda: "Browse the history" in app.screen and not any(each in app.screen for each in gone))
        await app.pilot.click(commands, offset=(5, 1))
        await app.sees("History:")


async def test_a_box_for_text_bears_any_width(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.menu("More", "Build a set")
        for width in range(12, 28):
            await app.pilot.resize_terminal(width, 30)
        await app.pilot.resize_terminal(80, 24)
        await app.sees("templates")
        assert not app.app.crash


async def test_an_action_is_dropped_if_the_app_closes_while_it_waits(workspace, tiny, monkeypatch):
    closed = asyncio.Event()
    async with running_app(workspace, tiny) as app:
        monkeypatch.setattr(app.app.session, "wait_for_changes", closed.wait)
        waiting = asyncio.create_task(app.app.screen.carry_out(BY_ID["sets.new"]))
        await app.pilot.pause()
    closed.set()
    await waiting
    assert not app.app.screen_stack
