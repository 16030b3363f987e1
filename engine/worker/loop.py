"""A worker's life: it takes a device, works on run after run, and leaves when it has been idle for a while."""

import logging
import os
import time

from kattr.engine.records.runs import Run
from kattr.engine.records.workers import Worker
from kattr.engine.scoring.gpu_faults import GpuLost, first_line, is_out_of_memory
from kattr.engine.worker.devices import Device, prepare_process
from kattr.engine.worker.executor import Executor
from kattr.engine.worker.resolving import resolve_device
from kattr.engine.workspace.supervisor import Supervisor
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.1
_OUT_OF_MEMORY = "Out of memory. Free some, then retry the run; what it finished is kept."


def serve(store: Store, worker: Worker) -> None:
    prepare_process()
    request = worker.device
    try:
        device = resolve_device(request)
    except (KattrError, RuntimeError) as error:  # torch raises the latter for a card that is unavailable
        while run := store.queue.next_run([request], origin=worker.origin):
            # A run that has begun elsewhere is only paused, since it can go on there.
            stop = store.runs.hold if run.environment else store.runs.fail
            stop(run, str(error))
        return
    if store.workers.take_card(worker, device.card, device.name, device.serves):
        log.info("Worker %d serves %s (%s)", worker.id, device.name, device.hardware)
        WorkLoop(store, worker.id, device, worker.origin).serve()


class WorkLoop:
    def __init__(
        self, store: Store, worker_id: int, device: Device, origin: str | None = None, executor: Executor | None = None
    ) -> None:
        """With no `origin`, it takes runs from any surroundings."""
        self._store = store
        self._id = worker_id
        self._device = device
        self._origin = origin
        self._executor = executor or Executor(store, worker_id, device, origin)

    def serve(self) -> None:
        idle_seconds = float(os.environ.get("KATTR_IDLE_SECONDS", 300))
        idle_since = None
        while True:
            if run := self._executor.next_run():
                if not self.work_on(run):
                    # A new worker is started here, since there may be no waiting process that would start one.
                    self._store.workers.remove(self._id)
                    return Supervisor(self._store, self._origin).revive()
                idle_since = None
            elif idle_since is None:
                idle_since = time.monotonic()
                self._executor.announce("idle")
            elif time.monotonic() - idle_since < idle_seconds and not self._is_in_the_way():
                time.sleep(_POLL_SECONDS)
            elif self._retire():
                return

    def work_on(self, run: Run) -> bool:
        """Works on the run until it ends or another should go first. Returns False if the GPU is now unusable."""
        try:
            failure = self._attempt(run)
        except GpuLost as error:
            if run.job:
                self._fail_with_gpu(run, error)
            else:  # One prompt may be at fault. The queue finds it by counting its workers' deaths.
                log.error("Run %d broke the GPU's context: %s", run.id, error)
                self._store.queue.release(self._id, died=True, cause=f"with {error}")
            return False
        try:
            self._device.clean_up()
        except GpuLost as error:
            if failure:
                self._fail_with_gpu(run, error)
            return False
        if failure:
            self._store.runs.fail(run, failure)
        # This is not in a `finally`, because an exiting worker's claim should count as a death.
        self._store.queue.release(self._id)
        return True

    def _attempt(self, run: Run) -> str:
        """Carries out the run, and returns why it failed, or "" if it did not."""
        try:
            self._executor.carry_out(run)
        except GpuLost:
            raise
        except KattrError as error:
            return str(error)
        except Exception as error:
            log.exception("Run %d failed", run.id)
            if is_out_of_memory(error):
                return _OUT_OF_MEMORY
            return f"Unexpected {type(error).__name__}: {first_line(error)}. See worker.log in the workspace."
        return ""

    def _fail_with_gpu(self, run: Run, error: GpuLost) -> None:
        log.error("Run %d broke the GPU's context: %s", run.id, error)
        self._store.runs.fail(run, f"The GPU failed ({error}). A fresh worker takes the next job, so try again.")

    def _is_in_the_way(self) -> bool:
        """Returns whether another host wants the workspace, or a newer worker wants this device's memory."""
        if self._store.db.presence.is_wanted_elsewhere():
            return True
        newer = [worker for worker in self._store.workers.living() if worker.id > self._id]
        if self._executor.is_spread and any(worker.device in self._device.siblings for worker in newer):
            return True
        return any(worker.card == self._device.card for worker in newer)

    def _retire(self) -> bool:
        """Checks for work and leaves in one transaction, so that a run queued meanwhile is not stranded."""

        def leave_if_idle() -> bool:
            if self._executor.next_run():
                return False
            self._store.workers.remove(self._id)
            return True

        return self._store.db.urgently(leave_if_idle)
