"""Seeded random keys in bursts, clicks and resizes, against the real app and a real worker.

KATTR_MONKEY_INPUTS=20000 makes it long. A failure names its seed, and shows the last inputs.
"""

import asyncio
import os
import random
import shutil

import pytest
from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key
from textual.widgets import Input

from kattr.engine import Lab
from kattr.engine.lab.sets import LabSets
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr_tui import error_log
from kattr_tui.actions import ACTIONS
from kattr_tui.main_screen import MainScreen
from tests.support.driving import running_app

INPUTS = int(os.environ.get("KATTR_MONKEY_INPUTS", 600))
EPISODE = min(1000, INPUTS // 2)
KEYS = [
    *dict.fromkeys(key for action in ACTIONS for key in action.keys.split()),
    *["enter"] * 12,
    *["escape"] * 12,
    *["tab", "down", "up", "c", "v", "a", "a", "right"] * 3,
    *"bfglpwyDEFKM",
    *("shift+tab", "j", "k", "g", "G", "pageup", "pagedown", "home", "end", "backspace", "ctrl+s", "ctrl+t", "ctrl+p"),
]
TEXTS = ["It is [MASK].", "It is [Paris].", "L1:2", "[/b]巴黎\x1b[2J", "a.png", "3", "It [is/are] here.\nIt is [Rome]."]


@pytest.fixture(scope="module")
def scored(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("scored") / "workspace"
    lab = Lab(folder, model=tiny)
    lab.run("france-en", "germany-en", "windows-en", "france-fr", "france-en-2", "preposition-of")
    lab.using(at="all").run("france-en", "germany-en")
    lab.trace("france-en")
    lab.intervene("france-en")
    lab.workspace.supervisor.stop()
    lab.store.db.close()
    return folder


@pytest.fixture
def fenced(home, scored, tmp_path, monkeypatch):
    """Nothing typed can reach the network, or a path outside the test's folder."""

    def no_download(*_):
        raise KattrError("No network.")

    replace = Input.replace
    shutil.copytree(scored, home)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(LabSets, "download", no_download)
    monkeypatch.setattr(MainScreen, "action_leave", lambda _: None)
    monkeypatch.setattr(
        Input, "replace", lambda self, text, *at: replace(self, text.translate({ord("/"): "", ord("~"): ""}), *at)
    )
    monkeypatch.setattr(error_log.log, "handlers", [])
    error_log.log_to(tmp_path)
    workspace = Workspace()
    yield workspace
    workspace.supervisor.stop()


def random_event(rng, size):
    chance = rng.random()
    if chance < 0.04:
        width, height = rng.choice([(1, 1), (300, 80), (80, 24), *[(rng.randint(1, 300), rng.randint(1, 80))] * 3])
        new = Size(*rng.choice([(width, height)] * 3 + [(rng.randint(1, 30), rng.randint(1, 12))]))
        return [events.Resize(new, new)]
    if chance < 0.07:
        return [events.Paste(rng.choice(TEXTS))]
    if chance < 0.12:
        x, y = rng.randrange(size.width), rng.randrange(size.height)
        return [kind(None, x, y, 0, 0, 1, False, False, False) for kind in (events.MouseDown, events.MouseUp)]
    key = rng.choice(KEYS)
    character = key if len(key) == 1 else " " if key == "space" else None
    return [events.Key(_character_to_key(key) if len(key) == 1 else key, character)]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(INPUTS // EPISODE))
async def test_random_input_neither_crashes_nor_hangs_the_app(fenced, tiny, tmp_path, seed):
    rng = random.Random(seed)
    log = tmp_path / error_log.LOG_NAME
    sent = []
    async with running_app(fenced, tiny, (80, 24)) as driver:
        app = driver.app
        while len(sent) < EPISODE:
            for _ in range(rng.choice([1, 1, 2, 3, 8, 20])):
                sent.append(random_event(rng, app.size))
                for event in sent[-1]:
                    if isinstance(event, events.Resize):
                        app._driver._size = event.size
                    app.post_message(event)
            answered = asyncio.Event()
            app.call_later(answered.set)
            await driver.until(lambda: answered.is_set() or log.exists())  # noqa: B023
            await asyncio.sleep(rng.choice([0, 0, 0.02, 0.1]))
            assert not log.exists(), f"after {sent[-25:]}:\n{log.read_text()}"
            assert app.is_running and isinstance(app.screen_stack[1], MainScreen)
    assert not log.exists(), log.read_text()
