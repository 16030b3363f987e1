"""Collects the rows of a file into sets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from kattr.prompts.asking import Template
from kattr.prompts.display import shortened
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.bare import Bare, meaning_of
from kattr.prompts.formats.columns import FIELDS, SET_FIELDS, Columns, mapping_advice
from kattr.prompts.formats.selection import Selection
from kattr.prompts.formats.source import stem_of
from kattr.prompts.forms import is_packed
from kattr.prompts.items import (
    ANY_MASK,
    LIST_FIELDS,
    MAX_ITEMS,
    Continues,
    Item,
    PromptSet,
    as_text,
    checked_kind,
    checked_name,
    inferred_kind,
    make_item,
    make_set,
)
from kattr.prompts.names import composed

_KNOWN_FIELDS = frozenset(FIELDS)
_REQUIRED = ("prompt", "target")
_NOT_TEXT = "Answers that are not stored as text are spelled like True, 1998, 2.5 and 1969-07-20."
_SHOWN = 60  # characters of a prompt
_NAMED = 5  # of the lines or files that a note is about


@dataclass
class _Draft:
    items: list[Item] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)

    def fact_of(self, item: Item) -> tuple[str, ...]:
        return item.fact_key_in(self.details["kind"])


class Reading:
    """What a reader has found so far, and what it has left out."""

    def __init__(
        self, path: Path, selection: Selection, columns: Columns, continues: Continues, template: Template
    ) -> None:
        self.path = path
        self._template = template
        self._selection = selection
        self.columns = columns
        self.continues = continues
        self.unwanted: set[tuple[str, str]] = set()  # relations and languages that the selection left out
        self.default_name = stem_of(path)
        self.skipped: Counter[str] = Counter()
        self.ignored_fields: set[str] = set()
        self.shared: dict[str, Any] = {}  # what a reader keeps from one file of a folder to the next
        self._notes: dict[str, list[int]] = {}  # each with the lines that it is about
        self._passed_over: list[str] = []
        self._columns_seen: dict[str, None] = {}
        self._relations: dict[str, str] = {}  # the first spelling of each
        self._drafts: dict[str, _Draft] = {}
        self._size = 0
        self.has_inferred_kind = False
        self._first_prompts: dict[bool, str] = {}  # by whether it has a mask

    def note(self, sentence: str) -> None:
        self._notes.setdefault(sentence, [])

    def doubt(self, problem: str, line: int) -> None:
        self._notes.setdefault(problem, []).append(line)

    def pass_over(self, file: Path) -> None:
        self.skipped["files of no data set that kattr knows"] += 1
        self._passed_over.append(file.name)

    def notes(self) -> list[str]:
        notes = [f"{text} (line {_some(lines)})." if lines else text for text, lines in self._notes.items()]
        if len(self._first_prompts) > 1:
            example = shortened(self._first_prompts[False], _SHOWN)
            notes.append(f"Some prompts have no mask, so the answer follows their end, as in '{example}'.")
        if self._passed_over:
            notes.append(f"Not read: {_some(self._passed_over)}.")
        return notes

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

    def add(self, name: str, item: Item, choices: Sequence[str] = ()) -> None:
        """`choices` are the item's target and foils in the file's order, if it gives one."""
        if self.wants(item.relation, item.language):
            item = self._template.applied(item, choices)
            self._size += 1
            if self._size > MAX_ITEMS:
                raise KattrError(
                    f"more than {MAX_ITEMS:,} prompts, the limit; import one relation or language at a time"
                )
            self._draft(name).items.append(self._in_first_spelling(item) if item.relation else item)

    def add_record(self, record: Mapping[str, object]) -> None:
        """The record is one row of a flat file, by column name."""
        fields = self.fields_of(record, self.columns)
        if is_packed(fields.get("target")):
            self.note("A target that looks like a list is read as one text. Put further answers under aliases.")
        self.add_fields(fields, self.continues)

    def fields_of(self, record: Mapping[str, object], columns: Columns) -> dict[str, object]:
        """A row by field, with each bare value replaced by what it stands for."""
        is_first = not self._columns_seen
        self._columns_seen.update(dict.fromkeys([*record, *columns.nested_in(record)]))
        columns = columns.among(record)
        fields = columns.applied(record) if columns.by_field else dict(record)
        absent = [name for name in _REQUIRED if name not in fields]
        if is_first and absent and fields.keys() - _KNOWN_FIELDS:
            raise KattrError(f"the {absent[0]} is missing. {mapping_advice(self._columns_seen, absent[0])}")
        return self.with_meanings(fields)

    def with_meanings(self, record: Mapping[str, object]) -> dict[str, object]:
        """Each bare value is replaced by what it stands for."""
        fields = dict(record)
        for name, value in fields.items():
            if isinstance(value, Bare) and name in _KNOWN_FIELDS:
                fields[name] = meaning_of(name, fields, self.note)
            elif isinstance(value, bool | float | date) and name in ("target", "foil"):
                self.note(_NOT_TEXT)
        return fields

    def add_fields(self, record: Mapping[str, object], continues: Continues, choices: Sequence[str] = ()) -> None:
        """The record is one row by field, and may name and describe its own set."""
        self.ignored_fields |= record.keys() - _KNOWN_FIELDS
        if "target" in self.columns.by_field and isinstance(record.get("target"), list):
            self.note("The target's column holds lists, and every entry counts as right.")
        if any(_has_only_semicolons(record.get(each)) for each in LIST_FIELDS):
            self.note("Aliases, foils and neighbours are parted by |, so a cell with semicolons is read as one text.")
        name = as_text("set", record.get("set") or "") or self.default_name
        self.describe(name, **{key: record[key] for key in SET_FIELDS[1:] if key in record})
        self.add(name, make_item(record, continues), choices)
        prompt = str(record["prompt"])
        self._first_prompts.setdefault(bool(ANY_MASK.search(prompt)), prompt)

    def sets(self, keep_empty: bool) -> list[PromptSet]:
        """The sets are returned without those that the selection has emptied."""
        seen = self._columns_seen
        if missing := [column for column in self.columns.by_field.values() if seen and column not in seen]:
            raise KattrError(f"it has no column '{missing[0]}'. {mapping_advice(self._columns_seen)}")
        drafts = self._drafts
        for draft in drafts.values():  # now, since the kind says what one fact is
            if "kind" not in draft.details:
                draft.details["kind"] = inferred_kind(draft.items)
                self.has_inferred_kind = True
        selection = self._selection
        if selection.count:
            facts = selection.sampled_facts(
                (draft.fact_of(item), item.language) for draft in drafts.values() for item in draft.items
            )
            drafts = {
                name: replace(draft, items=[item for item in draft.items if draft.fact_of(item) in facts])
                for name, draft in drafts.items()
            }
        if selection.patterns:
            drafts = {name: replace(d, items=selection.capped(d.items, d.fact_of)) for name, d in drafts.items()}
        return [
            make_set(name, d.items, d.details["kind"], d.details.get("description", ""), [d.details.get("tags", "")])
            for name, d in drafts.items()
            if d.items or (keep_empty and not (self.unwanted or selection.count))
        ]

    def _in_first_spelling(self, item: Item) -> Item:
        first = self._relations.setdefault(item.relation.casefold(), item.relation)
        if first == item.relation:
            return item
        self.note(f"The relation '{item.relation}' is read as '{first}'.")
        return replace(item, relation=first)

    def _draft(self, name: str) -> _Draft:
        name = composed(name)
        if name not in self._drafts:
            checked_name(name)
            self._drafts[name] = _Draft()
        return self._drafts[name]


def _has_only_semicolons(cell: object) -> bool:
    return isinstance(cell, str) and ";" in cell and "|" not in cell and not is_packed(cell)


def _some(things: Sequence[object]) -> str:
    more = f" and {len(things) - _NAMED:,} more" if len(things) > _NAMED else ""
    return ", ".join(map(str, things[:_NAMED])) + more


def flat_records(prompt_set: PromptSet) -> list[dict[str, Any]]:
    """The rows that `Reading.add_record` turns back into the same set."""
    records = [item.given() | {"set": prompt_set.name, "kind": prompt_set.kind} for item in prompt_set.items]
    if not records:
        raise KattrError(f"'{prompt_set.name}' has no prompts, so only TOML can hold it")
    details = {"description": prompt_set.description, "tags": ", ".join(prompt_set.tags)}
    records[0] |= {key: value for key, value in details.items() if value}
    return records
