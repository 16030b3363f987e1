"""Lists of items. What a list holds never changes, but a long one that only undo needs is kept as a difference."""

import json
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from kattr.engine.records.models import forms_in, forms_text
from kattr.prompts.items import ITEM_FIELDS, LIST_FIELDS, Item
from kattr.store.database import Database

ITEM_COLUMNS = ", ".join(ITEM_FIELDS)
_plain_values = attrgetter(*ITEM_FIELDS[: -len(LIST_FIELDS)])
# A copy of a shorter list takes too little room to matter.
_SHORTEST_THINNED = 1000


def item_in(row: Sequence[Any]) -> Item:
    """Reads a row of `ITEM_COLUMNS`."""
    *plain, aliases, foils, neighbours = row
    if aliases or foils or neighbours:
        plain += [forms_in(aliases), forms_in(foils), forms_in(neighbours)]
    return Item(*plain)


def _item_values(item: Item) -> tuple[Any, ...]:
    return *_plain_values(item), forms_text(item.aliases), forms_text(item.foils), forms_text(item.neighbours)


class Lists:
    def __init__(self, db: Database) -> None:
        self._db = db

    def create(self, items: Sequence[Item]) -> int:
        with self._db.writing():
            list_id = self._db.insert("lists", size=len(items))
            self._insert(list_id, 0, items)
        return list_id

    def items(self, list_id: int, positions: Sequence[int] | None = None) -> list[Item]:
        wanted = "" if positions is None else "AND position IN (SELECT value FROM json_each(:positions))"
        sql = f"SELECT {ITEM_COLUMNS} FROM items WHERE list = :list {wanted} ORDER BY position"
        rows = self.query(sql, {"list": list_id, "positions": json.dumps(list(positions or ()))})
        return [item_in(row) for row in rows]

    def query(self, sql: str, bindings: Mapping[str, Any]) -> list[Any]:
        """Reads the items of `:list`. Its caller may hold a set from before an edit, whose list is thinned now."""
        while True:
            self.restore(bindings["list"])
            rows = self._db.all(sql, bindings)
            if not self._thinning(bindings["list"]):
                return rows

    def splice(self, old: int, start: int, stop: int, items: Sequence[Item]) -> int:
        """A new list, with `items` in place of the positions from `start` up to `stop`."""
        with self._db.writing():
            new = self._db.insert("lists", size=self._size(old) + len(items) - (stop - start))
            self._fill(new, old, start, stop, items)
        return new

    def thin(self, old: int, new: int, start: int, stop: int) -> None:
        """Keeps the old list of a splice as a difference from the new, unless a set or a run still points at it."""
        sql = "SELECT 1 FROM sets WHERE list = :list UNION SELECT 1 FROM run_sets WHERE list = :list"
        if self._size(old) < _SHORTEST_THINNED or self._db.one(sql, {"list": old}):
            return
        removed = self.create(self.items(old, range(start, stop)))
        new_stop = stop + self._size(new) - self._size(old)
        self._db.insert("thinned_lists", list=old, base=new, start=start, stop=new_stop, removed=removed)
        self._db.change("DELETE FROM items WHERE list = ?", [old])

    def restore(self, list_id: int) -> None:
        """Gives a thinned list its items again, and so too those that it was thinned against."""
        if not self._thinning(list_id):
            return
        with self._db.writing():
            chain = []
            while thinning := self._thinning(list_id):
                chain.append(thinning)
                list_id = thinning["base"]
            for each in reversed(chain):
                self._fill(each["list"], each["base"], each["start"], each["stop"], self.items(each["removed"]))
                self._db.change("DELETE FROM thinned_lists WHERE list = ?", [each["list"]])
                self._db.change("DELETE FROM lists WHERE id = ?", [each["removed"]])

    def _thinning(self, list_id: int) -> Any:
        return self._db.one("SELECT * FROM thinned_lists WHERE list = ?", [list_id])

    def _size(self, list_id: int) -> int:
        return self._db.value("SELECT size FROM lists WHERE id = ?", [list_id])

    def _fill(self, target: int, source: int, start: int, stop: int, items: Sequence[Item]) -> None:
        self._db.change(
            f"INSERT INTO items SELECT :target, position + (position >= :start) * :shift, {ITEM_COLUMNS} "
            "FROM items WHERE list = :source AND (position < :start OR position >= :stop)",
            {"target": target, "source": source, "start": start, "stop": stop, "shift": len(items) - (stop - start)},
        )
        self._insert(target, start, items)

    def _insert(self, list_id: int, start: int, items: Iterable[Item]) -> None:
        self._db.change_many(
            f"INSERT INTO items (list, position, {ITEM_COLUMNS}) VALUES (?, ?{', ?' * len(ITEM_FIELDS)})",
            ((list_id, position, *_item_values(item)) for position, item in enumerate(items, start)),
        )
