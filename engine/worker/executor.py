"""Carries out each kind of run on one device: the scoring of sets, or a job."""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib.metadata import version

from kattr.engine.experiments import JOBS
from kattr.engine.experiments.bench import Bench
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.private_texts import check_has_texts
from kattr.engine.experiments.spec import JOB_VERSION, Sampling, Spec
from kattr.engine.machine.device_names import IN_PROCESS, RAY_PREFIX
from kattr.engine.models import folder
from kattr.engine.models.lora import open_source
from kattr.engine.models.network import Network
from kattr.engine.models.sketch import sketch_of
from kattr.engine.models.source import ModelSource
from kattr.engine.records.edits import EDIT_PREFIX, Edit
from kattr.engine.records.models import Scope, repository_of
from kattr.engine.records.runs import Run
from kattr.engine.scoring.gpu_faults import is_out_of_memory, recover
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.cluster import Cluster, connected
from kattr.engine.worker.devices import Device
from kattr.engine.worker.pipeline import Pipeline
from kattr.engine.worker.rechecking import recheck
from kattr.engine.worker.score_cache import StoredScores
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.worker.tokenised_tasks import Compute
from kattr.engine.workspace.model_names import known_model
from kattr.engine.workspace.supervisor import Supervisor
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

log = logging.getLogger(__name__)
_SMALLER_STEPS = 12
_ANY_CARD = ("auto", "cuda", "all")


class Executor:
    """Carries out a worker's runs, and keeps one model loaded from one run to the next."""

    def __init__(
        self, store: Store, worker_id: int, device: Device, origin: str | None, held: ModelSource | None = None
    ) -> None:
        """`held` is a model that this process has already loaded."""
        self._store = store
        self._id = worker_id
        self._device = device
        self._origin = origin
        self._source = held
        self._cards: list[str] = []  # the devices of the model that was loaded last
        self.between_batches: Callable[[], None] = lambda: None
        self._supervisor = Supervisor(store, origin)
        libraries = {name: version(name) for name in ("kattr", "torch", "transformers")}
        self._environment = {
            "device": device.name,
            "hardware": device.hardware,
            "host": socket.gethostname(),
            **libraries,
        }

    @property
    def is_spread(self) -> bool:
        return len(self._cards) > 1

    def next_run(self) -> Run | None:
        return self._store.queue.next_run(self._device.serves, self._id, self._origin)

    def announce(self, activity: str, progress: float | None = None) -> None:
        self._store.workers.announce(self._id, activity, progress, self._device.memory(self._cards))

    def carry_out(self, run: Run) -> None:
        """Works on the run until it ends, or until another run should go first."""
        if run.needs_gpu and self._device.name == "cpu" and run.device != IN_PROCESS:
            return self._store.runs.hold(
                run,
                f"It began on a GPU, and none can be used here. Where one can, 'kattr resume {run.id}' goes on. "
                "To use the CPU, ask for it again with --device cpu.",
            )
        if not run.environment:  # This is noted first, since finding the model may take long.
            self._store.runs.set_environment(run, self._environment_for(run))
        if run.job:
            self._job(run)
        else:
            self._score(run)

    def _score(self, run: Run) -> None:
        source, settings, scope = self._begin(run)
        run = self._store.runs.get(run.id)  # The model's shape may only now have decided what the run keeps.
        setup = ScoringSetup.of(source, settings, run.dense)
        with ExitStack() as connection:

            def load() -> Compute:
                if not run.device.startswith(RAY_PREFIX):
                    network = self._load_or_leave(run, source, settings)
                    self._enlist_siblings(run)
                    return Scorer(network, source.tokeniser, settings, self._device.budget(network), run.dense).score
                self.announce("connecting to the cluster")
                cluster = Cluster(connection.enter_context(connected(run.device)), source, setup)
                self.announce("scoring")
                return cluster.score

            def between_claims() -> None:
                self._device.release_memory()
                self._enlist_siblings(run)

            self._device.release_memory()
            pipeline = Pipeline(self._store, self._id, run, scope, source.tokeniser, setup)
            pipeline.run(load, lambda: self._should_yield(run), between_claims)

    def _job(self, run: Run) -> None:
        store = self._store
        if not store.queue.claim_whole(run, self._id):
            return
        job = JOBS[run.kind]
        spec = job.spec_from(run.job)
        if spec.version != JOB_VERSION:
            spec = spec.renewed()
            run = store.findings.start_over(run, spec.to_json())
        check_has_texts(spec)
        bench = self._bench(run, spec)
        if job.needs_weights:  # The model loads here, so that no step's time includes that.
            bench.network = bench.load()
        steps = job.plan(bench, spec)
        run = store.findings.expect(run, len(steps))
        for place in range(run.computed, len(steps)):
            started = time.perf_counter()
            finding = _take_step(steps[place], bench)
            with store.db.writing():
                store.findings.add(run, place, finding.record(), time.perf_counter() - started)
                if finding.keep:
                    finding.keep()
            self._device.release_memory()
            if self._should_yield(run):
                for save in bench.before_leaving:
                    save()
                return

    def _bench(self, run: Run, spec: Spec) -> Bench:
        store = self._store
        source, settings, scope = self._begin(run)
        scope.model.space.check(spec.picked)
        load = cache(partial(self._load, run, source, settings))
        return Bench(
            run,
            spec if isinstance(spec, Sampling) else Sampling(),
            [store.sets.load(each) for each in store.runs.subjects(run)],
            {role: store.sets.items(each) for role, each in store.runs.controls(run).items()},
            source,
            load,
            self._device.budget,
            StoredScores(store, scope, source, load),
            store,
            scope.id,
        )

    def _begin(self, run: Run) -> tuple[ModelSource, Settings, Scope]:
        settings = Settings.of(run)
        if settings.text != run.settings:
            raise KattrError("Another version of kattr queued this run. Run its sets again.")
        source = self._open(settings)
        scope = self._store.models.ensure_scope(source.model, run.settings)
        environment = self._environment_for(run) | {"path": "fast" if source.architecture.adapter else "reference"}
        could_chat = not run.job or "chat" in JOBS[run.kind].settings
        if could_chat and source.tokeniser.has_template and not settings.chat:
            environment["template"] = "unused"
        self._store.runs.begin(run, scope, environment)
        return source, settings, scope

    def _load(self, run: Run, source: ModelSource, settings: Settings) -> Network:
        if self._device.name.startswith(RAY_PREFIX):
            raise KattrError("A Ray cluster only scores prompts. Use another device for this.")
        network = self._device.load(source, settings.precision, self.announce, partial(self._other_cards, run))
        self._cards = [str(each) for each in network.devices]
        if self.is_spread:
            environment = self._store.runs.get(run.id).environment
            self._store.runs.set_environment(run, environment | {"device": ", ".join(sorted(self._cards))})
        if not self._store.models.sketch(source.model.identity):
            self._store.models.keep_sketch(source.model.identity, sketch_of(network))
        self.announce("scoring")
        return network

    def _other_cards(self, run: Run) -> Iterator[str]:
        """Yields the cards that the run's model may spread to. It is asked only once that has not fitted on one."""
        if run.device in _ANY_CARD and self._store.queue.workers_on(run) == 1:
            self._supervisor.make_room(self._device.siblings, run)  # They hold models of their own.
            yield from self._device.siblings

    def _enlist_siblings(self, run: Run) -> None:
        if run.device == "all" and len(self._cards) == 1:
            self._supervisor.enlist(self._device.siblings, run)

    def _load_or_leave(self, run: Run, source: ModelSource, settings: Settings) -> Network:
        """Loads the model. If that fails while other cards share the run, this worker exits and the run goes on."""
        try:
            return self._load(run, source, settings)
        except Exception as error:
            if run.device == "all" and self._store.queue.workers_on(run) > 1:
                raise SystemExit(f"{self._device.name} leaves run {run.id} to the others: {error}") from error
            raise

    def _should_yield(self, run: Run) -> bool:
        self.between_batches()
        first = self.next_run()
        return not self._store.runs.get(run.id).active or (first is not None and first.priority > run.priority)

    def _open(self, settings: Settings) -> ModelSource:
        name = settings.model
        edit = self._store.edits.get(name) if name.startswith(EDIT_PREFIX) else None
        source = self._open_original(self._base_of(edit) if edit else name, settings.chat)
        if edit and edit.base_identity != source.original.identity:
            raise KattrError(f"{edit.base} has changed since the edit '{edit.name}' was made of it. Make it again.")
        source.edit = edit
        source.ask_as(settings.conversation)
        recheck(self._store, source)
        return source

    def _base_of(self, edit: Edit) -> str:
        """Returns the name of the edit's base, with its commit if the name has since been pinned to another."""
        kind, _, commit = edit.base_identity.partition(":")
        known = self._store.models.named(edit.base, "")
        has_moved = kind == "hub" and not (known and known.identity == edit.base_identity)
        return f"{repository_of(edit.base)}@{commit}" if has_moved else edit.base

    def _open_original(self, name: str, chat: bool) -> ModelSource:
        known = known_model(self._store, name, chat)
        source = self._source
        meant = (name, folder.fingerprint(name), known and known.identity)
        if not (source and (source.name, source.fingerprint, source.original.identity) == meant):
            if source:
                source.unload()  # before the new one loads
            self.announce("finding the model")
            self._source = source = open_source(name, known)
        if chat or not known:  # From its first chat on, a folder is known by its template too.
            self._store.models.bind_name(source.original, source.fingerprint)
        return source

    def _environment_for(self, run: Run) -> dict[str, str]:
        wanted_a_gpu = run.device != "cpu" and self._device.trouble
        return self._environment | ({"trouble": self._device.trouble} if wanted_a_gpu else {})


def _take_step(step: Step, bench: Bench) -> Finding:
    """Runs a step, and repeats it in smaller batches for as long as it runs out of memory."""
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
