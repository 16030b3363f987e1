"""Prompt sets. Their items live in lists that never change, so a run can freeze one by pointing at it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, Item, PromptSet
from kattr.store.database import Database

ITEM_COLUMNS = ", ".join(ITEM_FIELDS)
_item_values = attrgetter(*ITEM_FIELDS)


@dataclass(frozen=True)
class StoredSet:
    name: str
    kind: str
    description: str
    tags: tuple[str, ...]
    list_id: int
    size: int

    @classmethod
    def from_row(cls, row: Any) -> "StoredSet":
        tags = tuple(json.loads(row["tags"]))
        return cls(row["name"], row["kind"], row["description"], tags, row["list"], row["size"])

    def columns(self) -> dict[str, Any]:
        described = {"name": self.name, "kind": self.kind, "description": self.description}
        return described | {"tags": json.dumps(self.tags), "list": self.list_id}


class Sets:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[StoredSet]:
        rows = self._db.all("SELECT sets.*, size FROM sets JOIN lists ON lists.id = list ORDER BY sets.id")
        return [StoredSet.from_row(row) for row in rows]

    def find(self, name: str) -> StoredSet | None:
        row = self._db.one("SELECT sets.*, size FROM sets JOIN lists ON lists.id = list WHERE name = ?", [name])
        return row and StoredSet.from_row(row)

    def items(self, stored: StoredSet, start: int = 0, stop: int | None = None) -> list[Item]:
        rows = self._db.all(
            f"SELECT {ITEM_COLUMNS} FROM items WHERE list = ? AND position >= ? AND position < ? ORDER BY position",
            [stored.list_id, start, stored.size if stop is None else stop],
        )
        return [Item(*row) for row in rows]

    def load(self, stored: StoredSet) -> PromptSet:
        return PromptSet(stored.name, self.items(stored), stored.kind, stored.description, stored.tags)

    def add(self, sets: Sequence[PromptSet], *, replace: bool = False) -> list[StoredSet]:
        """Stores all of the sets or none. Adding a set that is already there, unchanged, is no error."""
        with self._db.writing():
            return [self._add(each, replace) for each in sets]

    def freeze(self, prompt_set: PromptSet) -> StoredSet:
        """Stores the items without giving them a place among the named sets."""
        with self._db.writing():
            list_id = self._db.insert("lists", size=len(prompt_set.items))
            self._insert_items(list_id, 0, prompt_set.items)
        return StoredSet(
            prompt_set.name, prompt_set.kind, prompt_set.description, prompt_set.tags, list_id, len(prompt_set.items)
        )

    def _add(self, prompt_set: PromptSet, replace: bool) -> StoredSet:
        existing = self.find(prompt_set.name)
        if existing and existing.size == len(prompt_set.items) and self.load(existing) == prompt_set:
            return existing
        if existing and not replace:
            raise KattrError(f"A different set is already named '{existing.name}'. Choose another name, or replace it.")
        stored = self.freeze(prompt_set)
        self._db.change(
            "INSERT INTO sets (name, kind, description, tags, list) VALUES (:name, :kind, :description, :tags, :list) "
            "ON CONFLICT (name) DO UPDATE SET kind = :kind, description = :description, tags = :tags, list = :list",
            stored.columns(),
        )
        return stored

    def _insert_items(self, list_id: int, start: int, items: Iterable[Item]) -> None:
        self._db.change_many(
            f"INSERT INTO items (list, position, {ITEM_COLUMNS}) VALUES (?, ?{', ?' * len(ITEM_FIELDS)})",
            ((list_id, position, *_item_values(item)) for position, item in enumerate(items, start)),
        )
