"""Prompts with twins as patching studies keep them: Marks et al.'s pairs, and clean and corrupted columns."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table
from kattr.prompts.formats.columns import Columns, mapping_advice
from kattr.prompts.formats.header import possible_headers
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import TABLES, located, read_text, stem_of, suffix_of
from kattr.prompts.items import as_text

CLEAN = ("clean", "clean_prefix", "clean_prompt")
_CORRUPTED = ("corrupted", "patch_prefix", "corrupted_prompt", "corrupt", "corrupt_prompt")
# This is not among the targets. In the greater-than task it is a year that would be a wrong answer.
_YEAR_LABEL = "label"
_YEARS = re.compile(r"\b(\d\d)(\d\d)\b\D+\1$")
_COLUMNS = {
    "prompt": CLEAN,
    "twin": _CORRUPTED,
    "target": ("target", "answer", "clean_answer", "correct", "correct_answer"),
    "foil": ("foil", "patch_answer", "corrupted_answer", "corrupt_answer", "incorrect", "incorrect_answer"),
}
_CASE = re.compile(r"(singular|plural)(?:_(singular|plural))?")


def has_columns(names: Collection[str], chosen: Columns) -> bool:
    """They stay pairs when a column is named, unless the prompt is then another column."""
    has_clean = any(name in names for name in CLEAN) and chosen.source("prompt") in ("prompt", *CLEAN)
    has_partner = any(name in names for name in (*_CORRUPTED, *_COLUMNS["target"]))
    return has_clean and has_partner and "prompt" not in names


def read(path: Path, reading: Reading) -> None:
    return _read_table(path, reading) if suffix_of(path) in TABLES else _read_records(path, reading)


def _read_records(path: Path, reading: Reading) -> None:
    for line, record in rows_of(path, reading.ignored_fields, *CLEAN):
        with located(path, line):
            _add(record, _columns_among(record, reading.columns), path, reading)


def _read_table(path: Path, reading: Reading) -> None:
    text = read_text(path)
    header = next(each for each in possible_headers(text) if has_columns(each.names, reading.columns))
    with located(path, header.line):
        columns = _columns_among(header.names, reading.columns)
    for line, record in table.item_rows(path, text, header, columns, reading):
        with located(path, line):
            _add(record, columns, path, reading)


def _columns_among(names: Collection[str], chosen: Columns) -> Columns:
    """The user's choices, and for each other field the column that has one of its usual names."""
    by_field = dict(chosen.with_usual(names, _COLUMNS).by_field)
    if "target" not in by_field and _YEAR_LABEL in names:
        return Columns(by_field | {"target": _YEAR_LABEL})
    if "target" not in by_field and "correct_idx" in names:
        raise KattrError("correct_idx is a token's number, which differs by model; add a column 'answer' of words")
    if "target" not in by_field:
        raise KattrError(f"no column is known to hold the right answer. {mapping_advice(names, 'target')}")
    return Columns(by_field)


def _add(record: Mapping[str, object], columns: Columns, path: Path, reading: Reading) -> None:
    values = dict(record)
    defaults: dict[str, object] = {"set": stem_of(path)}  # A folder may hold several files.
    if case := _CASE.fullmatch(as_text("case", values.get("case") or "").lower()):
        del values["case"]
        defaults["construction"] = re.sub(r"_(train|test)$", "", stem_of(path))
        defaults["attractors"] = int(case[2] not in (None, case[1]))
        defaults["language"] = "en"
    fields = defaults | reading.fields_of(values, columns)
    if columns.source("target") == _YEAR_LABEL:
        fields = _without_label(fields, [*record], reading)
    # These prompts stop before their answer, whatever the model.
    reading.add_fields(fields, lambda: True)


def _without_label(fields: dict[str, object], names: Collection[str], reading: Reading) -> dict[str, object]:
    """In Hanna et al.'s greater-than task every later year is right, and the label and every earlier one are wrong."""
    years = _YEARS.search(as_text("prompt", fields["prompt"]))
    label = as_text("label", fields.get("target") or "").removesuffix(".0")
    if not (years and years[2] == label.zfill(2)):
        if "target" in reading.columns.by_field:
            return fields
        problem = "no column is known to hold the right answer, and the label is not that of a greater-than prompt"
        raise KattrError(f"{problem}. {mapping_advice(names, 'target')}")
    if label == "99":
        raise KattrError("no later year of that century could be right")
    reading.note("This is the greater-than task: every year after the label is right, and the others are foils.")
    every = [f"{year:02}" for year in range(100)]
    first_right = int(label) + 1
    return fields | {"target": every[first_right:], "foils": every[:first_right], "kind": "questions"}
