"""Prompt sets. Their items live in lists that never change, so a run can freeze one by pointing at it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, MAX_ITEMS, MAX_NAME_LENGTH, Item, PromptSet
from kattr.prompts.names import composed, is_visible
from kattr.store.changes import Changes
from kattr.store.database import Database
from kattr.store.lists import Lists

_STAMP = "SELECT group_concat(json_array(id, name, kind, description, tags, list)) FROM sets"


class Sets:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lists = Lists(db)
        self.changes = Changes(db)
        self._ending_in_answer: dict[int, int] = {}
        self._held: tuple[str | None, list[StoredSet]] = (None, [])

    def all(self) -> list[StoredSet]:
        """Returns every set. The app asks often, so they are parsed again only if their table has changed."""
        stamp = self._db.value(_STAMP)
        held_stamp, sets = self._held
        if stamp != held_stamp:
            rows = self._db.all("SELECT sets.*, size FROM sets JOIN lists ON lists.id = list ORDER BY sets.id")
            sets = [StoredSet.from_row(row) for row in rows]
            if self._db.value(_STAMP) == stamp:
                self._held = (stamp, sets)
        return [*sets]

    def find(self, name: str) -> StoredSet | None:
        row = self._db.one("SELECT sets.*, size FROM sets JOIN lists ON lists.id = list WHERE name = ?", [name])
        if row or name.isascii():
            return row and StoredSet.from_row(row)
        return next((each for each in self.all() if composed(each.name) == composed(name)), None)

    def items(self, stored: StoredSet, positions: Sequence[int] | None = None) -> list[Item]:
        return self._lists.items(stored.list_id, positions)

    def listed(self, list_id: int) -> list[Item]:
        return self._lists.items(list_id)

    def has_any(self, stored: StoredSet, field: Literal["foil", "foils", "twin", "subject"]) -> bool:
        sql = f"SELECT 1 FROM items WHERE list = :list AND {field} != '' LIMIT 1"
        return bool(self._lists.query(sql, {"list": stored.list_id}))

    def some_languages(self, stored: StoredSet) -> set[str]:
        """Up to two of the set's languages, which tell whether it has several."""
        sql = "SELECT DISTINCT casefold(language) FROM items WHERE list = :list LIMIT 2"
        return {row[0] for row in self._lists.query(sql, {"list": stored.list_id})}

    def mean_length(self, stored: StoredSet) -> float:
        """The prompts' mean length in UTF-8 bytes, which tell more of their tokens than characters do."""
        sql = "SELECT ifnull(avg(length(CAST(prompt AS BLOB))), 0) FROM items WHERE list = :list"
        return self._lists.query(sql, {"list": stored.list_id})[0][0]

    def count_usable(self, stored: StoredSet, causal: bool) -> int:
        """A causal model can score only the prompts that end in their answer."""
        if causal and stored.list_id not in self._ending_in_answer:
            sql = "SELECT count(*) FROM items WHERE list = :list AND ends_in_answer(prompt)"
            self._ending_in_answer[stored.list_id] = self._lists.query(sql, {"list": stored.list_id})[0][0]
        return self._ending_in_answer[stored.list_id] if causal else stored.size

    def search(self, stored: StoredSet, text: str) -> list[int]:
        """The positions of the items that hold the text, in any field and any letter case."""
        fields = " || char(10) || ".join(name for name in ITEM_FIELDS if name != "attractors")
        sql = f"SELECT position FROM items WHERE list = :list AND instr(casefold({fields}), :text) ORDER BY position"
        return [row[0] for row in self._lists.query(sql, {"list": stored.list_id, "text": text.casefold()})]

    def load(self, stored: StoredSet) -> PromptSet:
        return PromptSet(stored.name, self.items(stored), stored.kind, stored.description, stored.tags)

    def freeze(self, prompt_set: PromptSet) -> StoredSet:
        """Stores the items without giving them a place among the named sets."""
        list_id = self._lists.create(prompt_set.items)
        described = (prompt_set.name, prompt_set.kind, prompt_set.description, prompt_set.tags)
        return StoredSet(*described, list_id, len(prompt_set.items))

    def add(self, sets: Sequence[PromptSet], *, replace: bool = False) -> list[StoredSet]:
        """Stores all of the sets or none. Adding a set that is already there, unchanged, is no error."""
        with self.changes.recorded(f"adding {_named(sets)}"):
            return [self._add(each, replace) for each in sets]

    def offer(self, sets: Sequence[PromptSet]) -> None:
        """Adds those whose names are free, and were never in use, without a step that undo would take back."""
        with self._db.writing():
            reserved = self.changes.names()
            for each in sets:
                if each.name not in reserved and not self.find(each.name):
                    self._put(self.freeze(each), None)

    def create(self, prompt_set: PromptSet) -> StoredSet:
        with self.changes.recorded(f"adding {prompt_set.name}"):
            return self._put(self.freeze(prompt_set), None)

    def rewrite(self, old: StoredSet, new: StoredSet | PromptSet) -> StoredSet:
        """Changes a set's name, details or items, keeping its place among the others."""
        with self.changes.recorded(f"editing {old.name}"):
            return self._put(new if isinstance(new, StoredSet) else self.freeze(new), self._unchanged(old))

    def copy(self, source: StoredSet, name: str) -> StoredSet:
        with self.changes.recorded(f"copying {source.name}"):
            return self._put(replace(source, name=name), None)

    def remove(self, sets: Sequence[StoredSet]) -> None:
        with self.changes.recorded(f"deleting {_named(sets)}"):
            self._db.change_many("DELETE FROM sets WHERE name = ?", [[self._unchanged(each).name] for each in sets])

    def splice(self, stored: StoredSet, start: int, stop: int, items: Sequence[Item]) -> StoredSet:
        """Puts `items` in place of the positions from `start` up to `stop`."""
        shift = len(items) - (stop - start)
        if stored.size + shift > MAX_ITEMS:
            raise KattrError(f"A set holds at most {MAX_ITEMS:,} prompts.")
        kind = stored.kind_with(items)
        verb = "adding" if shift > 0 else "deleting" if shift else "editing"
        with self.changes.recorded(f"{verb} {counted(abs(shift) or len(items), 'prompt')} in {stored.name}"):
            list_id = self._lists.splice(self._unchanged(stored).list_id, start, stop, items)
            spliced = self._put(replace(stored, list_id=list_id, size=stored.size + shift, kind=kind), stored)
            self._lists.thin(stored.list_id, list_id, start, stop)
            return spliced

    def unused_name(self, wanted: str) -> str:
        taken = {each.name for each in self.all()}
        candidates = (
            f"{wanted[: MAX_NAME_LENGTH - 6]}-{number}" if number > 1 else wanted for number in range(1, len(taken) + 2)
        )
        return next(name for name in candidates if name not in taken)

    def _add(self, prompt_set: PromptSet, replace: bool) -> StoredSet:
        existing = self.find(prompt_set.name)
        if existing and existing.size == len(prompt_set.items) and self._is_as_stored(prompt_set, existing):
            return existing
        if existing and not replace:
            raise KattrError(f"A different set is already named '{existing.name}'. Choose another name, or replace it.")
        return self._put(self.freeze(prompt_set), existing)

    def _is_as_stored(self, prompt_set: PromptSet, stored: StoredSet) -> bool:
        return self.load(stored) == replace(prompt_set, name=stored.name)

    def _put(self, new: StoredSet, old: StoredSet | None) -> StoredSet:
        if not is_visible(new.name) and not (old and old.name == new.name):
            raise KattrError("A set's name needs a character that can be seen.")
        if self.find(new.name) not in (None, old):
            raise KattrError(f"Another set is already named '{new.name}'.")
        self._lists.restore(new.list_id)
        if old is None:
            self._db.insert("sets", **new.columns())
        else:
            assignments = ", ".join(f"{column} = :{column}" for column in new.columns())
            self._db.change(f"UPDATE sets SET {assignments} WHERE name = :old", new.columns() | {"old": old.name})
        return new

    def _unchanged(self, stored: StoredSet) -> StoredSet:
        if self.find(stored.name) != stored:
            raise KattrError(f"'{stored.name}' was changed in the meantime, so this edit was not applied.")
        return stored


def _named(sets: Sequence[PromptSet | StoredSet]) -> str:
    return sets[0].name if len(sets) == 1 else counted(len(sets), "set")
