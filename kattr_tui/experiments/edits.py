"""The dialog in which a user makes an edit, uses it as the model, reads its report, saves it or undoes it."""

from dataclasses import replace
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult

from kattr.engine.experiments.errands import SAVE
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.edits import Edit
from kattr.prompts.display import counted
from kattr_tui.background import tell
from kattr_tui.experiments.forms import JobForm
from kattr_tui.experiments.report import ReportDialog, ask_and_report
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.form import Form
from kattr_tui.widgets.full_dialog import FullDialog
from kattr_tui.widgets.rows import Rows


class EditsDialog(FullDialog[None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "edits", "Edits")
        self._rows = Rows()
        self._edits = self._session.lab.edits.all()  # read now, since a key may come before the first drawing

    def content(self) -> ComposeResult:
        yield self._rows
        yield self.hint_lines()

    def on_mount(self) -> None:
        self._session.watch(self, self._load)

    def on_screen_resume(self) -> None:
        self._load()

    def action_job(self, name: str) -> None:
        ask_and_report(self, self._session, name)

    def action_use(self) -> None:
        if edit := self._edit:
            self._use(edit.base if self._in_use(edit) else edit.model_name)
            tell(self.app, f"The model is now {self._session.settings.model}.")
            self.leave()

    def action_report(self) -> None:
        if self._edit and self._edit.run:
            self.app.push_screen(ReportDialog(self._session, self._session.lab.runs.get(self._edit.run)))
        elif self._edit:
            tell(self, "The run that made this edit has been deleted.")

    def action_save(self) -> None:
        if self._edit:
            self.app.push_screen(JobForm(self._session, SAVE, model=self._edit.model_name), self._await_saving)

    def action_undo(self) -> None:
        def dropped(gone: Edit | None) -> None:
            if gone and self._in_use(gone):
                self._use(gone.base)

        if edit := self._edit:
            note = plain(f"{edit.base} was never changed. The edit's runs stay in the history.")
            form = Form(
                self._session,
                f"Undo {edit.name}?",
                [],
                lambda _: self._session.lab.edits.undo(edit.name),
                "undo",
                lambda _: note,
            )
            self.app.push_screen(form, dropped)

    @property
    def _edit(self) -> Edit | None:
        return self._edits[self._rows.cursor] if self._edits else None

    def _in_use(self, edit: Edit) -> bool:
        return self._session.settings.model == edit.model_name

    def _use(self, model: str) -> None:
        self._session.update(settings=replace(self._session.settings, model=model))
        self._session.open_run(None)

    def _await_saving(self, started: Handle[Path] | None) -> None:
        """Says when the model has been saved. The app owns the wait, so that it outlives this dialog."""
        app = self.app
        if started:
            tell(app, "Saving…")
            saving = JobWaiter[Path](
                app,
                self._session,
                lambda path: tell(app, f"Wrote {path}"),
                lambda e: tell(app, e.sentence, problem=True),
            )
            saving.ask(lambda: started)

    def _load(self) -> None:
        self._reading.request(self._session.lab.edits.all, self._list)

    def _list(self, edits: list[Edit]) -> None:
        self._edits = edits
        advice = (
            f"No edits yet. Press {key('edits.update')} to update a fact, or {key('edits.erase')} to erase a relation."
        )
        self._rows.show(len(edits), self._draw, advice)

    def _draw(self, index: int, width: int) -> Text:
        edit = self._edits[index]
        return Text.assemble(
            ("● " if self._in_use(edit) else "  ", "green"),
            fitted(edit.name, max(14, width // 6), "bold"),
            " ",
            plain(edit.description),
            plain(f"  {counted(len(edit.overlay.neurons), 'neuron')} of {edit.base.rpartition('/')[2]}", "dim"),
        )
