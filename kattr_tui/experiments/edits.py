"""The dialog in which a user uses an edit as the model, reads its report, saves it or undoes it."""

from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult

from kattr.engine.experiments.errands import SAVE
from kattr.engine.records.edits import Edit
from kattr.prompts.display import counted
from kattr_tui.background import tell
from kattr_tui.experiments.forms import JobForm
from kattr_tui.experiments.saving import save_model
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.form import Form
from kattr_tui.widgets.full_dialog import FullDialog
from kattr_tui.widgets.rows import Rows


class EditsDialog(FullDialog[None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "edits", "Edits", ("edits.use", "edits.undo"))
        self._rows = Rows()
        self._edits = self.session.lab.edits.all()  # read now, since a key may come before the first drawing

    def content(self) -> ComposeResult:
        yield self._rows

    def on_mount(self) -> None:
        self.session.watch(self, self._load)

    def on_screen_resume(self) -> None:
        self._load()

    def focused_thing(self) -> str:
        return "Edit"

    def name_of(self, thing: str) -> str:
        return self._edit.name if self._edit else ""

    def action_use(self) -> None:
        if edit := self._edit:
            self._use(edit.base if self._in_use(edit) else edit.model_name)
            tell(self.app, f"The model is now {self.session.settings.model}.")
            self.leave()

    def action_report(self) -> None:
        if self._edit and self._edit.run:
            self.session.show_run(self.session.lab.runs.get(self._edit.run))
        elif self._edit:
            tell(self, "The run that made this edit has been deleted.")

    def action_save(self) -> None:
        if self._edit:
            save_model(self.app, JobForm(self.session, SAVE, {}, model=self._edit.model_name), self.session)

    def action_undo(self) -> None:
        def dropped(gone: Edit | None) -> None:
            if gone and self._in_use(gone):
                self._use(gone.base)

        if edit := self._edit:
            note = plain(f"{edit.base} was never changed. The edit's runs stay in the history.")
            form = Form(
                self.session,
                f"Undo {edit.name}?",
                [],
                lambda _: self.session.lab.edits.undo(edit.name),
                "undo",
                lambda _: note,
            )
            self.app.push_screen(form, dropped)

    @property
    def _edit(self) -> Edit | None:
        return self._edits[self._rows.cursor] if self._edits else None

    def _in_use(self, edit: Edit) -> bool:
        return self.session.settings.model == edit.model_name

    def _use(self, model: str) -> None:
        self.session.update(settings=replace(self.session.settings, model=model))
        self.session.open_run(None)

    def _load(self) -> None:
        self._reading.request(self.session.lab.edits.all, self._list)

    def _list(self, edits: list[Edit]) -> None:
        self._edits = edits
        advice = f"No edits yet. On the main screen, {key('main.update')} makes one."
        self._rows.show(len(edits), self._draw, advice)

    def _draw(self, index: int, width: int) -> Text:
        edit = self._edits[index]
        return Text.assemble(
            ("● " if self._in_use(edit) else "  ", "green"),
            fitted(edit.name, max(14, width // 6), "bold"),
            " ",
            plain(edit.description),
            plain(f"  {counted(len(edit.overlay.changed), 'neuron')} of {edit.base.rpartition('/')[2]}", "dim"),
        )
