"""What the screen shows of the workspace, read off the UI thread."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace
from kattr.store.models import Scope
from kattr.store.run import Run
from kattr.store.sets import StoredSet
from kattr.store.workers import Worker

# Counting a huge set again and again would take time from the worker, so it gets this share at most.
_SHARE_SPENT_COUNTING = 0.1
_COUNTED_AT_ONCE = 2000


@dataclass(frozen=True)
class Snapshot:
    sets: tuple[StoredSet, ...] = ()
    scope: Scope | None = None
    scored: Mapping[int, int | None] = field(default_factory=dict)  # by list id; None until it is counted
    runs: tuple[Run, ...] = ()
    workers: tuple[Worker, ...] = ()
    stopped_because: str = ""
    opened: Run | None = None  # the past run that `sets` and `scope` belong to
    usable: Mapping[int, int] = field(default_factory=dict)  # by list id: the prompts that the model can score
    origin: str = ""  # of the app's own runs

    @property
    def stranded(self) -> list[Run]:
        """Runs from other surroundings that have no worker. The app starts none for them unasked."""
        foreign = [run for run in self.runs if run.active and run.origin != self.origin]
        return [run for run in foreign if not any(worker.takes(run) for worker in self.workers)]

    @property
    def causal(self) -> bool:
        return bool(self.scope and self.scope.model.causal)


@dataclass(frozen=True)
class _Count:
    revision: int
    scored: int
    fresh_until: float


class Observer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._counts: dict[tuple[int, int], _Count] = {}
        self._put_off: set[tuple[int, int]] = set()

    def snapshot(self, settings: Settings, opened: Run | None) -> Snapshot:
        workspace = self._workspace
        store, supervisor, sets = workspace.store, workspace.supervisor, workspace.available_sets(opened)
        scope = workspace.scope_of(opened) if opened else workspace.scope(settings)
        supervisor.revive()
        scored = {each.list_id: self._scored(each, scope) for each in sets} if scope else {}
        usable = {each.list_id: store.sets.count_usable(each, bool(scope and scope.model.causal)) for each in sets}
        runs, workers = tuple(store.runs.current()), tuple(store.workers.living())
        return Snapshot(
            tuple(sets), scope, scored, runs, workers, supervisor.stopped_because, opened, usable, supervisor.origin
        )

    def _scored(self, stored: StoredSet, scope: Scope) -> int | None:
        if stored.size > _COUNTED_AT_ONCE and (stored.list_id, scope.id) not in self._put_off:
            self._put_off.add((stored.list_id, scope.id))  # until the next snapshot, so that this one is quick
            return None
        count, started = self._counts.get((stored.list_id, scope.id)), time.monotonic()
        if count is None or (count.revision != scope.revision and started > count.fresh_until):
            scored = self._workspace.store.results.count_scored(scope, stored)
            count = _Count(scope.revision, scored, started + (time.monotonic() - started) / _SHARE_SPENT_COUNTING)
            self._counts[stored.list_id, scope.id] = count
        return count.scored
