"""Keeps arrays that were derived from a list's results, so that the next process need not read those again.

The database has an entry for each file, with its checksum and all that decided it. So a file that is stale, damaged,
half written or left by another database is simply not found.
"""

import hashlib
import io
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError
from kattr.store.database import Database
from kattr.store.preferences import Preferences
from kattr.store.privacy import private_opener
from kattr.store.runs import IS_ACTIVE

_FOLDER = "digests"
# A file is only a convenience, so it must leave the disk to the results.
_SPARE_BYTES = 2**30


class DigestFiles:
    """A list has one file in each scope. A `recipe` holds whatever else decides the arrays."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._folder = db.folder / _FOLDER
        self._entries = Preferences(db)

    def get(self, scope: Scope, stored: StoredSet, recipe: str) -> dict[str, np.ndarray] | None:
        path = self._path(scope, stored)
        entry = self._entries.get(_entry_name(path))
        if entry is None or (entry["generation"], entry["recipe"]) != (scope.generation, recipe):
            return None
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if _checksum(content) != entry["checksum"]:
            return None
        return dict(np.load(io.BytesIO(content)))

    def put(self, scope: Scope, stored: StoredSet, recipe: str, arrays: Mapping[str, np.ndarray]) -> None:
        """`scope` is as it was before the results were read. Where the file cannot be kept, nothing is said."""
        if self._is_changing(scope):
            return
        path = self._path(scope, stored)
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        content = packed.getvalue()
        entry = {"generation": scope.generation, "recipe": recipe, "checksum": _checksum(content)}
        try:
            self._remove_those_of_unused_lists()
            if shutil.disk_usage(self._db.folder).free < len(content) + _SPARE_BYTES:
                return
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with open(path, "wb", opener=private_opener) as file:
                file.write(content)
            with self._db.impatient():
                self._entries.set(_entry_name(path), entry)
        except (OSError, KattrError):
            _remove(path)

    def disk_use(self) -> int:
        total = 0
        for path in self._files():
            with suppress(OSError):  # another process has just removed it
                total += path.stat().st_size
        return total

    def clear(self) -> None:
        for path in self._files():
            _remove(path)

    def _is_changing(self, scope: Scope) -> bool:
        sql = (
            f"SELECT revision != :generation OR EXISTS (SELECT 1 FROM runs WHERE scope = :scope AND {IS_ACTIVE}) "
            "FROM scopes WHERE id = :scope"
        )
        return bool(self._db.value(sql, {"scope": scope.id, "generation": scope.generation}))

    def _remove_those_of_unused_lists(self) -> None:
        """Each edit of a set makes a new list, so the files of old lists would pile up."""
        used = {str(row[0]) for row in self._db.all("SELECT list FROM sets UNION SELECT list FROM run_sets")}
        for path in self._files():
            if path.name.partition("-")[0] not in used:
                _remove(path)

    def _path(self, scope: Scope, stored: StoredSet) -> Path:
        return self._folder / f"{stored.list_id}-{scope.id}.npz"

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*-*.npz"))


def _entry_name(path: Path) -> str:
    return f"digest {path.stem}"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
