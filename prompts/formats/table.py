"""CSV and TSV, as spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.display import from_cell, to_cell
from kattr.prompts.formats.cells import NA, TableRow, split_rows
from kattr.prompts.formats.columns import FIELDS, column_name, mapping_advice
from kattr.prompts.formats.reading import Reading, flat_records
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.items import ANY_MASK, PromptSet

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_STOPS = (".", "!", "?", "。")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read(path: Path, reading: Reading) -> None:
    lines = read_text(path).split("\n")
    prompt, target = (reading.columns.source(name) for name in ("prompt", "target"))
    header = header_in(path, lines, (prompt, target))
    for line, text in enumerate(lines[: header.line - 1], 1):
        if text.strip(f"{header.separator} \r"):
            reading.doubt("What stands above the header is not read", line)
    for row, record in records_under(path, lines, header, (prompt, target)):
        if any(cell.strip() for name, cell in zip(header.names[1:], row.cells[1:], strict=False) if not name):
            reading.doubt("A cell under a column with no name is not read", row.line)
        if _is_cut(row, header, prompt):
            reading.doubt(f"A {header.separator!r} may have cut the prompt short; if so, put it in quotes", row.line)
        with located(path, row.line):
            reading.add_record({name: from_cell(cell) for name, cell in record.items()})


def write(sets: Sequence[PromptSet], separator: str = ",") -> str:
    records = [{name: to_cell(str(value)) for name, value in row.items()} for s in sets for row in flat_records(s)]
    used = {name for record in records for name in record}
    is_doubtful = any(cell == NA or "\t" in cell for record in records for cell in record.values())
    output = io.StringIO()
    names = [name for name in FIELDS if name in used]
    writer = csv.DictWriter(
        output, names, delimiter=separator, quoting=csv.QUOTE_ALL if is_doubtful else csv.QUOTE_MINIMAL
    )
    writer.writeheader()
    writer.writerows(records)
    return output.getvalue()


def rows(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that has content, by lower-cased column name, with the line that it starts on."""
    lines = read_text(path).split("\n")
    header = header_in(path, lines, required)
    return ((row.line, record) for row, record in records_under(path, lines, header, required))


def header_in(path: Path, lines: Sequence[str], required: Sequence[str]) -> Header:
    header = find_header(lines, required)
    if header is None:
        columns = " and ".join(f"'{name}'" for name in required)
        problem = f"none of the first {_HEADER_WITHIN_LINES} lines is a header with {columns}"
        likeliest = max((each.names for each in _possible_headers(lines) if _may_be_names(each)), key=len, default=[])
        raise error_at(path, None, f"{problem}. {mapping_advice(likeliest)}" if len(likeliest) > 1 else problem)
    for line, text in enumerate(lines[: header.line - 1], 1):
        cells = [cell for cell in text.split(header.separator) if cell.strip()]
        if ANY_MASK.search(text) and len(cells) >= len(required):
            raise error_at(path, line, f"this looks like a row, but the header is below it, on line {header.line}")
    return header


def records_under(
    path: Path, lines: Sequence[str], header: Header, required: Sequence[str]
) -> Iterator[tuple[TableRow, dict[str, str]]]:
    names = header.names
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise error_at(path, header.line, f"the column '{repeated[0]}' appears twice")
    for row in split_rows(path, lines, header.line, header.separator, [names.index(name) for name in required]):
        cells = row.cells
        if any(cell.strip() for cell in cells[len(names) :]):
            problem = f"{len(cells)} cells under {len(names)} columns; quote text that holds {header.separator!r}"
            raise error_at(path, row.line, problem)
        record = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if any(cell.strip() for cell in cells) and not _repeats_header(record, required):
            yield row, record


def find_header(lines: Iterable[str], required: Sequence[str]) -> Header | None:
    """The separator is whichever one reveals the required columns."""
    return next((each for each in _possible_headers(lines) if set(required) <= set(each.names)), None)


def _possible_headers(lines: Iterable[str]) -> Iterator[Header]:
    for line, text in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            yield Header(line, separator, [column_name(cell) for cell in cells])


def _may_be_names(header: Header) -> bool:
    return not any(ANY_MASK.search(name) or name.endswith(_STOPS) for name in header.names)


def _repeats_header(record: Mapping[str, str], required: Sequence[str]) -> bool:
    """As where two files were joined."""
    return all(column_name(record.get(name, "")) == name for name in required)


def _is_cut(row: TableRow, header: Header, prompt_column: str) -> bool:
    """Whether the prompt's sentence seems to go on in the cells after it."""
    prompt, *later = row.cells[header.names.index(prompt_column) :] or [""]
    if header.separator not in ",;" or prompt.endswith(_STOPS) or f"{prompt}{header.separator} " not in row.text:
        return False
    return any(cell.rstrip().endswith(_STOPS) or ANY_MASK.search(cell) for cell in later)
