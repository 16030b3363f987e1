"""Starts, revives and stops the workspace's workers, from any process."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version

import psutil

from kattr.engine.machine.surroundings import batch_job, current_origin, worker_environment
from kattr.engine.records.runs import Run
from kattr.engine.records.workers import Worker
from kattr.engine.scoring.settings import ALGORITHM_VERSION
from kattr.store.errors import DiskFull
from kattr.store.presence import Presence
from kattr.store.privacy import private_opener
from kattr.store.store import Store

LOG_NAME = "worker.log"
_WORKER_MODULE = "kattr.engine.worker"
_STOPPED = "workers stopped because"
_FRUITLESS_STARTS = 8
_ENLISTMENTS = 3
_SECONDS_TO_DIE = 30


class Supervisor:
    """Manages workers. It starts them only for the runs of its own `origin`, which `surroundings` explains."""

    def __init__(self, store: Store, origin: str | None = None) -> None:
        """`origin` defaults to this process's. A worker passes the one that it was started with."""
        self._store = store
        self._origin = origin
        self._children: list[subprocess.Popen[bytes]] = []
        self._starts = 0
        self._progress = -1
        self._enlisted: Counter[tuple[int, str]] = Counter()

    @property
    def origin(self) -> str:
        return self._origin or current_origin()

    @property
    def stopped_because(self) -> str:
        """Why workers stay stopped until someone asks for work, or "" if they may run."""
        return self._store.preferences.get(_STOPPED) or ""

    def wake(self) -> None:
        """Starts workers because the user asked for work. It overrides an earlier stop and replaces outdated ones."""
        self._starts = 0
        if self.stopped_because:
            self._store.preferences.set(_STOPPED, "")
        self.stop_outdated()
        for run in self._store.runs.unfinished():
            if not run.origin and not run.needs_gpu:  # An earlier kattr recorded no origin.
                self.adopt(run)
        self.revive()

    def adopt(self, run: Run) -> None:
        """Moves a run to this origin, unless a worker of its present origin serves it."""
        if run.origin != self.origin and not self.is_served(run):
            self._store.runs.move(run.id, self.origin, run.device)

    def is_served(self, run: Run) -> bool:
        return any(worker.takes(run) for worker in self._store.workers.living())

    def revive(self) -> None:
        """Gives every active run of this origin a worker. It is cheap when they have one, so it can be polled."""
        self._children = [child for child in self._children if child.poll() is None]
        self._clear_dead()
        if self._unserved():
            with self._store.db.writing():
                for device in self._unserved():
                    self._start(device)

    def enlist(self, devices: Sequence[str], run: Run) -> None:
        """Starts a worker on each device that has none, if the run has work to share. Each gets a few tries."""
        with self._store.db.writing():
            own = [worker for worker in self._store.workers.living() if worker.origin == self.origin]
            served = {device for worker in own for device in worker.serves}
            if self._store.queue.has_waiting(run) and not self.stopped_because:
                for device in devices:
                    if device not in served and self._enlisted[run.id, device] < _ENLISTMENTS:
                        self._enlisted[run.id, device] += 1
                        self._spawn(device)
        self.revive()

    def stop(self) -> list[Worker]:
        """Ends all workers at once. Finished batches are stored, and the rest stays queued."""
        with suppress(DiskFull):  # The workers must end even if the full disk cannot note why.
            self._store.db.urgently(partial(self._store.preferences.set, _STOPPED, "The worker was stopped."))
        living = self._store.workers.living()
        self._kill(living)
        return living

    def stop_outdated(self) -> None:
        self._kill([worker for worker in self._store.workers.living() if worker.version != worker_version()])

    def make_room(self, devices: Sequence[str], run: Run) -> None:
        """Ends this origin's workers on these devices, unless they have other work, to free their memory for the run.

        The queue decides that. A worker's activity would not do, since one that only looked at this run seems busy.
        """
        queue = self._store.queue

        def has_work(worker: Worker) -> bool:
            waiting = queue.next_run(worker.serves, worker.id, self.origin)
            return queue.has_claims(worker.id) or (waiting is not None and waiting.id != run.id)

        own = [worker for worker in self._store.workers.living() if worker.origin == self.origin]
        self._kill([worker for worker in own if worker.device in devices and not has_work(worker)])

    def stop_own(self) -> None:
        """Ends the workers of this batch job, or outside one, those that this process started."""
        started = {child.pid for child in self._children}
        alike = [worker for worker in self._store.workers.living() if worker.origin == self.origin]
        self._kill([worker for worker in alike if batch_job() or worker.pid in started])

    def _kill(self, doomed: list[Worker]) -> None:
        """Kills workers and waits for them. One that no signal reaches sees that it is marked, and exits by itself."""
        workers = self._store.workers
        for worker in doomed:
            with suppress(DiskFull):
                workers.mark_stopping(worker.id)
            _kill_if_seen(worker)
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while any(map(workers.is_alive, doomed)) and time.monotonic() < deadline:
            time.sleep(0.02)
        with suppress(DiskFull):
            self._clear_dead()

    def _clear_dead(self) -> None:
        for worker in self._store.workers.dead():
            # A death while the model loads is no prompt's fault.
            self._store.workers.remove(worker.id, died=not worker.stopping and worker.activity == "scoring")

    def _unserved(self) -> set[str]:
        """Returns the devices that runs of this origin ask for and no worker serves."""
        active = [run for run in self._store.runs.unfinished() if run.active]
        if not active or self.stopped_because:
            return set()
        origin = self.origin
        living = self._store.workers.living()
        return {run.device for run in active if run.origin == origin and not any(w.takes(run) for w in living)}

    def _start(self, device: str) -> None:
        store = self._store
        log_path = store.folder / LOG_NAME
        progress = sum(run.done for run in store.runs.unfinished())
        self._starts = self._starts + 1 if progress == self._progress else 1
        self._progress = progress
        if self._starts > _FRUITLESS_STARTS:
            store.preferences.set(_STOPPED, f"The worker keeps dying before it scores anything. See {log_path}.")
            return
        self._spawn(device)

    def _spawn(self, device: str) -> None:
        """Starts a worker. Call it in a transaction: if that fails, the child finds no record of itself and exits."""
        store = self._store
        # The child inherits the locked file, so it counts as alive from now, long before it has imported torch.
        presence = Presence.create(store.folder)
        with presence.file, open(store.folder / LOG_NAME, "ab", opener=private_opener) as log:
            worker_id = store.workers.register(device, worker_version(), self.origin, presence.name)
            descriptor = presence.file.fileno()
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", _WORKER_MODULE, str(store.folder), presence.name, str(descriptor)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=store.folder,
                env=worker_environment(),
                pass_fds=[descriptor],
                start_new_session=True,
            )
        self._children.append(child)
        store.workers.set_pid(worker_id, child.pid)


def _kill_if_seen(worker: Worker) -> None:
    """Kills the worker's process if its pid is still that worker's. In another container it may be any process's."""
    with suppress(psutil.Error):
        process = psutil.Process(worker.pid)
        if {_WORKER_MODULE, worker.presence} <= set(process.cmdline()):
            process.kill()


@cache
def worker_version() -> str:
    return f"{version('kattr')} algorithm {ALGORITHM_VERSION}"
