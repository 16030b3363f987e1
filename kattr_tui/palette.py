"""Adapts Textual's command palette so that bursts of keys and clicks cannot crash it."""

from contextlib import suppress
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.command import CommandList, CommandPalette


class _Commands(CommandList):
    # Textual cannot wrap an option whose padding takes the whole width.
    DEFAULT_CSS = "_Commands { min-width: 16; }"

    def on_click(self, event: events.Click) -> None:
        """Ignores a click on an option that a new search has cleared but the screen still shows."""
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default().stop()


class Palette(CommandPalette):
    def compose(self) -> ComposeResult:
        for widget in super().compose():
            yield _Commands() if isinstance(widget, CommandList) else widget

    def dismiss(self, result: None = None) -> AwaitComplete:
        """Closes the palette only if it is on top. Otherwise a second escape would close the screen below."""
        return super().dismiss(result) if self.is_active else AwaitComplete.nothing()

    def _gather_commands(self, search_value: str) -> Any:
        """Searches only while the palette is open, since its list is gone once it closes."""
        return super()._gather_commands(search_value) if self.is_active else None

    def _action_command_list(self, action: str) -> None:
        """Ignores a key that pages through the list before the list has been laid out."""
        with suppress(LookupError):
            super()._action_command_list(action)
