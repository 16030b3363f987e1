"""The five tabs, and below them the views of the current one, with their parameters."""

from collections.abc import Callable

from rich.text import Text
from textual.content import Content
from textual.widgets import Static

from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.views import TABS
from kattr.engine.views.view import View
from kattr_tui.actions import BY_ID
from kattr_tui.keys import shown_keys
from kattr_tui.viewpoint import FIRST_VIEW
from kattr_tui.views.layout import is_short
from kattr_tui.views.request import DrawRequest
from kattr_tui.widgets.tabs import tab_row

_GAP = "  "


class ViewTabs(Static):
    def __init__(self, open_view: Callable[[str], None]) -> None:
        super().__init__()
        self.action_open = open_view

    def show(self, request: DrawRequest) -> None:
        view = request.view
        views = TABS[view.tab]
        parts = []
        if len(views) > 1:
            actions = [f"open('{each.name}')" for each in views]
            parts.append(tab_row(_names(view), actions, views.index(view), request.width))
        if controls := controls_beside_tabs(request):
            parts.append(Content(controls.plain))
        elif len(view.question) <= _room_beside_tabs(request) or not parts:
            parts.append(Content.styled(view.question, "dim"))
        self.update(Content(_GAP).join(parts))


def main_tabs(current: View, width: int) -> Content:
    firsts = [views[0].name for views in TABS.values()]
    keys = [shown_keys(BY_ID[f"views.{name}"]).partition(" ")[0] for name in firsts]
    labels = [f"{key} {tab}".strip() for key, tab in zip(keys, TABS, strict=True)]
    return tab_row(labels, [f"open('{name}')" for name in firsts], [*TABS].index(current.tab), width)


def controls_beside_tabs(request: DrawRequest) -> Text | None:
    """Returns the view's parameters if they go in the row of tabs. That saves a line, which a short pane needs."""
    room = _room_beside_tabs(request)
    controls = controls_of(request.view, request.parameters, room)
    # The first view names its parameters in full, since a newcomer meets them there.
    is_wanted = is_short(request.height) and request.view != FIRST_VIEW
    return controls if is_wanted and controls.cell_len <= room else None


def controls_of(view: View, parameters: Parameters, width: int) -> Text:
    """Describes the view's parameters in the longest wording that fits the width."""
    flags = {
        "measure": MEASURES[parameters.measure] if parameters.measure != Parameters.measure else "",
        "unequal": "with unequal pairs" if parameters.unequal else "",
        "per_probability": "divided by p" if parameters.per_probability else "",
    }
    extras = [text for name, text in flags.items() if text and name in view.uses]
    if parameters.known_only:
        extras.append("known only")
    t = f"{parameters.t:.2g}" if parameters.absolute else f"{parameters.t:.2f}"
    p = f"{parameters.p:.0%}"
    scale = " as a score" if parameters.absolute else ""
    wordings = (
        (f"threshold ‹{t}›{scale or ' of the top score'}", f"in over P = {p} of prompts"),
        (f"threshold ‹{t}›{scale}", f"in over {p} of prompts"),
        (f"t ‹{t}›{scale}", f"P {p}"),
    )
    for wording in wordings:
        used = ", ".join(text for name, text in zip("tp", wording, strict=True) if name in view.uses)
        line = " · ".join(filter(None, [used, *extras]))
        if len(line) <= width:
            break
    return Text(line)


def _names(view: View) -> list[str]:
    return [each.name.title() for each in TABS[view.tab]]


def _room_beside_tabs(request: DrawRequest) -> int:
    names = _names(request.view)
    return request.width - (len("  ".join(names) + _GAP) if len(names) > 1 else 0)
