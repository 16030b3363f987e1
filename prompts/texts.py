"""Plain texts in groups, from files and from prompt sets. Plain text and JSON Lines are read a line at a time."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.display import size_text
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import parquet
from kattr.prompts.formats.header import header_in
from kattr.prompts.formats.records import Records, entries_of, line_values, objects
from kattr.prompts.formats.source import (
    PARQUET,
    error_at,
    lines_of,
    located,
    opening_text,
    read_text,
    stem_of,
    suffix_of,
    too_large,
    unpacked_size,
)
from kattr.prompts.formats.table_rows import rows_under
from kattr.prompts.items import ITEM_FIELDS, MASK, Item, PromptSet, as_text
from kattr.prompts.names import labels_for
from kattr.prompts.values import column_name, spelled

LONGEST_LINE = 100_000  # characters
# These two are in bytes, once unpacked.
LARGEST_FILE = 2 * 10**9
LARGEST_CORPUS = 10 * 10**9
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".tab")
_NOT_TEXTS = (".toml", ".xlsx", ".xls", ".zip", ".pdf", ".docx")
_GROUP_KEYS = ("group", "language", "lang", "label")
_OBJECT_ON_ONE_LINE = re.compile(r"\s*\{[^\n]*\}[ \t]*\n\s*\{")
_OPENS_AS_JSON = re.compile(r'[\s\[]*\{\s*"(?:[^\n]*")?text"\s*:', re.IGNORECASE)
_BROKEN = re.compile("[\ud800-\udfff]")


class GroupedText(NamedTuple):
    group: str
    text: str


def group_names(paths: Sequence[Path]) -> list[str]:
    """A file's group is named after its stem, or after the end of its path if two stems are alike."""
    stems = Counter(stem_of(path).casefold() for path in set(paths))
    labels = labels_for([path.as_posix() for path in paths])
    return [stem_of(p) if stems[stem_of(p).casefold()] == 1 else label for p, label in zip(paths, labels, strict=True)]


def has_fields(path: Path) -> bool:
    return suffix_of(path) in (*_JSON, *_TABLES, PARQUET)


def check_file_sizes(paths: Sequence[Path]) -> None:
    """Refuses files that are too large before any is read, since reading the others first could take minutes."""
    total = 0
    for path in paths:
        size = unpacked_size(path, LARGEST_FILE)
        if size > LARGEST_FILE:
            raise too_large(path, LARGEST_FILE)
        total += size
        check_corpus_size(total)


def check_corpus_size(size: int) -> None:
    if size > LARGEST_CORPUS:
        raise KattrError(f"A scan takes at most {size_text(LARGEST_CORPUS)} of text. Give it a part.")


def texts_in_file(path: Path, by: str = "", name: str = "") -> Iterator[GroupedText]:
    """A file has one text to a line or row. The field `by` or a usual one names its group, or else the file does."""
    if suffix_of(path) in _NOT_TEXTS:
        raise error_at(path, None, "give a text to a line, or CSV, JSON or Parquet with a 'text' field")
    name = name or stem_of(path)
    if has_fields(path):
        return _grouped(path, _rows(path, column_name(by)), column_name(by), name)
    return _plain(path, name)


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


def _plain(path: Path, name: str) -> Iterator[GroupedText]:
    for place, (number, line) in enumerate(lines_of(path, LONGEST_LINE, LARGEST_FILE)):
        if not place and _OPENS_AS_JSON.match(line):
            raise error_at(path, number, "this looks like JSON; give the file a name that ends in .jsonl or .json")
        yield GroupedText(name, line)


def _rows(path: Path, by: str) -> Records:
    if suffix_of(path) == PARQUET:
        return parquet.rows(path)
    if suffix_of(path) in _TABLES:
        text = read_text(path)
        header = header_in(path, text, ["text"])
        group = [key for key in ([by] if by else _GROUP_KEYS) if key in header.names][:1]
        return rows_under(path, text, header, ["text", *group], sentences=["text"])
    if _is_json_lines(path):
        entries = line_values(path, lines_of(path, LONGEST_LINE, LARGEST_FILE))
    else:
        entries = entries_of(path, set(), "text")
    return objects(
        path, ((line, entry if isinstance(entry, dict | list) else {"text": entry}) for line, entry in entries)
    )


def _is_json_lines(path: Path) -> bool:
    """Whether it can be read a line at a time. A first line may be longer than the opening."""
    opening = opening_text(path)
    is_named_so = suffix_of(path) != ".json"
    return bool(_OBJECT_ON_ONE_LINE.match(opening)) or (is_named_so and not opening.lstrip().startswith("["))


def _grouped(path: Path, rows: Records, by: str, name: str) -> Iterator[GroupedText]:
    key: str | None = by or None  # the first text decides
    for line, row in rows:
        with located(path, line):
            text = _text_of(row)
            if not text:
                continue
            usual = next((each for each in _GROUP_KEYS if each in row), "")
            if key is None:
                key = usual
            if usual and not key:
                raise KattrError(f"it has a '{usual}' to name its group, and the rows before have none")
            value = row.get(key) if key else name
            group = "" if value is None else as_text(key, value)
            if not group:
                raise KattrError(f"it has no '{key}', which names the groups")
        yield GroupedText(group, text)


def _text_of(row: dict[str, object]) -> str:
    """A null is no text, as a blank line is none."""
    if "text" not in row:
        raise KattrError(f"it has no 'text'; its keys are {', '.join([*row][:12]) or 'none'}")
    text = "" if row["text"] is None else spelled("'text' field", row["text"]).strip()
    if len(text) > LONGEST_LINE:
        raise KattrError(f"the text is over the limit of {LONGEST_LINE:,} characters")
    if _BROKEN.search(text):
        raise KattrError("the text holds a broken character")
    return text
