"""The pane of prompt sets, which adds the actions to `SetList`."""

from pathlib import Path

from textual.app import SuspendNotSupported

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.actions import Action
from kattr_tui.background import tell
from kattr_tui.clipboard import copy
from kattr_tui.editor import run_editor
from kattr_tui.experiments.forms import JobForm
from kattr_tui.keys import key
from kattr_tui.runs.settings_forms import models_form
from kattr_tui.runs.starting import Scoring
from kattr_tui.sets import importing, set_forms
from kattr_tui.sets.listing import SetList
from kattr_tui.sets.parts import parts_form
from kattr_tui.sets.twins import TwinsForm


class SetsPane(SetList):
    _marks_before: tuple[str, ...] = ()  # those that the examples replaced
    _cursor_before: StoredSet | None = None

    def offers(self, action: Action) -> bool:
        return action.method != "rescore" or self._session.shown_settings.rule == QUICK

    def on_rows_clicked(self) -> None:
        self.action_mark()

    def action_mark(self) -> None:
        names = [each.name for each in self._session.marked]
        chosen = [each.name for each in self.under_cursor]
        if set(chosen) <= set(names):
            self._session.mark([name for name in names if name not in chosen])
        else:
            self._session.mark([*dict.fromkeys([*names, *chosen])])

    def action_only(self) -> None:
        if self.under_cursor:
            self._session.mark([each.name for each in self.under_cursor])

    def action_examples(self) -> None:
        session = self._session
        if session.viewpoint.marks == session.examples:
            session.mark(self._marks_before or session.examples)
            return self.reveal(self._cursor_before)  # the set under the cursor is part of the selection
        self._marks_before = session.viewpoint.marks
        self._cursor_before = session.current_set
        session.mark(session.examples)
        if session.marked:
            self.reveal(session.marked[0])
        return tell(self, f"Marked the examples. {key('sets.examples')} marks the earlier sets again.")

    def action_run(self) -> None:
        """Scores the selection. A view that needs other work opens its form, so that nothing starts unseen."""
        session = self._session
        if session.view.experiment:
            job = EXPERIMENTS[session.view.experiment]
            self.app.push_screen(JobForm(session, job, {"sets": tuple(session.charted)}))
        elif session.view.across_models:
            self.app.push_screen(models_form(session, scores=True), session.compare_models)
        elif session.view.by_token:
            Scoring(self, session, session.charted).ask("Score at every token", ["baseline"])
        else:
            Scoring(self, session, session.selection).start()

    def action_run_with(self) -> None:
        Scoring(self, self._session, self._session.selection).ask("Score", ["model", "rule", "objective", "method"])

    def action_rescore(self) -> None:
        session = self._session
        if session.shown_settings.rule != QUICK:
            return tell(self, "These are not the quick rule's scores.")
        return Scoring(self, session, session.selection, rule=AUTO).start()

    def action_new(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(set_forms.details_form(self._session, None), self.reveal)

    def action_template(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(set_forms.template_form(self._session), self.reveal)

    def action_twins(self) -> None:
        if (stored := self.current) and self._session.can_edit():
            self.app.push_screen(TwinsForm(self._session, stored), self.reveal)

    def action_parts(self) -> None:
        if (stored := self.current) and self._session.can_edit():
            self.app.push_screen(parts_form(self._session, stored), self._imported)

    def action_edit(self) -> None:
        if (before := self.current) and self._session.can_edit():
            self.app.push_screen(set_forms.details_form(self._session, before), lambda now: self._edited(before, now))

    def action_editor(self) -> None:
        if (stored := self.current) and self._session.can_edit():
            self._session.perform(
                lambda: self._session.lab.sets.open_draft(stored), lambda p: self._edit_draft(stored, p)
            )

    def action_duplicate(self) -> None:
        session = self._session

        def copied(twin: StoredSet) -> None:
            if session.opened:
                return tell(
                    self, f"Kept as {twin.name}. It is with today's sets, which {key('main.back')} goes back to."
                )
            tell(self, f"Copied to {twin.name}.")
            self.reveal(twin)

        if stored := self.current:
            session.perform(lambda: session.lab.sets.copy(stored), copied)

    def action_delete(self) -> None:
        if (stored := self.current) and self._session.can_edit():
            message = f"Deleted {stored.name}. Press {key('sets.undo')} to undo."
            self._session.perform(lambda: self._session.lab.sets.remove(stored), lambda _: tell(self, message))

    def action_import(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(importing.import_form(self._session), self._imported)

    def action_fetch(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(importing.fetch_form(self._session), self._imported)

    def action_export(self) -> None:
        if self.current:
            self.app.push_screen(set_forms.export_form(self._session, self.current))

    def action_copy(self) -> None:
        if self.current:
            copy(self, self.current.name, "the set's name")

    def action_undo(self) -> None:
        if self._session.can_edit():
            self._session.perform(self._session.lab.sets.undo, lambda what: tell(self, f"Undid {what}."))

    def action_redo(self) -> None:
        if self._session.can_edit():
            self._session.perform(self._session.lab.sets.redo, lambda what: tell(self, f"Redid {what}."))

    def _edit_draft(self, stored: StoredSet, path: Path) -> None:
        problem = None
        try:
            with self.app.suspend():
                # Caught inside, because an exception would leave the terminal suspended.
                try:
                    run_editor(path)
                except KattrError as error:
                    problem = str(error)
        except SuspendNotSupported:
            problem = "This terminal cannot hand over to an editor. Use 'kattr sets edit'."
        if problem:
            return tell(self, problem, problem=True)
        self._session.perform(
            lambda: self._session.lab.sets.apply_draft(stored, path), lambda now: self._edited(stored, now)
        )

    def _edited(self, before: StoredSet, now: StoredSet | None) -> None:
        if now and now.name != before.name:
            self._session.set_viewpoint(self._session.viewpoint.renaming(before.name, now.name))
        self.reveal(now)

    def _imported(self, added: importing.Added | None) -> None:
        if added:
            sets, notes = added
            tell(self, " ".join([f"Added {counted(sum(each.size for each in sets), 'prompt')}.", *notes]))
            self.reveal(sets[0])
