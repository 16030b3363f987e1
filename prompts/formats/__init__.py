"""Prompt files. A new format is one module here and one line in FORMATS."""

import gzip
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kattr.prompts.asking import Template
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import (
    bear,
    blimp,
    bmlama,
    counterfact,
    dai,
    gulordava,
    jsonl,
    known,
    lama,
    parquet,
    plain_list,
    questions,
    relations,
    table,
    toml,
    triples,
)
from kattr.prompts.formats.by_columns import layout_of
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.selection import Selection
from kattr.prompts.formats.source import (
    GZIP,
    JSON,
    PARQUET,
    TABLES,
    error_at,
    files_in,
    is_gzipped,
    located,
    opening_text,
    suffix_of,
)
from kattr.prompts.items import Continues, PromptSet, checked_name, never
from kattr.prompts.saving import save

_RECORDS = (*JSON, PARQUET)
_FOLDER_DEPTH = 3
_DOUBTS_TOLD = 3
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
    return _has_key("sub_label", "template", "judgments")(opening) and not _has_key("prompt", "answer_idx")(opening)


def _is_known(opening: str) -> object:
    return _has_key("known_id")(opening) and _has_key("attribute")(opening) and not _has_key("target")(opening)


def _refuse_edges(path: Path, reading: Reading) -> None:
    if path == reading.path:
        raise error_at(path, None, "it holds the scores of a circuit's edges, and no prompts")
    reading.pass_over(path)


FORMATS = (
    Format("ParaRel", triples.read_pararel, is_folder=triples.pararel_root),
    Format("mParaRel", triples.read_mpararel, is_folder=triples.mpararel_root),
    Format("BEAR", bear.read_index, JSON, _has_key("answer_space_labels")),
    Format("LAMA T-REx", lama.read, JSON, _is_lama, lambda folder: files_in(folder, lama.INDEX)),
    Format("BLiMP", blimp.read, _RECORDS, _has_key("sentence_good")),
    Format("CounterFact", counterfact.read, _RECORDS, _has_key("requested_rewrite")),
    Format("known_1000", known.read, _RECORDS, _is_known),
    Format("Hernandez's relations", relations.read, JSON, _has_key("prompt_templates")),
    Format("BMLAMA", bmlama.read, TABLES, bmlama.recognises),
    Format("Dai's bags", dai.read, JSON, re.compile(r'\s*\[\s*\[\s*\[\s*"').match),
    Format("Gulordava", gulordava.read, TABLES, gulordava.recognises),
    Format("MMLU", questions.read_mmlu, (".csv", ".tsv", ".tab"), questions.is_mmlu),
    Format("Edges", _refuse_edges, JSON, re.compile(r'\s*\{\s*"[\w.]+->[\w.<>]+"\s*:').match),
    Format("TOML", toml.read, (".toml",), write=toml.write),
    Format("CSV", table.read, (".csv", ".txt"), write=table.write),
    Format("TSV", table.read, (".tsv", ".tab"), write=partial(table.write, separator="\t")),
    Format("JSON Lines", jsonl.read, JSON, write=jsonl.write),
    Format("Parquet", jsonl.read, (PARQUET,)),
)
_PLAIN_LIST = Format("Plain list", plain_list.read)
SUFFIXES = frozenset([GZIP, *(suffix for each in FORMATS for suffix in each.suffixes)])


@dataclass(frozen=True)
class Imported:
    format: str
    sets: list[PromptSet]
    skipped: dict[str, int]  # how many were left out, by what they were
    ignored_fields: list[str]
    remarks: Sequence[str] = ()  # on what was read otherwise than it stood, or may have been misread

    @property
    def notes(self) -> list[str]:
        notes = [f"Skipped {what}: {count:,}." for what, count in self.skipped.items()]
        if self.ignored_fields:
            notes.append(f"Ignored fields that kattr does not use: {', '.join(self.ignored_fields)}.")
        return [*notes, *self.remarks]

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
    columns: Columns | None = None,
    template: Template | None = None,
) -> Imported:
    """Reads and checks a whole file or folder. `name` renames its one set, or prefixes the names of several."""
    if not path.exists():
        raise error_at(path, None, "no such file or folder")
    reading = Reading(path, selection or Selection(), columns or Columns(), continues, template or Template())
    if reading.columns.by_field:
        public = [(path, each) for each in _by_columns(path, reading.columns)]
    else:
        public = list(_public_parts(path, _FOLDER_DEPTH, reading))
    parts = public or [(path, _own_format(path, reading.columns))]
    for part, its_format in parts:
        its_format.read(part, reading)
    with located(path):
        sets = reading.sets(keep_empty=not public)
        if not (allow_empty or any(each.items for each in sets)):
            raise KattrError(_nothing_selected(reading) if reading.unwanted else _nothing_usable(reading))
    if name is not None:
        name = checked_name(name)
        sets = [replace(s, name=checked_name(f"{name}-{s.name}") if len(sets) > 1 else name) for s in sets]
    formats = ", ".join(dict.fromkeys(its_format.name for _, its_format in parts))
    remarks = reading.notes()
    if reading.has_inferred_kind:
        remarks += itertools.islice(filter(None, (each.doubt for each in sets)), _DOUBTS_TOLD)
    return Imported(formats, sets, dict(reading.skipped), sorted(reading.ignored_fields), remarks)


def write_sets(path: Path, sets: Sequence[PromptSet]) -> None:
    writers = [each.write for each in FORMATS if each.write and suffix_of(path) in each.suffixes]
    if not writers:
        raise error_at(path, None, "the name should end in .toml, .csv, .tsv or .jsonl")
    content = writers[0](sets).encode()
    save(path, gzip.compress(content, mtime=0) if is_gzipped(path) else content)


def _public_parts(path: Path, depth: int, reading: Reading) -> Iterator[tuple[Path, Format]]:
    """The public data sets that a path is or holds."""
    if path.is_file():
        found = _recognising(path, FORMATS) or _by_columns(path, reading.columns)
    else:
        found = [each for each in FORMATS if each.is_folder and each.is_folder(path)]
    if found:
        yield path, found[0]
    elif path.is_dir():
        entries = list(itertools.islice(path.glob("[!.]*"), _FOLDER_ENTRIES + 1))
        if not depth or len(entries) > _FOLDER_ENTRIES:
            reading.skipped[f"folders over {_FOLDER_DEPTH} levels down or with over {_FOLDER_ENTRIES} entries"] += 1
            return
        for entry in sorted(entries):
            if not (is_gzipped(entry) and entry.with_suffix("").exists()):
                yield from _public_parts(entry, depth - 1, reading)
    elif path != reading.path and suffix_of(path) in SUFFIXES:
        reading.pass_over(path)


def _by_columns(file: Path, columns: Columns) -> list[Format]:
    layout = layout_of(file, columns) if file.is_file() else None
    return [Format(layout.name, layout.read)] if layout else []


def _recognising(file: Path, formats: Sequence[Format]) -> list[Format]:
    candidates = [each for each in formats if each.opens_with and suffix_of(file) in each.suffixes]
    opening = _opening(file) if candidates else ""
    return [each for each in candidates if each.opens_with and each.opens_with(opening)]


def _opening(path: Path) -> str:
    return json.dumps(dict.fromkeys(parquet.column_names(path))) if suffix_of(path) == PARQUET else opening_text(path)


def _own_format(path: Path, columns: Columns) -> Format:
    suffix = suffix_of(path)
    if columns.by_field and (path.is_dir() or suffix == ".toml"):
        raise error_at(path, None, "columns can be named only for one file of CSV, TSV, JSON or Parquet")
    if path.is_dir():
        raise error_at(path, None, "this folder holds no data set that kattr knows; choose a file in it")
    if suffix == ".txt" and not columns.by_field and plain_list.recognises(opening_text(path)):
        return _PLAIN_LIST
    for each in FORMATS:
        if not each.opens_with and suffix in each.suffixes:
            return each
    raise error_at(path, None, "the name should end in .toml, .csv, .tsv, .jsonl, .json, .txt or .parquet")


def _nothing_usable(reading: Reading) -> str:
    skipped = "".join(f". Skipped {what}: {count:,}" for what, count in reading.skipped.items())
    return f"the file holds no prompts{skipped}"


def _nothing_selected(reading: Reading) -> str:
    named, languages = (sorted(set(names) - {""}) for names in zip(*reading.unwanted, strict=True))
    return (
        f"no prompt has that relation and language. Relations: {', '.join(named[:50]) or 'none'}. "
        f"Languages: {', '.join(languages[:50]) or 'none'}"
    )
