"""A thread that publishes a worker's progress, and ends the worker when it is told to or the workspace is lost."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from typing import NoReturn

from kattr.engine.records.workers import Worker
from kattr.engine.workspace.progress_file import publish
from kattr.prompts.errors import KattrError
from kattr.store.connections import WorkspaceLost
from kattr.store.store import Store

log = logging.getLogger(__name__)
_LOOK_SECONDS = 0.25
_PUBLISH_SECONDS = 2.0


class Watchdog:
    def __init__(self, store: Store, worker: Worker) -> None:
        self._store = store
        self._worker = worker
        self._terminated = False
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="kattr watch", daemon=True)

    def __enter__(self) -> None:
        signal.signal(signal.SIGTERM, self._note_termination)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()
        publish(self._store)

    def _note_termination(self, *_: object) -> None:
        self._terminated = True

    def _watch(self) -> None:
        next_publishing = 0.0
        while not self._finished.wait(_LOOK_SECONDS):
            try:
                self._store.db.confirm()
                own = self._store.workers.own()
                if self._terminated or (own and own.stopping):
                    self._leave()
            except WorkspaceLost as error:
                log.error("%s", error)
                os._exit(1)
            except KattrError:
                continue  # the disk may come back, and the work itself reports it if not
            if time.monotonic() > next_publishing:
                next_publishing = time.monotonic() + _PUBLISH_SECONDS
                publish(self._store)

    def _leave(self) -> NoReturn:
        """Exits at once, whatever the model is doing. Stored results stay, and no prompt is blamed for the exit."""
        log.info("Worker %d was told to stop", self._worker.id)
        with suppress(KattrError):
            self._store.workers.mark_stopping(self._worker.id)
        with self._store.db.writing():  # No other thread may be writing once another host can come in.
            self._store.db.presence.leave()
            os._exit(0)
