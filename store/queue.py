"""The tasks of active runs. A claim is a lease that lasts as long as its worker lives."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kattr.engine.records.models import Scope
from kattr.engine.records.results import SUMMARY_BYTES, Result
from kattr.engine.records.runs import Run
from kattr.prompts.items import Item
from kattr.store.database import Database
from kattr.store.lists import ITEM_COLUMNS, item_in
from kattr.store.results import Lookup, Results
from kattr.store.runs import IS_ACTIVE, Runs

# One death is usually a kill from outside. After two, a task runs alone, so that only the culprit fails.
DEATHS_BEFORE_ISOLATION = 2
DEATHS_BEFORE_FAILURE = 4
_KILLERS_BEFORE_STOPPING = 3
_OUT_OF_MEMORY = "perhaps out of memory"
_WAITING = "error IS NULL AND worker IS NULL"
_AMONG = "id IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Task:
    id: int
    item: Item


@dataclass(frozen=True)
class Outcome:
    task: Task
    lookups: tuple[Lookup, ...] = ()
    results: tuple[Result, ...] = ()
    computed: bool = False
    error: str | None = None

    @property
    def stored_bytes(self) -> int:
        """About how much room its results take."""
        return sum(SUMMARY_BYTES + (0 if each.scores is None else each.scores.nbytes) for each in self.results)


class Queue:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._runs = Runs(db)
        self._results = Results(db)

    def next_run(self, devices: Sequence[str], worker_id: int = 0, origin: str | None = None) -> Run | None:
        """Returns the most urgent run that this worker may take. Workers share a run only if its device is `all`."""
        run_id = self._db.value(
            f"SELECT id FROM runs WHERE {IS_ACTIVE} AND device IN (SELECT value FROM json_each(:devices)) "
            f"AND EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND {_WAITING}) AND (device = 'all' OR NOT EXISTS "
            "(SELECT 1 FROM tasks WHERE run = runs.id AND error IS NULL AND worker IS NOT NULL AND worker != :worker)) "
            "AND origin = ifnull(:origin, origin) ORDER BY priority DESC, id LIMIT 1",
            {"devices": json.dumps(list(devices)), "worker": worker_id, "origin": origin},
        )
        return run_id and self._runs.get(run_id)

    def has_waiting(self, run: Run) -> bool:
        return bool(self._db.one(f"SELECT 1 FROM tasks WHERE run = ? AND {_WAITING} LIMIT 1", [run.id]))

    def has_claims(self, worker_id: int) -> bool:
        return bool(self._db.one("SELECT 1 FROM tasks WHERE worker = ? AND error IS NULL LIMIT 1", [worker_id]))

    def workers_on(self, run: Run) -> int:
        """Returns how many workers hold tasks of the run, but at least 1, since callers divide by it."""
        claimed = "SELECT 1 FROM tasks WHERE run = ? AND error IS NULL AND worker = workers.id"
        sql = f"SELECT count(*) FROM workers WHERE EXISTS ({claimed})"
        return max(1, self._db.value(sql, [run.id]))

    def claim(self, run: Run, worker_id: int, limit: int, ahead: bool = False) -> list[Task]:
        """Leases up to `limit` tasks. A worker that claims `ahead` is busy, so it gets no task that must run alone."""
        with self._db.writing():
            # The rows come as one JSON value, since fetching each row would wait for the GIL.
            found = self._db.value(
                f"SELECT json_group_array(json_array(deaths, id, {ITEM_COLUMNS})) FROM ("
                f"SELECT deaths, t.id, {ITEM_COLUMNS} "
                "FROM tasks t JOIN run_sets s ON s.id = run_set "
                "JOIN items i ON i.list = s.list AND i.position = t.position "
                f"WHERE t.run = ? AND {_WAITING} AND (SELECT {IS_ACTIVE} FROM runs WHERE id = t.run) "
                "ORDER BY deaths, t.id LIMIT ?)",
                [run.id, limit],
            )
            rows = sorted(json.loads(found))
            rows = [row for row in rows if row[0] < DEATHS_BEFORE_ISOLATION] or ([] if ahead else rows[:1])
            tasks = [Task(row[1], item_in(row[2:])) for row in rows]
            self._db.change(f"UPDATE tasks SET worker = ? WHERE {_AMONG}", [worker_id, _ids(tasks)])
        return tasks

    def claim_whole(self, run: Run, worker_id: int) -> bool:
        """Leases a job's single task, which stands for all of it. Returns whether this worker got it."""
        is_active = f"(SELECT {IS_ACTIVE} FROM runs WHERE id = tasks.run)"
        sql = f"UPDATE tasks SET worker = ? WHERE run = ? AND {_WAITING} AND {is_active}"
        return self._db.change(sql, [worker_id, run.id]) > 0

    def finish(self, run: Run, scope: Scope, worker_id: int, outcomes: Sequence[Outcome], seconds: float) -> None:
        """Stores results and counts them in the same transaction, so that a crash can neither lose nor repeat one."""
        for part in self._parts(outcomes):
            share = len(part) / len(outcomes) if outcomes else 1
            self._finish(run, scope, worker_id, part, share * seconds)

    def _finish(self, run: Run, scope: Scope, worker_id: int, outcomes: Sequence[Outcome], seconds: float) -> None:
        with self._db.writing():
            self._keep(scope, outcomes)
            scored = [each for each in outcomes if each.error is None]
            computed = self._delete([each.task for each in scored if each.computed], worker_id)
            cached = self._delete([each.task for each in scored if not each.computed], worker_id)
            failed = self._db.change_many(
                "UPDATE tasks SET error = ?, worker = NULL WHERE id = ? AND worker = ?",
                [(each.error, each.task.id, worker_id) for each in outcomes if each.error is not None],
            )
            if computed:  # The worker makes progress, so earlier deaths no longer count against its tasks.
                self._db.change(
                    "UPDATE tasks SET deaths = 0 WHERE run = ? AND error IS NULL AND worker = ? AND deaths > 0",
                    [run.id, worker_id],
                )
            self._runs.advance(run.id, computed, cached, failed, seconds)

    def _delete(self, tasks: Sequence[Task], worker_id: int) -> int:
        """Deletes tasks, and returns how many the worker still held. The + keeps SQLite off the worker index."""
        if not tasks:
            return 0
        return self._db.change(f"DELETE FROM tasks WHERE +worker = ? AND {_AMONG}", [worker_id, _ids(tasks)])

    def keep(self, scope: Scope, outcomes: Sequence[Outcome]) -> None:
        """Stores results without counting them for any run."""
        for part in self._parts(outcomes):
            self._keep(scope, part)

    def _keep(self, scope: Scope, outcomes: Sequence[Outcome]) -> None:
        with self._db.writing():
            self._results.add([result for each in outcomes for result in each.results])
            if lookups := [lookup for each in outcomes if each.error is None for lookup in each.lookups]:
                self._results.link(scope, lookups)

    def release(self, worker_id: int, *, died: bool = False, cause: str = _OUT_OF_MEMORY) -> None:
        """Puts a worker's unfinished tasks back in line."""
        self._db.urgently(lambda: self._release(worker_id, died, cause))

    def _release(self, worker_id: int, died: bool, cause: str) -> None:
        deaths = f"The worker died {DEATHS_BEFORE_FAILURE} times"
        doomed = f"WHERE worker = ? AND deaths >= {DEATHS_BEFORE_FAILURE}"
        self._db.change("UPDATE tasks SET deaths = deaths + ? WHERE worker = ?", [died, worker_id])
        failed = self._db.all(f"SELECT run FROM tasks {doomed}", [worker_id])
        self._db.change(f"UPDATE tasks SET error = ? {doomed}", [f"{deaths} on this prompt, {cause}.", worker_id])
        self._db.change("UPDATE tasks SET worker = NULL WHERE worker = ?", [worker_id])
        for row in failed:
            run = self._runs.get(row["run"])
            if run.job:  # its one task stood for all of its steps
                if run.state == "paused":
                    self._runs.resume(run.id)  # only an active run can fail
                self._runs.fail(run, f"{deaths}, {cause}.")
                continue
            self._runs.advance(run.id, failed=1)
            sql = "SELECT count(*) FROM tasks WHERE run = ? AND error IS NOT NULL AND deaths >= ?"
            fatal_prompts = self._db.value(sql, [run.id, DEATHS_BEFORE_FAILURE])
            if fatal_prompts >= _KILLERS_BEFORE_STOPPING:
                self._runs.fail(run, f"Workers keep dying on one prompt after another, {cause}. See worker.log.")

    def _parts(self, outcomes: Sequence[Outcome]) -> Iterator[Sequence[Outcome]]:
        """Splits the outcomes into parts that one transaction may write."""
        room = self._db.room_for_results()
        start = taken = 0
        for place, outcome in enumerate(outcomes):
            if taken and taken + outcome.stored_bytes > room:
                yield outcomes[start:place]
                start = place
                taken = 0
            taken += outcome.stored_bytes
        yield outcomes[start:]


def _ids(tasks: Sequence[Task]) -> str:
    return json.dumps([task.id for task in tasks])
