"""Prompts with twins as patching studies keep them: Marks et al.'s pairs, and clean and corrupted columns."""

import re
from collections.abc import Mapping
from pathlib import Path

from kattr.prompts.display import from_cell
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import table
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import located, opening_text, stem_of
from kattr.prompts.items import as_text

CLEAN = ("clean", "clean_prefix", "clean_prompt")
_CORRUPTED = ("corrupted", "patch_prefix", "corrupted_prompt", "corrupt", "corrupt_prompt")
_COLUMNS = {
    "prompt": CLEAN,
    "twin": _CORRUPTED,
    "target": ("target", "answer", "clean_answer", "correct", "correct_answer"),
    "foil": ("foil", "patch_answer", "corrupted_answer", "corrupt_answer", "incorrect", "incorrect_answer"),
}
_CASE = re.compile(r"(singular|plural)(?:_(singular|plural))?")


def read_json(path: Path, reading: Reading) -> None:
    for line, record in rows_of(path, reading, *CLEAN):
        with located(path, line):
            _add(record, path, reading)


def read_table(path: Path, reading: Reading) -> None:
    for line, record in table.rows(path, columns_in(opening_text(path))):
        with located(path, line):
            _add({name: from_cell(cell) for name, cell in record.items()}, path, reading)


def columns_in(opening: str) -> tuple[str, ...]:
    """The names that a table's header has for the prompt and its twin; none if it is not such a table."""
    lines = opening.split("\n")
    if table.find_header(lines, ("prompt", "target")):
        return ()
    named = ((clean, corrupted) for clean in CLEAN for corrupted in _CORRUPTED)
    return next((names for names in named if table.find_header(lines, names)), ())


def _add(record: Mapping[str, object], path: Path, reading: Reading) -> None:
    values = {"set": stem_of(path), **record}  # a folder may hold several files
    for field, names in _COLUMNS.items():
        present = [name for name in names if name in values]
        if len(present) > 1:
            raise KattrError(f"both '{present[0]}' and '{present[1]}' could be the {field}; remove one")
        if present:
            values[field] = values.pop(present[0])
    if "target" not in values and "correct_idx" in values:
        raise KattrError("correct_idx is a token's number, which differs by model; add a column 'answer' of words")
    if case := _CASE.fullmatch(as_text("case", values.get("case") or "").lower()):
        del values["case"]
        construction = re.sub(r"_(train|test)$", "", stem_of(path))
        attractors = int(case[2] not in (None, case[1]))
        values = {"attractors": attractors, "construction": construction, "language": "en"} | values
    reading.add_record(values, lambda: True)  # these prompts stop before their answer
