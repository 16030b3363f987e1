"""What experiments found, a step at a time, so that an interrupted one goes on where it stopped."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from kattr.engine.records.models import Model, Scope
from kattr.engine.records.runs import Run
from kattr.store.database import Database
from kattr.store.models import Models
from kattr.store.runs import Runs

Record = dict[str, Any]


class Findings:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._runs = Runs(db)

    def of(self, run: Run) -> list[Record]:
        rows = self._db.all("SELECT record FROM findings WHERE run = ? ORDER BY step", [run.id])
        return [json.loads(row[0]) for row in rows]

    def expect(self, run: Run, steps: int) -> Run:
        self._db.change("UPDATE runs SET total = ? WHERE id = ?", [steps, run.id])
        return self._runs.get(run.id)

    def add(self, run: Run, step: int, record: Record, seconds: float) -> None:
        with self._db.writing():
            self._runs.get(run.id)  # This raises if the run has been removed.
            self._db.insert("findings", run=run.id, step=step, record=json.dumps(record, allow_nan=False))
            self._db.change("UPDATE tasks SET deaths = 0 WHERE run = ?", [run.id])
            self._runs.advance(run.id, computed=1, seconds=seconds)
            if step + 1 == run.total:
                self._db.change("DELETE FROM tasks WHERE run = ?", [run.id])

    def start_over(self, run: Run, job: str) -> Run:
        """Discards an unfinished experiment's findings, since its steps may have changed, and stores its new spec."""
        with self._db.writing():
            self._db.change("DELETE FROM findings WHERE run = ?", [run.id])
            self._db.change("UPDATE runs SET job = ?, computed = 0, seconds = 0 WHERE id = ?", [job, run.id])
        return self._runs.get(run.id)

    def restore(self, run: Run, records: Sequence[Record], steps: int) -> None:
        """Stores the findings of an imported run."""
        run = self.expect(run, steps)
        for step, record in enumerate(records):
            self.add(run, step, record, 0)
        self._db.change("UPDATE runs SET finished = ? WHERE id = ?", [run.finished, run.id])

    def finished(self, kind: str, model: Model) -> Iterator[Run]:
        """Yields the model's finished experiments of a kind, newest first."""
        rows = self._db.all(
            "SELECT runs.id FROM runs JOIN scopes ON scopes.id = scope "
            "WHERE kind = ? AND state = 'done' AND scopes.model = ? ORDER BY runs.id DESC",
            [kind, model.identity],
        )
        return (self._runs.get(row[0]) for row in rows)

    def latest(self, kind: str, scope: Scope, lists: Sequence[int]) -> Run | None:
        """Returns the newest experiment of a kind on exactly these lists that has findings and has not failed."""
        scopes = [scope] if scope.is_earlier else Models(self._db).every_edition(scope)
        rows = self._db.all(
            "SELECT id, (SELECT json_group_array(list) FROM run_sets WHERE run = runs.id) FROM runs "
            "WHERE kind = ? AND scope IN (SELECT value FROM json_each(?)) AND computed > 1 AND state != 'failed' "
            "ORDER BY id DESC",
            [kind, json.dumps([each.id for each in scopes])],
        )
        return next((self._runs.get(run_id) for run_id, own in rows if set(json.loads(own)) == set(lists)), None)
