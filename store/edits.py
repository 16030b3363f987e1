"""Named edits. Each is a few value vectors laid over a model, which itself never changes."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kattr.prompts.errors import KattrError
from kattr.store.database import Database
from kattr.store.models import Model, Models

# A model's name that begins with this is an edit's.
EDIT_PREFIX = "edit:"
_FLOATS, _INDICES = np.dtype("<f4"), np.dtype("<u4")


@dataclass(frozen=True, eq=False)
class Overlay:
    neurons: np.ndarray  # layer · width + index, ascending
    vectors: np.ndarray  # [neurons, hidden], what stands in for their value vectors

    def over(self, earlier: "Overlay") -> "Overlay":
        neurons, first = np.unique(np.concatenate([self.neurons, earlier.neurons]), return_index=True)
        return Overlay(neurons, np.concatenate([self.vectors, earlier.vectors])[first])

    def blobs(self) -> tuple[bytes, bytes]:
        return self.neurons.astype(_INDICES).tobytes(), self.vectors.astype(_FLOATS).tobytes()


@dataclass(frozen=True, eq=False)
class Edit:
    name: str
    base: str  # the unedited model's name
    base_identity: str
    description: str
    run: int | None  # the one that made it, while that is in the history
    overlay: Overlay

    @property
    def model_name(self) -> str:
        return EDIT_PREFIX + self.name

    @cached_property
    def identity(self) -> str:
        return EDIT_PREFIX + hashlib.sha256(b"".join([self.base_identity.encode(), *self.overlay.blobs()])).hexdigest()

    def applied_to(self, base: Model) -> Model:
        return replace(base, identity=self.identity, name=self.model_name, revision=self.identity[len(EDIT_PREFIX) :])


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
            self._db.change("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?)", [*described, *edit.overlay.blobs()])
            Models(self._db).bind_name(edit.applied_to(base), "")

    def remove(self, name: str) -> Edit:
        """Runs that used it keep their scores."""
        with self._db.writing():
            edit = self.get(name)
            self._db.change("DELETE FROM edits WHERE name = ?", [edit.name])
            self._db.change("DELETE FROM model_names WHERE name = ?", [edit.model_name])
        return edit


def _edit(row: Any) -> Edit:
    neurons = np.frombuffer(row["neurons"], _INDICES)
    overlay = Overlay(neurons, np.frombuffer(row["vectors"], _FLOATS).reshape(len(neurons), -1))
    return Edit(row["name"], row["base"], row["base_identity"], row["description"], row["run"], overlay)
