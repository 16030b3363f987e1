"""The models that a workspace has used, and the scopes that its results belong to."""

from dataclasses import astuple, replace

from kattr.engine.records.models import EDITION, Model, Scope
from kattr.store.database import Database
from kattr.store.preferences import Preferences

# By edition, what stands before a scope's stored settings.
_MARKS = {1: "earlier tokens ", 2: "edition 2 ", EDITION: ""}


class Models:
    def __init__(self, db: Database) -> None:
        self._db = db

    def named(self, name: str, fingerprint: str | None) -> Model | None:
        """What `name` meant when it was last loaded, unless its files have changed. None skips that check."""
        row = self._db.one("SELECT identity, fingerprint FROM model_names WHERE name = ?", [name])
        return self._get(row["identity"]) if row and fingerprint in (None, row["fingerprint"]) else None

    def unbind(self, name: str) -> None:
        self._db.change("DELETE FROM model_names WHERE name = ?", [name])

    def has_chats(self, model: Model) -> bool:
        sql = "SELECT 1 FROM scopes WHERE model = ? AND settings LIKE ?"
        return bool(self._db.one(sql, [model.identity, '%"chat": true%']))

    def sketch(self, identity: str) -> str | None:
        """A sample of the model's weights, or None until a worker has loaded them."""
        return Preferences(self._db).get(f"sketch {identity}")

    def keep_sketch(self, identity: str, sketch: str) -> None:
        Preferences(self._db).set(f"sketch {identity}", sketch)

    def hub_names(self) -> list[str]:
        return [row[0] for row in self._db.all("SELECT name FROM model_names WHERE identity LIKE 'hub:%'")]

    def find(self, identity: str) -> Model | None:
        return self._get(identity) if self._db.one("SELECT 1 FROM models WHERE identity = ?", [identity]) else None

    def record(self, model: Model) -> None:
        self._db.change("INSERT OR IGNORE INTO models VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(model))

    def bind_name(self, model: Model, fingerprint: str) -> None:
        with self._db.writing():
            self.record(model)
            self._db.change(
                "INSERT OR REPLACE INTO model_names VALUES (?, ?, ?)", [model.name, model.identity, fingerprint]
            )

    def find_scope(self, model: Model, settings: str, edition: int = EDITION) -> Scope | None:
        sql = "SELECT id FROM scopes WHERE model = ? AND settings = ?"
        found = self._db.value(sql, [model.identity, _MARKS[edition] + settings])
        return found and self.scope(found)

    def settings_used(self, model: Model) -> list[str]:
        """The settings of the model's scopes of this edition, newest first."""
        sql = "SELECT settings FROM scopes WHERE model = ? AND settings LIKE '{%' ORDER BY id DESC"
        return [row[0] for row in self._db.all(sql, [model.identity])]

    def ensure_scope(self, model: Model, settings: str, edition: int = EDITION) -> Scope:
        with self._db.writing():
            if found := self.find_scope(model, settings, edition):
                return found
            return self.scope(self._db.insert("scopes", model=model.identity, settings=_MARKS[edition] + settings))

    def scope(self, scope_id: int) -> Scope:
        row = self._db.one("SELECT * FROM scopes WHERE id = ?", [scope_id])
        edition = next(edition for edition, mark in _MARKS.items() if row["settings"].startswith(mark))
        settings = row["settings"].removeprefix(_MARKS[edition])
        return Scope(scope_id, self._get(row["model"]), settings, row["revision"], edition)

    def every_edition(self, scope: Scope) -> list[Scope]:
        """The scopes of its model and settings."""
        found = (self.find_scope(scope.model, scope.settings, edition) for edition in _MARKS)
        return [each for each in found if each]

    def touch(self, scope: Scope) -> None:
        """Tells readers that the scope's results have changed."""
        self._db.change("UPDATE scopes SET revision = revision + 1 WHERE id = ?", [scope.id])

    def _get(self, identity: str) -> Model:
        row = self._db.one("SELECT * FROM models WHERE identity = ?", [identity])
        return replace(Model(**row), causal=bool(row["causal"]))
