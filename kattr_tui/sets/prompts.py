"""The prompts of the set under the cursor, read a page at a time."""

from rich.text import Text

from kattr.engine.analysis.scored import Scored
from kattr.prompts.items import MASK, Item
from kattr.store.models import Scope
from kattr.store.sets import StoredSet
from kattr_tui.session import Session
from kattr_tui.sets.details import prompt_details
from kattr_tui.text import fitted, plain, probability
from kattr_tui.widgets.dialog import Notice
from kattr_tui.widgets.rows import Rows

_PAGE = 64
_PAGES_KEPT = 16


class PromptsPane(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(id="prompts", classes="pane")
        self._session = session
        self._set: StoredSet | None = None
        self._scope: Scope | None = None
        self._pages: dict[int, list[tuple[Item, Scored | None]]] = {}
        self.border_title = "Prompts"

    def on_mount(self) -> None:
        self._session.changed.subscribe(self, lambda _: self._update(), immediate=True)

    def moved(self) -> None:
        self.border_subtitle = f"{self.cursor + 1:,} of {self.count:,}" if self.count else ""

    def on_rows_clicked(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if self._set and self.count:
            heading = f"{self._set.name}, row {self.cursor + 1:,}"
            self.app.push_screen(Notice(heading, prompt_details(*self._row(self.cursor))))

    def _update(self) -> None:
        stored, scope, before = self._session.current_set, self._session.snapshot.scope, self._set
        if (stored, scope) == (self._set, self._scope):
            return
        self._set, self._scope, self._pages = stored, scope, {}
        self.border_title = plain(stored.name) if stored else "Prompts"
        self.show(stored.size if stored else 0, self._draw, "No prompts." if stored else "")
        same_set = stored and before and stored.name == before.name
        self.moved() if same_set else self.go_to(0)

    def _row(self, index: int) -> tuple[Item, Scored | None]:
        assert self._set is not None
        page, workspace = index // _PAGE, self._session.workspace
        if page not in self._pages:
            if len(self._pages) >= _PAGES_KEPT:
                self._pages.clear()
            items = workspace.store.sets.items(self._set, page * _PAGE, (page + 1) * _PAGE)
            self._pages[page] = list(zip(items, workspace.reader.scored(items, self._scope), strict=True))
        return self._pages[page][index % _PAGE]

    def _draw(self, index: int, width: int) -> Text:
        item, scored = self._row(index)
        before, _, after = item.prompt.partition(MASK)
        answer = f"[{item.target}/{item.foil}]" if item.foil else f"[{item.target}]"
        sentence = Text.assemble(plain(before), plain(answer, "bold"), plain(after))
        if scored is None:
            return sentence
        flag = Text("!", "bold yellow") if scored.warnings else " "
        verdict = Text.assemble(flag, (f"{probability(scored.target.probability):>4}", "dim"))
        return Text.assemble(fitted(sentence, width - verdict.cell_len - 1), " ", verdict)
