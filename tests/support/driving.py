"""Drives the real app by keys, and reads its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key, Paste

from kattr.engine import Lab
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import TABS, VIEWS
from kattr_tui.app import KattrApp
from kattr_tui.session import Session
from tests.support.processes import PATIENCE_SECONDS


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def burst(self, *keys):
        """Keys that arrive together, as over a slow connection."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()

    async def type(self, text):
        """Replaces what the focused field holds."""
        await self.pilot.press("end", "ctrl+u")
        self.app.post_message(Paste(text))
        await self.pilot.pause()
        await self.settle()

    async def fill(self, **texts):
        """Types into the open form's fields, by their names."""
        for name, text in texts.items():
            editor = self.app.screen.editors[name]
            if not editor.focusable or not all(each.display for each in editor.ancestors_with_self):
                self.app.screen.query_one("#more").focus()
                await self.pilot.pause()
            editor.focus()
            await self.pilot.pause()
            await self.type(text)

    async def view(self, name):
        """Opens a view by its tab's key, and the key for the next view."""
        tab = VIEWS[name].tab
        await self.press(str([*TABS].index(tab) + 1), *[">"] * TABS[tab].index(VIEWS[name]))

    async def mark_examples(self):
        session = self.app.session
        if session.viewpoint.marks != session.examples:
            await self.press("0")
            self.app.clear_notifications()
            await self.until(lambda: "Marked the examples" not in self.screen)

    async def menu(self, page, label):
        """Chooses an entry of the menu, by the keys that a user would press."""
        await self.press("a")
        menu = self.app.screen
        for _ in menu.pages:
            if menu.page.name != page:
                await self.pilot.press("right")
        [letter] = [entry.letter for entry in menu.page.entries if entry.label.startswith(label)]
        await self.press(letter)

    async def choose(self, words):
        """The first entry that the palette finds for these words."""
        await self.pilot.press("ctrl+p", *words)
        await self.until(lambda: self.screen.count(words) > 1)
        await self.press("enter")

    async def settle(self):
        for _ in range(2):  # the end of one job often starts another
            await self.until(lambda: all(worker.is_finished for worker in self.app.workers))
            await self.pilot.pause()
        assert "Unexpected" not in self.screen

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"timed out on:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))


@asynccontextmanager
async def running_app(workspace, model, size=(120, 35)):
    async with KattrApp(lambda app: Session(app, Lab(workspace.store.folder), Settings(model), "auto")).run_test(
        size=size, notifications=True
    ) as pilot:
        driver = Driver(pilot)
        await driver.until(lambda: hasattr(driver.app, "session") and driver.app.session.loaded)
        await driver.settle()
        yield driver
