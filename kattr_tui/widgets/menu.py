"""A menu of a few pages, in which a letter or enter chooses an entry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from kattr_tui.text import fitted, plain
from kattr_tui.widgets.dialog import Dialog
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.tabs import tab_row

# These move the cursor, so no entry may have them.
MOVING_LETTERS = "jk"
_LETTERS = "abcdefghilmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
_LONGEST_LABEL = 28  # cells, up to which the details are lined up


@dataclass(frozen=True)
class Entry:
    letter: str
    label: str
    detail: str
    choose: Callable[[], object]


@dataclass(frozen=True)
class Page:
    name: str
    subject: str  # what its entries act on
    entries: Sequence[Entry]


def act_on(entry: Entry | None) -> None:
    """Carries out the entry that a menu closed with, if any."""
    if entry:
        entry.choose()


class _Entries(Rows):
    """The list, which leaves every letter but the moving ones to the menu."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "jump"


class Menu(Dialog[Entry]):
    """It closes with the chosen entry."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,tab", "turn(1)"),
        Binding("left,shift+tab", "turn(-1)"),
        Binding("enter", "choose"),
        *(Binding(letter, f"letter('{letter}')") for letter in _LETTERS),
    ]

    def __init__(self, pages: Sequence[Page], first: str = "") -> None:
        turning = "←→ more actions  " if len(pages) > 1 else ""
        super().__init__("", f"letter or enter chooses  {turning}esc close")
        self.pages = pages
        self.page = next((page for page in pages if page.name == first), pages[0])
        self._tabs = Static(id="menu-tabs")
        self._rows = _Entries()

    def content(self) -> ComposeResult:
        yield self._tabs
        yield self._rows

    def on_mount(self) -> None:
        self._tabs.display = len(self.pages) > 1
        self.action_open(self.pages.index(self.page))

    def on_rows_clicked(self) -> None:
        self.action_choose()

    def action_turn(self, pages: int) -> None:
        self.action_open((self.pages.index(self.page) + pages) % len(self.pages))

    def action_open(self, place: int) -> None:
        self.page = self.pages[place]
        names = [f" {page.name} " for page in self.pages]
        self._tabs.update(tab_row(names, [f"screen.open({at})" for at in range(len(names))], place, 200))
        self.query_one(".frame").border_title = plain(self.page.subject)
        self._rows.styles.height = max(1, min(len(self.page.entries), self.app.size.height - 4))
        self._rows.show(len(self.page.entries), self._draw)
        self._rows.go_to(0)

    def action_choose(self) -> None:
        self.leave(self.page.entries[self._rows.cursor])

    def action_letter(self, letter: str) -> None:
        for entry in self.page.entries:
            if entry.letter == letter:
                self.leave(entry)

    def _draw(self, index: int, width: int) -> Text:
        entry = self.page.entries[index]
        label = plain(entry.label)
        label.pad_right(max(0, _LONGEST_LABEL - label.cell_len))
        return Text.assemble(" ", fitted(entry.letter, 3, "bold"), label, plain(f" {entry.detail}", "dim"))
