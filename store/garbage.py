"""Disk use, and the removal of what nothing needs any more."""

import json
from dataclasses import dataclass

from kattr.prompts.display import counted, size_text
from kattr.prompts.errors import KattrError
from kattr.store.changes import Changes
from kattr.store.database import FILE_NAME, Database
from kattr.store.runs import IS_ACTIVE

_USED_BY_RUNS = "SELECT scope, list FROM runs JOIN run_sets ON run = runs.id"
_USED_BY_SETS = "SELECT scopes.id, list FROM scopes, sets"
_UNUSED_RESULTS = """
WITH uses (scope, list) AS ({uses})
SELECT id FROM results WHERE id NOT IN (
    SELECT result FROM uses CROSS JOIN items USING (list) CROSS JOIN lookups l
    WHERE l.scope = uses.scope AND l.prompt = items.prompt AND l.answer IN (target, foil)
)"""
_UNUSED_LISTS = """
SELECT id, size FROM lists WHERE id NOT IN (
    SELECT list FROM sets UNION SELECT list FROM run_sets WHERE run > 0
)"""


@dataclass(frozen=True)
class Sweep:
    """What a collection would remove."""

    keep_sets: bool
    results: frozenset[int]
    result_bytes: int
    lists: frozenset[int]
    prompts: int
    undo_steps: int

    def __bool__(self) -> bool:
        return bool(self.results or self.lists or self.undo_steps)

    def lines(self) -> list[str]:
        users = "run or set" if self.keep_sets else "run"
        size = size_text(self.result_bytes)
        parts = {
            f"{counted(len(self.results), 'result')} ({size}) that no {users} uses": self.results,
            f"{counted(self.prompts, 'prompt')} in deleted sets and earlier versions of sets": self.lists,
            f"the undo history ({counted(self.undo_steps, 'step')})": self.undo_steps,
        }
        return [line for line, present in parts.items() if present]


class Garbage:
    def __init__(self, db: Database) -> None:
        self._db = db

    def disk_use(self) -> int:
        """Of the database, in bytes."""
        return sum(file.stat().st_size for file in self._db.folder.glob(f"{FILE_NAME}*"))

    def find(self, keep_sets: bool = True) -> Sweep:
        """Runs always keep their results. With `keep_sets`, so do today's sets, under every model and setting."""
        uses = f"{_USED_BY_RUNS} UNION {_USED_BY_SETS}" if keep_sets else _USED_BY_RUNS
        results = [row[0] for row in self._db.all(_UNUSED_RESULTS.format(uses=uses))]
        lists = dict(map(tuple, self._db.all(_UNUSED_LISTS)))
        sql = (
            "SELECT total(ifnull(length(scores), 0) + 2 * length(top_scores)) FROM results "
            "LEFT JOIN dense_scores ON result = id WHERE id IN (SELECT value FROM json_each(?))"
        )
        result_bytes = int(self._db.value(sql, [json.dumps(results)]))
        steps = self._db.value("SELECT count(*) FROM set_changes")
        return Sweep(keep_sets, frozenset(results), result_bytes, frozenset(lists), sum(lists.values()), steps)

    def collect(self, announced: Sweep) -> int:
        """Removes exactly what was announced, and returns the bytes freed."""
        before = self.disk_use()
        with self._db.writing():
            if self._db.value(f"SELECT count(*) FROM runs WHERE {IS_ACTIVE} AND id > 0"):
                raise KattrError("A run is in progress. Wait for it or pause it, then free space.")
            if self.find(announced.keep_sets) != announced:
                raise KattrError("The workspace changed in the meantime, so nothing was removed. Ask again.")
            self._db.change("DELETE FROM runs WHERE id < 0")
            Changes(self._db).forget()
            self._db.change_many("DELETE FROM results WHERE id = ?", [[each] for each in announced.results])
            self._db.change_many("DELETE FROM lists WHERE id = ?", [[each] for each in announced.lists])
            self._db.change("UPDATE scopes SET revision = revision + 1")
        self._db.all("PRAGMA wal_checkpoint(TRUNCATE)")
        return max(0, before - self.disk_use())
