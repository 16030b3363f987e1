"""What the help says: a page for the current screen, and one of every action and term."""

import math
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from kattr.engine.views import VIEWS
from kattr_tui.actions import ACTIONS, OWNERS, Action
from kattr_tui.help.terms import FIRST_TERMS, TERMS
from kattr_tui.keys import hints_of, key, shown_keys
from kattr_tui.text import plain
from kattr_tui.widgets.dialog import labelled

_KEY_COLUMN = 9
_COLUMNS = 3
_ABOUT = {
    "history": "Every run is kept, with its prompts and settings. Open one to see it as it was, or run it again with "
    "a change.",
    "report": "An experiment's findings, as several charts and tables. They fill in while it runs.",
    "edits": "An edit changes a few neurons of a copy of the model. The downloaded model stays as it is.",
    "groups": "A group is some neurons of one model. Its name can be typed wherever neurons can.",
}
_TERMS_OF = {
    "history": ("run",),
    "report": ("suppress, amplify", "control", "interval"),
    "edits": ("neighbours",),
    "groups": (),
}
_NAVIGATION = {"next pane": "tab", "move": "↑↓ j k", "first, last": "g G", "search actions": "ctrl+p"}


def page_for(place: str, actions: Sequence[Action]) -> RenderableType:
    """Returns the page for a screen with these actions. `place` is the name of a dialog, or else of a view."""
    about = Text(_ABOUT.get(place, ""))
    terms: Iterable[str] = _TERMS_OF.get(place, FIRST_TERMS)
    if place not in _ABOUT:
        about = Text.assemble((f"{place.title()}. ", "bold"), VIEWS[place].about or VIEWS[place].question)
    keys = _key_table(hints_of(actions) | _NAVIGATION)
    menu = Text(f"Everything else is in the menu, {key('main.menu')}.", "bold")
    return Group(keys, menu, "", about, _grid((term, TERMS[term]) for term in terms))


def everything(search: str) -> RenderableType:
    """Returns a page of the actions and terms that contain every word of the search."""

    def matches(*texts: str) -> bool:
        whole = " ".join(texts).casefold()
        return search in texts[0].split() or (
            len(search) != 1 and all(word in whole for word in search.casefold().split())
        )

    parts: list[RenderableType] = []
    for owner, title in OWNERS.items():
        rows = [_row(action) for action in ACTIONS if action.owner == owner]
        if rows := [row for row in rows if matches(*row, title)]:
            parts += [_heading(title), _grid(rows)]
    terms = TERMS | {f"{name.title()} view": view.about for name, view in VIEWS.items() if view.about and view.tab}
    if found := {term: meaning for term, meaning in terms.items() if matches(term, meaning)}:
        parts += [_heading("Words"), _grid(found.items())]
    return Group(*parts) if parts else Text("Nothing matches.")


def _key_table(keys: dict[str, str]) -> Table:
    cells = [(plain(own, "bold"), plain(hint)) for hint, own in keys.items()]
    rows = math.ceil(len(cells) / _COLUMNS)
    table = Table.grid(padding=(0, 1), expand=True)
    for _ in range(_COLUMNS):
        table.add_column(justify="right")
        table.add_column()
    for row in range(rows):
        table.add_row(*(part for cell in cells[row::rows] for part in cell))
    return table


def _row(action: Action) -> tuple[str, str]:
    in_menu = f"{key('main.menu')} › {action.things.split()[0]}" if action.things else "ctrl+p"
    return shown_keys(action) or in_menu, action.title


def _heading(title: str) -> Text:
    return Text(title, "bold underline")


def _grid(rows: Iterable[tuple[str, str]]) -> RenderableType:
    return labelled(((label.ljust(_KEY_COLUMN), text) for label, text in rows), "bold")
