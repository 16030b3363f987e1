"""An experiment's report, which fills in as its steps finish."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job, Neuron
from kattr.engine.report.export import Export
from kattr.prompts.errors import KattrError
from kattr.store.run import Run
from kattr_tui.background import Background, tell
from kattr_tui.experiments import forms
from kattr_tui.keys import hints_on
from kattr_tui.progress import describe
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.views.board import Board
from kattr_tui.views.drawing import centred, framed
from kattr_tui.views.exporting import export_form
from kattr_tui.widgets.binding import bind_actions
from kattr_tui.widgets.dialog import Dialog


@dataclass(frozen=True)
class _Drawn:
    run: Run
    lines: list[Text]
    data: ViewData | None


class Report(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close")]

    def __init__(self, session: Session, run: Run) -> None:
        hints = "  ".join(hints_on("report"))
        super().__init__(f"Run {run.id}: {run.title}", f"{hints}  esc close", classes="full")
        bind_actions(self, "report")
        self._session, self._drawing_thread = session, Background(self, latest_only=True)
        self._drawn, self._place, self._board = _Drawn(run, [], None), 0, Board(session, id="report")

    def content(self) -> ComposeResult:
        yield self._board

    def on_mount(self) -> None:
        self._session.watch(self, self._redraw)

    def on_resize(self) -> None:
        self.call_after_refresh(self._redraw)

    def on_board_inspect(self, message: Board.Inspect) -> None:
        open_inspector(self, self._session, message.neuron, self._drawn.run)

    def action_step(self, panels: int) -> None:
        self._place += panels
        self._redraw()

    def action_table(self) -> None:
        self._board.action_table()

    def action_choose(self) -> None:
        self._board.action_choose()

    def action_pick(self) -> None:
        self._board.action_pick()

    def action_copy(self) -> None:
        self._board.action_copy()

    def action_test(self) -> None:
        run, session = self._drawn.run, self._session
        neurons = Job.from_json(run.job).neurons if run.kind == "inspection" else session.picked
        ask_and_report(self, session, forms.intervention_form(session, neurons))

    def action_export(self) -> None:
        run, data = self._drawn.run, self._drawn.data
        if data and (scope := self._session.workspace.scope_of(run)):
            export = Export(EXPERIMENTS[run.kind], run.set_names, scope, Job.from_json(run.job).parameters, data)
            form = export_form(self._session, export, self._place % len(data.panels))
            self.app.push_screen(form, lambda path: tell(self, f"Wrote {path}") if path else None)
        else:
            tell(self, "There is nothing to export yet.")

    def _redraw(self) -> None:
        width, height = self._board.content_size
        if width and height:
            place, dark = self._place, self.app.current_theme.dark
            self._drawing_thread.request(lambda: self._draw(place, width, height, dark), self._show)

    def _draw(self, place: int, width: int, height: int, dark: bool) -> _Drawn:
        workspace = self._session.workspace
        run = workspace.store.runs.get(self._drawn.run.id)
        state = "" if run.state == "done" else describe(run, self._session.snapshot.workers)
        try:
            if run.error:
                raise KattrError(run.error)
            data = workspace.report(run)
        except KattrError as error:
            going = f"Step {run.done} of {run.total}. " * (run.total > 1) + "It goes on if you close this."
            texts = [(state, "bold"), (going, "dim")] if run.active else [(str(error), "yellow")]
            return _Drawn(run, [Text(), *centred(texts, width, height)], None)
        heading = Text.assemble(plain(data.caption, "bold"), plain(f"  {state}", "yellow"))
        return _Drawn(run, framed(heading, data, data.notes, place, width, height, dark, None), data)

    def _show(self, drawn: _Drawn) -> None:
        self._drawn, panels = drawn, drawn.data.panels if drawn.data else ()
        self._board.show(drawn.lines, panels, self._place % max(1, len(panels)))


def open_inspector(node: Widget, session: Session, neuron: Neuron, origin: Run | None = None) -> None:
    """`origin` is the run whose model the neuron belongs to, if that is not the one on the main screen."""
    session.perform(
        lambda: forms.inspect(session, neuron, origin), lambda run: node.app.push_screen(Report(session, run))
    )


def ask_and_report(node: Widget, session: Session, form: Dialog[Run]) -> None:
    def started(run: Run | None) -> None:
        if run:
            node.app.push_screen(Report(session, run))

    node.app.push_screen(form, started)
