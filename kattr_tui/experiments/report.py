"""An experiment's report, which fills in as its steps finish."""

from dataclasses import dataclass
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.on_text.sources import NO_SCAN
from kattr.engine.export.report import Report
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.background import tell
from kattr_tui.charts.tokens import with_cursor
from kattr_tui.experiments.forms import JobForm
from kattr_tui.keys import key
from kattr_tui.progress import describe
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.views.board import Board
from kattr_tui.views.drawing import centred, framed
from kattr_tui.views.exporting import export_form
from kattr_tui.views.layout import tile
from kattr_tui.widgets.full_dialog import FullDialog


@dataclass(frozen=True)
class _Drawn:
    run: Run
    lines: list[Text]
    report: Report | None


class ReportDialog(FullDialog[None]):
    def __init__(self, session: Session, run: Run) -> None:
        super().__init__(session, "report", f"Run {run.id}: {run.title}", hints_in_border=True)
        self._drawn = _Drawn(run, [], None)
        self._place = 0
        self._board = Board(session, run.model, id="report")

    def content(self) -> ComposeResult:
        yield self._board

    def on_mount(self) -> None:
        self._session.watch(self, self._redraw)

    def on_resize(self) -> None:
        self.call_after_refresh(self._redraw)

    def on_board_inspect(self, message: Board.Inspect) -> None:
        open_inspector(self, self._session, message.neuron, self._drawn.run)

    def on_board_cursor_moved(self) -> None:
        self._redraw()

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

    def action_job(self, name: str) -> None:
        ask_and_report(self, self._session, name, self._neurons, self._drawn.run)

    def action_save_group(self) -> None:
        self._board.action_save_group(self._neurons)

    def action_export(self) -> None:
        report = self._drawn.report
        if report and report.scope:
            self.app.push_screen(export_form(self._session, report, self._place % len(report.panels)))
        else:
            tell(self, "There is nothing to export yet.")

    @property
    def _neurons(self) -> tuple[Neuron, ...]:
        """The neurons that keys act on: the experiment's own if it has some and is no intervention, else the picks."""
        own = self._session.lab.runs.spec(self._drawn.run).picked
        return own if own and self._drawn.run.kind != "intervention" else self._board.picked

    def _redraw(self) -> None:
        width, height = self._board.content_size
        if width and height:
            place = self._place
            dark = self.app.current_theme.dark
            self._reading.request(lambda: self._draw(place, width, height, dark), self._show)

    def _draw(self, place: int, width: int, height: int, dark: bool) -> _Drawn:
        runs = self._session.lab.runs
        run = runs.get(self._drawn.run)
        state = "" if run.state == "done" else describe(run, self._session.snapshot.workers)
        try:
            if run.error:
                raise KattrError(run.error)
            report = runs.report(run)
        except KattrError as error:
            step = f"Step {run.done} of {run.total}. " if run.total > 1 else ""
            going = f"{step}It goes on if you close this."
            texts = [(state, "bold"), (going, "dim")] if run.active else [(str(error), "yellow")]
            return _Drawn(run, [Text(), *centred(texts, width, height)], None)
        data = report.data
        settings = Settings.of(run)
        placing = f"  {settings.objective} · {settings.placing}" if settings.by_token else ""
        heading = Text.assemble(plain(data.caption, "bold"), (placing, "dim"), plain(f"  {state}", "yellow"))
        heading.rstrip()
        heading.append(plain(f"  {run.model}", "dim"))
        page = partial(
            tile,
            with_cursor(data.panels, self._board.map_cursor),
            place % len(data.panels),
            width,
            dark=dark,
            intervals=None,
        )
        offer = f"{key('report.scan')} scans the workspace's own prompts or any files; then inspect it again."
        notes = [f"{note} {offer}" if note == NO_SCAN else note for note in data.notes]
        if run.kind == "activations":
            notes.append(f"{key('report.generate')} turns it up or down while the model writes.")
        return _Drawn(run, framed([heading], page, notes, width, height), report)

    def _show(self, drawn: _Drawn) -> None:
        self._drawn = drawn
        self._board.show(drawn.lines, drawn.report, self._place)


def open_inspector(node: Widget, session: Session, neuron: Neuron, origin: Run | None = None) -> None:
    """Inspects a neuron and opens the report. The neuron is of `origin`'s model, or else of the shown model."""

    def start() -> Run:
        lab = session.lab_for_work(origin or session.opened)
        return lab.check("inspect", [neuron, session.charted], {}, parameters=session.parameters).start().run

    session.perform(start, lambda run: node.app.push_screen(ReportDialog(session, run)))


def ask_and_report(
    node: Widget, session: Session, name: str, neurons: tuple[Neuron, ...] = (), origin: Run | None = None
) -> None:
    """Opens an experiment's form, and then its report."""

    def started(handle: Handle[Report] | None) -> None:
        if handle:
            node.app.push_screen(ReportDialog(session, handle.run))

    node.app.push_screen(JobForm(session, EXPERIMENTS[name], origin, neurons), started)
