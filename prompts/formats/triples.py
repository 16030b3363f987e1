"""Data sets that keep patterns apart from their facts: ParaRel and mParaRel."""

import glob
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import json_records, text_at
from kattr.prompts.formats.source import files_in, located, stem_of
from kattr.prompts.items import make_item
from kattr.prompts.templates import check_pattern, fill

_FULL_STOPS = {"zh": "。", "ja": "。", "hi": "।", "bn": "।", "th": ""}


def pararel_root(folder: Path) -> Path | None:
    return _holding(folder, ("pattern_data/graphs_json", "trex_lms_vocab"), ("", "data"))


def mpararel_root(folder: Path) -> Path | None:
    return _holding(folder, ("patterns", "tuples"), ("", "mpararel_reviewed", "data/mpararel_reviewed"))


def read_pararel(path: Path, reading: Reading) -> None:
    root = pararel_root(path)
    assert root
    reading.describe("pararel", description="ParaRel, by Elazar et al. (2021), MIT licence.", tags="public")
    for file in files_in(root / "trex_lms_vocab", "*.jsonl"):
        patterns = _patterns(root / "pattern_data/graphs_json", stem_of(file), reading)
        add_facts(reading, "pararel", file, patterns, "en", lambda row: text_at(row, "uuid"))


def read_mpararel(path: Path, reading: Reading) -> None:
    root = mpararel_root(path)
    assert root
    for file in files_in(root / "tuples", "*/*.jsonl"):
        language = file.parent.name
        name = f"mpararel-{file.parent.name}"
        reading.describe(name, description="mParaRel, by Fierro and Søgaard (2022).", tags="public")
        # Without a final stop, a masked model takes a mask at the end for the stop.
        stop = _FULL_STOPS.get(language.split("-")[0], ".")
        patterns = _patterns(root / "patterns" / language, stem_of(file), reading)
        patterns = [each if _has_stop(each) else each + stop for each in patterns]

        def entities(row: Any, file: Path = file) -> str:
            return f"{text_at(row, 'sub_uri')} {stem_of(file)} {text_at(row, 'obj_uri')}"

        add_facts(reading, name, file, patterns, language, entities)


def _holding(folder: Path, parts: Sequence[str], places: Sequence[str]) -> Path | None:
    return next((folder / place for place in places if all((folder / place / part).is_dir() for part in parts)), None)


def _has_stop(pattern: str) -> bool:
    return not pattern.endswith("]") and unicodedata.category(pattern[-1]) == "Po"


def _patterns(folder: Path, relation: str, reading: Reading) -> list[str]:
    patterns = []
    files = files_in(folder, f"{glob.escape(relation)}.jsonl")
    for line, row in json_records(files[0]) if files else ():
        with located(files[0], line):
            pattern = text_at(row, "pattern")
        try:
            check_pattern(pattern)
            patterns.append(pattern)
        except KattrError:
            reading.skipped["patterns without [X] and one [Y]"] += 1
    return patterns


def add_facts(
    reading: Reading,
    name: str,
    file: Path,
    patterns: Sequence[str],
    language: str,
    identify: Callable[[Any], str],
    relation: str = "",
) -> None:
    relation = relation or stem_of(file)
    seen = set()
    if not reading.wants(relation, language):
        return
    for line, row in json_records(file):
        with located(file, line):
            subject = text_at(row, "sub_label")
            target = text_at(row, "obj_label")
            fact = identify(row)
            if not patterns:
                reading.skipped[f"facts of {relation}, which has no patterns"] += 1
            elif fact in seen:
                reading.skipped["facts that repeat an earlier row"] += 1
            else:
                seen.add(fact)
                shared = {
                    "target": target,
                    "subject": subject,
                    "relation": relation,
                    "language": language,
                    "fact": fact,
                }
                for pattern in patterns:
                    reading.add(name, make_item(shared | {"prompt": fill(pattern, subject)}))
