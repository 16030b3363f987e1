"""Carries out each kind of run on one device: scoring, an experiment, a trial, or saving an edit."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from kattr.engine.interventions.bench import Bench, Finding, Step
from kattr.engine.interventions.plans import PLANS
from kattr.engine.models import folder
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.saving import save_folder
from kattr.engine.settings import RAY_PREFIX, Settings
from kattr.engine.supervisor import Supervisor
from kattr.engine.worker.cluster import Cluster, connected
from kattr.engine.worker.computing import Assignment, Computer
from kattr.engine.worker.devices import Device
from kattr.engine.worker.gpu_faults import is_out_of_memory, recover
from kattr.engine.worker.pipeline import Compute, Pipeline
from kattr.engine.worker.predicting import predict
from kattr.engine.worker.rechecking import recheck
from kattr.prompts.errors import KattrError
from kattr.store.edits import EDIT_PREFIX
from kattr.store.models import Scope
from kattr.store.queue import Outcome, Task
from kattr.store.run import Run
from kattr.store.store import Store

log = logging.getLogger(__name__)
_SMALLER_STEPS = 12


class Jobs:
    """It keeps one model loaded, from one job to the next."""

    def __init__(self, store: Store, worker_id: int, device: Device, origin: str | None) -> None:
        self._store = store
        self._id = worker_id
        self._device = device
        self._origin = origin
        self._checkpoint: Checkpoint | None = None
        self._supervisor = Supervisor(store, origin)
        libraries = {name: version(name) for name in ("kattr", "torch", "transformers")}
        self._environment = {
            "device": device.name,
            "hardware": device.hardware,
            "host": socket.gethostname(),
            **libraries,
        }

    def next_run(self) -> Run | None:
        return self._store.queue.next_run(self._device.serves, self._id, self._origin)

    def report(self, activity: str, progress: float | None = None) -> None:
        self._store.workers.report(self._id, activity, progress, self._device.memory())

    def carry_out(self, run: Run) -> None:
        """Until the run ends, or another should go first."""
        if run.needs_gpu and self._device.name == "cpu":
            return self._store.runs.hold(
                run,
                f"It began on a GPU, and none can be used here. Where one can, 'kattr resume {run.id}' goes on. "
                "To use the CPU, ask for it again with --device cpu.",
            )
        if not run.environment:  # at once, since finding the model may take long
            self._store.runs.place(run, self._environment_for(run))
        kinds = {"attribution": self._score, "prediction": self._predict, "saving": self._save}
        kinds.get(run.kind, self._experiment)(run)

    def _score(self, run: Run) -> None:
        checkpoint, settings, scope = self._begin(run)
        assignment = Assignment.of(checkpoint, settings, run.dense)
        with ExitStack() as connection:

            def load() -> Compute:
                if not run.device.startswith(RAY_PREFIX):
                    network = self._load_or_leave(run, checkpoint, settings)
                    return Computer(network, checkpoint.encoder, assignment, self._device.budget(network))
                self.report("connecting to the cluster")
                cluster = Cluster(connection.enter_context(connected(run.device)), checkpoint, assignment)
                self.report("scoring")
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
        bench = Bench(store, run, scope, settings, checkpoint, network, self._device.budget(network))
        steps = PLANS[run.kind](bench)
        run = store.findings.expect(run, len(steps))
        for place in range(run.computed, len(steps)):
            started = time.perf_counter()
            finding = _take_step(steps[place], bench)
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
        self._store.runs.begin(run, scope, self._environment_for(run) | {"path": path})
        return checkpoint, settings, scope

    def _load(self, checkpoint: Checkpoint, settings: Settings) -> Network:
        if self._device.name.startswith(RAY_PREFIX):
            raise KattrError("A Ray cluster only scores prompts. Use another device for this.")
        network = self._device.load(checkpoint, settings.precision, self.report)
        self.report("scoring")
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
        first = self.next_run()
        return not self._store.runs.get(run.id).active or (first is not None and first.priority > run.priority)

    def _open(self, name: str) -> Checkpoint:
        edit = self._store.edits.get(name) if name.startswith(EDIT_PREFIX) else None
        checkpoint = self._open_original(edit.base if edit else name)
        if edit and edit.base_identity != checkpoint.original.identity:
            raise KattrError(f"{edit.base} has changed since the edit '{edit.name}' was made of it. Make it again.")
        checkpoint.edit = edit
        recheck(self._store, checkpoint)
        return checkpoint

    def _open_original(self, name: str) -> Checkpoint:
        fingerprint, current = folder.fingerprint(name), self._checkpoint
        if current and (current.name, current.fingerprint) == (name, fingerprint):
            return current
        if current:
            current.unload()  # before the new one loads
        self.report("finding the model")
        self._checkpoint = Checkpoint(name, self._store.models.named(name, fingerprint))
        self._store.models.bind_name(self._checkpoint.original, self._checkpoint.fingerprint)
        return self._checkpoint

    def _environment_for(self, run: Run) -> dict[str, str]:
        wanted_a_gpu = run.device != "cpu" and self._device.trouble
        return self._environment | ({"trouble": self._device.trouble} if wanted_a_gpu else {})


def _take_step(step: Step, bench: Bench) -> Finding:
    """A step can be repeated, so one that runs out of memory is tried again in smaller batches."""
    for _ in range(_SMALLER_STEPS):
        try:
            return step()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        recover(bench.network.device)
        bench.budget = max(1, bench.budget // 2)
        log.warning("A step ran out of memory, and is tried again in smaller batches")
    return step()
