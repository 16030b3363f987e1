"""Runs work off the UI thread, and shows its results and errors as notifications."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from textual.dom import DOMNode

from kattr.prompts.display import printable
from kattr.prompts.errors import KattrError
from kattr_tui.error_log import logged

T = TypeVar("T")


class Background:
    """Runs jobs in a thread, one at a time, and hands each result back on the UI thread."""

    def __init__(self, owner: DOMNode, *, latest_only: bool) -> None:
        """With `latest_only`, a new job drops the waiting ones, except those that were requested with `keep`."""
        self._owner = owner
        self._latest_only = latest_only
        self._jobs: deque[tuple[Any, ...]] = deque()
        self.busy = False

    def request(
        self,
        job: Callable[[], T],
        then: Callable[[T], object] = lambda result: None,
        otherwise: Callable[[KattrError], object] | None = None,
        keep: bool = False,
    ) -> None:
        if self._latest_only:
            self._jobs = deque(waiting for waiting in self._jobs if waiting[-1])
        self._jobs.append((job, then, otherwise or self._report, keep))
        if not self.busy and self._owner.is_attached:
            self.busy = True
            self._owner.run_worker(self._drain, group="background")  # type: ignore[arg-type]

    async def _drain(self) -> None:
        try:
            while self._jobs:
                job, then, otherwise, _ = self._jobs.popleft()
                try:
                    result = await asyncio.to_thread(job)
                except Exception as error:  # a crash would lose what the user has typed
                    outcome = partial(otherwise, logged(error))
                else:
                    outcome = partial(then, result)
                if is_alive(self._owner):
                    with guarded(self._owner):
                        outcome()
        finally:
            self.busy = False

    def _report(self, error: KattrError) -> None:
        tell(self._owner, error.sentence, problem=True)


def is_alive(node: DOMNode) -> bool:
    """Returns whether a widget is safe to update. A closing one is still attached after it has lost its children."""
    return node.is_attached and all(each.is_running for each in node.ancestors_with_self)


@contextmanager
def guarded(node: DOMNode) -> Iterator[None]:
    """Shows an exception in the block as a notification, and lets the app go on."""
    app = node.app
    try:
        yield
    except Exception as error:
        if app.is_running:  # while the app closes, errors about missing widgets are expected
            tell(app, logged(error).sentence, problem=True)


def tell(node: DOMNode, message: str, *, problem: bool = False) -> None:
    """Shows a notification in place of any earlier one. The message is not read as markup."""
    node.app.clear_notifications()  # a pile of them would hide a small screen
    severity: Any = "error" if problem else "information"
    node.app.notify(printable(message), severity=severity, markup=False, timeout=10 if problem else 4)
