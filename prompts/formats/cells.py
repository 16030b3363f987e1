"""The cells of a table's rows, as people's programs and hands write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kattr.prompts.formats.source import error_at

NA = "NA"
_WHOLLY_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class BareNA(str):
    """NA with no quotation marks, which is how R writes a blank."""


class TableRow(NamedTuple):
    line: int
    text: str
    cells: list[str]


def split_rows(
    path: Path, lines: Sequence[str], header: int, separator: str, needed: Sequence[int]
) -> Iterator[TableRow]:
    """Those below the header's line. A whole row has content in the `needed` columns."""
    # Many programs write TSV without quoting, so there a quotation mark may be mere text.
    may_be_text = separator == "\t" and '"' not in lines[header - 1]
    at = header
    while at < len(lines):
        try:
            cells, taken = _quoted_row(lines, at, separator)
        except csv.Error as error:
            if not may_be_text:
                raise error_at(path, at + 1, f"a quotation mark is unclosed or out of place ({error})") from None
            cells, taken = _between_tabs(lines[at]), 1
        if may_be_text and _swallows_cells(cells, [lines[at], lines[at + taken - 1]], needed):
            cells, taken = _between_tabs(lines[at]), 1
        text = "\n".join(lines[at : at + taken])
        yield TableRow(at + 1, text, _with_bare_na(cells, text, separator) if NA in cells else cells)
        at += taken


def _quoted_row(lines: Sequence[str], at: int, separator: str) -> tuple[list[str], int]:
    """Its cells, and how many lines they take."""
    if '"' not in lines[at]:
        return [cell.lstrip(" ") for cell in lines[at].split(separator)], 1
    onwards = (lines[place] + "\n" for place in range(at, len(lines)))
    reader = csv.reader(onwards, delimiter=separator, skipinitialspace=True, strict=True)
    return next(reader), reader.line_num


def _between_tabs(line: str) -> list[str]:
    cells = (cell.lstrip(" ") for cell in line.split("\t"))
    return [quoted[1].replace('""', '"') if (quoted := _WHOLLY_QUOTED.fullmatch(cell)) else cell for cell in cells]


def _swallows_cells(cells: Sequence[str], ends: Sequence[str], needed: Sequence[int]) -> bool:
    """Whether two stray marks have joined rows or cells: a cell holds a tab, yet its lines are whole without that."""
    return any("\t" in cell for cell in cells) and all(_is_whole(_between_tabs(line), needed) for line in ends)


def _is_whole(cells: Sequence[str], needed: Sequence[int]) -> bool:
    return all(place < len(cells) and cells[place].strip() for place in needed)


def _with_bare_na(cells: list[str], text: str, separator: str) -> list[str]:
    """Python's reader does not say which cells were quoted, so read the row again with those spelled otherwise."""
    respelled = text.replace(f'"{NA}"', '"quoted"')
    try:
        again, _ = _quoted_row(respelled.split("\n"), 0, separator)
    except csv.Error:
        again = []
    if len(again) != len(cells):
        again = _between_tabs(respelled)
    return [BareNA(NA) if other == NA else cell for cell, other in zip(cells, again, strict=False)]
