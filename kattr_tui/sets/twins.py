"""The dialog that makes twins. It waits for the worker, which has the tokenizer."""

from kattr.engine.experiments.errands import TWINS, Twinned
from kattr.engine.records.sets import StoredSet
from kattr_tui.background import tell
from kattr_tui.experiments.forms import JobForm
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.session import Session
from kattr_tui.text import plain


class TwinsForm(JobForm):
    """Makes a copy of a set with twins, and closes with the new set."""

    def __init__(self, session: Session, stored: StoredSet) -> None:
        super().__init__(session, TWINS, {"set": stored})
        self._waiter = JobWaiter[Twinned](self, session, self._made, self._failed, self._waiting)

    def on_unmount(self) -> None:
        self._waiter.abandon()

    def action_submit(self) -> None:
        values = self.values
        if not self._waiter.busy:
            self._waiter.ask(lambda: self._submit(values))

    def _waiting(self, state: str) -> None:
        self._show("#problem", plain(state, "dim"))

    def _made(self, made: Twinned) -> None:
        if made.note:
            tell(self, made.note)
        self._session.perform(lambda: self._session.lab.sets.get(made.name), self.leave)
