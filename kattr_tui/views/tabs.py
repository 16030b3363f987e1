"""The groups of views, and the views of one group, as rows of tabs. No label is ever cut."""

from collections.abc import Callable, Sequence

from textual.content import Content
from textual.widgets import Static

from kattr.engine.views import GROUPS
from kattr.engine.views.view import View
from kattr_tui.actions import BY_ID
from kattr_tui.keys import shown_keys


class ViewTabs(Static):
    def __init__(self, open_view: Callable[[str], None]) -> None:
        super().__init__()
        self.action_open = open_view

    def show(self, current: View, width: int) -> None:
        views = GROUPS[current.group]
        keys = [shown_keys(BY_ID[f"views.{view.name}"]).partition(" ")[0] for view in views]
        names = [view.name.title() for view in views]
        keyed = [f"{key} {name}".strip() for key, name in zip(keys, names, strict=True)]
        labels = keyed if len(" ".join(keyed)) <= width else names
        self.update(_tabs(labels, [f"open('{view.name}')" for view in views], views.index(current), width))


def group_tabs(current: View, width: int) -> Content:
    groups = list(GROUPS)
    return _tabs(groups, [f"open_group('{group}')" for group in groups], groups.index(current.group), width)


def _tabs(labels: Sequence[str], actions: Sequence[str], current: int, width: int) -> Content:
    """Returns a row of tabs. If they do not all fit, it shows those around the current one, with arrows."""
    gap = "  " if len("  ".join(labels)) <= width else " "
    shown = range(len(labels))
    room = width
    while len(shown) > 1 and len(gap.join(labels[at] for at in shown)) > room:
        room = width - 4  # the arrows need two cells each
        shown = shown[1:] if current - shown[0] > shown[-1] - current else shown[:-1]
    tabs = [Content.styled(labels[at], "bold reverse" if at == current else f"@click={actions[at]}") for at in shown]
    before = [Content("‹")] if shown[0] > 0 else []
    after = [Content("›")] if shown[-1] < len(labels) - 1 else []
    return Content(gap).join([*before, *tabs, *after])
