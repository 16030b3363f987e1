"""Textual's command palette, made to bear keys and clicks that come in bursts."""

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
        """The screen may still show options that a new search has cleared."""
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default().stop()


class Palette(CommandPalette):
    def compose(self) -> ComposeResult:
        for widget in super().compose():
            yield _Commands() if isinstance(widget, CommandList) else widget

    def dismiss(self, result: None = None) -> AwaitComplete:
        """Textual pops whichever screen is on top, so a second escape in a burst would close the one below."""
        return super().dismiss(result) if self.is_active else AwaitComplete.nothing()

    def _gather_commands(self, search_value: str) -> Any:
        """Text that was typed just before it closed would be searched in a list that is gone."""
        return super()._gather_commands(search_value) if self.is_active else None

    def _action_command_list(self, action: str) -> None:
        """A list that has not been laid out yet has no lines to page through."""
        with suppress(LookupError):
            super()._action_command_list(action)
