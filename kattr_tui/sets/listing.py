"""The list of prompt sets: its headings, its filter and its cursor."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import printable, shortened
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.sets.folds import Folds, Heading, tag_of
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.rows import Rows
from kattr_tui.widgets.search import SearchBar

_FOLDS = "folded groups"


class SetList(Rows):
    """Lists the sets under their first tags. The cursor skips an open heading, and stops on a folded one."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "unfold")]
    LINES_ABOVE = 1

    def __init__(self, session: Session) -> None:
        super().__init__(id="sets", classes="pane")
        self._session = session
        self._rows: list[StoredSet | Heading] = []
        self._letters: dict[str, str] = {}
        self._folds = Folds(session.lab.store.preferences.get(_FOLDS, {}))
        self._filter = ""
        self._opened: int | None = None
        self._present = ("", "")  # the filter and the set to restore when a past run is closed

    @property
    def current(self) -> StoredSet | None:
        return self._row if isinstance(self._row, StoredSet) else None

    @property
    def under_cursor(self) -> Sequence[StoredSet]:
        """The set under the cursor, or all the sets of the folded heading there."""
        if isinstance(self._row, Heading):
            return self._row.sets
        return [self._row] if self._row else []

    def on_mount(self) -> None:
        self._session.watch(self, self._update)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < len(self._rows):
            row = self._rows[index]
            if isinstance(row, Heading):
                event.prevent_default()
                self._fold({row.name: not row.folded})

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "unfold" or isinstance(self._row, Heading)

    def go_to(self, index: int) -> None:
        index = max(0, min(index, self.count - 1))
        if self._rows and isinstance(row := self._rows[index], Heading) and not row.folded:
            index += -1 if 0 < index < self.cursor else 1
        super().go_to(index)

    def moved(self) -> None:
        self._describe()
        if self.current != self._session.current_set:
            self._session.update(current_set=self.current)

    def action_filter(self) -> None:
        self.app.push_screen(SearchBar(self._filter, "name, tag, kind or description", self._apply_filter))

    def action_fold(self) -> None:
        if self.under_cursor:
            self._fold({tag_of(self.under_cursor[0]): self.current is not None})

    action_unfold = action_fold

    def action_fold_all(self) -> None:
        headings = [row for row in self._rows if isinstance(row, Heading)]
        self._fold(dict.fromkeys((each.name for each in headings), not any(each.folded for each in headings)))

    def reveal(self, stored: StoredSet | None) -> None:
        if stored:
            self._folds.reveal([stored], insist=True)
            self._apply_filter(self._filter if stored.matches(self._filter) else "")
            self._go_to_set(stored.name)

    @property
    def _row(self) -> StoredSet | Heading | None:
        return self._rows[self.cursor] if self._rows else None

    def _fold(self, choices: dict[str, bool]) -> None:
        chosen = self._folds.chosen = self._folds.chosen | choices
        self._update()
        self._session.perform(lambda: self._session.lab.store.preferences.set(_FOLDS, chosen))

    def _apply_filter(self, text: str) -> None:
        self._filter = text
        self._update()

    def _update(self) -> None:
        session = self._session
        everything = session.snapshot.sets
        marked = session.marked
        followed = self._follow_run(self.under_cursor[0].name if self.under_cursor else "")
        self._folds.reveal([*marked, self.current] if self.current else marked)
        matching = [each for each in everything if each.matches(self._filter)] if self._filter else everything
        self._rows = self._folds.rows(matching, all_open=bool(self._filter))
        letters = ascii_uppercase + "+" * len(marked)
        self._letters = {each.name: letter for each, letter in zip(marked, letters, strict=False)}
        empty = (
            f"No set matches. Press {key('sets.filter')} and esc to clear."
            if everything
            else f"No sets. Press {key('sets.new')} for one, or {key('sets.import')} to import."
        )
        self.show(len(self._rows), self._draw, empty if session.loaded else "")
        self.border_title = f"Sets of run {session.opened.id}" if session.opened else "Prompt sets"
        self._go_to_set(followed)

    def _follow_run(self, name: str) -> str:
        """Resets the filter when a past run opens and restores it afterwards. Returns the set to put the cursor on."""
        opened = self._session.opened.id if self._session.opened else None
        if opened == self._opened:
            return name
        if self._opened is None:
            self._present = (self._filter, name)
        self._opened = opened
        first = next((each.name for each in self._session.marked), "")
        self._filter, name = ("", first) if opened else self._present
        return name

    def _go_to_set(self, name: str) -> None:
        """Moves the cursor to a set, or to its folded heading. If the set is gone, the cursor stays where it is."""
        places = (place for place, row in enumerate(self._rows) if _stands_for(row, name))
        place = next(places, self.cursor)
        is_on_open_heading = isinstance(self._row, Heading) and not self._row.folded
        if place != self.cursor or is_on_open_heading:
            self.go_to(place)
        else:
            self.moved()

    def _describe(self) -> None:
        state = f"{len(self._letters)} of {len(self._session.snapshot.sets)} marked"
        if isinstance(self._row, Heading):
            state = "enter opens"
        self.border_subtitle = plain(f"/{self._filter}" if self._filter else state)

    def _draw(self, index: int, width: int) -> Text:
        row = self._rows[index]
        return self._draw_heading(row, width) if isinstance(row, Heading) else self._draw_set(row, width)

    def _draw_heading(self, heading: Heading, width: int) -> Text:
        if not heading.folded:
            return plain(f"▾ {heading.name}", "dim")
        marked = sum(each.name in self._letters for each in heading.sets)
        count = f"{marked} marked" if marked else f"({len(heading.sets):,})"
        return Text.assemble(fitted(f"▸ {heading.name}", width - len(count) - 1), " ", (count, "dim"))

    def _draw_set(self, stored: StoredSet, width: int) -> Text:
        scored = self._session.snapshot.scored.get(stored.list_id, 0)
        size = self._session.snapshot.usable.get(stored.list_id, stored.size)
        icon, style = ("○", "dim") if not scored else ("●", "green") if scored == size else ("◐", "yellow")
        count = "/".join("…" if n is None else str(n) if n < 10_000 else f"{n // 1000}k" for n in (scored, size))
        letter = self._letters.get(stored.name, " ")
        room = width - len(count) - 5
        name = Text(shortened(printable(stored.name), max(1, room)), "bold" if letter.strip() else "")
        if room - name.cell_len > 16 and stored.description:
            name = Text.assemble(name, " " * max(2, 16 - name.cell_len), plain(stored.description, "dim"))
        return Text.assemble((f"{letter} ", "bold"), fitted(name, room), f" {count} ", (icon, style))


def _stands_for(row: StoredSet | Heading, name: str) -> bool:
    """Returns whether the row is the named set, or the folded heading that hides it."""
    if isinstance(row, Heading):
        return row.folded and any(each.name == name for each in row.sets)
    return row.name == name
