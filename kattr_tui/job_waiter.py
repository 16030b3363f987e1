"""Lets the app wait for the worker's answer to a small job, without blocking the screen."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Generic, TypeVar

from textual.dom import DOMNode

from kattr.engine.lab.jobs import Handle
from kattr.engine.records.runs import Run
from kattr.prompts.errors import KattrError
from kattr_tui.background import Background
from kattr_tui.progress import describe
from kattr_tui.session import Session

T = TypeVar("T")
_POLL_SECONDS = 0.1


class JobWaiter(Generic[T]):
    """Starts one job at a time and polls it. Calls `waiting` with its progress, then `answered` or `refused`."""

    def __init__(
        self,
        owner: DOMNode,
        session: Session,
        answered: Callable[[T], object],
        refused: Callable[[KattrError], object],
        waiting: Callable[[str], object] = lambda state: None,
    ) -> None:
        self._owner = owner
        self._session = session
        self._answered = answered
        self._refused = refused
        self._waiting = waiting
        self._calls = Background(owner, latest_only=False)
        self._run: Run | None = None
        self.busy = False

    def ask(self, start: Callable[[], Handle[Any]], end: Callable[[Any], T] = lambda result: result) -> None:
        """Starts a job. `end` turns its result into the answer. `start` and `end` run off the UI thread."""

        def begin() -> Handle[Any]:
            handle = start()
            self._run = handle.run
            return handle

        def outcome(handle: Handle[Any]) -> T | Handle[Any]:
            run = self._session.lab.runs.get(handle.run)
            return replace(handle, run=run) if run.active else end(handle.result())

        def check(handle: Handle[Any]) -> None:
            self._calls.request(lambda: outcome(handle), checked, self._failed)

        def checked(found: T | Handle[Any]) -> None:
            if isinstance(found, Handle):
                self._waiting(describe(found.run, self._session.snapshot.workers))
                # Textual drops a timer that starts late, as one may on a busy machine.
                asyncio.get_running_loop().call_later(_POLL_SECONDS, check, found)
            else:
                self._run = None
                self.busy = False
                self._answered(found)

        self.busy = True
        self._calls.request(begin, check, self._failed)

    def abandon(self) -> None:
        """Removes the run of the job that is being waited for, if there is one."""
        if self._run:
            with suppress(KattrError):
                self._session.lab.runs.remove(self._run)
        self._run = None

    def _failed(self, error: KattrError) -> None:
        self._run = None
        self.busy = False
        self._refused(error)
