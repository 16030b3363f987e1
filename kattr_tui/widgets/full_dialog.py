"""The base of the dialogs that fill the screen: the history, a report, the edits and the groups."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType

from kattr_tui.acting import Acting
from kattr_tui.actions import BY_ID
from kattr_tui.background import Background
from kattr_tui.help.dialog import Help
from kattr_tui.keys import hints_of
from kattr_tui.session import Session
from kattr_tui.widgets.dialog import Dialog

T = TypeVar("T")


class FullDialog(Dialog[T], Acting):
    """A dialog with actions of its own. By default they are those that `ACTIONS` lists under its place."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close")]

    def __init__(self, session: Session, place: str, heading: str, hinted: Sequence[str]) -> None:
        """`hinted` names the actions whose keys stand in the border."""
        hints = hints_of(BY_ID[name] for name in (*hinted, "main.menu", "main.help"))
        line = "  ".join(f"{keys} {hint}" for hint, keys in hints.items())
        super().__init__(heading, f"{line}  esc close", classes="full")
        self.bind_keys()
        self.session = session
        self._place_name = place
        self._reading = Background(self, latest_only=True)

    def owners(self) -> Mapping[str, object]:
        return {self._place_name: self, "main": self}

    def focused_owners(self) -> Sequence[str]:
        return [*self.owners()]

    def action_help(self) -> None:
        self.app.push_screen(Help(self._place_name, self.actions()))
