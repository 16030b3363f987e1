"""Claims tasks, scores them and stores the results, until there has been no work for a while."""

import logging
import os
import socket
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch

from kattr.engine.interventions.bench import Bench
from kattr.engine.interventions.plans import PLANS
from kattr.engine.models import folder
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.saving import save_folder
from kattr.engine.settings import Settings
from kattr.engine.worker.devices import Device
from kattr.engine.worker.predicting import predict
from kattr.engine.worker.scoring import Scorer
from kattr.prompts.errors import KattrError
from kattr.store.edits import EDIT_PREFIX
from kattr.store.models import Scope
from kattr.store.queue import Outcome, Task
from kattr.store.runs import Run
from kattr.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.1
# A claim is sorted by length before batching, so it should hold several batches.
_CLAIM_SECONDS = 20
_SMALLEST_CLAIM, _LARGEST_CLAIM = 32, 4096


class WorkLoop:
    def __init__(self, store: Store, worker_id: int, device: Device) -> None:
        self._store, self._id, self._device = store, worker_id, device
        self._checkpoint: Checkpoint | None = None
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
            self._store.runs.fail(run, f"Unexpected {type(error).__name__}: {error}. See worker.log in the workspace.")
        # Not in a `finally`: if the worker is exiting, its claim should count as a death.
        self._store.queue.release(self._id)
        self._device.release_memory()

    def _score(self, run: Run) -> None:
        store, (checkpoint, settings, scope) = self._store, self._begin(run)
        scorer = Scorer(scope.model.identity, checkpoint.encoder, settings, self._device.budget, run.dense)
        started = 0.0

        def network() -> Network:
            nonlocal started
            before = time.perf_counter()
            loaded = self._load(checkpoint)
            started += time.perf_counter() - before
            return loaded

        while tasks := store.queue.claim(run, self._id, _claim_size(store.runs.get(run.id))):
            started = time.perf_counter()
            for outcomes in scorer.score(tasks, partial(store.results.known, dense=run.dense), network):
                now = time.perf_counter()
                store.queue.finish(run, scope, self._id, outcomes, now - started)
                started = now
                if self._should_yield(run):
                    return
            self._device.release_memory()

    def _experiment(self, run: Run) -> None:
        """Its one task is the lease on all of its steps."""
        store = self._store
        if not store.queue.claim(run, self._id, 1):
            return
        checkpoint, settings, scope = self._begin(run)
        network = self._load(checkpoint)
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
            text = output(checkpoint, self._load(checkpoint), task)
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

    def _load(self, checkpoint: Checkpoint) -> Network:
        network = checkpoint.network(torch.device(self._device.name), self._report)
        self._report("scoring")
        return network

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
        # Free the old model before the new one loads.
        self._checkpoint = current = None
        torch.cuda.empty_cache()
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
        return self._store.queue.next_run(self._device.serves)

    def _report(self, activity: str, progress: float | None = None) -> None:
        self._store.workers.report(self._id, activity, progress, self._device.memory())


def _claim_size(run: Run) -> int:
    return min(_LARGEST_CLAIM, max(_SMALLEST_CLAIM, int((run.rate or 0) * _CLAIM_SECONDS)))
