"""Undo and redo for the named sets. Lists never change, so a change is only a few rows of `sets`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.store.database import Database
from kattr.store.lists import Lists

_KEPT = 200


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db

    @contextmanager
    def recorded(self, description: str) -> Iterator[None]:
        with self._db.writing():
            before = self._rows()
            yield
            after = self._rows()
            if before != after:
                self._db.change("DELETE FROM set_changes WHERE undone")
                rows = {"before": json.dumps(list(before - after)), "after": json.dumps(list(after - before))}
                latest = self._db.insert("set_changes", description=description, **rows)
                self._db.change("DELETE FROM set_changes WHERE id <= ?", [latest - _KEPT])

    def undo(self) -> str:
        """Returns what was undone."""
        return self._step("NOT undone ORDER BY id DESC", "after", "before", "undo")

    def redo(self) -> str:
        return self._step("undone ORDER BY id", "before", "after", "redo")

    def names(self) -> set[str]:
        """The names of the sets that an undo or a redo could bring back."""
        changes = self._db.all("SELECT before, after FROM set_changes")
        return {row[1] for change in changes for rows in change for row in json.loads(rows)}

    def forget(self) -> None:
        self._db.change("DELETE FROM set_changes")

    def _step(self, choice: str, leaving: str, returning: str, verb: str) -> str:
        with self._db.writing():
            change = self._db.one(f"SELECT * FROM set_changes WHERE {choice} LIMIT 1")
            if change is None:
                raise KattrError(f"There is nothing to {verb}.")
            self._db.change_many("DELETE FROM sets WHERE id = ?", [row[:1] for row in json.loads(change[leaving])])
            rows = json.loads(change[returning])
            self._db.change_many("INSERT INTO sets VALUES (?, ?, ?, ?, ?, ?)", rows)
            for *_, list_id in rows:
                Lists(self._db).restore(list_id)
            self._db.change("UPDATE set_changes SET undone = NOT undone WHERE id = ?", [change["id"]])
        return change["description"]

    def _rows(self) -> set[tuple[Any, ...]]:
        return {tuple(row) for row in self._db.all("SELECT id, name, kind, description, tags, list FROM sets")}
