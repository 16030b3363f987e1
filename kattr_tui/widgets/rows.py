"""A list that draws only the visible rows, so that a long one is as fast as a short one."""

from collections.abc import Callable
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from kattr_tui.text import fitted, wrapped


def as_strip(widget: Widget, line: Text, width: int) -> Strip:
    styled = Text.assemble(fitted(line, width))  # `render` would ignore a style that the whole text has
    return Strip(styled.render(widget.app.console), width).apply_style(widget.rich_style)


class Rows(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_MAXIMIZE = True
    LINES_ABOVE = 0  # how many rows above the cursor are kept visible
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("home,g", "jump(0)"),
        Binding("end,G", "jump(-1)"),
    ]

    class Moved(Message):
        """The cursor is on another row."""

    class Clicked(Message):
        """The row under the cursor was clicked twice."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.count = self.cursor = 0
        self._line: Callable[[int, int], Text] = lambda index, width: Text()
        self._when_empty = ""

    def show(self, count: int, line: Callable[[int, int], Text], when_empty: str = "") -> None:
        """Sets the list's rows. `line(index, width)` draws one row."""
        self.count = count
        self._line = line
        self._when_empty = when_empty
        self.cursor = max(0, min(self.cursor, count - 1))
        self.virtual_size = Size(0, count)
        self.refresh()

    def go_to(self, index: int) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        self._reveal_cursor()
        self.call_after_refresh(self._reveal_cursor)  # by then the scroll range knows of any new rows
        self.refresh()
        self.moved()
        self.post_message(self.Moved())

    def moved(self) -> None:
        """Runs right after the cursor moves. Unlike the `Moved` message, it comes before the next key is handled."""

    def action_move(self, rows: int) -> None:
        self.go_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.go_to(self.cursor + pages * self.size.height)

    def action_jump(self, index: int) -> None:
        self.go_to(index % max(1, self.count))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < self.count:
            self.go_to(index)
            if event.chain == 2:
                self.post_message(self.Clicked())

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        width = self.scrollable_content_region.width
        if index >= self.count:
            advice = [] if self.count or width < 4 else wrapped(self._when_empty, width, 6, "dim")
            return as_strip(self, advice[y] if y < len(advice) else Text(), width)
        line = fitted(self._line(index, width), width)
        if index == self.cursor:
            line.stylize(self.get_component_rich_style("rows--cursor", partial=True))
        return as_strip(self, line, width)

    def _reveal_cursor(self) -> None:
        above = min(self.LINES_ABOVE, self.cursor, max(0, self.size.height - 1))
        self.scroll_to_region(
            Region(0, self.cursor - above, 1, 1 + above), animate=False, force=True, immediate=True, x_axis=False
        )
