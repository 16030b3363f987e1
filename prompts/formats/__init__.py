"""Prompt files. A new format is one module here and one line in FORMATS."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import blimp, counterfact, dai, gulordava, jsonl, pairs, table, toml, triples
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.selection import Selection
from kattr.prompts.formats.source import error_at, located, opening_text
from kattr.prompts.items import Continues, PromptSet, checked_name, never
from kattr.prompts.saving import save

_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".tab", ".txt")
_FOLDER_DEPTH = 3
_FOLDER_ENTRIES = 500


@dataclass(frozen=True)
class Format:
    """A public data set is told by its content or its folders; kattr's own formats by suffix alone."""

    name: str
    read: Callable[[Path, Reading], None]
    suffixes: tuple[str, ...] = ()
    opens_with: Callable[[str], object] | None = None
    is_folder: Callable[[Path], object] | None = None
    write: Callable[[Sequence[PromptSet]], str] | None = None


def _has_key(*keys: str) -> Callable[[str], object]:
    return re.compile(rf'(?<!\\)"({"|".join(keys)})"\s*:', re.IGNORECASE).search


def _is_lama(opening: str) -> object:
    return _has_key("sub_label", "template")(opening) and not _has_key("prompt")(opening)


def _is_pairs(opening: str) -> object:
    return _has_key(*pairs.CLEAN)(opening) and not _has_key("prompt")(opening)


FORMATS = (
    Format("ParaRel", triples.read_pararel, is_folder=triples.pararel_root),
    Format("mParaRel", triples.read_mpararel, is_folder=triples.mpararel_root),
    Format("LAMA T-REx", triples.read_lama, _JSON, _is_lama, lambda folder: (folder / "relations.jsonl").is_file()),
    Format("BLiMP", blimp.read, _JSON, _has_key("sentence_good")),
    Format("CounterFact", counterfact.read, _JSON, _has_key("requested_rewrite")),
    Format("Dai's bags", dai.read, _JSON, re.compile(r'\s*\[\s*\[\s*\[\s*"').match),
    Format("Gulordava", gulordava.read, _TABLES, gulordava.recognises),
    Format("Clean and corrupted pairs", pairs.read_json, _JSON, _is_pairs),
    Format("Clean and corrupted pairs", pairs.read_table, _TABLES, pairs.columns_in),
    Format("TOML", toml.read, (".toml",), write=toml.write),
    Format("CSV", table.read, (".csv", ".txt"), write=table.write),
    Format("TSV", table.read, (".tsv", ".tab"), write=partial(table.write, separator="\t")),
    Format("JSON Lines", jsonl.read, _JSON, write=jsonl.write),
)
SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes)


@dataclass(frozen=True)
class Imported:
    format: str
    sets: list[PromptSet]
    skipped: dict[str, int]  # how many were left out, by what they were
    ignored_fields: list[str]

    @property
    def notes(self) -> list[str]:
        notes = [f"Skipped {what}: {count:,}." for what, count in self.skipped.items()]
        if self.ignored_fields:
            notes.append(f"Ignored fields that kattr does not use: {', '.join(self.ignored_fields)}.")
        return notes + [each.doubt for each in self.sets if each.doubt][:1]

    def summaries(self) -> list[str]:
        return [
            f"{each.name}: {counted(len(each.items), 'pair')}"
            if each.kind == "grammatical" and each.items and all(item.foil for item in each.items)
            else f"{each.name}: {counted(len(each.items), 'prompt')}, {counted(each.fact_count, 'fact')}"
            for each in self.sets
        ]


def read_sets(
    path: Path,
    name: str | None = None,
    selection: Selection | None = None,
    *,
    allow_empty: bool = False,
    continues: Continues = never,
) -> Imported:
    """Reads and checks a whole file or folder. `name` renames its one set, or prefixes the names of several."""
    if not path.exists():
        raise error_at(path, None, "no such file or folder")
    parts = list(_public_parts(path, _FOLDER_DEPTH)) or [(path, _own_format(path))]
    reading = Reading(path, selection or Selection(), continues)
    for part, its_format in parts:
        its_format.read(part, reading)
    with located(path):
        sets = reading.sets()
        if not (allow_empty or any(each.items for each in sets)):
            raise KattrError(_nothing_selected(reading) if reading.unwanted else "the file holds no prompts")
    if name is not None:
        name = checked_name(name)
        sets = [replace(s, name=checked_name(f"{name}-{s.name}") if len(sets) > 1 else name) for s in sets]
    formats = ", ".join(dict.fromkeys(its_format.name for _, its_format in parts))
    return Imported(formats, sets, dict(reading.skipped), sorted(reading.ignored_fields))


def write_sets(path: Path, sets: Sequence[PromptSet]) -> None:
    write = _own_format(path).write
    assert write
    save(path, write(sets).encode())


def _public_parts(path: Path, depth: int) -> Iterator[tuple[Path, Format]]:
    """The public data sets that a path is or holds."""
    if path.is_file():
        candidates = [each for each in FORMATS if each.opens_with and path.suffix.lower() in each.suffixes]
        opening = opening_text(path) if candidates else ""
        found = [each for each in candidates if each.opens_with and each.opens_with(opening)]
    else:
        found = [each for each in FORMATS if each.is_folder and each.is_folder(path)]
    if found:
        yield path, found[0]
    elif depth and path.is_dir():
        for entry in sorted(itertools.islice(path.glob("[!.]*"), _FOLDER_ENTRIES)):
            yield from _public_parts(entry, depth - 1)


def _own_format(path: Path) -> Format:
    if path.is_dir():
        raise error_at(path, None, "this folder holds no data set that kattr knows; choose a file in it")
    for each in FORMATS:
        if each.write and path.suffix.lower() in each.suffixes:
            return each
    raise error_at(path, None, "the name should end in .toml, .csv, .tsv or .jsonl")


def _nothing_selected(reading: Reading) -> str:
    relations, languages = (sorted(set(names) - {""}) for names in zip(*reading.unwanted, strict=True))
    return (
        f"no prompt has that relation and language. Relations: {', '.join(relations[:50]) or 'none'}. "
        f"Languages: {', '.join(languages[:50]) or 'none'}"
    )
