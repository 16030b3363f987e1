"""CSV and TSV, as spreadsheets save them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from kattr.prompts.display import from_cell, to_cell
from kattr.prompts.formats.bare import needs_quotes
from kattr.prompts.formats.columns import FIELDS, Columns
from kattr.prompts.formats.header import Header, header_in, lines_above
from kattr.prompts.formats.reading import Reading, flat_records
from kattr.prompts.formats.source import located, read_text
from kattr.prompts.formats.table_rows import UNNAMED, Rows, rows_under
from kattr.prompts.items import PromptSet


def read(path: Path, reading: Reading) -> None:
    text = read_text(path)
    columns = reading.columns
    header = header_in(path, text, [columns.source("prompt"), columns.source("target")])
    for line, record in item_rows(path, text, header, columns, reading):
        with located(path, line):
            reading.add_record(record)


def item_rows(path: Path, text: str, header: Header, columns: Columns, reading: Reading) -> Rows:
    """The rows of a table of prompts. What stands outside its named columns gets a note."""

    def sources(*fields: str) -> list[str]:
        return [columns.source(each) for each in fields]

    for line, content in lines_above(text, header):
        if content.strip(f"{header.separator} "):
            reading.doubt("What stands above the header is not read", line)
    for line, record in rows_under(
        path,
        text,
        header,
        sources("prompt", "target"),
        used=sources(*FIELDS),
        sentences=sources("prompt", "twin"),
        answers=sources("target", "foil"),
    ):
        if record.pop(UNNAMED, ""):
            reading.doubt("A cell under a column with no name is not read", line)
        yield line, {name: from_cell(cell) for name, cell in record.items()}


def write(sets: Sequence[PromptSet], separator: str = ",") -> str:
    records = [{name: to_cell(str(value)) for name, value in row.items()} for s in sets for row in flat_records(s)]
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
