"""Collects the rows of a file into sets."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import (
    ITEM_FIELDS,
    MAX_ITEMS,
    Continues,
    Item,
    PromptSet,
    as_text,
    checked_kind,
    checked_name,
    make_item,
    make_set,
)

SET_FIELDS = ("set", "kind", "description", "tags")
_KNOWN_FIELDS = frozenset(ITEM_FIELDS + SET_FIELDS)


@dataclass
class _Draft:
    items: list[Item] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)

    def fact_of(self, item: Item) -> tuple[str, ...]:
        return item.fact_key_in(self.details.get("kind", "").lower())


class Reading:
    """What a reader has found so far, and what it has left out."""

    def __init__(self, path: Path, selection: Selection, continues: Continues) -> None:
        self._selection = selection
        self.continues = continues
        self.unwanted: set[tuple[str, str]] = set()  # relations and languages that the selection left out
        self.default_name = path.stem
        self.skipped: Counter[str] = Counter()
        self.ignored_fields: set[str] = set()
        self._drafts: dict[str, _Draft] = {}
        self._size = 0

    def describe(self, name: str, **details: object) -> None:
        """Starts the set if it is new, and notes its kind, description or tags."""
        known = self._draft(name).details
        for key, value in details.items():
            listed = ",".join(as_text(key, each) for each in value) if isinstance(value, list) else value
            if listed is not None and (text := as_text(key, listed)):
                text = checked_kind(text) if key == "kind" else text
                if known.setdefault(key, text) != text:
                    raise KattrError(f"the {key} is '{text}', but an earlier row of the set says '{known[key]}'")

    def wants(self, relation: str, language: str) -> bool:
        wanted = self._selection.wants(relation, language)
        if not wanted:
            self.unwanted.add((relation, language))
        return wanted

    def add(self, name: str, item: Item) -> None:
        if self.wants(item.relation, item.language):
            self._size += 1
            if self._size > MAX_ITEMS:
                raise KattrError(
                    f"more than {MAX_ITEMS:,} prompts, the limit; import one relation or language at a time"
                )
            self._draft(name).items.append(item)

    def add_record(self, record: Mapping[str, object], continues: Continues | None = None) -> None:
        """One row of a flat file, which may name and describe its own set."""
        self.ignored_fields |= record.keys() - _KNOWN_FIELDS
        name = as_text("set", record.get("set") or "") or self.default_name
        self.describe(name, **{key: record[key] for key in SET_FIELDS[1:] if key in record})
        self.add(name, make_item(record, continues or self.continues))

    def sets(self) -> list[PromptSet]:
        """Without those that the selection has emptied."""
        drafts = self._drafts
        selection = self._selection
        if selection.count:
            facts = selection.sampled_facts(
                (draft.fact_of(item), item.language) for draft in drafts.values() for item in draft.items
            )
            drafts = {
                name: replace(draft, items=[item for item in draft.items if draft.fact_of(item) in facts])
                for name, draft in drafts.items()
            }
        return [
            make_set(
                name, d.items, d.details.get("kind", ""), d.details.get("description", ""), [d.details.get("tags", "")]
            )
            for name, d in drafts.items()
            if d.items or not (self.unwanted or selection.count)
        ]

    def _draft(self, name: str) -> _Draft:
        if name not in self._drafts:
            checked_name(name)
            self._drafts[name] = _Draft()
        return self._drafts[name]


def flat_records(prompt_set: PromptSet) -> list[dict[str, str | int]]:
    """The rows that `Reading.add_record` turns back into the same set."""
    records = [item.given() | {"set": prompt_set.name, "kind": prompt_set.kind} for item in prompt_set.items]
    if not records:
        raise KattrError(f"'{prompt_set.name}' has no prompts, so only TOML can hold it")
    details = {"description": prompt_set.description, "tags": ", ".join(prompt_set.tags)}
    records[0] |= {key: value for key, value in details.items() if value}
    return records
