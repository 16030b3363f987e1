"""The tasks of active runs. A claim is a lease that lasts as long as its worker lives."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kattr.store.database import Database
from kattr.store.models import Scope
from kattr.store.results import Lookup, Result, Results
from kattr.store.runs import IS_ACTIVE, Run, Runs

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

    def next_run(self, devices: Sequence[str]) -> Run | None:
        run_id = self._db.value(
            f"SELECT id FROM runs WHERE {IS_ACTIVE} AND device IN (SELECT value FROM json_each(?)) "
            f"AND EXISTS (SELECT 1 FROM tasks WHERE run = runs.id AND {_WAITING}) ORDER BY priority DESC, id LIMIT 1",
            [json.dumps(list(devices))],
        )
        return run_id and self._runs.get(run_id)

    def claim(self, run: Run, worker_id: int, limit: int) -> list[Task]:
        with self._db.writing():
            rows = self._db.all(
                "SELECT t.id, deaths, prompt, target, foil FROM tasks t JOIN run_sets s ON s.id = run_set "
                "JOIN items i ON i.list = s.list AND i.position = t.position "
                f"WHERE t.run = ? AND {_WAITING} AND (SELECT {IS_ACTIVE} FROM runs WHERE id = t.run) "
                "ORDER BY deaths, t.id LIMIT ?",
                [run.id, limit],
            )
            rows = [row for row in rows if row["deaths"] < DEATHS_BEFORE_ISOLATION] or rows[:1]
            self._db.change_many("UPDATE tasks SET worker = ? WHERE id = ?", [(worker_id, row["id"]) for row in rows])
        return [Task(row["id"], row["prompt"], tuple(filter(None, (row["target"], row["foil"])))) for row in rows]

    def finish(self, run: Run, scope: Scope, worker_id: int, outcomes: Sequence[Outcome], seconds: float) -> None:
        """Stores results and counts them in one transaction, so that a crash can neither lose nor repeat one."""
        counts: Counter[str] = Counter()
        with self._db.writing():
            for outcome in outcomes:
                for result in outcome.results:
                    self._results.add(result)
                ours = [outcome.task.id, worker_id]
                if outcome.error is None:
                    if outcome.lookups:
                        self._results.link(scope, outcome.lookups)
                    removed = self._db.change("DELETE FROM tasks WHERE id = ? AND worker = ?", ours)
                    counts["computed" if outcome.computed else "cached"] += removed
                else:
                    sql = "UPDATE tasks SET error = ?, worker = NULL WHERE id = ? AND worker = ?"
                    counts["failed"] += self._db.change(sql, [outcome.error, *ours])
            self._runs.advance(run.id, **counts, seconds=seconds)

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
                self._runs.advance(row["run"], failed=1)
