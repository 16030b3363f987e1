"""A widget that chooses one of a few options, on one line."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from kattr_tui.text import fitted, plain


class Choice(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,space", "step(1)"), Binding("left", "step(-1)")]

    class Changed(Message):
        """Another option is chosen."""

    def __init__(self, options: Sequence[str], value: str) -> None:
        super().__init__()
        self._options = list(options)
        self.value = value or options[0]

    def action_step(self, step: int) -> None:
        self.value = self._options[(self._options.index(self.value) + step) % len(self._options)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_step(1)

    def render(self) -> Text:
        line = Text("  ").join(
            plain(f"● {option}", "bold") if option == self.value else plain(f"○ {option}", "dim")
            for option in self._options
        )
        return fitted(line if line.cell_len <= self.size.width else f"‹ {self.value} ›", self.size.width)
