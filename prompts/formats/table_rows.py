"""The rows under a table's header, each checked for cells that have slipped out of their columns."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from kattr.prompts.cells import NO_SEPARATOR, TableRow, lone_cell_at, row_at, tabbed_row_at
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.bare import Bare, needs_quotes
from kattr.prompts.formats.cuts import Cuts, Places
from kattr.prompts.formats.header import Header, header_in
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.values import column_name

Rows = Iterator[tuple[int, dict[str, str]]]  # Each comes with the line that it starts on.
UNNAMED = ""  # This is the name of whatever stands under a column that has none.
_SAMPLED_ROWS = 200
_SHOWN = 30  # characters


def rows(path: Path, required: Sequence[str]) -> Rows:
    text = read_text(path)
    return rows_under(path, text, header_in(path, text, required), required)


def rows_under(
    path: Path,
    text: str,
    header: Header,
    required: Sequence[str],
    *,
    used: Collection[str] = (),
    sentences: Collection[str] = (),
    answers: Collection[str] = (),
    subjects: Collection[str] = (),
    doubt: Callable[[str, int], None] | None = None,
) -> Rows:
    """The rows that have content are given by column name. A column that is `required` or `used` appears only once.

    `doubt` takes a note on a row that is probably whole, with its line. Without it, a sentence in doubt is refused.
    """
    names = header.names
    for name in (*required, *used):
        if names.count(name) > 1:
            raise error_at(path, header.line, f"the column '{name}' appears twice; remove or rename one")
    body = _split(path, text, header, required)
    sample = list(itertools.islice(body, _SAMPLED_ROWS))
    sampled_rows = [row for _, row in sample]
    if _has_row_names(header, sampled_rows):
        names = [UNNAMED, *names]
    places = Places(
        width=len(names),
        used=_places_of([*required, *used], names),
        needed=_places_of(set(required) & {*sentences, *answers}, names),
        sentences=_places_of(sentences, names),
        answers=_places_of(answers, names),
        subjects=_places_of(subjects, names),
    )
    separator = header.separator
    is_padded = _is_padded(header, sampled_rows, places)
    cuts = Cuts(places, sampled_rows, is_padded) if sentences and separator in ",;" else None
    for line, row in itertools.chain(sample, body):
        with located(path, line):
            _check_fits(row, len(names), separator, cuts)
        possible_cuts = list(cuts.found_in(row)) if cuts else []
        for place, is_likely in possible_cuts:
            if is_likely or (not doubt and place - 1 in places.sentences):
                raise error_at(path, line, _may_be_cut(row, place, separator))
        if possible_cuts and doubt:
            doubt(f"A {separator!r} before a space is read as ending a cell. If it is text, put it in quotes", line)
        yield line, _record(row, names, is_padded)


def _split(path: Path, text: str, header: Header, required: Sequence[str]) -> Iterator[tuple[int, TableRow]]:
    *above, body = (text + "\n").split("\n", header.line)
    quotes_may_be_text = header.separator == "\t" and not any('"' in line for line in above[-1:])
    needed = _places_of(required, header.names)
    content = re.compile(rf"[^\s{re.escape(header.separator)}]")
    line = header.line + 1
    start = end = 0
    while found := content.search(body, end):
        previous = start
        start = body.rfind("\n", 0, found.start()) + 1
        line += body.count("\n", previous, start)
        with located(path, line):
            if header.separator == NO_SEPARATOR:
                row = lone_cell_at(body, start)
            elif quotes_may_be_text:
                row = tabbed_row_at(body, start, needed)
            else:
                row = row_at(body, start, header.separator)
            is_skipped = row.is_empty or _repeats_header(row, header, required)
        if not is_skipped:
            yield line, row
        end = row.end


def _repeats_header(row: TableRow, header: Header, required: Sequence[str]) -> bool:
    """Files that were joined each bring their header."""
    names = [column_name(cell) for cell in row.cells]
    if not set(required) <= set(names):
        return False
    if any(own and own != first for own, first in itertools.zip_longest(names, header.names)):
        raise KattrError(f"this is a second header, unlike that on line {header.line}; give each table its own file")
    return True


def _has_row_names(header: Header, sample: Sequence[TableRow]) -> bool:
    """R's write.table numbers the rows, and gives that column no cell in the header."""
    return any(row.cells[-1].strip() for row in sample) and all(
        len(row.cells) == len(header.names) + 1 and 0 in row.quoted and row.cells[0].isdecimal() for row in sample
    )


def _is_padded(header: Header, sample: Sequence[TableRow], places: Places) -> bool:
    """A file is padded if its header is, or if every row has a space before each cell, not only its answers."""
    if header.separator not in ",;":
        return header.separator == "|"
    are_all_spaced = len(sample) > 1 and all(row.spaced() == row.later_bare() for row in sample)
    spaced = {place for row in sample for place in row.spaced()}
    return header.is_spaced or (are_all_spaced and bool(spaced.intersection(places.used).difference(places.answers)))


def _check_fits(row: TableRow, width: int, separator: str, cuts: Cuts | None) -> None:
    if any(cell.strip() for cell in row.cells[width:]):
        raise KattrError(f"{len(row.cells)} cells under {width} columns; put text that holds {separator!r} in quotes")
    if cuts and cuts.has_spare_separator(row):
        raise KattrError(
            f"the row has one {separator!r} too many; remove the last, or put text that holds one in quotes"
        )


def _may_be_cut(row: TableRow, place: int, separator: str) -> str:
    before = row.cells[place - 1].strip()[-_SHOWN:]
    after = row.cells[place].rstrip()[:_SHOWN]
    return (
        f"the {separator!r} in '{before}{separator}{after}' may be part of the text, or may end a cell; "
        "put that cell in quotes to show where it ends"
    )


def _record(row: TableRow, names: Sequence[str], is_padded: bool) -> dict[str, str]:
    record: dict[str, str] = {}
    values = row.without_padding() if is_padded else row.cells
    for place, (name, value) in enumerate(zip(names, values, strict=False)):
        # A first column with no name holds the numbers that pandas and R give their rows.
        if name or (place and value.strip()):
            is_bare = place not in row.quoted and needs_quotes(value.strip())
            record[name] = Bare(value.strip()) if is_bare else value
    return record


def _places_of(wanted: Collection[str], names: Sequence[str]) -> list[int]:
    return [place for place, name in enumerate(names) if name in wanted]
