"""Adapts Textual's app so that it handles bursts of keys in order and logs unexpected errors."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.theme import ThemeProvider
from textual.widgets import Input, TextArea
from textual.worker import WorkerFailed

from kattr.prompts.errors import KattrError
from kattr_tui.background import guarded
from kattr_tui.error_log import unexpected
from kattr_tui.palette import Palette

_NEVER = 10**7  # seconds
_LONGEST_OPENING = 2


class BaseApp(App[KattrError]):
    crash: KattrError | None = None
    _clearing: asyncio.TimerHandle | None = None

    async def on_event(self, event: events.Event) -> None:
        """Finishes each key before it routes the next, so that keys typed ahead reach the dialog that they are for."""
        if isinstance(event, events.Key):  # finished work may have just opened a dialog
            await _briefly_until(lambda: not self.screen_stack or self.screen.is_mounted)
        if isinstance(event, events.InputEvent) and not self.screen_stack:  # the app has already quit
            return
        if isinstance(event, events.MouseEvent) and self._is_on_removed_widget(event):
            return
        if isinstance(event, events.Key) and not event.is_forwarded and not isinstance(self.focused, Input | TextArea):
            screen = self.screen
            if await self._check_bindings(event.key, priority=True) or await self._check_bindings(event.key):
                if self.screen_stack and self.screen is not screen:
                    await self._opened()
                return
        await super().on_event(event)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        with guarded(self):
            return await super().run_action(*arguments, **options)
        return True

    def notify(self, message: str, *, timeout: float | None = None, **options: Any) -> None:
        """Shows a notification and clears it with a timer, since Textual hangs on one that expires as it is mounted."""
        if self._clearing:
            self._clearing.cancel()
        seconds = timeout or self.NOTIFICATION_TIMEOUT
        self._clearing = asyncio.get_running_loop().call_later(seconds, self.clear_notifications)
        super().notify(message, timeout=_NEVER, **options)

    def action_command_palette(self) -> None:
        if not Palette.is_open(self):  # type: ignore[arg-type]
            self.push_screen(Palette())  # it gets no id, since the last one may still be closing

    def search_themes(self) -> None:
        self.push_screen(Palette(providers=[ThemeProvider], placeholder="Search for themes…"))

    def _is_on_removed_widget(self, event: events.MouseEvent) -> bool:
        """Returns whether the mouse is on a removed widget, whose place Textual keeps until the next layout."""
        try:
            widget, _ = self.get_widget_at(event.screen_x, event.screen_y)
        except NoWidget:
            return False
        return not widget.is_attached

    async def _opened(self) -> None:
        screen = self.screen
        await _briefly_until(lambda: screen.is_mounted and (screen.focused or not screen.focus_chain))

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or unexpected(error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)
        self._exit_renderables.clear()  # the traceback, with every local value, would fill the terminal


async def _briefly_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _LONGEST_OPENING
    while time.monotonic() < deadline and not condition():
        await asyncio.sleep(0.002)
