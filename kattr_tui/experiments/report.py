"""An experiment's report, which fills in as its steps finish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from kattr.engine.analysis.data import Panel
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.export.report import Report
from kattr.engine.records.options import Sets, Units
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.charts.cursor import with_cursor
from kattr_tui.experiments.inspecting import Inspector
from kattr_tui.experiments.launching import Launching
from kattr_tui.progress import describe
from kattr_tui.runs.run_actions import RunActions
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.views.board import Board
from kattr_tui.views.layout import Sheet, centred, sheet_of, tile
from kattr_tui.widgets.full_dialog import FullDialog

_HINTED = ("runs.again", "main.test", "views.export")


@dataclass(frozen=True)
class _Drawn:
    run: Run
    sheet: Sheet
    report: Report | None = None
    place: int = 0


class ReportDialog(FullDialog[None], Launching):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("right", "step(1)"), Binding("left", "step(-1)")]

    def __init__(self, session: Session, run: Run, is_new: bool = False) -> None:
        super().__init__(session, "report", _title(run), _HINTED)
        self._run = run
        self.board = Board(session, run.model, id="report")
        self._runs = RunActions(self, session, lambda: self._run)
        self.board.own_neurons = session.lab.runs.spec(run).picked
        self._inspector = Inspector(self, session, self._follow, is_new)

    def content(self) -> ComposeResult:
        yield self.board

    def owners(self) -> Mapping[str, object]:
        return {"views": self.board, "runs": self._runs, "main": self}

    def focused_thing(self) -> str:
        return "Neurons" if self.board.unit_in_focus or self._run.kind == "inspection" else "Run"

    def name_of(self, thing: str) -> str:
        if thing == "Set":
            return ", ".join(each.name for each in self.sets_in_focus())
        return self._runs.name if thing == "Run" else super().name_of(thing)

    @property
    def origin(self) -> Run:
        return self._run

    def neurons_in_focus(self, insist: bool, one: bool = False) -> Units:
        """The experiment's own neurons, unless the user has since picked some or is on a row of a list."""
        own = self.board.own_neurons
        if own and not self.board.unit_in_focus:
            return own[:1] if one else own
        return super().neurons_in_focus(insist, one)

    def sets_in_focus(self) -> Sets:
        lab = self.session.lab
        if EXPERIMENTS[self._run.kind].scores:
            return tuple(lab.store.runs.subjects(self._run))
        return lab.runs.recipe(self._run, strict=False).choices.get("sets") or super().sets_in_focus()

    def on_mount(self) -> None:
        self.session.watch(self, self._redraw)

    def on_resize(self) -> None:
        self.call_after_refresh(self._redraw)

    def on_board_changed(self) -> None:
        self._redraw()

    def action_step(self, panels: int) -> None:
        self.board.action_step(panels)

    def action_settings(self) -> None:
        self._runs.action_again()

    def _follow(self, run: Run) -> None:
        """Shows another run in place of this one."""
        self._run = run
        self.query_one(".frame").border_title = plain(_title(run))
        self._redraw()

    def _redraw(self) -> None:
        width, height = self.board.content_size
        if width and height:
            draw = partial(self._draw, self._run, self.board.place, width, height, self.app.current_theme.dark)
            self._reading.request(draw, self._show, lambda deleted: self.leave())

    def _draw(self, shown: Run, place: int, width: int, height: int, dark: bool) -> _Drawn:
        runs = self.session.lab.runs
        run = runs.get(shown)
        state = "" if run.state == "done" else describe(run, self.session.snapshot.workers)
        try:
            if run.error:
                raise KattrError(run.error)
            report = runs.report(run)
        except KattrError as error:
            step = f"Step {run.done} of {run.total}. " if run.total > 1 else ""
            going = f"{step}It goes on if you close this."
            texts = [(state, "bold"), (going, "dim")] if run.active else [(str(error), "yellow")]
            return _Drawn(run, Sheet(body=centred(texts, width, height)))
        data = report.data
        place %= len(data.panels)
        about = " · ".join(filter(None, [run.model.rpartition("/")[2], Settings.of(run).unusual, data.caption]))
        about_line = Text.assemble(plain(f"{state}  " if state else "", "yellow"), plain(about, "dim"))

        def page(panels: Sequence[Panel], room: int) -> list[Text]:
            return tile(with_cursor(panels, self.board.cursor), place, width, room, dark, None)

        notes = self._inspector.notes_on(run, report)
        return _Drawn(run, sheet_of(data, place, [about_line], notes, page, width, height), report, place)

    def _show(self, drawn: _Drawn) -> None:
        if drawn.run.id == self._run.id:
            self._run = drawn.run
            self.board.show(drawn.sheet, drawn.report, drawn.place)
            self._inspector.consider(drawn.run, drawn.report)


def _title(run: Run) -> str:
    return f"Run {run.id}: {run.title}"
