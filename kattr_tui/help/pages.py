from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.text import Text

from kattr.engine.views import VIEWS
from kattr.engine.views.view import View
from kattr_tui.actions import ACTIONS, BY_ID, DIALOGS, PANE_TITLES, Action, actions_on
from kattr_tui.help.terms import FIRST_TERMS, TERMS
from kattr_tui.keys import key, shown_keys
from kattr_tui.widgets.dialog import labelled

_KEY_COLUMN = 9
_OF_PANE = {
    "sets": ("sets.run", "sets.mark", "sets.fold", "sets.template"),
    "prompts": ("prompts.details", "prompts.new", "prompts.edit", "prompts.paste"),
    "views": ("views.choose", "views.pick", "views.known_only", "main.zoom"),
    "runs": ("runs.details", "runs.pause", "runs.cancel", "runs.retry"),
}
_ABOUT = {
    "history": "Every run is kept, with its prompts and settings. Opening one shows its charts as they were.",
    "report": "An experiment's findings, as several charts and tables. They fill in while it runs.",
    "edits": "An edit changes a few neurons of a copy of the model. The downloaded model stays as it is.",
    "groups": "A group is some neurons of one model. Its name can be typed wherever neurons can.",
}
_TERMS_OF = {"history": ("run",), "report": ("suppress, amplify", "control", "interval"), "edits": (), "groups": ()}
_NAVIGATION = (
    ("tab", "Go to the next pane"),
    ("↑↓ j k", "Move in a list; g and G go to its ends"),
    ("ctrl+p", "Search all commands, and change the theme"),
)


def page_for(place: str, view: View | None) -> RenderableType:
    """Returns the help page for `place`, which is the name of a pane or a dialog."""
    if place in DIALOGS:
        keys = [_row(action) for action in actions_on(place) if action.method != "help"]
        return Group(Text(_ABOUT[place] + "\n"), _grid(keys), "", _grid((t, TERMS[t]) for t in _TERMS_OF[place]))
    keys = [
        *(_row(BY_ID[name]) for name in _OF_PANE[place]),
        (f"{key('views.lower_t')} {key('views.raise_t')}", "Lower or raise the threshold"),
        (f"{key('views.lower_p')} {key('views.raise_p')}", "Lower or raise P"),
        (f"{key('views.previous_view')} {key('views.next_view')}", "Previous or next view"),
        (f"{key('views.next_chart')} {key('views.table')}", "The view's next chart; a chart's values"),
        *(_row(BY_ID[name]) for name in ("main.ask", "main.test", "views.export", "main.history")),
        _NAVIGATION[0],
    ]
    assert view
    about = Text.assemble((f"{view.name.title()}. ", "bold"), view.about or view.question)
    return Group(about, _grid(FIRST_TERMS.items()), _heading(f"Keys in {PANE_TITLES[place]}"), _grid(keys))


def everything(search: str) -> RenderableType:
    """Returns a page of the keys and terms that contain every word of the search."""

    def matches(*texts: str) -> bool:
        whole = " ".join(texts).casefold()
        return search in texts[0].split() or (
            len(search) != 1 and all(word in whole for word in search.casefold().split())
        )

    terms = TERMS | {f"{name.title()} view": view.about for name, view in VIEWS.items() if view.about}
    parts: list[RenderableType] = []
    if found := {term: meaning for term, meaning in terms.items() if matches(term, meaning)}:
        parts += [_heading("Words"), _grid(found.items())]
    listed: list[RenderableType] = []
    for pane, title in PANE_TITLES.items():
        rows = [_row(action) for action in ACTIONS if action.pane == pane]
        if pane == "main":
            rows += _NAVIGATION
        if rows := [row for row in rows if matches(*row, title)]:
            listed += [_heading(title), _grid(rows)]
    return Group(*listed, *parts) if listed or parts else Text("Nothing matches.")


def _row(action: Action) -> tuple[str, str]:
    return shown_keys(action) or "no key", action.title + ("" if shown_keys(action) else "; find it with ctrl+p")


def _heading(title: str) -> Text:
    return Text(title, "bold underline")


def _grid(rows: Iterable[tuple[str, str]]) -> RenderableType:
    return labelled(((label.ljust(_KEY_COLUMN), text) for label, text in rows), "bold")
