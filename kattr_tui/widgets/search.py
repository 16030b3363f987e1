"""A line at the foot of the screen whose text filters a list as it is typed."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label

from kattr_tui.widgets.dialog import Popup


class SearchBar(Popup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "clear"), Binding("down,tab", "keep")]

    def __init__(self, text: str, hint: str, on_change: Callable[[str], object]) -> None:
        super().__init__()
        self._text = text
        self._hint = hint
        self._on_change = on_change

    def compose(self) -> ComposeResult:
        field = Input(self._text, self._hint, compact=True)
        field.cursor_blink = False
        yield Horizontal(Label(" / "), field, Label(" enter keep  esc clear "))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._on_change(event.value.strip())

    def on_input_submitted(self) -> None:
        self.action_keep()

    def action_keep(self) -> None:
        self.leave()

    def action_clear(self) -> None:
        self._on_change("")
        self.leave()
