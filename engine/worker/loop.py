"""Claims tasks, scores them and stores the results, until there has been no work for a while."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from kattr.engine.interventions.bench import Bench
from kattr.engine.interventions.plans import PLANS
from kattr.engine.models import folder
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.saving import save_folder
from kattr.engine.settings import RAY_PREFIX, Settings
from kattr.engine.supervisor import Supervisor
from kattr.engine.worker.cluster import Cluster, connected
from kattr.engine.worker.computing import Assignment, Computer, is_out_of_memory
from kattr.engine.worker.devices import Device
from kattr.engine.worker.pipeline import Compute, Pipeline
from kattr.engine.worker.predicting import predict
from kattr.prompts.errors import KattrError
from kattr.store.edits import EDIT_PREFIX
from kattr.store.models import Scope
from kattr.store.queue import Outcome, Task
from kattr.store.run import Run
from kattr.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.1
_OUT_OF_MEMORY = "Out of memory. Free some, then retry the run; what it finished is kept."


class WorkLoop:
    def __init__(self, store: Store, worker_id: int, device: Device) -> None:
        self._store, self._id, self._device = store, worker_id, device
        self._checkpoint: Checkpoint | None = None
        self._supervisor = Supervisor(store)
        libraries = {name: version(name) for name in ("kattr", "torch", "transformers")}
        self._environment = {
            "device": device.name,
            "hardware": device.hardware,
            "host": socket.gethostname(),
            **libraries,
        }

    def serve(self) -> None:
        idle_seconds = float(os.environ.get("KATTR_IDLE_SECONDS", 300))
        idle_since = None
        while self._store.db.path.exists():
            if run := self._next_run():
                self.work_on(run)
                idle_since = None
            elif idle_since is None:
                idle_since = time.monotonic()
                self._report("idle")
            elif time.monotonic() - idle_since < idle_seconds:
                time.sleep(_POLL_SECONDS)
            elif self._retire():
                return

    def work_on(self, run: Run) -> None:
        """Until the run ends, or another should go first."""
        kinds = {"attribution": self._score, "prediction": self._predict, "saving": self._save}
        try:
            kinds.get(run.kind, self._experiment)(run)
        except KattrError as error:
            self._store.runs.fail(run, str(error))
        except Exception as error:
            log.exception("Run %d failed", run.id)
            unexpected = f"Unexpected {type(error).__name__}: {error}. See worker.log in the workspace."
            self._store.runs.fail(run, _OUT_OF_MEMORY if is_out_of_memory(error) else unexpected)
        # Not in a `finally`: if the worker is exiting, its claim should count as a death.
        self._store.queue.release(self._id)
        self._device.release_memory()

    def _score(self, run: Run) -> None:
        checkpoint, settings, scope = self._begin(run)
        assignment = Assignment(scope.model.identity, settings, run.dense)
        with ExitStack() as connection:

            def load() -> Compute:
                if not run.device.startswith(RAY_PREFIX):
                    network = self._load_or_leave(run, checkpoint, settings)
                    return Computer(network, checkpoint.encoder, assignment, self._device.budget(network))
                self._report("connecting to the cluster")
                cluster = Cluster(connection.enter_context(connected(run.device)), checkpoint, assignment)
                self._report("scoring")
                return cluster

            def between_claims() -> None:
                self._device.release_memory()
                if run.device == "all":
                    self._supervisor.enlist(self._device.siblings, run)

            between_claims()
            pipeline = Pipeline(self._store, self._id, run, scope, checkpoint.encoder, assignment)
            pipeline.run(load, lambda: self._should_yield(run), between_claims)

    def _experiment(self, run: Run) -> None:
        """Its one task is the lease on all of its steps."""
        store = self._store
        if not store.queue.claim(run, self._id, 1):
            return
        checkpoint, settings, scope = self._begin(run)
        network = self._load(checkpoint, settings)
        steps = PLANS[run.kind](Bench(store, run, scope, settings, checkpoint, network, self._device.budget(network)))
        run = store.findings.expect(run, len(steps))
        for place in range(run.computed, len(steps)):
            started = time.perf_counter()
            finding = steps[place]()
            with store.db.writing():
                store.findings.add(run, place, finding.record, time.perf_counter() - started)
                if finding.edit:
                    store.edits.add(finding.edit, checkpoint.original)
            self._device.release_memory()
            if self._should_yield(run):
                return

    def _predict(self, run: Run) -> None:
        self._answer(run, lambda checkpoint, network, task: predict(network, checkpoint.encoder, task).to_json())

    def _save(self, run: Run) -> None:
        self._answer(run, lambda checkpoint, network, _: save_folder(network, checkpoint.encoder, Path(run.job)))

    def _answer(self, run: Run, output: Callable[[Checkpoint, Network, Task], str]) -> None:
        """A passing job, which has one task and one output."""
        store = self._store
        for task in store.queue.claim(run, self._id, 1):
            checkpoint = self._open(run.model)
            text = output(checkpoint, self._load(checkpoint, Settings.of(run)), task)
            with store.db.writing():
                store.runs.set_output(run, text)
                scope = store.models.ensure_scope(checkpoint.model, run.settings)
                store.queue.finish(run, scope, self._id, [Outcome(task, computed=True)], 0)

    def _begin(self, run: Run) -> tuple[Checkpoint, Settings, Scope]:
        settings = Settings.of(run)
        if settings.spec != run.settings:
            raise KattrError("Another version of kattr queued this run. Run its sets again.")
        checkpoint = self._open(run.model)
        scope = self._store.models.ensure_scope(checkpoint.model, run.settings)
        path = "fast" if checkpoint.architecture.adapter else "reference"
        self._store.runs.begin(run, scope, self._environment | {"path": path})
        return checkpoint, settings, scope

    def _load(self, checkpoint: Checkpoint, settings: Settings) -> Network:
        if self._device.name.startswith(RAY_PREFIX):
            raise KattrError("A Ray cluster only scores prompts. Use another device for this.")
        network = self._device.load(checkpoint, settings.precision, self._report)
        self._report("scoring")
        return network

    def _load_or_leave(self, run: Run, checkpoint: Checkpoint, settings: Settings) -> Network:
        """A card that someone else has filled must not fail a run that other cards are working on."""
        try:
            return self._load(checkpoint, settings)
        except Exception as error:
            if run.device == "all" and self._store.queue.workers_on(run) > 1:
                raise SystemExit(f"{self._device.name} leaves run {run.id} to the others: {error}") from error
            raise

    def _should_yield(self, run: Run) -> bool:
        first = self._next_run()
        return not self._store.runs.get(run.id).active or (first is not None and first.priority > run.priority)

    def _open(self, name: str) -> Checkpoint:
        edit = self._store.edits.get(name) if name.startswith(EDIT_PREFIX) else None
        checkpoint = self._open_original(edit.base if edit else name)
        if edit and edit.base_identity != checkpoint.original.identity:
            raise KattrError(f"{edit.base} has changed since the edit '{edit.name}' was made of it. Make it again.")
        checkpoint.edit = edit
        return checkpoint

    def _open_original(self, name: str) -> Checkpoint:
        fingerprint, current = folder.fingerprint(name), self._checkpoint
        if current and (current.name, current.fingerprint) == (name, fingerprint):
            return current
        if current:
            current.unload()  # before the new one loads
        self._report("finding the model")
        self._checkpoint = Checkpoint(name, self._store.models.named(name, fingerprint))
        self._store.models.bind_name(self._checkpoint.original, self._checkpoint.fingerprint)
        return self._checkpoint

    def _retire(self) -> bool:
        """Checks for work and leaves in one transaction, so that a run queued meanwhile is not stranded."""
        with self._store.db.writing():
            if self._next_run():
                return False
            self._store.workers.remove(self._id)
            return True

    def _next_run(self) -> Run | None:
        return self._store.queue.next_run(self._device.serves, self._id)

    def _report(self, activity: str, progress: float | None = None) -> None:
        self._store.workers.report(self._id, activity, progress, self._device.memory())
