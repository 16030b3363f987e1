import subprocess
import sys

import pytest

from kattr_tui.actions import ACTIONS, BY_ID
from tests.support.driving import running_app
from tests.support.paths import ROOT

HOSTILE = "[/b][@click=app.quit]x[/]\x1b[2J巴黎"
SHOWN = "[/b][@click=app.quit]x[/]\\x1b[2J巴黎"


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_newcomer_presses_one_key_and_explores(workspace, tiny, size):
    async with running_app(workspace, tiny, size) as app:
        await app.sees("france-en", "0/8 ○", "Press r to score france-en", "No runs yet")
        await app.press("r")
        await app.sees("Next:", "24/24", "done", "8/8 ●")
        await app.view("layers")
        await app.sees("Selected neurons by layer", "▓ windows-en")
        await app.press("<", "left", "left", "shift+right", "left_square_bracket", "left_square_bracket")
        await app.sees("Overlap of france-en against t", "0.21", "30%")
        row = app.app.screen.query_one("#views").drawing.data.rows.records()[21]
        await app.sees(f"{row['shared']} ", f"{row['size_a']} and {row['size_b']}")
        await app.press("c", "v")
        await app.sees("Shared with france-en, by layer", "layer  × germany-en  × windows-en")


async def test_marks_choose_the_sets_and_are_remembered(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("r", ">", ">", "j", "j", "space")
        await app.sees("D italy-en", "8 prompts not scored (press r): italy-en")
        await app.press("enter", "<")
        await app.sees("needs at least 2 sets", "Mark sets with space")
    async with running_app(workspace, tiny) as app:
        await app.sees("A italy-en", "1 of")
        await app.press("0")
        await app.sees("A france-en", "Next:")
        await app.press("4", "0")
        await app.sees("A agreement", "─ agreement")
        await app.press("0")
        await app.sees("3 of")


async def test_runs_are_steered_and_their_failures_read(workspace, tiny, add_set, inline_worker):
    add_set("mixed", ("It is [MASK].", "Paris"), ("It is [MASK].", "ᚠ"))
    inline_worker.enabled = False
    async with running_app(workspace, tiny) as app:
        await app.press("G", "enter", "r")
        await app.sees("#1 mixed", "Scoring now")
        for label, state in (("Pause", "paused"), ("Pause", "waiting for a worker"), ("Cancel", "cancelled")):
            await app.menu("Run", label)
            await app.sees(state)
        inline_worker.enabled = True
        await app.menu("Run", "Retry")
        await app.sees("1 failed", "failed│")
        await app.menu("Run", "Show details")
        await app.sees("mixed, row 2", "cannot spell")


async def test_users_text_stays_text_in_every_pane(workspace, tiny, add_set):
    add_set(HOSTILE, ("[/b] [MASK] \x1b[2J", "Paris"), ("[MASK]", "[/b]ᚠ"), tags=["[/]"])
    async with running_app(workspace, tiny, (200, 50)) as app:
        await app.press("G", "enter", "r")
        await app.sees(f"A {SHOWN}", f"█ {SHOWN}", f"#1 {SHOWN}", f"─ {SHOWN}", "[/b] [Paris] \\x1b[2J")
        await app.press("tab", "enter")
        await app.sees(f"{SHOWN}, row 1", "[/b] [MASK] \\x1b[2J", "is not the model's first choice")
        await app.press("escape", "tab", "tab", "enter")
        await app.sees("cannot spell '[/b]ᚠ'")


async def test_help_and_the_palette_come_from_the_actions(workspace, tiny):
    async with running_app(workspace, tiny, (140, 200)) as app:
        await app.press("question_mark", "a")
        await app.sees(*(action.title for action in ACTIONS))
        await app.press("escape")
        await app.pilot.press("ctrl+p", *"Lower P")
        await app.sees("key [")
        await app.pilot.press("enter")
        await app.sees("40%")


async def test_a_tiny_terminal_and_every_chart_key_leave_the_app_running(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("r")
        await app.sees("Next:")
        screen = app.app.screen
        opening_dialogs = ("export", "choose", "choose_models", "save_group", "notes")
        for action in ACTIONS:
            if action.owner == "views" and action.method not in opening_dialogs:
                await screen.carry_out(action)
                await app.settle()
        await app.press("z", "z", "1", ">")
        await screen.carry_out(BY_ID["views.known_only"])
        await app.pilot.resize_terminal(45, 12)
        await app.sees("Too small")


WITHOUT_TORCH = """
import asyncio, sys
from kattr.engine import Lab
from tests.support.driving import running_app

async def use(lab):
    async with running_app(lab.workspace, sys.argv[1]) as app:
        await app.press(*">" * 12, "h", "enter", "escape", "escape", "s", "escape", "a", "escape")
        await app.sees("Prompt sets")

lab = Lab(model=sys.argv[1])
lab.score_set("france-en"), lab.view("layers", "france-en").figure(), lab.intervene("france-en")
asyncio.run(use(lab))
sys.exit(" ".join({"torch", "transformers"} & sys.modules.keys()) or None)
"""


def test_neither_the_app_nor_a_lab_imports_torch(kattr, tiny):
    kattr("intervene", "france-en", "--suppress")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, tiny], cwd=ROOT, check=True)


async def test_tabs_and_sets_follow_the_mouse(workspace, tiny):
    async with running_app(workspace, tiny, (160, 45)) as app:
        await app.pilot.click(offset=(app.screen.split("\n")[2].index("Overlap"), 2))
        await app.sees("Which neurons do two facts share?")
        await app.pilot.click(offset=(app.screen.split("\n")[1].index("4 Grammar"), 1))
        await app.sees("Attractors")
        await app.pilot.double_click(offset=(5, 5))
        await app.sees("D italy-en")
