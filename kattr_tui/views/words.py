"""Asks the worker for the words that a view's neurons promote."""

from collections.abc import Callable

from textual.dom import DOMNode

from kattr.engine.export.report import Report
from kattr.engine.lab.jobs import Handle
from kattr.prompts.errors import KattrError
from kattr_tui.background import tell
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.session import Session


class _NotLoaded(KattrError):
    """No worker has the model, and nobody has asked to load it."""


class WordReader:
    def __init__(self, owner: DOMNode, session: Session, changed: Callable[[], None]) -> None:
        self._owner = owner
        self._session = session
        self._changed = changed
        self._waiter = JobWaiter[int](owner, session, self._arrived, self._refused, self._waiting)
        self._tried: object = None
        self._arrivals = 0
        self._reading = False

    @property
    def state(self) -> tuple[int, bool]:
        return self._arrivals, self._reading

    def consider(self, report: Report) -> None:
        """Asks for the words that a report lacks. It asks again only if the user insists or the workers change."""
        session = self._session
        if self._waiter.busy:
            return
        insist = session.wants_words
        session.wants_words = False
        question = (report.data.words_wanted, report.scope and report.scope.id, len(session.snapshot.workers))
        if not report.data.words_wanted or (question == self._tried and not insist):
            return
        self._tried = question
        lab = session.lab

        def start() -> Handle[int]:
            if handle := lab.read_words(report, insist):
                return handle
            raise _NotLoaded

        self._waiter.ask(start)

    def abandon(self) -> None:
        self._waiter.abandon()

    def _waiting(self, _state: str) -> None:
        self._reading = True
        self._changed()

    def _arrived(self, _count: int) -> None:
        self._arrivals += 1
        self._reading = False
        self._changed()

    def _refused(self, error: KattrError) -> None:
        self._reading = False
        self._changed()
        if not isinstance(error, _NotLoaded):
            tell(self._owner, error.sentence, problem=True)
