"""Modal boxes: the frame that they share, and one that only shows text."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.events import ScreenResume
from textual.screen import ModalScreen
from textual.widgets import Static

from kattr_tui.text import plain

T = TypeVar("T")


class Popup(ModalScreen[T | None]):
    """A modal screen that closes by `leave`, which waits until it is on top. `dismiss` would close any top screen."""

    _leaving: tuple[Any] | None = None

    def leave(self, result: T | None = None) -> None:
        self._leaving = self._leaving or (result,)
        self._go_if_on_top()

    @on(ScreenResume)
    def _go_if_on_top(self) -> None:
        if self._leaving and self.is_active:
            self.dismiss(*self._leaving)


class Dialog(Popup[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    def __init__(self, heading: str, hints: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._heading = heading
        self._hints = hints

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = plain(self._heading)
            frame.border_subtitle = plain(self._hints)
            yield from self.content()

    def content(self) -> ComposeResult:
        raise NotImplementedError

    def action_close(self) -> None:
        self.leave()


class Notice(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,enter,question_mark", "close"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
    ]

    def __init__(self, heading: str, body: RenderableType, hints: str = "↑↓ scroll  esc close") -> None:
        super().__init__(heading, hints)
        self.body = body

    def content(self) -> ComposeResult:
        yield VerticalScroll(Static(self.body))

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


def labelled(rows: Iterable[tuple[str, str | Text]], label_style: str = "dim") -> Table:
    """Returns a grid of labels and their values."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=label_style, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(plain(label), plain(value) if isinstance(value, str) else value)
    return grid
