"""A job may end while the box that asked for it is being taken apart."""

import asyncio
import threading

import pytest
from textual.app import App
from textual.screen import ModalScreen
from textual.widgets import Static

from kattr.prompts.errors import KattrError
from kattr_tui.background import Background


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("closes", [False, True])
async def test_a_result_reaches_its_box_only_while_that_is_whole(fails, closes):
    may_end = threading.Event()
    delivered = []

    def job():
        may_end.wait()
        if fails:
            raise KattrError("No.")

    async def end_job():
        may_end.set()
        while box.background.busy:
            await asyncio.sleep(0.005)

    class SlowToLeave(Static):
        async def on_unmount(self):
            await end_job()

    class Box(ModalScreen):
        def compose(self):
            yield SlowToLeave()

        def on_mount(self):
            self.background = Background(self, latest_only=True)
            self.background.request(job, delivered.append, delivered.append)

    box = Box()
    async with App().run_test() as pilot:
        await pilot.app.push_screen(box)
        await (pilot.app.pop_screen() if closes else end_job())
    assert len(delivered) == (0 if closes else 1)
