"""The table of named edits."""

from typing import Any

from kattr.engine.records.edits import EDIT_PREFIX, Edit, Overlay
from kattr.engine.records.models import Model
from kattr.prompts.errors import KattrError
from kattr.store.database import Database
from kattr.store.models import Models


class Edits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Edit]:
        return [_edit(row) for row in self._db.all("SELECT * FROM edits ORDER BY rowid")]

    def get(self, name: str) -> Edit:
        name = name.removeprefix(EDIT_PREFIX)
        row = self._db.one("SELECT * FROM edits WHERE name = ?", [name])
        if row is None:
            raise KattrError(
                f"There is no edit named '{name}'. Choose another model; 'kattr edit list' shows the edits."
            )
        return _edit(row)

    def check_unused(self, name: str) -> None:
        if self._db.one("SELECT 1 FROM edits WHERE name = ?", [name]):
            raise KattrError(f"An edit is already named '{name}'. Choose another name, or undo that one.")

    def add(self, edit: Edit, base: Model) -> None:
        with self._db.writing():
            self.check_unused(edit.name)
            described = [edit.name, edit.base, edit.base_identity, edit.description, edit.run]
            self._db.change("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*described, *edit.overlay.blobs()])
            Models(self._db).bind_name(edit.applied_to(base), "")

    def remove(self, name: str) -> Edit:
        """Runs that used it keep their scores."""
        with self._db.writing():
            edit = self.get(name)
            self._db.change("DELETE FROM edits WHERE name = ?", [edit.name])
            self._db.change("DELETE FROM model_names WHERE name = ?", [edit.model_name])
        return edit


def _edit(row: Any) -> Edit:
    overlay = Overlay.from_blobs(row["neurons"], row["vectors"], row["shifts"])
    return Edit(row["name"], row["base"], row["base_identity"], row["description"], row["run"], overlay)
