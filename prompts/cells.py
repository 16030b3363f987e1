"""The cells of a row, as people's programs and hands write them.

Python's csv module does not say which cells were in quotes, and that decides what a space, NA or 1998.0 means.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from kattr.prompts.errors import KattrError

NO_SEPARATOR = "\0"  # A table of one column has this, which no text holds.
_QUOTED = r' *"([^"]*+(?:""[^"]*+)*+)" *'
_WHOLLY_QUOTED = re.compile(_QUOTED)
_RULE = re.compile(r"[-=:+ ]*")


class TableRow(NamedTuple):
    cells: list[str]  # A cell that is not in quotes still has the spaces around it.
    quoted: frozenset[int]  # These are the places of the cells that were in quotes.
    end: int  # This is where the row's last line ends in the text.

    @property
    def is_empty(self) -> bool:
        """A row is empty if it is blank, or only a rule of dashes such as a Markdown table has."""
        joined = "".join(self.cells).strip()
        return not joined or (not self.quoted and len(joined) > 2 and bool(_RULE.fullmatch(joined)))

    def spaced(self) -> set[int]:
        """The places of the cells that have a space between their separator and their text."""
        return {place for place in self.later_bare() if self.cells[place].startswith(" ")}

    def later_bare(self) -> set[int]:
        """The places of the cells that follow a separator, have text and are not in quotes."""
        return {place for place, cell in enumerate(self.cells) if place and cell.strip()} - self.quoted

    def without_padding(self) -> list[str]:
        return [cell if place in self.quoted else cell.strip() for place, cell in enumerate(self.cells)]


def row_at(text: str, start: int, separator: str) -> TableRow:
    """The row that starts here. A cell in quotes may hold separators and line ends."""
    end = line_end(text, start)
    if text.find('"', start, end) < 0:
        return TableRow(text[start:end].split(separator), frozenset(), end)
    cells: list[str] = []
    quoted = set()
    at = start
    while found := _cell_pattern(separator).match(text, at):
        if found[1] is None:
            cells.append(found[0])
        else:
            quoted.add(len(cells))
            cells.append(found[1].replace('""', '"'))
        if not text.startswith(separator, found.end()):
            return TableRow(cells, frozenset(quoted), found.end())
        at = found.end() + 1
    raise KattrError(
        'a quotation mark is unclosed or out of place; put the whole cell in quotes, and double those inside ("")'
    )


def tabbed_row_at(text: str, start: int, needed: Sequence[int]) -> TableRow:
    """Many programs write tabs without quoting, so a quotation mark is text unless it encloses a whole cell.

    A whole row has content in the `needed` columns.
    """
    try:
        row = row_at(text, start, "\t")
    except KattrError:
        return _one_line(text, start)
    if any("\t" in row.cells[place] for place in row.quoted):
        # Two stray marks have joined cells or rows, if the lines are whole without them.
        first = _one_line(text, start)
        last = _one_line(text, text.rfind("\n", 0, row.end) + 1)
        if has_content(first.cells, needed) and has_content(last.cells, needed):
            return first
    return row


def lone_cell_at(text: str, start: int) -> TableRow:
    """A row of a table with one column is one cell. A quotation mark is text unless it encloses the whole row."""
    try:
        return row_at(text, start, NO_SEPARATOR)
    except KattrError:
        end = line_end(text, start)
        return TableRow([text[start:end]], frozenset(), end)


def has_content(cells: Sequence[str], places: Sequence[int]) -> bool:
    return all(place < len(cells) and cells[place].strip() for place in places)


def line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    ends = re.escape(separator) + r"\n"
    return re.compile(rf'{_QUOTED}(?![^{ends}])|(?! *")[^{ends}]*')


def _one_line(text: str, start: int) -> TableRow:
    end = line_end(text, start)
    cells = text[start:end].split("\t")
    quoted = {place: found[1] for place, cell in enumerate(cells) if (found := _WHOLLY_QUOTED.fullmatch(cell))}
    for place, inside in quoted.items():
        cells[place] = inside.replace('""', '"')
    return TableRow(cells, frozenset(quoted), end)
