"""The chart pane: the views as tabs, redrawn in the background whenever a choice or a result changes."""

from dataclasses import replace
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from kattr.engine.analysis.data import Chart, Panel
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.views import VIEWS
from kattr_tui.background import Background, tell
from kattr_tui.charts.panel import has_room_for_intervals
from kattr_tui.session import Session
from kattr_tui.text import TableLayout, fitted, plain
from kattr_tui.views.drawing import Drawing, Request, draw
from kattr_tui.views.exporting import export_form
from kattr_tui.widgets.rows import Rows, as_strip

_FIRST_ABSOLUTE_T = 0.01


class Canvas(Widget, can_focus=True):
    lines: tuple[Text, ...] = ()

    def render_line(self, y: int) -> Strip:
        return as_strip(self, self.lines[y] if y < len(self.lines) else Text(), self.size.width)


class ViewPane(Vertical):
    def __init__(self, session: Session) -> None:
        super().__init__(id="views", classes="pane")
        self._session = session
        self._drawing_thread = Background(self, latest_only=True)
        self._requested: Request | None = None
        self._panels: dict[str, int] = {}  # the current one of each view
        self._intervals: bool | None = None
        self.drawing: Drawing | None = None

    def compose(self) -> ComposeResult:
        yield Canvas()
        yield Static(id="table-heading")
        yield Rows(id="table")

    def on_mount(self) -> None:
        self._session.watch(self, self._redraw)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        self._redraw()

    def action_open(self, name: str) -> None:
        self._session.look(replace(self._session.viewpoint, view=name))

    def action_step(self, panels: int) -> None:
        name = self._session.view.name
        self._panels[name] = self._panels.get(name, 0) + panels
        self._redraw()

    def action_move_t(self, hundredths: int) -> None:
        t = self._session.parameters.t
        if self._session.parameters.absolute:
            # Scores span orders of magnitude, so an absolute t moves by a factor.
            self._set(t=float(f"{min(1e6, max(1e-30, t * 1.05**hundredths)):.3g}"))
        else:
            self._set(t=min(1, max(0, round(t + hundredths / 100, 2))))

    def action_move_p(self, hundredths: int) -> None:
        self._set(p=min(0.9, max(0, round(self._session.parameters.p + hundredths / 100, 2))))

    def action_flip(self, name: str) -> None:
        value = not getattr(self._session.parameters, name)
        reset = {"t": _FIRST_ABSOLUTE_T if value else Parameters.t} if name == "absolute" else {}
        self._set(**{name: value}, **reset)

    def action_measure(self) -> None:
        names = list(MEASURES)
        self._set(measure=names[(names.index(self._session.parameters.measure) + 1) % len(names)])

    def action_intervals(self) -> None:
        panel, shown = self._current_panel(), self._intervals
        self._intervals = not (isinstance(panel, Chart) and has_room_for_intervals(panel) if shown is None else shown)
        self._redraw()

    def action_table(self) -> None:
        self.toggle_class("as-table")
        self._fill_table()
        self.query_one(Rows if self.has_class("as-table") else Canvas).focus()

    def action_export(self) -> None:
        if self.drawing and self.drawing.data:
            form = export_form(self._session, self.drawing)
            self.app.push_screen(form, lambda path: tell(self, f"Wrote {path}") if path else None)
        else:
            tell(self, "There is no chart to export yet.")

    def _set(self, **changes: Any) -> None:
        self._session.look(replace(self._session.viewpoint, parameters=replace(self._session.parameters, **changes)))

    def _current_panel(self) -> Panel | None:
        return self.drawing.data.panels[self.drawing.panel] if self.drawing and self.drawing.data else None

    def _redraw(self) -> None:
        session, (width, height) = self._session, self.content_size
        if not (session.loaded and width and height):
            return
        request = Request(
            view=session.view,
            sets=tuple(session.charted),
            scope=session.snapshot.scope,
            parameters=session.parameters,
            scoring=frozenset(name for run in session.snapshot.runs if run.active for name in run.set_names),
            panel=self._panels.get(session.view.name, 0),
            width=width,
            height=height,
            dark=self.app.current_theme.dark,
            intervals=self._intervals,
        )
        if request != self._requested:
            self._requested = request
            self.border_title = _tabs(session.view.name, width)
            self._drawing_thread.request(lambda: draw(session.workspace, request), self._show)

    def _show(self, drawing: Drawing) -> None:
        self.drawing, canvas = drawing, self.query_one(Canvas)
        canvas.lines = tuple(drawing.lines)
        canvas.refresh()
        self.border_subtitle = f"chart {drawing.panel + 1} of {len(drawing.data.panels)} (c)" if drawing.data else ""
        self._fill_table()

    def _fill_table(self) -> None:
        if not (self.has_class("as-table") and self.drawing):
            return
        panel, heading, rows = self._current_panel(), self.query_one(Static), self.query_one(Rows)
        lines = [self.drawing.lines[0]]
        if panel is None:
            rows.show(0, lambda index, width: Text(), "No values yet. Press v to see why.")
        else:
            table = panel.table()
            layout = TableLayout(table, width=self.content_size.width - 1)
            more = f"  +{layout.hidden} columns (z, or x)" if layout.hidden else ""
            lines += [Text.assemble(plain(table.title, "bold underline"), (more, "dim")), layout.header()]
            rows.show(len(table), lambda index, width: layout.row(index), "Nothing at this t and P.")
        heading.update(Text("\n").join(fitted(line, self.content_size.width) for line in lines))


def _tabs(current: str, width: int) -> str:
    """Markup, which is safe here because the names are kattr's own. Narrow panes abbreviate the other tabs."""
    for length, gap in ((20, "  "), (3, " "), (0, " ")):
        labels = {
            name: f"{place} {name.title() if name == current else name.title()[:length]}".strip()
            for place, name in enumerate(VIEWS, 1)
        }
        if len(gap.join(labels.values())) <= width - 4:
            break
    return gap.join(
        f"[b reverse]{label}[/]" if name == current else f"[@click=open('{name}')]{label}[/]"
        for name, label in labels.items()
    )
