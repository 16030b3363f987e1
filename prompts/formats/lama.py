"""LAMA (Petroni et al.): T-REx and Google-RE by their templates, SQuAD and ConceptNet by their sentences."""

from pathlib import Path
from typing import Any

from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import json_records, text_at
from kattr.prompts.formats.source import error_at, files_in, located, stem_of
from kattr.prompts.formats.triples import add_facts
from kattr.prompts.items import ANY_MASK, as_text, make_item
from kattr.prompts.templates import check_pattern

INDEX = "relations.jsonl"
# LAMA keeps these in its code, not with its data.
_GOOGLE_RE = {
    "place_of_birth": "[X] was born in [Y] .",
    "date_of_birth": "[X] (born [Y]).",
    "place_of_death": "[X] died in [Y] .",
}


def read(path: Path, reading: Reading) -> None:
    """The folder, or its relations.jsonl, stands for the whole data set. Any other file is read alone."""
    folder = path if path.is_dir() else path.parent
    indexes = [*files_in(folder, INDEX), *files_in(folder.resolve().parent, INDEX)]
    every = path.is_dir() or path in indexes
    files = [*files_in(folder, "*.jsonl"), *files_in(folder, "*/*.jsonl")] if every else [path]
    templates = None
    for file in (each for each in files if each not in indexes):
        first: dict[str, Any] = next((row for _, row in json_records(file)), {})
        google_relation = str(first.get("pred", "")).rpartition("/")[2]
        if google_relation in _GOOGLE_RE:
            name = _described(reading, "lama-google-re", "Google-RE")
            add_facts(reading, name, file, [_GOOGLE_RE[google_relation]], "en", _uuid, google_relation)
        elif "masked_sentences" in first and "predicate_id" not in first and not stem_of(file).startswith("P"):
            _add_sentences(file, reading, "ConceptNet" if "pred" in first else "SQuAD")
        elif "sub_label" in first or not every:
            if not indexes:
                raise error_at(
                    file, None, f"its templates are in {INDEX}, which is not beside it or in the folder above"
                )
            templates = templates or _templates(indexes[0])
            relation = str(first.get("predicate_id", stem_of(file)))
            patterns = [templates[relation]] if relation in templates else []
            add_facts(reading, _described(reading, "lama", "T-REx"), file, patterns, "en", _uuid, relation)
        else:
            reading.pass_over(file)


def _described(reading: Reading, name: str, part: str) -> str:
    reading.describe(name, description=f"LAMA {part}, by Petroni et al. (2019), CC BY-NC 4.0.", tags="public")
    return name


def _uuid(row: Any) -> str:
    return text_at(row, "uuid") if "uuid" in row else f"{text_at(row, 'sub_label')} → {text_at(row, 'obj_label')}"


def _templates(index: Path) -> dict[str, str]:
    templates = {}
    for line, row in json_records(index):
        with located(index, line):
            check_pattern(text_at(row, "template"))
            templates[text_at(row, "relation")] = text_at(row, "template")
    return templates


def _add_sentences(file: Path, reading: Reading, part: str) -> None:
    name = _described(reading, f"lama-{part.lower()}", part)
    for line, row in json_records(file):
        with located(file, line):
            sentences = row.get("masked_sentences")
            prompt = " ".join(as_text("sentence", each) for each in sentences) if isinstance(sentences, list) else ""
            if len(ANY_MASK.findall(prompt)) != 1:
                reading.skipped["sentences without exactly one mask"] += 1
                continue
            fact = {"fact": row.get("uuid") or row.get("id") or f"{name} {line}", "relation": row.get("pred")}
            reading.add(name, make_item(fact | {"prompt": prompt, "target": row.get("obj_label"), "language": "en"}))
