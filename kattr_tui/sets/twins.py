"""The dialog that makes twins. It waits for the worker, which has the tokenizer."""

from kattr.engine.lab.sets import without_twins
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.prompts.formats.selection import Selection
from kattr_tui.background import tell
from kattr_tui.errands import Errand
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form

_ADVICE = (
    "Each prompt gets a twin with the subject of another fact of its relation, and that fact's answer as its foil. "
    "A twin has as many tokens as its prompt, for this model."
)


class TwinsForm(Form[StoredSet]):
    def __init__(self, session: Session, stored: StoredSet) -> None:
        fields = [Field("name", hint=f"default: {stored.name}-twins"), Field("seed", "0")]
        heading = f"Make twins for {stored.name}"
        super().__init__(session, heading, fields, lambda _: stored, "make", lambda _: plain(_ADVICE, "dim"))
        self._stored = stored
        self._errand = Errand[StoredSet](self, session, self._made, self._failed, self._waiting)

    def on_unmount(self) -> None:
        self._errand.abandon()

    def action_submit(self) -> None:
        sets = self._session.lab.sets
        stored = self._stored
        values = self.values
        wanted = values["name"].strip() or None

        def start() -> Run:
            sets.name_for_twins(stored, wanted)
            return sets.start_twins(stored, Selection.typed("", "", "", values["seed"]).seed)

        if not self._errand.busy:
            self._errand.ask(start, lambda run: sets.end_twins(run, stored, sets.name_for_twins(stored, wanted)))

    def _waiting(self, state: str) -> None:
        self._show("#problem", plain(state, "dim"))

    def _made(self, made: StoredSet) -> None:
        if made.size < self._stored.size:
            tell(self, without_twins(self._stored, made))
        self._session.perform(lambda: made, self.leave)  # so that the list has it by then
