"""The terminal app. It paints first, and only then imports the rest and opens the workspace."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from rich.terminal_theme import TerminalTheme
from textual.app import ComposeResult, SystemCommand
from textual.screen import Screen
from textual.widgets import Static

from kattr.prompts.errors import KattrError
from kattr_tui.base_app import BaseApp

if TYPE_CHECKING:
    from kattr_tui.runs.showing import ShowRun
    from kattr_tui.session import Session

_YELLOW = 3  # among the terminal's sixteen colours
_DARK_YELLOW = (135, 80, 0)


class KattrApp(BaseApp):
    """The app. If its session cannot be opened, it exits with the error as its result."""

    TITLE = "kattr"
    CSS_PATH = "app.tcss"
    session: "Session"

    def __init__(self, open_session: Callable[["KattrApp"], "Session"], theme: str = "") -> None:
        super().__init__()
        self.ansi_theme_light = _with_dark_yellow(self.ansi_theme_light)
        self._open_session = open_session
        self._configured_theme = theme

    def compose(self) -> ComposeResult:
        yield Static(" [b]kattr[/]  opening the workspace…", id="opening")

    def on_mount(self) -> None:
        self._use_theme(self._configured_theme)
        self.call_after_refresh(self._open)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        yield from getattr(screen, "commands", tuple)()
        yield from (each for each in super().get_system_commands(screen) if each.title in ("Theme", "Screenshot"))

    def on_show_run(self, message: "ShowRun") -> None:
        self._main.show_run(message.run, message.is_new)

    def _open(self) -> None:
        from kattr_tui.main_screen import MainScreen

        try:
            self.session = self._open_session(self)
            preferences = self.session.lab.store.preferences
            self._use_theme(self._configured_theme or preferences.get("theme"))
        except KattrError as error:
            return self.exit(error)
        self.theme_changed_signal.subscribe(
            self, lambda chosen: self.session.perform(partial(preferences.set, "theme", chosen.name))
        )
        self._main = MainScreen(self.session)
        self.push_screen(self._main)

    def _use_theme(self, name: str | None) -> None:
        if name and name in self.available_themes:
            self.theme = name


def _with_dark_yellow(theme: TerminalTheme) -> TerminalTheme:
    """Returns the theme with a darker yellow, since warnings in Textual's yellow are faint on a light background."""
    colours = [_DARK_YELLOW if place == _YELLOW else theme.ansi_colors[place] for place in range(16)]
    return TerminalTheme(theme.background_color, theme.foreground_color, colours[:8], colours[8:])
