"""Textual's command palette, made to close only itself."""

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette


class Palette(CommandPalette):
    def dismiss(self, result: None = None) -> AwaitComplete:
        """Textual pops whichever screen is on top, so a second escape in a burst would close the one below."""
        return super().dismiss(result) if self.is_active else AwaitComplete.nothing()
