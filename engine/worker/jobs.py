"""Carries out each kind of run on one device: scoring, an experiment or an errand."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.bench import Bench
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.spec import JOB_VERSION, Sampling, Spec
from kattr.engine.machine.device_names import IN_PROCESS, RAY_PREFIX
from kattr.engine.models import folder
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.source import ModelSource
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Run
from kattr.engine.scoring.gpu_faults import is_out_of_memory, recover
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.assignment import Assignment
from kattr.engine.worker.cluster import Cluster, connected
from kattr.engine.worker.devices import Device
from kattr.engine.worker.errands import OUTPUTS, Means
from kattr.engine.worker.lot import Compute
from kattr.engine.worker.pipeline import Pipeline
from kattr.engine.worker.rechecking import recheck
from kattr.engine.worker.score_cache import StoredScores
from kattr.engine.workspace.experimenting import spec_of
from kattr.engine.workspace.supervisor import Supervisor
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

log = logging.getLogger(__name__)
_SMALLER_STEPS = 12


class Jobs:
    """It keeps one model loaded, from one job to the next."""

    def __init__(
        self, store: Store, worker_id: int, device: Device, origin: str | None, held: ModelSource | None = None
    ) -> None:
        """`held` is a model that this process has already."""
        self._store = store
        self._id = worker_id
        self._device = device
        self._origin = origin
        self._source = held
        self.between_batches: Callable[[], None] = lambda: None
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

    def announce(self, activity: str, progress: float | None = None) -> None:
        self._store.workers.announce(self._id, activity, progress, self._device.memory())

    def carry_out(self, run: Run) -> None:
        """Until the run ends, or another should go first."""
        if run.needs_gpu and self._device.name == "cpu" and run.device != IN_PROCESS:
            return self._store.runs.hold(
                run,
                f"It began on a GPU, and none can be used here. Where one can, 'kattr resume {run.id}' goes on. "
                "To use the CPU, ask for it again with --device cpu.",
            )
        if not run.environment:  # at once, since finding the model may take long
            self._store.runs.place(run, self._environment_for(run))
        if run.is_errand:
            self._errand(run)
        elif run.job:
            self._experiment(run)
        else:
            self._score(run)

    def _score(self, run: Run) -> None:
        source, settings, scope = self._begin(run)
        assignment = Assignment.of(source, settings, run.dense)
        with ExitStack() as connection:

            def load() -> Compute:
                if not run.device.startswith(RAY_PREFIX):
                    network = self._load_or_leave(run, source, settings)
                    return Scorer(network, source.tokeniser, settings, self._device.budget(network), run.dense).score
                self.announce("connecting to the cluster")
                cluster = Cluster(connection.enter_context(connected(run.device)), source, assignment)
                self.announce("scoring")
                return cluster.score

            def between_claims() -> None:
                self._device.release_memory()
                if run.device == "all":
                    self._supervisor.enlist(self._device.siblings, run)

            between_claims()
            pipeline = Pipeline(self._store, self._id, run, scope, source.tokeniser, assignment)
            pipeline.run(load, lambda: self._should_yield(run), between_claims)

    def _experiment(self, run: Run) -> None:
        store = self._store
        if not store.queue.claim_whole(run, self._id):
            return
        spec = spec_of(run)
        if spec.version != JOB_VERSION:
            raise KattrError("Another version of kattr queued this experiment. Start it again.")
        bench = self._bench(run, spec)
        steps = EXPERIMENTS[run.kind].plan(bench, spec)
        run = store.findings.expect(run, len(steps))
        for place in range(run.computed, len(steps)):
            started = time.perf_counter()
            finding = _take_step(steps[place], bench)
            with store.db.writing():
                store.findings.add(run, place, finding.record(), time.perf_counter() - started)
                if finding.edit:
                    store.edits.add(finding.edit, bench.source.original)
            self._device.release_memory()
            if self._should_yield(run):
                return

    def _bench(self, run: Run, spec: Spec) -> Bench:
        store = self._store
        source, settings, scope = self._begin(run)
        scope.model.space.check(spec.picked)
        network = self._load(source, settings)
        return Bench(
            run,
            spec if isinstance(spec, Sampling) else Sampling(),
            [store.sets.load(each) for each in store.runs.subjects(run)],
            {role: store.sets.items(each) for role, each in store.runs.controls(run).items()},
            source,
            network,
            StoredScores(store, scope, source, network),
            self._device.budget(network),
        )

    def _errand(self, run: Run) -> None:
        if not self._store.queue.claim_whole(run, self._id):
            return
        source = self._open(run.model)
        means = Means(self._store, source, partial(self._load, source, Settings.of(run)), self._device.budget)
        self._store.runs.end_errand(run, OUTPUTS[run.kind](run, means))

    def _begin(self, run: Run) -> tuple[ModelSource, Settings, Scope]:
        settings = Settings.of(run)
        if settings.text != run.settings:
            raise KattrError("Another version of kattr queued this run. Run its sets again.")
        source = self._open(run.model)
        scope = self._store.models.ensure_scope(source.model, run.settings)
        path = "fast" if source.architecture.adapter else "reference"
        self._store.runs.begin(run, scope, self._environment_for(run) | {"path": path})
        return source, settings, scope

    def _load(self, source: ModelSource, settings: Settings) -> Network:
        if self._device.name.startswith(RAY_PREFIX):
            raise KattrError("A Ray cluster only scores prompts. Use another device for this.")
        network = self._device.load(source, settings.precision, self.announce)
        self.announce("scoring")
        return network

    def _load_or_leave(self, run: Run, source: ModelSource, settings: Settings) -> Network:
        """A card that someone else has filled must not fail a run that other cards are working on."""
        try:
            return self._load(source, settings)
        except Exception as error:
            if run.device == "all" and self._store.queue.workers_on(run) > 1:
                raise SystemExit(f"{self._device.name} leaves run {run.id} to the others: {error}") from error
            raise

    def _should_yield(self, run: Run) -> bool:
        self.between_batches()
        first = self.next_run()
        return not self._store.runs.get(run.id).active or (first is not None and first.priority > run.priority)

    def _open(self, name: str) -> ModelSource:
        edit = self._store.edits.get(name) if name.startswith(EDIT_PREFIX) else None
        source = self._open_original(edit.base if edit else name)
        if edit and edit.base_identity != source.original.identity:
            raise KattrError(f"{edit.base} has changed since the edit '{edit.name}' was made of it. Make it again.")
        source.edit = edit
        recheck(self._store, source)
        return source

    def _open_original(self, name: str) -> ModelSource:
        fingerprint = folder.fingerprint(name)
        current = self._source
        if current and (current.name, current.fingerprint) == (name, fingerprint):
            return current
        if current:
            current.unload()  # before the new one loads
        self.announce("finding the model")
        self._source = Checkpoint(name, self._store.models.named(name, fingerprint))
        self._store.models.bind_name(self._source.original, self._source.fingerprint)
        return self._source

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
