"""Prompts with twins as patching studies keep them: Marks et al.'s pairs, and clean and corrupted columns."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table
from kattr.prompts.formats.columns import Columns, mapping_advice
from kattr.prompts.formats.header import Header, possible_headers
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import located, read_text, stem_of
from kattr.prompts.items import as_text

CLEAN = ("clean", "clean_prefix", "clean_prompt")
_CORRUPTED = ("corrupted", "patch_prefix", "corrupted_prompt", "corrupt", "corrupt_prompt")
# `label` is not among the targets. In the greater-than task it is a year that would be a wrong answer.
_COLUMNS = {
    "prompt": CLEAN,
    "twin": _CORRUPTED,
    "target": ("target", "answer", "clean_answer", "correct", "correct_answer"),
    "foil": ("foil", "patch_answer", "corrupted_answer", "corrupt_answer", "incorrect", "incorrect_answer"),
}
_CASE = re.compile(r"(singular|plural)(?:_(singular|plural))?")


def read_json(path: Path, reading: Reading) -> None:
    for line, record in rows_of(path, reading.ignored_fields, *CLEAN):
        with located(path, line):
            _add(record, _columns_among(record, reading.columns), path, reading)


def read_table(path: Path, reading: Reading) -> None:
    text = read_text(path)
    header = header_in(text)
    assert header
    with located(path, header.line):
        columns = _columns_among(header.names, reading.columns)
    for line, record in table.item_rows(path, text, header, columns, reading):
        with located(path, line):
            _add(record, columns, path, reading)


def header_in(text: str) -> Header | None:
    """A header is found only in a table of clean and corrupted prompts."""
    return next((each for each in possible_headers(text) if _names_pairs(each.names)), None)


def _names_pairs(names: Collection[str]) -> bool:
    has_both = any(name in names for name in CLEAN) and any(name in names for name in _CORRUPTED)
    return has_both and "prompt" not in names


def _columns_among(names: Collection[str], chosen: Columns) -> Columns:
    """The user's choices, and for each other field the column that has one of its usual names."""
    by_field = dict(chosen.by_field)
    for field, usual in _COLUMNS.items():
        present = [name for name in usual if name in names and name not in chosen.by_field.values()]
        if field in by_field or not present:
            continue
        if len(present) > 1:
            raise KattrError(
                f"both '{present[0]}' and '{present[1]}' could be the {field}. {mapping_advice(names, field)}"
            )
        by_field[field] = present[0]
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
    # These prompts stop before their answer, whatever the model.
    reading.add_fields(defaults | reading.fields_of(values, columns), lambda: True)
