"""One workspace: its sets, its scopes and its queue."""

import difflib
import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import platformdirs

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.machine.device_names import IN_PROCESS, RAY_PREFIX
from kattr.engine.models.family import config_is_causal, config_of
from kattr.engine.models.folder import is_folder, place_of
from kattr.engine.models.shape import BERT_SHAPE, Shape, shape_in
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, Model, Scope, repository_of
from kattr.engine.records.places import SUBJECT, TWIN
from kattr.engine.records.runs import Request, Run, WorkerStopped
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.engine.scoring.approximation import held_norm_cautions, quick_cautions
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings
from kattr.engine.workspace.model_families import training_step
from kattr.engine.workspace.model_names import known_model
from kattr.engine.workspace.progress_file import publish
from kattr.engine.workspace.reader import Reader
from kattr.engine.workspace.supervisor import Supervisor
from kattr.prompts.builtin import BUILTIN_EDITION, builtin_sets
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MAX_NAME_LENGTH, Continues, Item, make_set
from kattr.prompts.names import matches
from kattr.store.store import Store

_POLL_SECONDS = 0.1
_DRIFTS_KEPT = 16


def workspace_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or os.environ.get("KATTR_HOME") or platformdirs.user_data_dir("kattr")).expanduser().resolve()


def _configured_shape(name: str) -> Shape | None:
    try:
        return shape_in(config_of(name, prefers_cache=True))
    except KattrError:
        return None


class Workspace:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.store = Store(workspace_folder(folder))
        self.reader = Reader(self.store)
        self.supervisor = Supervisor(self.store)
        self._asked_of_hub: set[str] = set()
        self._shapes_on_hub: dict[str, Shape | None] = {}
        self._drift = lru_cache(_DRIFTS_KEPT)(self.store.earlier_scores.drift)
        if self.store.db.migrated:
            self.supervisor.stop_outdated()  # They cannot write the new format, and would fail every run.
        self._add_builtin_sets()

    def available_sets(self, run: Run | None = None) -> list[StoredSet]:
        """Returns the current sets, or those that a run froze."""
        return self.store.runs.sets(run) if run else self.store.sets.all()

    def set_named(self, name: str | StoredSet, run: Run | None = None) -> StoredSet:
        found = self.sets_named([name], run)
        if len(found) > 1:
            raise KattrError(f"'{name}' matches {len(found):,} sets, and here one is needed.")
        return found[0]

    def sets_named(self, names: Sequence[str | StoredSet], run: Run | None = None) -> list[StoredSet]:
        """Returns the named sets. In a name that no set has, * matches any text and adds the sets not yet named."""
        available = {each.name: each for each in self.available_sets(run)}
        found: list[StoredSet] = []
        for name in names:
            if not isinstance(name, str | StoredSet):
                raise KattrError(f"Name each set as an argument of its own, not in a {type(name).__name__}.")
            if isinstance(name, StoredSet) or name in available:
                found.append(name if isinstance(name, StoredSet) else available[name])
            elif matching := [each for own, each in available.items() if matches(name, own)]:
                named = set(found) if "*" in name else set()
                found += [each for each in matching if each not in named]
            else:
                raise KattrError(f"There is no set named '{name}'. {self._where_else(name, [*available], run)}")
        return found

    def model_named(self, name: str, chat: bool = False) -> Model | None:
        """Returns the named model. It is None until a worker has identified it, or if its files changed since."""
        return known_model(self.store, name, chat) or self._by_other_name(name)

    def space_of(self, name: str) -> Space | None:
        """Returns the shape of a model's scores, or None if its config cannot be had. This may ask the hub."""
        if model := self.model_named(name):  # An edit is known from when it is made.
            return model.space
        shape = self.shape_of(name)
        return shape.space if shape else None

    def shape_of(self, name: str) -> Shape | None:
        """Returns what a model's config says of its size, if that can be had. This may ask the hub."""
        if name == DEFAULT_MODEL:
            return BERT_SHAPE
        if name.startswith((EDIT_PREFIX, LIVE_PREFIX)):
            return None
        if is_folder(name):
            return _configured_shape(name)
        # The hub may take seconds, so it is asked once for a name, and once for all the steps of a training.
        key = name if training_step(name) is None else f"{repository_of(name)}@step"
        if key not in self._shapes_on_hub:
            self._shapes_on_hub[key] = _configured_shape(name)
        return self._shapes_on_hub[key]

    def has_changed(self, scope: Scope) -> bool:
        """Returns whether the scope's model name may now mean another model. A folder that is gone has not changed."""
        name = scope.model.name
        if today := self.model_named(name):
            return today.identity != scope.model.identity
        return place_of(name).is_dir() if is_folder(name) else scope.model.identity.startswith("hub:")

    def scope(self, settings: Settings) -> Scope | None:
        """Returns the scope that holds results for these settings, or None if there is none yet."""
        model = self.model_named(settings.model, settings.chat)
        scope = self.store.models.find_scope(model, settings.text) if model else None
        return scope and scope.named(settings.model)

    def cautions(self, scope: Scope | None, sets: Sequence[StoredSet], experiment: bool = False) -> tuple[str, ...]:
        """Returns why the scores may mislead: an approximate rule, an earlier kattr's faults or an unfit objective."""
        if scope is None:
            return ()
        notes = self._drift(scope, tuple(sets), experiment).notes if scope.is_earlier else ()
        warning = OBJECTIVES[Settings.from_text("", scope.settings).objective].causal_warning
        unfit = (warning,) if warning and scope.model.causal else ()
        return (*quick_cautions(scope), *held_norm_cautions(scope), *notes, *unfit)

    def cautions_on(self, run: Run) -> tuple[str, ...]:
        if run.kind in EXPERIMENTS and not EXPERIMENTS[run.kind].shows_scores:
            return ()
        return self.cautions(self.scope_of(run), self.store.runs.sets(run), bool(run.job))

    def check_scorable(self, sets: Sequence[StoredSet], settings: Settings) -> None:
        """Raises now for a request that would otherwise only fail as a run."""
        if not any(each.size for each in sets):
            raise KattrError("There are no prompts to score.")
        if settings.model.startswith(EDIT_PREFIX):
            self.store.edits.get(settings.model)
        settings.check_together()
        if settings.baseline == TWIN and not self.has_any(sets, "twin"):
            raise KattrError(
                "This needs twins, which are counterfactual prompts, and no prompt has one. "
                "'kattr sets twins' makes them for facts."
            )
        if SUBJECT in (settings.at, settings.baseline) and not self.has_any(sets, "subject", "twin"):
            raise KattrError("This needs a subject or a twin, and no prompt has either.")
        if settings.contrasts and not self.has_any(sets, "foil", "foils"):
            raise KattrError(
                f"The objective {settings.objective} needs a foil, the wrong form of the answer, and no prompt has one."
            )

    def has_any(self, sets: Sequence[StoredSet], *fields: Literal["foil", "foils", "twin", "subject"]) -> bool:
        return any(self.store.sets.has_any(each, field) for field in fields for each in sets)

    def scope_of(self, run: Run) -> Scope | None:
        return self.store.models.scope(run.scope).named(run.model) if run.scope else None

    def settings_to_repeat(self, run: Run) -> Settings:
        """Returns a past run's settings for new work. Raises if its edit's name now belongs to another edit."""
        scope = self.scope_of(run)
        is_edit = run.model.startswith(EDIT_PREFIX)
        if scope and is_edit and self.store.edits.get(run.model).identity != scope.model.identity:
            raise KattrError(
                f"{run.model} is now another edit than the one that run {run.id} used. "
                "Undo it, and make the earlier one again from the history."
            )
        return Settings.of(run)

    def submit(
        self, sets: Sequence[StoredSet], settings: Settings, device: str = "auto", dense: bool | None = None
    ) -> Run:
        """Queues what is not scored yet, and sees that a worker takes it. `dense` overrides the rule for sweeps.

        If the same run was cut off, as by a batch job's time limit, that one goes on.
        """
        sets = list(dict.fromkeys(sets))
        self.check_scorable(sets, settings)
        request = Request(settings.model, settings.text, device, dense=dense)
        scope = self.scope(settings)
        for run in self.store.runs.interrupted(request, sets, scope):
            if not (run.active and self.supervisor.is_served(run)):
                self.store.runs.move(run.id, run.origin, request.device)
                return self.resume(run.id)
        return self.start(request, sets, scope)

    def start(
        self,
        request: Request,
        sets: Sequence[StoredSet] = (),
        scope: Scope | None = None,
        controls: Mapping[str, StoredSet] | None = None,
        in_history: bool = True,
    ) -> Run:
        """Queues a run of any kind for a worker in this process's surroundings."""
        origin = IN_PROCESS if request.device == IN_PROCESS else self.supervisor.origin
        run = self.store.runs.create(replace(request, origin=origin), sets, scope, controls, in_history)
        if run.active and origin != IN_PROCESS:
            self._wake()
        return run

    def submit_items(self, items: Sequence[Item], settings: Settings, device: str = "auto", name: str = "") -> Run:
        """Queues prompts that belong to no set."""
        name = name or (f"({len(items):,} prompts)" if len(items) != 1 else items[0].prompt)
        loose = self.store.sets.freeze(make_set(name[:MAX_NAME_LENGTH], items))
        return self.submit([loose], settings, device, dense=True)

    def is_causal(self, settings: Settings) -> bool:
        """Returns whether the model is causal. It reads the model's config if no worker has identified it yet."""
        model = self.model_named(settings.model)
        return model.causal if model else settings.model != DEFAULT_MODEL and config_is_causal(settings.model)

    def continues(self, settings: Settings) -> Continues:
        return cache(lambda: self.is_causal(settings))

    def wait(self, run: Run, on_progress: Callable[[Run], None] = lambda run: None) -> Run:
        """Waits until the run is no longer queued or running, and replaces its worker if that dies."""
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

    def device_holding(self, model: str) -> str | None:
        """Returns the device on which a worker seems to have the model loaded, judging by the latest runs."""
        runs = self.store.runs
        if any(run.active and run.model != model for run in runs.unfinished()):
            return None
        latest = next((run for run in runs.current() if run.environment), None)
        if not latest or latest.model != model or latest.origin != self.supervisor.origin:
            return None
        return latest.device if self.supervisor.is_served(latest) and not latest.device.startswith(RAY_PREFIX) else None

    def _where_else(self, name: str, available: Sequence[str], run: Run | None) -> str:
        if not run and (holder := self.store.runs.latest_with_set(name)):
            separator = ["--"] if name.startswith("-") else []
            copy = shlex.join(["kattr", "sets", "copy", "--run", str(holder), *separator, name, name])
            return f"Run {holder} has one: add --run {holder}, or keep it with: {copy}"
        if close := difflib.get_close_matches(name, available, 1):
            return f"Did you mean '{close[0]}'?"
        return f"'kattr sets list --run {run.id}' shows them." if run else "'kattr sets list' shows them."

    def _by_other_name(self, name: str) -> Model | None:
        """Finds a known model under another hub name by its commit, as `gpt2` is also `openai-community/gpt2`."""
        if is_folder(name) or name in self._asked_of_hub:
            return None
        known = self.store.models.hub_names()
        if not any(other.rpartition("/")[2] == name.rpartition("/")[2] for other in known):
            return None
        from kattr.engine.models import hub  # huggingface_hub is slow to import

        self._asked_of_hub.add(name)
        model = self.store.models.find(f"hub:{hub.current_commit(name)}")
        if model:
            self.store.models.bind_name(replace(model, name=name), "")
        return model

    def _wake(self) -> None:
        self.supervisor.wake()
        publish(self.store)

    def _go_on_here(self, run: Run, requeue: Callable[[int], Run]) -> Run:
        """Queues a run again. One that failed or has no worker moves to the caller's origin, where it may succeed."""
        with self.store.db.writing():
            requeue(run.id)
            if run.device == IN_PROCESS and not self.supervisor.is_served(run):
                self.store.runs.move(run.id, IN_PROCESS, run.device)
            elif run.error or run.state == "done" or not self.supervisor.is_served(run):
                self.store.runs.move(run.id, self.supervisor.origin, run.device)
            queued = self.store.runs.get(run.id)
        self._wake()
        return queued

    def _add_builtin_sets(self) -> None:
        """Adds each built-in set once only, so that the user's edits and deletions last."""
        store = self.store
        if store.preferences.get("builtin revision", 0) >= BUILTIN_EDITION:
            return
        with store.db.writing():
            offered = store.preferences.get("builtin sets offered", [])
            new = [each for each in builtin_sets() if each.name not in offered]
            store.sets.offer(new)
            store.preferences.set("builtin sets offered", offered + [each.name for each in new])
            store.preferences.set("builtin revision", BUILTIN_EDITION)
