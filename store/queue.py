"""The tasks of active runs. A claim is a lease that lasts as long as its worker lives."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from kattr.store.database import Database
from kattr.store.models import Scope
from kattr.store.results import Lookup, Result, Results
from kattr.store.run import Run
from kattr.store.runs import IS_ACTIVE, Runs

# One death is usually a kill from outside. After two, a task runs alone, so that only the culprit fails.
DEATHS_BEFORE_ISOLATION = 2
DEATHS_BEFORE_FAILURE = 4
_WAITING = "error IS NULL AND worker IS NULL"


@dataclass(frozen=True)
class Task:
    id: int
    prompt: str
    answers: tuple[str, ...]  # the target, then the foil if there is one


@dataclass(frozen=True)
class Outcome:
    task: Task
    lookups: tuple[Lookup, ...] = ()
    results: tuple[Result, ...] = ()
    computed: bool = False
    error: str | None = None


class Queue:
    def __init__(self, db: Database) -> None:
        self._db, self._runs, self._results = db, Runs(db), Results(db)

    def next_run(self, devices: Sequence[str], worker_id: int = 0) -> Run | None:
        """Only a run on `all` is shared with another worker."""
        run_id = self._db.value(
            f"SELECT id FROM runs WHERE {IS_ACTIVE} AND device IN (SELECT value FROM json_each(:devices)) "
            f"AND EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND {_WAITING}) AND (device = 'all' OR NOT EXISTS "
            "(SELECT 1 FROM tasks WHERE run = runs.id AND error IS NULL AND worker IS NOT NULL AND worker != :worker)) "
            "ORDER BY priority DESC, id LIMIT 1",
            {"devices": json.dumps(list(devices)), "worker": worker_id},
        )
        return run_id and self._runs.get(run_id)

    def has_waiting(self, run: Run) -> bool:
        return bool(self._db.one(f"SELECT 1 FROM tasks WHERE run = ? AND {_WAITING} LIMIT 1", [run.id]))

    def workers_on(self, run: Run) -> int:
        """At least 1."""
        claimed = "SELECT 1 FROM tasks WHERE run = ? AND error IS NULL AND worker = workers.id"
        sql = f"SELECT count(*) FROM workers WHERE EXISTS ({claimed})"
        return max(1, self._db.value(sql, [run.id]))

    def claim(self, run: Run, worker_id: int, limit: int, ahead: bool = False) -> list[Task]:
        """A worker that claims `ahead` is still busy, so it gets no task that must run alone."""
        with self._db.writing():
            rows = self._db.all(
                "SELECT t.id, deaths, prompt, target, foil FROM tasks t JOIN run_sets s ON s.id = run_set "
                "JOIN items i ON i.list = s.list AND i.position = t.position "
                f"WHERE t.run = ? AND {_WAITING} AND (SELECT {IS_ACTIVE} FROM runs WHERE id = t.run) "
                "ORDER BY deaths, t.id LIMIT ?",
                [run.id, limit],
            )
            rows = [row for row in rows if row["deaths"] < DEATHS_BEFORE_ISOLATION] or ([] if ahead else rows[:1])
            self._db.change_many("UPDATE tasks SET worker = ? WHERE id = ?", [(worker_id, row["id"]) for row in rows])
        return [Task(row["id"], row["prompt"], tuple(filter(None, (row["target"], row["foil"])))) for row in rows]

    def finish(self, run: Run, scope: Scope, worker_id: int, outcomes: Sequence[Outcome], seconds: float) -> None:
        """Stores results and counts them in one transaction, so that a crash can neither lose nor repeat one."""
        ours = "WHERE id = ? AND worker = ?"
        with self._db.writing():
            self.keep(scope, outcomes)
            counts = {
                name: self._db.change_many(
                    f"DELETE FROM tasks {ours}",
                    [(each.task.id, worker_id) for each in outcomes if each.error is None and each.computed == fresh],
                )
                for name, fresh in (("computed", True), ("cached", False))
            }
            failed = self._db.change_many(
                f"UPDATE tasks SET error = ?, worker = NULL {ours}",
                [(each.error, each.task.id, worker_id) for each in outcomes if each.error is not None],
            )
            if counts["computed"]:  # the claim is moving, so the rest of it is cleared of earlier deaths
                self._db.change(
                    "UPDATE tasks SET deaths = 0 WHERE run = ? AND error IS NULL AND worker = ? AND deaths > 0",
                    [run.id, worker_id],
                )
            self._runs.advance(run.id, **counts, failed=failed, seconds=seconds)

    def keep(self, scope: Scope, outcomes: Sequence[Outcome]) -> None:
        """Stores results without counting them for any run."""
        with self._db.writing():
            self._results.add([result for each in outcomes for result in each.results])
            if lookups := [lookup for each in outcomes if each.error is None for lookup in each.lookups]:
                self._results.link(scope, lookups)

    def release(self, worker_id: int, *, died: bool = False) -> None:
        """Puts a worker's unfinished tasks back in line."""
        with self._db.writing():
            self._db.change("UPDATE tasks SET deaths = deaths + ? WHERE worker = ?", [died, worker_id])
            failed = self._db.all(
                "UPDATE tasks SET error = ? WHERE worker = ? AND deaths >= ? RETURNING run",
                [
                    f"The worker died {DEATHS_BEFORE_FAILURE} times on this prompt, perhaps out of memory.",
                    worker_id,
                    DEATHS_BEFORE_FAILURE,
                ],
            )
            self._db.change("UPDATE tasks SET worker = NULL WHERE worker = ?", [worker_id])
            for row in failed:
                if (run := self._runs.get(row["run"])).job:  # its one task stood for all of its steps
                    if run.state == "paused":
                        self._runs.resume(run.id)  # only an active run can fail
                    self._runs.fail(run, f"The worker died {DEATHS_BEFORE_FAILURE} times, perhaps out of memory.")
                else:
                    self._runs.advance(run.id, failed=1)
