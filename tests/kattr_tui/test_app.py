import subprocess
import sys

import pytest

from kattr_tui.actions import ACTIONS, actions_on
from tests.support.driving import running_app
from tests.support.paths import ROOT

HOSTILE = "[/b][@click=app.quit]x[/]\x1b[2J巴黎"
SHOWN = "[/b][@click=app.quit]x[/]\\x1b[2J巴黎"


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_newcomer_presses_one_key_and_explores(workspace, tiny, size):
    async with running_app(workspace, tiny, size) as app:
        await app.sees("france-en", "0/8 ○", "Press r to score.", "No runs yet")
        await app.press("r")
        await app.sees("Which neurons carry", "24/24", "done", "8/8 ●")
        await app.press("1")
        await app.sees("Selected neurons by layer", "▓ windows-en")
        await app.press("2", "left", "left", "shift+right", "left_square_bracket", "left_square_bracket")
        await app.sees("Overlap of france-en against t", "0.21", "30%")
        row = app.app.screen.query_one("#views").drawing.data.rows.records()[21]
        await app.sees(f"{row['shared']} shared of {row['size_a']} and {row['size_b']} neurons")
        await app.press("c", "v")
        await app.sees("Shared with france-en, by layer", "layer  × germany-en  × windows-en")


async def test_marks_choose_the_sets_and_are_remembered(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("r", "1", "j", "j", "space")
        await app.sees("D italy-en", "8 prompts not scored (press r): italy-en")
        await app.press("o", "2")
        await app.sees("needs at least 2 sets", "folded groups with space")
    async with running_app(workspace, tiny) as app:
        await app.sees("A italy-en", "1 of")
        await app.press("0")
        await app.sees("A france-en", "Which neurons carry")
        await app.press("4")
        await app.sees("A agreement", "─ agreement")


async def test_runs_are_steered_and_their_failures_read(workspace, tiny, add_set, inline_worker):
    add_set("mixed", ("It is [MASK].", "Paris"), ("It is [MASK].", "ᚠ"))
    inline_worker.enabled = False
    async with running_app(workspace, tiny) as app:
        await app.press("G", "o", "r")
        await app.sees("#1 mixed", "Scoring now")
        for key, state in (("p", "paused"), ("p", "waiting for a worker"), ("K", "cancelled")):
            await app.press(key)
            await app.sees(state)
        inline_worker.enabled = True
        await app.press("A")
        await app.sees("1 failed", "failed│")
        await app.press("F")
        await app.sees("mixed, row 2", "cannot spell")


async def test_users_text_stays_text_in_every_pane(workspace, tiny, add_set):
    add_set(HOSTILE, ("[/b] [MASK] \x1b[2J", "Paris"), ("[MASK]", "[/b]ᚠ"), tags=["[/]"])
    async with running_app(workspace, tiny, (200, 50)) as app:
        await app.press("G", "o", "r")
        await app.sees(
            f"A {SHOWN}", f"█ {SHOWN}", f"carry {SHOWN}", f"#1 {SHOWN}", f"─ {SHOWN}", "[/b] [Paris] \\x1b[2J"
        )
        await app.press("tab", "enter")
        await app.sees(f"{SHOWN}, row 1", "[/b] [MASK] \\x1b[2J", "does not know this answer")
        await app.press("escape", "F")
        await app.sees("cannot spell '[/b]ᚠ'")


async def test_help_and_the_palette_come_from_the_actions(workspace, tiny):
    async with running_app(workspace, tiny, (140, 170)) as app:
        await app.press("question_mark", "a")
        await app.sees(*(action.title for action in actions_on("main") if action.keys))
        await app.press("escape")
        await app.pilot.press("ctrl+p", *"Lower P")
        await app.sees("key [")
        await app.pilot.press("enter")
        await app.sees("40%")


async def test_a_tiny_terminal_and_every_chart_key_leave_the_app_running(workspace, tiny):
    async with running_app(workspace, tiny) as app:
        await app.press("r")
        await app.sees("Which neurons carry")
        keys = [
            action.keys.split()[0]
            for action in ACTIONS
            if action.pane == "views" and action.method not in ("export", "choose", "choose_models", "save_group")
        ]
        await app.press(*keys, "z", "z", "1", "v")
        await app.pilot.resize_terminal(45, 12)
        await app.press("w", "s")
        await app.sees("Too small")


WITHOUT_TORCH = """
import asyncio, sys
from kattr.engine import Lab
from tests.support.driving import running_app

async def use(lab):
    async with running_app(lab.workspace, sys.argv[1]) as app:
        await app.press(*"123456789=", "H", "enter", "escape", "S", "escape", "W", "escape")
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
        await app.pilot.click(offset=(app.screen.split("\n")[2].index("2 Overlap"), 2))
        await app.sees("Which neurons do two facts share?")
        await app.pilot.double_click(offset=(5, 5))
        await app.sees("D italy-en")
