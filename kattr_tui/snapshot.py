"""What the screen shows of the workspace, read off the UI thread."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from kattr.engine.lab.lab import Lab
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.workers import Worker
from kattr.engine.scoring.settings import Settings

# Recounting a huge set would slow the worker, so counting gets at most this share of the time.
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
    origin: str = ""  # the origin of runs that this app starts
    settings: Settings | None = None  # the app's settings when the snapshot was taken

    @property
    def stranded(self) -> list[Run]:
        """The active runs that were started elsewhere and have no worker. The app starts one only if asked."""
        foreign = [run for run in self.runs if run.active and run.origin != self.origin]
        return [run for run in foreign if not any(worker.takes(run) for worker in self.workers)]

    @property
    def causal(self) -> bool:
        return bool(self.scope and self.scope.model.causal)

    def is_scored(self, stored: StoredSet) -> bool:
        return self.scored.get(stored.list_id) == self.usable.get(stored.list_id, stored.size)


@dataclass(frozen=True)
class _Count:
    generation: int
    scored: int
    fresh_until: float


class SnapshotReader:
    """Takes snapshots of the workspace, and caches each set's count of scored prompts between them."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, int], _Count] = {}
        self._put_off: set[tuple[int, int]] = set()
        self._last = Snapshot()
        self._is_exact = True  # whether every count in `_last` is up to date

    def snapshot(self, lab: Lab, opened: Run | None) -> Snapshot:
        sets = tuple(lab.sets.available(opened))
        scope = lab.scope(opened)
        supervisor = lab.workspace.supervisor
        supervisor.revive()
        scored, usable = self._last.scored, self._last.usable
        # With thousands of sets, counting again on every poll would keep an idle app busy.
        if (sets, scope) != (self._last.sets, self._last.scope) or not self._is_exact:
            self._is_exact = True
            scored = {each.list_id: self._scored(lab, each, scope) for each in sets} if scope else {}
            usable = {each.list_id: lab.sets.count_usable(each, scope) for each in sets}
        self._last = Snapshot(
            sets=sets,
            scope=scope,
            scored=scored,
            runs=tuple(lab.store.runs.current()),
            workers=tuple(lab.store.workers.living()),
            stopped_because=supervisor.stopped_because,
            opened=opened,
            usable=usable,
            origin=supervisor.origin,
            settings=lab.settings,
        )
        return self._last

    def _scored(self, lab: Lab, stored: StoredSet, scope: Scope) -> int | None:
        if stored.size > _COUNTED_AT_ONCE and (stored.list_id, scope.id) not in self._put_off:
            self._put_off.add((stored.list_id, scope.id))  # it is counted next time, so that this snapshot is quick
            self._is_exact = False
            return None
        count = self._counts.get((stored.list_id, scope.id))
        started = time.monotonic()
        if count is None or (count.generation != scope.generation and started > count.fresh_until):
            scored = lab.sets.count_scored(stored, scope)
            count = _Count(scope.generation, scored, started + (time.monotonic() - started) / _SHARE_SPENT_COUNTING)
            self._counts[stored.list_id, scope.id] = count
        self._is_exact &= count.generation == scope.generation
        return count.scored
