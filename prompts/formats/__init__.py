"""Prompt files. A new format is one module here and one line in FORMATS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import gulordava, jsonl, table, toml
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located
from kattr.prompts.items import PromptSet, checked_name


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path, Reading], None]
    write: Callable[[Sequence[PromptSet]], str] | None = None


FORMATS = (
    Format("gulordava", (".tab",), gulordava.read),
    Format("toml", (".toml",), toml.read, toml.write),
    Format("csv", (".csv", ".txt"), table.read, table.write),
    Format("tsv", (".tsv",), table.read, partial(table.write, separator="\t")),
    Format("jsonl", (".jsonl", ".ndjson", ".json"), jsonl.read, jsonl.write),
)


@dataclass(frozen=True)
class Imported:
    format: str
    sets: list[PromptSet]
    skipped: dict[str, int]  # rows left out, by reason
    ignored_fields: list[str]


def read_sets(path: Path, name: str | None = None) -> Imported:
    """Reads and checks a whole file. `name` renames its one set, or prefixes the names of several."""
    chosen = _by_suffix(path)
    reading = Reading(path)
    chosen.read(path, reading)
    with located(path):
        sets = reading.sets()
        if not any(each.items for each in sets):
            raise KattrError("the file holds no prompts")
    if name is not None:
        name = checked_name(name)
        sets = [replace(s, name=checked_name(f"{name}-{s.name}") if len(sets) > 1 else name) for s in sets]
    return Imported(chosen.name, sets, dict(reading.skipped), sorted(reading.ignored_fields))


def _by_suffix(path: Path) -> Format:
    if not path.exists():
        raise error_at(path, None, "no such file")
    for each in FORMATS:
        if path.suffix.lower() in each.suffixes:
            return each
    raise error_at(path, None, "the name should end in .toml, .csv, .tsv or .jsonl")
