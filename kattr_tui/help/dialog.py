from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from kattr_tui.actions import Action
from kattr_tui.help.pages import everything, page_for
from kattr_tui.widgets.dialog import Notice
from kattr_tui.widgets.search import SearchBar


class Help(Notice):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "search"), Binding("a,tab", "everything")]

    def __init__(self, place: str, actions: Sequence[Action]) -> None:
        super().__init__("Help", page_for(place, actions), "/ search  a all actions and words  ↑↓ scroll  esc close")
        self._search = ""
        self._shows_everything = False

    def action_search(self) -> None:
        self.app.push_screen(SearchBar(self._search, "a key, a word or what you want to do", self._find))

    def action_everything(self) -> None:
        self._shows_everything = not self._shows_everything
        self._find("")

    def _find(self, search: str) -> None:
        self._search = search
        self.query_one(Static).update(everything(search) if search or self._shows_everything else self.body)
        self.query_one(VerticalScroll).scroll_home(animate=False)
