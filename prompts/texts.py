"""Plain texts in groups, from files and from prompt sets. Files are read a line at a time."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.records import lower_keys
from kattr.prompts.formats.source import error_at, lines_of, located, stem_of, suffix_of
from kattr.prompts.items import ITEM_FIELDS, MASK, Item, PromptSet, as_text
from kattr.prompts.names import labels_for

LONGEST_LINE = 100_000  # characters
_JSON = (".jsonl", ".ndjson", ".json")
_NOT_LINES = (".csv", ".tsv", ".tab", ".toml", ".parquet", ".xlsx", ".zip", ".pdf", ".docx")
_GROUP_KEYS = ("group", "language", "lang", "label")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


class GroupedText(NamedTuple):
    group: str
    text: str


def group_names(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, or where those of two are alike, the end of its path."""
    stems = Counter(stem_of(path).casefold() for path in set(paths))
    labels = labels_for([path.as_posix() for path in paths])
    return [stem_of(p) if stems[stem_of(p).casefold()] == 1 else label for p, label in zip(paths, labels, strict=True)]


def has_fields(path: Path) -> bool:
    return suffix_of(path) in _JSON


def texts_in_file(path: Path, by: str = "", name: str = "") -> Iterator[GroupedText]:
    """A text to a line, or JSON Lines whose key `by`, or a usual one, names the group. Else the file is the group."""
    if suffix_of(path) in _NOT_LINES:
        raise error_at(path, None, "give a text to a line, or JSON Lines with 'text'; or import it as a prompt set")
    lines = ((number, line.strip()) for number, line in lines_of(path, LONGEST_LINE) if line.strip())
    name = name or stem_of(path)
    return _records(path, lines, by.strip().lower(), name) if has_fields(path) else _plain(path, lines, name)


def texts_in_sets(sets: Sequence[PromptSet], by: str = "", groups: Collection[str] = ()) -> Iterator[GroupedText]:
    """Each prompt with its answer. By default languages are the groups, if there are several or `groups` has them."""
    field = by.strip().lower().replace("answer", "target")
    if field not in ("", "set", *ITEM_FIELDS) and sets:
        raise KattrError(f"Prompts have no field '{by}'. Use set, or one of {', '.join(ITEM_FIELDS)}.")
    languages = {item.language.casefold() for each in sets for item in each.items}
    if not field and "" not in languages and (len(languages) > 1 or languages <= {g.casefold() for g in groups}):
        field = "language"
    for each in sets:
        for item in each.items:
            value = each.name if field in ("", "set") else getattr(item, field)
            yield GroupedText(f"no {field}" if value in ("", None) else str(value), filled(item))


def filled(item: Item) -> str:
    return item.prompt.replace(MASK, item.target)


def _plain(path: Path, lines: Iterator[tuple[int, str]], name: str) -> Iterator[GroupedText]:
    for place, (number, line) in enumerate(lines):
        if not place and line.startswith('{"') and '"text"' in line:
            raise error_at(path, number, "this looks like JSON Lines; give the file a name that ends in .jsonl")
        yield GroupedText(name, line)


def _records(path: Path, lines: Iterator[tuple[int, str]], by: str, name: str) -> Iterator[GroupedText]:
    key: str | None = by or None  # the first record decides
    for number, line in lines:
        with located(path, number):
            record = _record(line)
            usual = next((each for each in _GROUP_KEYS if each in record), "")
            if key is None:
                key = usual
            if usual and not key:
                raise KattrError(f"it has a '{usual}' to name its group, and the lines before have none")
            text = record.get("text")
            if not isinstance(text, str):
                keys = ", ".join([*record][:12]) or "none"
                raise KattrError(
                    "its 'text' is not text" if "text" in record else f"it has no 'text'; its keys are {keys}"
                )
            value = record.get(key) if key else name
            if value in (None, ""):
                raise KattrError(f"it has no '{key}', which names the groups")
            group = as_text(key, str(value).lower() if isinstance(value, bool) else value)
            if not text.isascii() and any("\ud800" <= each <= "\udfff" for each in text):
                raise KattrError("the text holds a broken character")
        if text.strip():
            yield GroupedText(group, text.strip())


def _record(line: str) -> dict[str, object]:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise KattrError("each line must be one JSON object, in braces")
    return lower_keys(record)
