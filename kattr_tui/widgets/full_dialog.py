"""The base of the dialogs that fill the screen: the history, a report, the edits and the groups."""

from typing import ClassVar, TypeVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Static

from kattr_tui.background import Background
from kattr_tui.charts.style import flowed
from kattr_tui.help.dialog import Help
from kattr_tui.keys import hints_on
from kattr_tui.session import Session
from kattr_tui.text import key_hint
from kattr_tui.widgets.binding import bind_actions
from kattr_tui.widgets.dialog import Dialog

T = TypeVar("T")


class FullDialog(Dialog[T]):
    """A dialog whose keys and help are those that `ACTIONS` lists under `place`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close")]

    def __init__(self, session: Session, place: str, heading: str, hints_in_border: bool = False) -> None:
        hints = f"{'  '.join(hints_on(place))}  esc close" if hints_in_border else "esc close"
        super().__init__(heading, hints, classes="full")
        bind_actions(self, place)
        self._session = session
        self._help_place = place
        self._reading = Background(self, latest_only=True)

    def action_help(self) -> None:
        self.app.push_screen(Help(self._help_place))

    def hint_lines(self) -> Static:
        """Returns the key hints as a widget, for a dialog that has too many for its border."""
        hints = [key_hint(hint) for hint in hints_on(self._help_place)]
        return Static(Text("\n").join(flowed(hints, self.app.size.width - 4, 3)))
