"""The native prompt file: one set at the top level, or several under [[sets]]."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.bare import Bare
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.items import ITEM_FIELDS, Item, PromptSet, as_text, make_item
from kattr.prompts.values import Repeated, by_name

FORMAT_VERSION = 1
_SET_KEYS = {"format", "name", "kind", "description", "tags", "items", "prompts", *ITEM_FIELDS}
_ITEMS_HEADER = re.compile(r"^[ \t]*\[\[\s*(?:sets\.)?items\s*\]\]", re.IGNORECASE | re.MULTILINE)


@dataclass
class _Entry:
    """The top of a set, and each of its [[items]], gives one prompt or a list of paraphrases."""

    items: list[Item]
    is_top: bool
    has_own_target: bool

    @property
    def is_list(self) -> bool:
        return len(self.items) > 1


def read(path: Path, reading: Reading) -> None:
    text = read_text(path)
    try:
        parsed = tomllib.loads(text, parse_float=_as_spelled)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise error_at(path, None, f"not valid TOML: {error}") from None
    with located(path):
        document = _fields(parsed)
        version = str(document.get("format", FORMAT_VERSION))
        if version != str(FORMAT_VERSION):
            raise KattrError(f"format {version} is not one that this kattr reads; upgrade kattr")
        if document.get("sets") and "items" in document:
            raise KattrError(
                "[[items]] belongs to none of the [[sets]]; write [[sets.items]] under the set that has it"
            )
        shared = {key: value for key, value in document.items() if key != "sets"}
        tables = [shared | table for table in _tables(document, "sets")] or [shared]

    item_tables = 0
    for table in tables:
        with located(path):
            name = as_text("name", table.get("name", reading.default_name))
            if len(tables) > 1 and ("name" not in table or "name" in shared):
                raise KattrError("each [[sets]] table needs its own name")
            reading.describe(name, **{key: table.get(key) for key in ("kind", "description", "tags")})
            entries = [(None, {"prompts": table.get("prompts", [])} if "prompt" not in table else table)]
            entries += enumerate(_tables(table, "items"), item_tables)  # type: ignore[arg-type]
        item_tables += len(entries) - 1
        reading.ignored_fields |= table.keys() - _SET_KEYS
        defaults = {key: table[key] for key in ITEM_FIELDS[1:] if key in table}
        found = []
        for ordinal, entry in entries:
            is_top = ordinal is None
            if not is_top:
                reading.ignored_fields |= entry.keys() - {"prompts", *ITEM_FIELDS}
            items = []
            for prompt in _prompts(entry):
                try:
                    values = reading.with_meanings(defaults | entry | {"prompt": prompt})
                    items.append(make_item(values, reading.continues))
                except KattrError as error:
                    raise error_at(path, _line_of(text, ordinal, prompt), str(error)) from None
            found.append(_Entry(items, is_top, has_own_target=not is_top and "target" in entry))
        with located(path):
            _keep_lists_together(found, name, table, reading)
            for each in found:
                for item in each.items:
                    reading.add(name, item)


def _as_spelled(number: str) -> Bare | None:
    """A number keeps its spelling, since an answer such as 1.50 is text. nan is how Python writes pandas' blank."""
    return None if number.endswith("nan") else Bare(number)


def _keep_lists_together(entries: Sequence[_Entry], name: str, table: dict[str, Any], reading: Reading) -> None:
    """A list that names no subject or fact is one fact. It gets a name only if answers cannot tell the facts apart."""
    if str(table.get("kind", "factual")).lower() not in ("factual", "relational"):
        return
    by_answer = defaultdict(list)
    for entry in entries:
        if entry.items and not (entry.items[0].names_fact or entry.items[0].is_grammar):
            by_answer[entry.items[0].fact_key].append(entry)
    if all(len(group) == 1 or _are_one_fact(group) for group in by_answer.values()):
        if "kind" not in table and any(entry.is_list for group in by_answer.values() for entry in group):
            reading.describe(name, kind="factual")
        return
    for group in by_answer.values():
        if _are_one_fact(group):
            _name_as_one_fact(group)
            continue
        for entry in group:
            if entry.is_list:
                _name_as_one_fact([entry])
        if len({entry.items[0].language for entry in group}) > 1 and any(entry.is_list for entry in group):
            reading.note(f"In '{name}', each list is its own fact. To join translations, give them one subject.")


def _are_one_fact(group: Sequence[_Entry]) -> bool:
    """Entries with a list's answer belong to its fact if they take the target from the top, or differ in language.

    Two lists under [[items]] in one language are two facts.
    """
    if not any(entry.is_list for entry in group):
        return False
    if not any(entry.has_own_target for entry in group):
        group = [entry for entry in group if entry.is_list and not entry.is_top]
    return len({entry.items[0].language.casefold() for entry in group}) == len(group)


def _name_as_one_fact(entries: Sequence[_Entry]) -> None:
    fact = entries[0].items[0].fact_name
    for entry in entries:
        entry.items = [replace(item, fact=fact) for item in entry.items]


def write(sets: Sequence[PromptSet]) -> str:
    several = len(sets) > 1
    parts = [f"format = {FORMAT_VERSION}\n"]
    for each in sets:
        details = {"name": each.name, "kind": each.kind, "description": each.description, "tags": each.tags}
        if several:
            parts.append("\n[[sets]]\n")
        parts.append(_lines({k: v for k, v in details.items() if v}))
        header = "\n[[sets.items]]\n" if several else "\n[[items]]\n"
        parts += (header + _lines(item.given()) for item in each.items)
    return "".join(parts)


def _lines(values: dict[str, Any]) -> str:
    import tomlkit  # reading does not need it

    # Building a tomlkit table for each item would take four times as long.
    return "".join(f"{name} = {tomlkit.item(value).as_string()}\n" for name, value in values.items())


def _tables(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    tables = parent.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise KattrError(f"'{key}' must be a list of tables, each under its own [[{key}]]")
    return [_fields(table) for table in tables]


def _fields(table: dict[str, Any]) -> dict[str, Any]:
    """A boolean keeps TOML's spelling. An item's field that is repeated is refused later, where its line is known."""
    fields = by_name((key, str(value).lower() if isinstance(value, bool) else value) for key, value in table.items())
    for key in ("format", "sets", "items"):
        if isinstance(fields.get(key), Repeated):
            raise KattrError(f"'{key}' {fields[key]}")
    return fields


def _prompts(entry: dict[str, Any]) -> Iterator[object]:
    """`prompts` lists paraphrases that share the entry's other fields."""
    if "prompt" in entry or "prompts" not in entry:
        yield entry.get("prompt")
    listed = entry.get("prompts", [])
    yield from listed if isinstance(listed, list) else [listed]


def _line_of(text: str, ordinal: int | None, prompt: object) -> int | None:
    """tomllib keeps no positions, so look for the prompt within its [[items]] table."""
    headers = [found.start() for found in _ITEMS_HEADER.finditer(text)]
    start = 0
    stop = len(text)
    if ordinal is not None and ordinal < len(headers):
        start, stop = [*headers, stop][ordinal : ordinal + 2]
    found = re.compile(f"[\"']{re.escape(str(prompt))}[\"']").search(text, start, stop)
    offset = found.start() if found else start
    return text.count("\n", 0, offset) + 1 if offset else None
