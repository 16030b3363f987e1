"""The list of prompt sets, with how much of each is scored and which are marked for the charts."""

from string import ascii_uppercase

from rich.text import Text

from kattr.store.runs import Run
from kattr.store.sets import StoredSet
from kattr_tui.background import tell
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.rows import Rows


class SetsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="sets", classes="pane")
        self._session = session
        self._sets: list[StoredSet] = []
        self._letters: dict[str, str] = {}
        self.border_title = "Prompt sets"

    @property
    def current(self) -> StoredSet | None:
        return self._sets[self.cursor] if self._sets else None

    def on_mount(self) -> None:
        self._session.changed.subscribe(self, lambda _: self._update(), immediate=True)

    def moved(self) -> None:
        if self.current != self._session.current_set:
            self._session.update(current_set=self.current)

    def on_rows_clicked(self) -> None:
        self.action_mark()

    def action_mark(self) -> None:
        if self.current:
            names, name = [each.name for each in self._session.marked], self.current.name
            self._session.mark([other for other in names if other != name] if name in names else [*names, name])

    def action_only(self) -> None:
        if self.current:
            self._session.mark([self.current.name])

    def action_examples(self) -> None:
        self._session.mark(self._session.view.examples)

    def action_run(self) -> None:
        session = self._session
        wanted = dict.fromkeys([*session.charted, *filter(None, [self.current])])
        sets = [each for each in wanted if each.size]
        session.perform(lambda: session.workspace.submit(sets, session.settings, session.device), self._submitted)

    def _submitted(self, run: Run) -> None:
        if not run.active:
            tell(self, "Already scored, so there was nothing to compute.")

    def _update(self) -> None:
        session, before = self._session, self.current
        self._sets = list(session.snapshot.sets)
        letters = ascii_uppercase + "+" * len(session.marked)
        self._letters = {each.name: letter for each, letter in zip(session.marked, letters, strict=False)}
        self.show(len(self._sets), self._draw, "No sets. Press i to import one." * session.loaded)
        names = [each.name for each in self._sets]
        if before and before.name in names and names.index(before.name) != self.cursor:
            self.go_to(names.index(before.name))
        self.border_subtitle = plain(f"{len(self._letters)} of {len(session.snapshot.sets)} marked")
        self.moved()

    def _draw(self, index: int, width: int) -> Text:
        stored = self._sets[index]
        scored = self._session.snapshot.scored.get(stored.list_id, 0)
        icon, style = ("○", "dim") if not scored else ("●", "green") if scored == stored.size else ("◐", "yellow")
        count = f"{scored}/{stored.size}" if stored.size < 10_000 else f"{scored // 1000}/{stored.size // 1000}k"
        letter = self._letters.get(stored.name, " ")
        name = plain(stored.name, "bold" if letter.strip() else "")
        if width > 36 and stored.tags:
            name = Text.assemble(name, " " * max(2, 16 - name.cell_len), plain(", ".join(stored.tags), "dim"))
        return Text.assemble((f"{letter} ", "bold"), fitted(name, width - len(count) - 5), f" {count} ", (icon, style))
