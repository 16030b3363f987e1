"""The prompts of the set under the cursor, read a page at a time."""

from collections.abc import Sequence

from rich.text import Text

from kattr.engine.lab.sets import PromptRow
from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.prompts.items import MID_SENTENCE, Item
from kattr_tui.background import Background, tell
from kattr_tui.clipboard import copy
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.sets.details import prompt_details, sentence
from kattr_tui.sets.pasting import Save, paste_form
from kattr_tui.sets.prompt_editor import PromptEditor
from kattr_tui.text import fitted, plain, probability
from kattr_tui.widgets.dialog import Notice
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.search import SearchBar

_PAGE = 64
_PAGES_KEPT = 16


class PromptsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="prompts", classes="pane")
        self._session = session
        self._sets = session.lab.sets
        self._searching = Background(self, latest_only=True)
        self._set: StoredSet | None = None
        self._scope: Scope | None = None
        self._filter = ""
        self._positions: Sequence[int] = ()  # where in the set the rows that pass the filter are
        self._pages: dict[int, list[PromptRow]] = {}
        self._failures = 0

    @property
    def item(self) -> Item | None:
        return self._row(self.cursor).item if self._set and self.count else None

    def on_mount(self) -> None:
        self._session.watch(self, self._update)

    def moved(self) -> None:
        place = f"{self.cursor + 1:,} of {self.count:,}" if self.count else ""
        self.border_subtitle = plain(f"{place} /{self._filter}".strip() if self._filter else place)

    def on_rows_clicked(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if self._set and self.count:
            heading = f"{self._set.name}, row {self._positions[self.cursor] + 1:,}"
            row = self._row(self.cursor)
            shown = self._sets.model_input(row.item, self._scope)
            details = prompt_details(row.item, row.scored, row.failure, shown, self._session.approximate)
            self.app.push_screen(Notice(heading, details))

    def action_copy(self) -> None:
        if self.count:
            copy(self, self._row(self.cursor).item.prompt, "the prompt")

    def action_filter(self) -> None:
        self.app.push_screen(SearchBar(self._filter, "text in any field of a prompt", self._apply_filter))

    def action_new(self) -> None:
        """Opens the editor for a new prompt, filled in as a paraphrase of the one under the cursor."""
        if (stored := self._set) and self._session.can_edit():
            like = self.item.cells() if self.item else {}
            append = self._appending(stored)
            heading = f"New prompt in {stored.name}"
            editor = PromptEditor(
                self._session, heading, like | {"prompt": ""}, lambda item: append([item]), is_paraphrase=True
            )
            self.app.push_screen(editor, self._appended)

    def action_paste(self, text: str = "") -> None:
        if (stored := self._set) and self._session.can_edit():
            self.app.push_screen(paste_form(self._session, stored, self._appending(stored), text), self._appended)

    def action_edit(self) -> None:
        if (stored := self._set) and self.count and self._session.can_edit():
            at = self._positions[self.cursor]
            item = self._row(self.cursor).item

            def save(new: Item) -> StoredSet:
                return stored if new == item else self._sets.splice(stored, at, at + 1, [new])

            self.app.push_screen(PromptEditor(self._session, f"{stored.name}, row {at + 1:,}", item.cells(), save))

    def action_duplicate(self) -> None:
        if (stored := self._set) and self.count and self._session.can_edit():
            after = self._positions[self.cursor] + 1
            item = self._row(self.cursor).item
            self._session.perform(
                lambda: self._sets.splice(stored, after, after, [item]), lambda _: self.action_move(1)
            )

    def action_delete(self) -> None:
        if (stored := self._set) and self.count and self._session.can_edit():
            at = self._positions[self.cursor]
            message = f"Deleted row {at + 1:,}. Press {key('sets.undo')} to undo."
            self._session.perform(lambda: self._sets.splice(stored, at, at + 1, []), lambda _: tell(self, message))

    def _appending(self, stored: StoredSet) -> Save:
        def append(items: list[Item]) -> StoredSet:
            latest = self._sets.get(stored.name)
            return self._sets.splice(latest, latest.size, latest.size, items)

        return append

    def _appended(self, stored: StoredSet | None) -> None:
        if stored:
            self._apply_filter("")
            self.go_to(stored.size - 1)
            self.focus()

    def _update(self) -> None:
        stored = self._session.current_set
        scope = self._session.snapshot.scope
        before = self._set
        failures = sum(run.failed for run in self._session.snapshot.runs)
        if (scope, failures) != (self._scope, self._failures):
            self._scope = scope
            self._failures = failures
            self._pages = {}
            self.refresh()
        if stored and before and stored.name == before.name:
            if stored != before:
                self._apply_filter(self._filter)
        elif stored != before or not self.border_title:
            self._apply_filter("")
            self.go_to(0)

    def _apply_filter(self, text: str) -> None:
        stored = self._session.current_set
        self._filter = text

        def found(positions: Sequence[int]) -> None:
            if (stored, text) == (self._session.current_set, self._filter):
                self._set = stored
                self._positions = positions
                self._pages = {}
                self.border_title = plain(stored.name) if stored else "Prompts"
                adding = f"Paste some, or press tab and {key('prompts.new')} to write one."
                empty = "No prompt matches." if text else f"No prompts. {adding}"
                self.show(len(positions), self._draw, empty if stored else "")
                self.go_to(self.cursor)

        if stored and text:
            self._searching.request(lambda: self._sets.search(stored, text), found)
        else:
            found(range(stored.size if stored else 0))

    def _row(self, index: int) -> PromptRow:
        assert self._set is not None
        page = index // _PAGE
        if page not in self._pages:
            if len(self._pages) >= _PAGES_KEPT:
                self._pages.clear()
            positions = self._positions[page * _PAGE : (page + 1) * _PAGE]
            self._pages[page] = self._sets.page(self._set, positions, self._scope)
        rows = self._pages[page]
        # Another process can delete and collect the set between two polls.
        return rows[index % _PAGE] if rows else PromptRow(Item("", ""))

    def _draw(self, index: int, width: int) -> Text:
        row = self._row(index)
        if scored := row.scored:
            flag = Text("!", "bold yellow") if scored.warnings else " "
            verdict = Text.assemble(flag, (f"{probability(scored.target.probability):>4}", "dim"))
        elif row.failure == MID_SENTENCE:
            verdict = Text(" skip", "dim")
        else:
            verdict = Text(" failed" if row.failure else "", "red")
        room = width - verdict.cell_len
        return Text.assemble(fitted(sentence(row.item, room), room), verdict)
