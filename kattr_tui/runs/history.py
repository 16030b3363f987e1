"""The dialog in which a user searches, names, opens, compares, exports and imports runs."""

from datetime import datetime
from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from kattr.engine.analysis.wording import listed
from kattr.engine.export.report import Report
from kattr.engine.records.garbage import UnusedData
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted, size_text
from kattr_tui.background import tell
from kattr_tui.charts.panel import stacked
from kattr_tui.experiments.report import ReportDialog
from kattr_tui.keys import key
from kattr_tui.runs import history_forms
from kattr_tui.runs.facts import run_facts
from kattr_tui.runs.starting import start_run
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.dialog import Dialog, Notice, labelled
from kattr_tui.widgets.full_dialog import FullDialog
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.search import SearchBar


class History(FullDialog[Run]):
    """Lists the runs, and closes with the one to open."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("H", "close")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "history", "History")
        self._runs: list[Run] = []
        self._search = ""
        self._rows = Rows()
        self._compared: Run | None = None
        self._marked: set[int] = set()

    def content(self) -> ComposeResult:
        yield self._rows
        yield Static(id="run-facts")
        yield self.hint_lines()

    def on_mount(self) -> None:
        self._session.watch(self, self._load)
        self._load()

    def on_rows_moved(self) -> None:
        facts = labelled(run_facts(self._session.lab, self._run)) if self._run else ""
        for shown in self.query("#run-facts").results(Static):  # there is none while the dialog closes
            shown.update(facts)

    def on_rows_clicked(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self._run and self._run.job:
            self.app.push_screen(ReportDialog(self._session, self._run))
        elif self._run:
            self.leave(self._run)

    def action_search(self) -> None:
        self.app.push_screen(SearchBar(self._search, "name, notes, date, model, set or prompt", self._load))

    def action_name(self) -> None:
        if self._run:
            self._ask(history_forms.naming_form(self._session, self._run))

    def action_again(self) -> None:
        session = self._session
        run = self._run
        if run and run.job:
            session.perform(
                lambda: session.lab.runs.again(run),
                lambda new: self.app.push_screen(ReportDialog(session, new)),
            )
        elif run:
            sets = session.lab.sets.available(run)
            start_run(self, self._session, sets, run, "all" if run.dense else "top")

    def action_compare(self) -> None:
        first = self._compared
        second = self._run
        session = self._session
        self._compared = None if first else second
        self._rows.refresh()
        if first and second and first.id != second.id:
            self.app.clear_notifications()
            session.perform(lambda: session.lab.runs.diff(first, second, **vars(session.parameters)), self._show_diff)
        elif self._compared:
            tell(self, f"Now move to the other run and press {key('history.compare')} again.")

    def action_export(self) -> None:
        numbers = [run.id for run in reversed(self._session.lab.runs.all()) if run.id in self._marked]
        if not numbers and self._run:
            numbers = [self._run.id]
        if numbers:
            self._ask(history_forms.export_form(self._session, numbers))

    def action_mark(self) -> None:
        if self._run:
            self._marked ^= {self._run.id}
            self._rows.action_move(1)

    def action_import(self) -> None:
        self._ask(history_forms.import_form(self._session), _imported)

    def action_delete(self) -> None:
        if self._run:
            self._ask(history_forms.deletion_form(self._session, self._run))

    def action_free(self) -> None:
        def found(unused: UnusedData) -> None:
            if unused:
                self._ask(history_forms.collection_form(self._session, unused), lambda n: f"Freed {size_text(n)}.")
            else:
                tell(self, "Nothing to remove. Deleting runs and sets leaves their scores free to go.")

        self._session.perform(self._session.lab.store.garbage.find, found)

    @property
    def _run(self) -> Run | None:
        return self._runs[self._rows.cursor] if self._runs else None

    def _ask(self, form: Dialog[Any], message: Any = None) -> None:
        def closed(result: object) -> None:
            self._load()
            if message and result is not None:
                tell(self, message(result))

        self.app.push_screen(form, closed)

    def _load(self, search: str | None = None) -> None:
        if search is not None:
            self._search = search
        lab = self._session.lab
        self._reading.request(lambda: (lab.runs.all(self._search), lab.store.garbage.disk_use()), self._list)

    def _list(self, found: tuple[list[Run], int]) -> None:
        before = self._run
        self._runs, disk_use = found
        empty = (
            f"No run matches. Press {key('history.search')} to search again."
            if self._search
            else f"No runs yet. Press {key('history.import')} to import one."
        )
        self._rows.show(len(self._runs), self._draw, empty)
        self._rows.go_to(next((row for row, run in enumerate(self._runs) if before and run.id == before.id), 0))
        matching = f" with '{self._search}'" if self._search else ""
        title = f"History: {counted(len(self._runs), 'run')}{matching} · {size_text(disk_use)} on disk"
        self.query_one(".frame").border_title = plain(title)

    def _draw(self, index: int, width: int) -> Text:
        run = self._runs[index]
        settings = Settings.of(run)
        unusual = [
            value
            for name in ("rule", "objective", "method", "precision", "at", "baseline")
            if (value := getattr(settings, name)) != getattr(Settings, name)
        ]
        is_compared = self._compared and self._compared.id == run.id
        mark = "A" if is_compared else "*" if run.id in self._marked else " "
        return Text.assemble(
            (mark, "bold"),
            f"{run.id:>3} ",
            (datetime.fromtimestamp(run.created).strftime("%b %d %H:%M "), "dim"),
            fitted(run.title, max(18, width - 62, width // 2 - 6), "bold" if run.name else ""),
            f" {'' if run.job else f'{run.total:,}':>7} {run.state:<9} ",
            plain(" ".join([*unusual, settings.model.rpartition("/")[2]]), "dim"),
        )

    def _show_diff(self, comparison: Report) -> None:
        width = min(100, self.size.width * 96 // 100) - 6
        lines = stacked(comparison.panels, width, 16, self.app.current_theme.dark)
        self.app.push_screen(
            Notice(comparison.data.caption, Group(*(plain(note, "yellow") for note in comparison.notes), *lines))
        )


def _imported(runs: list[Run]) -> str:
    numbers = listed(run.id for run in runs)
    return f"It is run {numbers} here." if len(runs) == 1 else f"They are runs {numbers} here."
