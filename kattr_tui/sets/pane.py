"""The list of prompt sets, with how much of each is scored and which are marked for the charts."""

from functools import partial
from pathlib import Path
from string import ascii_uppercase

from rich.text import Text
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
from kattr_tui.runs.starting import start_run
from kattr_tui.session import Session
from kattr_tui.sets import importing, set_forms
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.search import SearchBar


class SetsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="sets", classes="pane")
        self._session = session
        self._sets: list[StoredSet] = []
        self._letters: dict[str, str] = {}
        self._filter = ""
        self._examples = session.view.examples

    @property
    def current(self) -> StoredSet | None:
        return self._sets[self.cursor] if self._sets else None

    def on_mount(self) -> None:
        self._session.watch(self, self._update)

    def moved(self) -> None:
        if self.current != self._session.current_set:
            self._session.update(current_set=self.current)

    def on_rows_clicked(self) -> None:
        self.action_mark()

    def action_mark(self) -> None:
        if self.current:
            names = [each.name for each in self._session.marked]
            name = self.current.name
            self._session.mark([other for other in names if other != name] if name in names else [*names, name])

    def action_only(self) -> None:
        if self.current:
            self._session.mark([self.current.name])

    def action_examples(self) -> None:
        self._session.mark(self._session.examples)

    def action_run(self) -> None:
        session = self._session
        if session.view.experiment:
            spec = EXPERIMENTS[session.view.experiment].spec()
            return session.perform(partial(session.start, spec, session.charted))
        sets = self._to_score()
        # With everything scored, r can only be asking for what a sweep left out.
        counts = session.snapshot
        complete = all(counts.scored.get(each.list_id) == counts.usable.get(each.list_id) for each in sets)
        start_run(self, session, sets, session.opened, "all" if complete else None)

    def action_rescore(self) -> None:
        session = self._session
        if session.shown_settings.rule != QUICK:
            return tell(self, f"These are not the quick rule's scores. {key('main.settings')} chooses a rule.")
        start_run(self, session, self._to_score(), session.opened, None, AUTO)

    def action_filter(self) -> None:
        self.app.push_screen(SearchBar(self._filter, "name, tag, kind or description", self._apply_filter))

    def action_new(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(set_forms.details_form(self._session, None), self._reveal)

    def action_template(self) -> None:
        if self._session.can_edit():
            self.app.push_screen(set_forms.template_form(self._session), self._reveal)

    def action_edit(self) -> None:
        if (before := self.current) and self._session.can_edit():
            self.app.push_screen(set_forms.details_form(self._session, before), lambda now: self._edited(before, now))

    def action_editor(self) -> None:
        if (stored := self.current) and self._session.can_edit():
            self._session.perform(
                lambda: self._session.lab.sets.open_draft(stored), lambda p: self._edit_draft(stored, p)
            )

    def action_duplicate(self) -> None:
        def copied(twin: StoredSet) -> None:
            tell(self, f"Copied to {twin.name}.")
            self._reveal(twin)

        if stored := self.current:
            self._session.perform(lambda: self._session.lab.sets.copy(stored), copied)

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
            form = set_forms.export_form(self._session, self.current)
            self.app.push_screen(form, lambda path: tell(self, f"Wrote {path}") if path else None)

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
        chosen = dict.fromkeys([*self._session.charted, *filter(None, [self.current])])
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
            self._session.look(self._session.viewpoint.renaming(before.name, now.name))
        self._reveal(now)

    def _imported(self, added: importing.Added | None) -> None:
        if added:
            sets, notes = added
            tell(self, " ".join([f"Added {counted(sum(each.size for each in sets), 'prompt')}.", *notes]))
            self._reveal(sets[0])

    def _reveal(self, stored: StoredSet | None) -> None:
        if stored and stored not in self._sets:
            self._apply_filter("")
        if stored in self._sets:
            self.go_to(self._sets.index(stored))

    def _apply_filter(self, text: str) -> None:
        self._filter = text
        self._update()

    def _update(self) -> None:
        session = self._session
        before = self.current
        everything = session.snapshot.sets
        marked = session.marked
        self._sets = [each for each in everything if each.matches(self._filter)]
        letters = ascii_uppercase + "+" * len(marked)
        self._letters = {each.name: letter for each, letter in zip(marked, letters, strict=False)}
        empty = (
            f"No set matches. Press {key('sets.filter')} and esc to clear."
            if everything
            else f"No sets. Press {key('sets.new')} for one, or {key('sets.import')} to import."
        )
        self.show(len(self._sets), self._draw, empty * session.loaded)
        names = [each.name for each in self._sets]
        if before and before.name in names and names.index(before.name) != self.cursor:
            self.go_to(names.index(before.name))
        if self._examples != session.view.examples:  # this view has other marks, which may be out of sight
            self._examples = session.view.examples
            if marked and marked[0] in self._sets and self.current not in marked:
                self.go_to(self._sets.index(marked[0]))
        self.border_title = f"Sets of run {session.opened.id}" if session.opened else "Prompt sets"
        self.border_subtitle = plain(
            f"/{self._filter}" if self._filter else f"{len(marked)} of {len(everything)} marked"
        )
        self.moved()

    def _draw(self, index: int, width: int) -> Text:
        stored = self._sets[index]
        scored = self._session.snapshot.scored.get(stored.list_id, 0)
        size = self._session.snapshot.usable.get(stored.list_id, stored.size)
        icon, style = ("○", "dim") if not scored else ("●", "green") if scored == size else ("◐", "yellow")
        count = "/".join("…" if n is None else str(n) if n < 10_000 else f"{n // 1000}k" for n in (scored, size))
        letter = self._letters.get(stored.name, " ")
        name = plain(stored.name, "bold" if letter.strip() else "")
        if width > 36 and stored.tags:
            name = Text.assemble(name, " " * max(2, 16 - name.cell_len), plain(", ".join(stored.tags), "dim"))
        return Text.assemble((f"{letter} ", "bold"), fitted(name, width - len(count) - 5), f" {count} ", (icon, style))
