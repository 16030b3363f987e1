"""The rows of a public data set, whether they are still JSON or were saved as Parquet or as a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kattr.prompts.display import from_cell
from kattr.prompts.formats import table
from kattr.prompts.formats.header import header_in
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import TABLES, read_text, suffix_of
from kattr.prompts.formats.table_rows import UNNAMED, rows_under


def rows_with(path: Path, reading: Reading, *required: str) -> Iterator[tuple[int, dict[str, Any]]]:
    if suffix_of(path) not in TABLES:
        yield from rows_of(path, reading.ignored_fields, *required)
        return
    text = read_text(path)
    header = header_in(path, text, required)
    table.note_lines_above(text, header, reading)
    for line, row in rows_under(path, text, header, required):
        yield line, {name: from_cell(cell) for name, cell in row.items() if name != UNNAMED}
