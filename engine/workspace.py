"""One workspace: its sets, its queue and its views. The TUI and the commands both work through it."""

import difflib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import platformdirs

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.view import NotCompared, NothingToShow, View, show
from kattr.engine.analysis.wording import listed
from kattr.engine.bulletin import publish
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.models.family import config_is_causal
from kattr.engine.models.folder import fingerprint
from kattr.engine.reader import Reader
from kattr.engine.settings import DEFAULT_MODEL, Settings, checked_device
from kattr.engine.supervisor import Supervisor
from kattr.prompts.builtin import BUILTIN_REVISION, builtin_sets
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MAX_NAME_LENGTH, Continues, Item, make_set
from kattr.store.edits import EDIT_PREFIX
from kattr.store.models import Scope
from kattr.store.run import Request, Run
from kattr.store.sets import StoredSet
from kattr.store.store import Store

# A run of more prompts is a sweep, which keeps only summaries and top neurons.
LARGEST_DENSE_RUN = 10_000
_POLL_SECONDS = 0.1
_DRIFTS_KEPT = 16


class WorkerStopped(KattrError):
    """A run that was being waited for has no worker, and will get none unasked."""


def keeps_dense(sets: Sequence[StoredSet], chosen: bool | None = None) -> bool:
    return sum(each.size for each in set(sets)) <= LARGEST_DENSE_RUN if chosen is None else chosen


def workspace_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or os.environ.get("KATTR_HOME") or platformdirs.user_data_dir("kattr")).expanduser().resolve()


class Workspace:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.store = Store(workspace_folder(folder))
        self.downloads = self.store.folder / "downloads"
        self.reader = Reader(self.store)
        self.supervisor = Supervisor(self.store)
        self._drift = lru_cache(_DRIFTS_KEPT)(self.store.earlier_tokens.drift)
        if self.store.db.migrated:
            self.supervisor.stop_outdated()  # they could no longer write, and would fail every run that they took
        self._add_builtin_sets()

    def available_sets(self, run: Run | None = None) -> list[StoredSet]:
        """Today's sets, or those that a run froze."""
        return self.store.runs.sets(run) if run else self.store.sets.all()

    def set_named(self, name: str, run: Run | None = None) -> StoredSet:
        available = {each.name: each for each in self.available_sets(run)}
        if name in available:
            return available[name]
        close = difflib.get_close_matches(name, available, 1)
        listing = f"history show {run.id}" if run else "sets list"
        hint = f"Did you mean '{close[0]}'?" if close else f"'kattr {listing}' shows them."
        raise KattrError(f"There is no set named '{name}'. {hint}")

    def sets_named(self, names: Sequence[str], run: Run | None = None) -> list[StoredSet]:
        return [self.set_named(name, run) for name in names]

    def scope(self, settings: Settings) -> Scope | None:
        """Where results for these settings are, or None if there can be none yet."""
        model = self.store.models.named(settings.model, fingerprint(settings.model))
        scope = self.store.models.find_scope(model, settings.spec) if model else None
        return scope and scope.named(settings.model)

    def scope_of(self, run: Run) -> Scope | None:
        return self.store.models.scope(run.scope).named(run.model) if run.scope else None

    def settings_to_repeat(self, run: Run) -> Settings:
        """A past run's, for new work. An edit's name may have passed to another edit since."""
        scope = self.scope_of(run)
        is_edit = run.model.startswith(EDIT_PREFIX)
        if scope and is_edit and self.store.edits.get(run.model).identity != scope.model.identity:
            raise KattrError(
                f"{run.model} is now another edit than the one that run {run.id} used. "
                "Undo it, and make the earlier one again from the history."
            )
        return Settings.of(run)

    def token_notes(self, scope: Scope | None, sets: Sequence[StoredSet], experiment: bool = False) -> tuple[str, ...]:
        """Says so if an earlier kattr scored these sets with tokens that today's would not use."""
        return self._drift(scope, tuple(sets), experiment).notes if scope and scope.earlier_tokens else ()

    def token_notes_on(self, run: Run) -> tuple[str, ...]:
        return self.token_notes(self.scope_of(run), self.store.runs.sets(run), bool(run.job))

    def submit(
        self, sets: Sequence[StoredSet], settings: Settings, device: str = "auto", dense: bool | None = None
    ) -> Run:
        """Queues what is not scored yet, and sees that a worker takes it. `dense` overrides the rule for sweeps.

        If the same run was cut off, as by a batch job's time limit, that one goes on.
        """
        sets = list(dict.fromkeys(sets))
        if not any(each.size for each in sets):
            raise KattrError("There are no prompts to score.")
        if settings.model.startswith(EDIT_PREFIX):
            self.store.edits.get(settings.model)  # refused now, and not as a failed run
        request = Request(settings.model, settings.spec, checked_device(device), dense=keeps_dense(sets, dense))
        scope = self.scope(settings)
        for run in self.store.runs.interrupted(request, sets, scope):
            if not (run.active and self.supervisor.is_served(run)):
                self.store.runs.move(run.id, self.supervisor.origin, request.device)
                return self.resume(run.id)
        return self.start(request, sets, scope)

    def start(self, request: Request, sets: Sequence[StoredSet], scope: Scope | None) -> Run:
        """Queues a run of any kind for a worker in this process's surroundings."""
        run = self.store.runs.create(replace(request, origin=self.supervisor.origin), sets, scope)
        if run.active:
            self._wake()
        return run

    def submit_items(self, items: Sequence[Item], settings: Settings, device: str = "auto") -> Run:
        """For prompts that belong to no set."""
        device = checked_device(device)
        name = f"({len(items):,} prompts)" if len(items) != 1 else items[0].prompt[:MAX_NAME_LENGTH]
        loose = self.store.sets.freeze(make_set(name, items))
        return self.submit([loose], settings, device, dense=True)

    def run_again(self, run: Run, device: str = "auto") -> Run:
        if run.job:
            from kattr.engine.experiments.starting import Experimenter  # which is built on this class

            return Experimenter(self, self.settings_to_repeat(run), device).again(run)
        return self.submit(self.store.runs.sets(run), self.settings_to_repeat(run), device, run.dense)

    def is_causal(self, settings: Settings) -> bool:
        """Reads the model's config if no worker has identified it yet."""
        model = self.store.models.named(settings.model, fingerprint(settings.model))
        return model.causal if model else settings.model != DEFAULT_MODEL and config_is_causal(settings.model)

    def continues(self, settings: Settings) -> Continues:
        return cache(lambda: self.is_causal(settings))

    def report(self, run: Run) -> ViewData:
        """What an experiment has found so far."""
        if run.kind not in EXPERIMENTS:
            raise KattrError(f"Run {run.id} scored prompts, so it has views and no report.")
        data = EXPERIMENTS[run.kind].report(Job.from_json(run.job), self.store.findings.of(run))
        unfinished = [f"Run {run.id} is {run.state}, at step {run.done} of {run.total}."] * (run.state != "done")
        return replace(data, notes=(*unfinished, *self.token_notes_on(run), *data.notes))

    def wait(self, run: Run, on_progress: Callable[[Run], None] = lambda run: None) -> Run:
        """Until the run is no longer queued or running. Replaces its worker if that dies."""
        if run.active:
            self.supervisor.wake()
        while (run := self.store.runs.get(run.id)).active:
            if reason := self.supervisor.stopped_because:
                raise WorkerStopped(f"{reason} Run {run.id} keeps its place; 'kattr wait' continues it.")
            self.supervisor.adopt(run)
            self.supervisor.revive()
            on_progress(run)
            time.sleep(_POLL_SECONDS)
        return run

    def resume(self, run_id: int) -> Run:
        return self._go_on_here(self.store.runs.get(run_id), self.store.runs.resume)

    def retry(self, run_id: int) -> Run:
        return self._go_on_here(self.store.runs.get(run_id), self.store.runs.retry)

    def view(self, view: View, sets: Sequence[StoredSet], scope: Scope | None, parameters: Parameters) -> ViewData:
        if view.experiment:
            return self._latest_report(view, sets, scope)
        if parameters.per_probability and scope and Settings.from_spec("", scope.settings).objective != "probability":
            raise KattrError("Scores are divided by p only under the probability objective.")
        data = show(view, [self.reader.scored_set(each, scope) for each in sets], parameters)
        return replace(data, notes=(*self.token_notes(scope, sets), *data.notes))

    def _wake(self) -> None:
        self.supervisor.wake()
        publish(self.store)

    def _go_on_here(self, run: Run, requeue: Callable[[int], Run]) -> Run:
        """After a failure, the caller's surroundings may be the remedy, so they replace the run's own."""
        with self.store.db.writing():
            requeue(run.id)
            if run.error or run.state == "done" or not self.supervisor.is_served(run):
                self.store.runs.move(run.id, self.supervisor.origin, run.device)
            queued = self.store.runs.get(run.id)
        self._wake()
        return queued

    def _latest_report(self, view: View, sets: Sequence[StoredSet], scope: Scope | None) -> ViewData:
        if not sets:
            raise NothingToShow(f"The {view.name} view needs a set.")
        run = scope and self.store.findings.latest(view.experiment, scope, [each.list_id for each in sets])
        if not run:
            raise NotCompared(f"The methods have not been compared on {listed(each.name for each in sets)}.")
        return self.report(run)

    def _add_builtin_sets(self) -> None:
        """Each is offered once, so that the user's edits and deletions last."""
        store = self.store
        if store.preferences.get("builtin revision", 0) >= BUILTIN_REVISION:
            return
        with store.db.writing():
            offered = store.preferences.get("builtin sets offered", [])
            new = [each for each in builtin_sets() if each.name not in offered]
            store.sets.offer(new)
            store.preferences.set("builtin sets offered", offered + [each.name for each in new])
            store.preferences.set("builtin revision", BUILTIN_REVISION)
