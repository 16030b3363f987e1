"""The five tabs, and below them the views of the current one."""

from collections.abc import Callable

from textual.content import Content
from textual.widgets import Static

from kattr.engine.views import TABS
from kattr.engine.views.view import View
from kattr_tui.actions import BY_ID
from kattr_tui.keys import shown_keys
from kattr_tui.widgets.tabs import tab_row


class ViewTabs(Static):
    def __init__(self, open_view: Callable[[str], None]) -> None:
        super().__init__()
        self.action_open = open_view

    def show(self, current: View, width: int) -> None:
        views = TABS[current.tab]
        names = [view.name.title() for view in views]
        row = tab_row(names, [f"open('{view.name}')" for view in views], views.index(current), width)
        if len(views) == 1:
            row = Content.styled(current.question, "dim")
        elif row.cell_length + 3 + len(current.question) <= width:
            row = Content("   ").join([row, Content.styled(current.question, "dim")])
        self.update(row)


def main_tabs(current: View, width: int) -> Content:
    firsts = [views[0].name for views in TABS.values()]
    keys = [shown_keys(BY_ID[f"views.{name}"]).partition(" ")[0] for name in firsts]
    labels = [f"{key} {tab}".strip() for key, tab in zip(keys, TABS, strict=True)]
    return tab_row(labels, [f"open('{name}')" for name in firsts], [*TABS].index(current.tab), width)
