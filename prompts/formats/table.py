"""CSV and TSV, as spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from kattr.prompts.display import from_cell, to_cell
from kattr.prompts.formats.reading import SET_FIELDS, Reading, flat_records
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.items import ITEM_FIELDS, PromptSet

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20


def read(path: Path, reading: Reading) -> None:
    for line, record in rows(path, required=("prompt", "target")):
        with located(path, line):
            reading.add_record({name: from_cell(cell) for name, cell in record.items()})


def write(sets: Sequence[PromptSet], separator: str = ",") -> str:
    records = [record for each in sets for record in flat_records(each)]
    used = {name for record in records for name in record}
    output = io.StringIO()
    writer = csv.DictWriter(output, [name for name in ITEM_FIELDS + SET_FIELDS if name in used], delimiter=separator)
    writer.writeheader()
    writer.writerows({name: to_cell(str(value)) for name, value in record.items()} for record in records)
    return output.getvalue()


def rows(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that has content, by lower-cased column name, with the line that it starts on."""
    lines = io.StringIO(read_text(path))
    found = find_header(lines, required)
    if found is None:
        columns = " and ".join(f"'{name}'" for name in required)
        raise error_at(path, None, f"none of the first {_HEADER_WITHIN_LINES} lines is a header with {columns}")
    header_line, separator, header = found
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise error_at(path, header_line, f"the column '{repeated[0]}' appears twice")

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                problem = f"{len(cells)} cells under {len(header)} columns; quote text that holds {separator!r}"
                raise error_at(path, line, problem)
            if any(cell.strip() for cell in cells) and _names(cells) != header:
                yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise error_at(path, line, f"a quotation mark is unclosed or out of place ({error})") from None


def find_header(lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's line, separator and names. The separator is whichever one reveals the required columns."""
    for line, text in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            if set(required) <= set(names := _names(cells)):
                return line, separator, names
    return None


def _names(cells: list[str]) -> list[str]:
    """`Clean Answer` is `clean_answer`."""
    return ["_".join(cell.lower().split()) for cell in cells]
