"""The terminal app."""

from collections.abc import Iterable
from functools import partial

from textual.app import App, SystemCommand
from textual.screen import Screen

from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace
from kattr_tui.actions import PANE_TITLES, actions_on
from kattr_tui.keys import keys_of, shown_keys
from kattr_tui.main_screen import MainScreen
from kattr_tui.session import Session


class KattrApp(App[None]):
    TITLE = "kattr"
    CSS_PATH = "app.tcss"

    def __init__(self, workspace: Workspace, settings: Settings, device: str = "auto", theme: str = "") -> None:
        super().__init__()
        self._configured_theme = theme
        self.session = Session(self, workspace, settings, device)

    def on_mount(self) -> None:
        preferences = self.session.workspace.store.preferences
        if (theme := self._configured_theme or preferences.get("theme")) in self.available_themes:
            self.theme = theme
        self.theme_changed_signal.subscribe(
            self, lambda chosen: self.session.perform(partial(preferences.set, "theme", chosen.name))
        )
        self.push_screen(MainScreen(self.session))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, MainScreen):
            for action in actions_on("main"):
                where = PANE_TITLES[action.pane] + (f" · key {shown_keys(action)}" if keys_of(action) else "")
                yield SystemCommand(action.title, where.replace("[", "\\["), partial(screen.carry_out, action))
        yield from (each for each in super().get_system_commands(screen) if each.title in ("Theme", "Screenshot"))
