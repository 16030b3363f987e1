"""Finds the line of a table that names its columns, and with it the separator."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.cells import NO_SEPARATOR
from kattr.prompts.formats.columns import FIELDS, listed_columns, mapping_advice
from kattr.prompts.formats.source import error_at, suffix_of
from kattr.prompts.items import ANY_MASK
from kattr.prompts.values import column_name

_SEPARATORS = ",;\t|"
_WITHIN_LINES = 20
_IN_QUOTES = re.compile(r'"[^"]*"')
_STOPS = (".", "!", "?", "。")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    is_spaced: bool  # It has a space after a separator, as in `prompt, target`.


def find_header(text: str, required: Sequence[str]) -> Header | None:
    """The separator is whichever one reveals the required columns."""
    return next((each for each in possible_headers(text) if set(required) <= set(each.names)), None)


def header_in(path: Path, text: str, required: Sequence[str]) -> Header:
    header = find_header(text, required)
    if header is None:
        raise error_at(path, None, _no_header(text, required))
    for line, content in lines_above(text, header):
        cells = [cell for cell in content.split(header.separator) if cell.strip()]
        if ANY_MASK.search(content) and len(cells) >= len(required):
            raise error_at(path, line, f"this looks like a row, but the header is below it, on line {header.line}")
    if len(header.names) == 1 and suffix_of(path) == ".csv":
        return header._replace(separator=NO_SEPARATOR)
    return header


def lines_above(text: str, header: Header) -> Iterator[tuple[int, str]]:
    return enumerate(text.split("\n", header.line - 1)[:-1], 1)


def possible_headers(text: str) -> Iterator[Header]:
    for line, content in enumerate(text.split("\n", _WITHIN_LINES)[:_WITHIN_LINES], 1):
        start = content[: csv.field_size_limit()]
        for separator in _SEPARATORS:
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
            is_spaced = f"{separator} " in _IN_QUOTES.sub("name", start).rstrip(f"{separator} ")
            # A table of one column has no separator, so its commas are text.
            yield Header(line, separator if len(cells) > 1 else "\t", [column_name(cell) for cell in cells], is_spaced)


def _no_header(text: str, required: Sequence[str]) -> str:
    columns = " and ".join(f"'{name}'" for name in required)
    problem = f"none of the first {_WITHIN_LINES} lines is a header with {columns}"
    likeliest = max((each.names for each in possible_headers(text) if _may_be_names(each)), key=len, default=[])
    if len(likeliest) < 2:
        return f"{problem}; add one"
    missing = next(name for name in required if name not in likeliest)
    return f"{problem}. {mapping_advice(likeliest, missing) if missing in FIELDS else listed_columns(likeliest)}"


def _may_be_names(header: Header) -> bool:
    return not any(ANY_MASK.search(name) or name.endswith(_STOPS) for name in header.names)
