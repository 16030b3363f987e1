"""The pane of prompt sets, which adds the actions to `SetList`."""

from pathlib import Path

from textual.app import SuspendNotSupported

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.background import tell
from kattr_tui.clipboard import copy
from kattr_tui.editor import run_editor
from kattr_tui.keys import key
from kattr_tui.runs.starting import start_run, start_series
from kattr_tui.sets import importing, set_forms
from kattr_tui.sets.listing import SetList
from kattr_tui.sets.parts import parts_form
from kattr_tui.sets.twins import TwinsForm


class SetsPane(SetList):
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
        self._session.mark(self._session.examples)

    def action_run(self) -> None:
        session = self._session
        if session.view.experiment:
            job, sets = EXPERIMENTS[session.view.experiment], session.charted
            return session.perform(lambda: session.lab_for_work(session.opened).submit(job, *sets))
        if session.view.across_models:
            return start_series(self, session, session.charted)
        sets = self._to_score()
        # If everything is scored, the user must want the scores that a sweep did not keep.
        complete = all(map(session.snapshot.is_scored, sets))
        start_run(self, session, sets, session.opened, "all" if complete else None)

    def action_rescore(self) -> None:
        session = self._session
        if session.shown_settings.rule != QUICK:
            return tell(self, f"These are not the quick rule's scores. {key('main.settings')} chooses a rule.")
        start_run(self, session, self._to_score(), session.opened, None, AUTO)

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

    def _to_score(self) -> list[StoredSet]:
        if self._session.view.by_token:  # scoring every token is slow, so only the charted sets are scored
            return [each for each in self._session.charted if each.size]
        chosen = dict.fromkeys([*self._session.marked, *filter(None, [self.current])])
        return [each for each in chosen if each.size]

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
