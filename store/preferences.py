"""Small values that a workspace remembers, as JSON."""

import json
from typing import Any

from kattr.store.database import Database


class Preferences:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: str, default: Any = None) -> Any:
        text = self._db.value("SELECT value FROM preferences WHERE key = ?", [key])
        return default if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        if self.get(key) != value:
            self._db.change("INSERT OR REPLACE INTO preferences VALUES (?, ?)", [key, json.dumps(value)])
