"""The dialog in which a user searches, names, opens, compares, exports and imports runs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from kattr.engine.analysis.wording import listed
from kattr.engine.export.report import Report
from kattr.engine.lab.runs import ImportedRuns
from kattr.engine.records.garbage import UnusedData
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted, size_text
from kattr_tui.background import tell
from kattr_tui.charts.panel import stacked
from kattr_tui.keys import key
from kattr_tui.runs import history_forms
from kattr_tui.runs.facts import run_facts
from kattr_tui.runs.run_actions import RunActions
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.dialog import Dialog, Notice, labelled
from kattr_tui.widgets.full_dialog import FullDialog
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.search import SearchBar

_HINTED = ("history.open", "runs.again", "history.search")


class History(FullDialog[None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "history", "History", _HINTED)
        self._runs: list[Run] = []
        self._search = ""
        self._rows = Rows()
        self._marked: dict[int, Run] = {}
        self._run_actions = RunActions(self, session, lambda: self._run, lambda: [*self._marked.values()])

    def owners(self) -> Mapping[str, object]:
        return {"history": self, "runs": self._run_actions, "main": self}

    def focused_thing(self) -> str:
        return "Run"

    def name_of(self, thing: str) -> str:
        return self._run_actions.name if thing == "Run" else ""

    def content(self) -> ComposeResult:
        yield self._rows
        yield Static(id="run-facts")

    def on_mount(self) -> None:
        self.session.watch(self, self._load)
        self._load()

    def on_rows_moved(self) -> None:
        facts = labelled(run_facts(self.session.lab, self._run)) if self._run else ""
        for shown in self.query("#run-facts").results(Static):  # there is none while the dialog closes
            shown.update(facts)

    def on_rows_clicked(self) -> None:
        self.action_open()

    def on_screen_resume(self) -> None:
        self._load()

    def action_open(self) -> None:
        if self._run:
            self.session.show_run(self._run)

    def action_settings(self) -> None:
        self._run_actions.action_again()

    def action_search(self) -> None:
        self.app.push_screen(SearchBar(self._search, "name, notes, date, model, set or prompt", self._load))

    def action_compare(self) -> None:
        """Compares the two marked runs, or the one marked run with that under the cursor."""
        session = self.session
        runs = self._marked | {self._run.id: self._run} if self._run and len(self._marked) == 1 else self._marked
        if len(runs) != 2:
            return tell(self, f"Mark one run with {key('history.mark')}, move to the other, and then compare them.")
        first, second = runs.values()
        session.perform(lambda: session.lab.runs.diff(first, second, **vars(session.parameters)), self._show_diff)
        return None

    def action_mark(self) -> None:
        if self._run:
            if not self._marked.pop(self._run.id, None):
                self._marked[self._run.id] = self._run
            self._rows.action_move(1)

    def action_import(self) -> None:
        self._ask(history_forms.import_form(self.session), _imported)

    def action_free(self) -> None:
        def found(unused: UnusedData) -> None:
            if unused:
                self._ask(history_forms.collection_form(self.session, unused), lambda n: f"Freed {size_text(n)}.")
            else:
                tell(self, "Nothing to remove. Deleting runs and sets leaves their scores free to go.")

        self.session.perform(self.session.lab.store.garbage.find, found)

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
        lab = self.session.lab
        self._reading.request(lambda: (lab.runs.all(self._search), lab.store.garbage.disk_use()), self._list)

    def _list(self, found: tuple[list[Run], int]) -> None:
        before = self._run
        self._runs, disk_use = found
        if not self._search:
            self._marked = {run.id: run for run in self._marked.values() if any(run.id == r.id for r in self._runs)}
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
        model = plain(settings.model.rpartition("/")[2])
        changed = settings.unusual
        return Text.assemble(
            ("*" if run.id in self._marked else " ", "bold"),
            f"{run.id:>3} ",
            (datetime.fromtimestamp(run.created).strftime("%b %d %H:%M "), "dim"),
            fitted(run.title, max(18, min(60, width * 2 // 5)), "bold" if run.name else ""),
            plain(f" {run.state}" if run.state != "done" else "", "yellow"),
            " ",
            model,
            plain(f" ({changed})" if changed else "", "dim"),
        )

    def _show_diff(self, comparison: Report) -> None:
        width = min(100, self.size.width * 96 // 100) - 6
        answer = [plain(sentence, "bold") for sentence in comparison.data.headline]
        lines = stacked(comparison.panels, width, 16, self.app.current_theme.dark)
        self.app.push_screen(
            Notice(
                comparison.data.caption, Group(*answer, *(plain(note, "yellow") for note in comparison.notes), *lines)
            )
        )


def _imported(imported: ImportedRuns) -> str:
    numbers = listed(run.id for run in imported.runs)
    where = f"It is run {numbers} here." if len(imported.runs) == 1 else f"They are runs {numbers} here."
    return " ".join([where, *imported.notes])
