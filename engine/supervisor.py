"""Starts, revives and stops the workspace's workers, from any process."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version

from kattr.engine.settings import ALGORITHM_VERSION
from kattr.store import locks
from kattr.store.run import Run
from kattr.store.store import Store
from kattr.store.workers import Worker

LOG_NAME = "worker.log"
_STOPPED = "workers stopped because"
_FRUITLESS_STARTS, _ENLISTMENTS = 8, 3
_WORKER_ENVIRONMENT = {
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


class Supervisor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._children: list[subprocess.Popen[bytes]] = []
        self._starts, self._progress = 0, -1
        self._enlisted: Counter[tuple[int, str]] = Counter()

    @property
    def stopped_because(self) -> str:
        """Empty unless workers are to stay stopped until someone asks for work."""
        return self._store.preferences.get(_STOPPED) or ""

    def wake(self) -> None:
        """For when the user asks for work, which overrides an earlier stop and replaces outdated workers."""
        self._starts = 0
        if self.stopped_because:
            self._store.preferences.set(_STOPPED, "")
        self._kill([worker for worker in self._store.workers.living() if worker.version != worker_version()])
        self.revive()

    def revive(self) -> None:
        """Gives every active run a worker. Cheap when they have one, so pollers call it each time."""
        self._children = [child for child in self._children if child.poll() is None]
        workers = self._store.workers
        if not workers.dead() and not self._unserved():
            return
        with self._store.db.writing():
            for worker in workers.dead():
                # A death while the model loads is no prompt's fault.
                workers.remove(worker.id, died=not worker.stopping and worker.activity == "scoring")
            for device in self._unserved():
                self._start(device)

    def enlist(self, devices: Sequence[str], run: Run) -> None:
        """Starts a worker on each device that has none, if the run has work to share. Each gets a few tries."""
        with self._store.db.writing():
            served = {device for worker in self._store.workers.living() for device in worker.serves}
            for device in devices if self._store.queue.has_waiting(run) and not self.stopped_because else ():
                if device not in served and self._enlisted[run.id, device] < _ENLISTMENTS:
                    self._enlisted[run.id, device] += 1
                    self._spawn(device)
        self.revive()

    def stop(self) -> list[Worker]:
        """Ends the workers at once. Finished batches are stored, and the rest stays queued."""
        with self._store.db.writing():
            self._store.preferences.set(_STOPPED, "The worker was stopped.")
            living = self._store.workers.living()
        self._kill(living)
        self.revive()
        return living

    def _kill(self, doomed: list[Worker]) -> None:
        workers, deadline = self._store.workers, time.monotonic() + 30
        for worker in doomed:
            workers.mark_stopping(worker.id)
            with suppress(ProcessLookupError):
                os.kill(worker.pid, signal.SIGKILL)
        while doomed and any(worker.stopping for worker in workers.living()) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _unserved(self) -> set[str]:
        wanted = {run.device for run in self._store.runs.unfinished() if run.active}
        if not wanted or self.stopped_because:
            return set()
        return wanted - {device for worker in self._store.workers.living() for device in worker.serves}

    def _start(self, device: str) -> None:
        store, log_path = self._store, self._store.folder / LOG_NAME
        progress = sum(run.done for run in store.runs.unfinished())
        self._starts = self._starts + 1 if progress == self._progress else 1
        self._progress = progress
        if self._starts > _FRUITLESS_STARTS:
            store.preferences.set(_STOPPED, f"The worker keeps dying before it scores anything. See {log_path}.")
            return
        self._spawn(device)

    def _spawn(self, device: str) -> None:
        store, log_path = self._store, self._store.folder / LOG_NAME
        worker_id = store.workers.register(device, worker_version())
        # The child inherits the lock, so it counts as alive from now, long before it has imported torch.
        with (
            locks.hold(store.workers.lock_path(worker_id)) as lock,
            open(log_path, "ab", opener=partial(os.open, mode=0o600)) as log,
        ):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "kattr.engine.worker", str(store.folder), str(worker_id), device],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=store.folder,
                env=_WORKER_ENVIRONMENT | dict(os.environ),
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        store.workers.set_pid(worker_id, child.pid)
        self._children.append(child)


@cache
def worker_version() -> str:
    return f"{version('kattr')} algorithm {ALGORITHM_VERSION}"
