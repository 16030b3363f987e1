"""CSV and TSV, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

from kattr.prompts.continuing import gap_before_answer
from kattr.prompts.display import from_cell, to_cell
from kattr.prompts.formats.bare import needs_quotes
from kattr.prompts.formats.columns import FIELDS, Columns
from kattr.prompts.formats.header import Header, find_header, header_in, lines_above
from kattr.prompts.formats.reading import Reading, flat_records
from kattr.prompts.formats.source import located, read_text
from kattr.prompts.formats.table_rows import UNNAMED, Rows, rows_under
from kattr.prompts.forms import as_cell
from kattr.prompts.items import ANY_MASK, PromptSet

_SAMPLED = 50_000  # characters
_SAMPLED_ROWS = 20


def read(path: Path, reading: Reading) -> None:
    text = read_text(path)
    header = _header_of(path, text, reading.columns)
    for line, record in item_rows(path, text, header, reading.columns.among(header.names), reading):
        with located(path, line):
            reading.add_record(record)


def _header_of(path: Path, text: str, columns: Columns) -> Header:
    if found := find_header(text, [columns.source("prompt"), "answer"]):
        columns = columns.among(found.names)
    return header_in(path, text, [columns.source("prompt"), columns.source("target")])


def headerless(text: str, names: list[str], last_cell: str) -> Header | None:
    """Returns a header to stand above the first row, if the first rows all have these cells and end in that pattern."""
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text[:_SAMPLED]), delimiter=separator)
        with suppress(csv.Error):
            rows = [(reader.line_num, row) for row in islice(reader, _SAMPLED_ROWS) if any(map(str.strip, row))]
            titles = [*takewhile(lambda row: not any(row[1][1:]), rows)]
            rest = [row for _, row in rows[len(titles) : -1 if len(text) >= _SAMPLED else None]]
            ends = ([cell.strip() for cell in row[len(names) - 1 :]] for row in rest)
            if rest and all(end and re.fullmatch(last_cell, end[0]) and not any(end[1:]) for end in ends):
                return Header(titles[-1][0] if titles else 0, separator, names, False)
    return None


def note_lines_above(text: str, header: Header, reading: Reading) -> None:
    for line, content in lines_above(text, header):
        if content.strip(f"{header.separator} "):
            reading.doubt("What stands above the header is not read", line)


def item_rows(path: Path, text: str, header: Header, columns: Columns, reading: Reading) -> Rows:
    """The rows of a table of prompts. What stands outside its named columns gets a note."""

    def sources(*fields: str) -> list[str]:
        return [columns.source(each) for each in fields]

    note_lines_above(text, header, reading)
    for line, record in rows_under(
        path,
        text,
        header,
        sources("prompt", "target"),
        used=sources(*FIELDS),
        sentences=sources("prompt", "twin"),
        answers=sources("target", "foil"),
        subjects=sources("subject"),
        doubt=reading.doubt,
    ):
        if record.pop(UNNAMED, ""):
            reading.doubt("A cell under a column with no name is not read", line)
        prompt, target = (record.get(name, "") for name in sources("prompt", "target"))
        if header.separator in ",;" and _space_matters(prompt, target):
            reading.doubt("A space before an answer is kept. If it is padding, write the header with spaces too", line)
        yield line, {name: from_cell(cell) for name, cell in record.items()}


def _space_matters(prompt: str, target: str) -> bool:
    """A space in front of the target changes the text only where none would stand without it."""
    if not target.startswith(" "):
        return False
    if mask := ANY_MASK.search(prompt):
        return bool(prompt[: mask.start()][-1:].strip())
    return not gap_before_answer(prompt, target.strip())


def write(sets: Sequence[PromptSet], separator: str = ",") -> str:
    records = [{name: to_cell(as_cell(value)) for name, value in row.items()} for s in sets for row in flat_records(s)]
    used = {name for record in records for name in record}
    is_doubtful = any(needs_quotes(cell) or "\t" in cell for record in records for cell in record.values())
    output = io.StringIO()
    names = [name for name in FIELDS if name in used]
    writer = csv.DictWriter(
        output, names, delimiter=separator, quoting=csv.QUOTE_ALL if is_doubtful else csv.QUOTE_MINIMAL
    )
    writer.writeheader()
    writer.writerows(records)
    return output.getvalue()
