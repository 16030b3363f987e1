"""Textual's command palette, made to bear keys that come in bursts."""

from contextlib import suppress
from typing import Any

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette


class Palette(CommandPalette):
    # Textual cannot wrap an option whose padding takes the whole width.
    DEFAULT_CSS = "Palette CommandList { min-width: 16; }"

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
